package kafka

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/javaregex"
)

// partitioning is how a message's partition is chosen.
type partitioning uint8

const (
	byKey partitioning = iota
	inTurn
	byExpression
	byNumber
)

type publisher struct {
	connector Connector
	own       connection // of a NiFi 1 processor

	topic, key, partition, demarcator, keyField flowfile.Value[string]

	acks              string
	compression       kgo.CompressionCodec
	maxRequest        int64
	transactional     bool
	transactionPrefix string
	rollBack          bool
	partitioning      partitioning
	keyEncoding       keyEncoding
	headerPattern     *javaregex.Regexp
	headerCharset     *charset.Charset

	reader             record.ReaderFactory
	writer, keyWriter  record.WriterFactory
	unwraps            bool
	metadataFromRecord bool

	// cluster is nil before the first batch and after a fault. It knows the topics in partitionCounts.
	cluster         *cluster
	partitionCounts map[string]int
	turns           map[string]int32
}

// Publish sends FlowFiles to a topic.
var Publish = definePublisher("org.apache.nifi.kafka.processors.PublishKafka", nil,
	"Sends a FlowFile to a Kafka topic, as one message, as pieces between demarcators, or as a message for each record.",
	func(c *publisher) []*flowfile.Property {
		return slices.Concat([]*flowfile.Property{connectorProperty(&c.connector)}, c.properties(), c.contentProperties("Kafka Key Attribute Encoding"),
			[]*flowfile.Property{c.readerProperty(), c.writerProperty()}, c.recordProperties())
	})

// Publish26 is NiFi 1's publisher of plain messages.
var Publish26 = definePublisher(nifi1Package+"PublishKafka_2_6", append(olderSpellings("PublishKafka"), nifi1Package+"PublishKafka"),
	"Sends FlowFiles to Kafka as PublishKafka does, with the connection's settings on the processor as in NiFi 1.",
	func(c *publisher) []*flowfile.Property {
		return append(c.nifi1Properties(), c.contentProperties("Key Attribute Encoding")...)
	})

// PublishRecord26 is NiFi 1's publisher of records.
var PublishRecord26 = definePublisher(nifi1Package+"PublishKafkaRecord_2_6", olderSpellings("PublishKafkaRecord"),
	"Sends records to Kafka as PublishKafka does, with the connection's settings on the processor as in NiFi 1.",
	func(c *publisher) []*flowfile.Property {
		return slices.Concat(c.nifi1Properties(), []*flowfile.Property{c.readerProperty().Required(), c.writerProperty().Required()}, c.recordProperties())
	})

// Put is NiFi's first publisher.
var Put = definePublisher("org.apache.nifi.processors.kafka.PutKafka", nil,
	"Sends FlowFiles to Kafka as PublishKafka does, under the property names of NiFi's first publisher.",
	func(c *publisher) []*flowfile.Property {
		const strategy = "Partition Strategy"
		return []*flowfile.Property{
			c.own.brokersProperty("Known Brokers"), c.topicProperty(), c.keyProperty(), c.own.clientIDProperty("Client Name"),
			flowfile.Choice(&c.partitioning, strategy,
				flowfile.Opt("Round Robin", inTurn), flowfile.Opt("Random Robin", byKey).Display("Random"), flowfile.Opt("User-Defined", byNumber),
			).Default("Round Robin").Doc("Whether messages go to each partition in turn, by key or else at random, or to the Partition."),
			flowfile.Expression(&c.partition, "Partition").Required().DependsOn(strategy, "User-Defined").Doc("The number of the partition."),
			c.acksProperty("0"), c.compressionProperty().Alias("Compression Codec"), c.demarcatorProperty().Alias("Message Delimiter"),
			c.maxRequestProperty().Alias("Max Record Size"),
			flowfile.DataSize(&c.own.java.buffer, "Max Buffer Size").Default("5 MB").Doc("How much may wait in memory to be sent."),
			flowfile.Duration(&c.own.java.linger, "Queue Buffering Max Time").Doc("How long a message may wait for others of the FlowFiles in hand, up to a minute."),
			waitProperty(&c.own.ackWait, "Communications Timeout").Default("30 sec").Doc("How long to wait for the brokers."),
			flowfile.JavaOnly("Async Batch Size").Alias("Batch Size"),
		}
	})

func definePublisher(name string, aliases []string, doc string, properties func(*publisher) []*flowfile.Property) *flowfile.Component {
	return flowfile.Define(flowfile.Spec[publisher]{
		Type: name, Aliases: aliases, Doc: doc,
		Tags: []string{"kafka", "publish"},
		Differences: []string{
			"While the cluster is out of reach, FlowFiles stay queued and are tried again; NiFi sends them to failure.",
			"A FlowFile that is refused fails alone; in NiFi it aborts the transaction of the others in its batch.",
			"It runs as one task, which keeps the order of the queue, and never commits a consumer's offsets.",
		},
		Writes:     map[string]string{"msg.count": "How many messages were sent."},
		Properties: properties,
		Outside:    true,
		Relationships: []flowfile.Relationship{
			flowfile.Success.Doc("All its messages were sent."),
			flowfile.Failure.Doc("It could not be made into messages, its topic is missing, or the cluster refused a message."),
		},
		Serial: true,
		Migrate: func(properties map[string]string, from flowfile.Origin) {
			before011 := strings.HasSuffix(from.Type, "_0_10") || strings.HasPrefix(name, nifi1Package) && from.Type == "PublishKafka"
			if before011 && properties[transactionsKey] == "" { // those clients had no transactions
				properties[transactionsKey] = "false"
			}
		},
		Prepare: (*publisher).prepare,
		Stop:    (*publisher).disconnect,
		Batch:   publishBatch,
	})
}

const transactionsKey = "Transactions Enabled"

func (c *publisher) properties() []*flowfile.Property {
	const (
		partitioner = "partitioner.class"
		nifi        = nifi1Package + "Partitioners"
		expression  = nifi + ".ExpressionLanguagePartitioner"
		standard    = "org.apache.kafka.clients.producer.internals.DefaultPartitioner"
	)
	return []*flowfile.Property{
		c.topicProperty(), c.acksProperty("all"), c.compressionProperty(), c.maxRequestProperty(),
		flowfile.Choice(&c.rollBack, "Failure Strategy", flowfile.Opt("Route to Failure", false), flowfile.Opt("Rollback", true)).
			Default("Route to Failure").Required().Doc("Whether a FlowFile that cannot be sent goes to failure, or stays queued."),
		flowfile.Bool(&c.transactional, transactionsKey).Alias("use-transactions", "Use Transactions").Default("true").
			Doc("Whether consumers of committed messages see all of a FlowFile's messages or none."),
		flowfile.Text(&c.transactionPrefix, "Transactional ID Prefix").Alias("transactional-id-prefix").Env().DependsOn(transactionsKey, "true").
			Doc("The start of the transactional id, for clusters that grant access by it."),
		flowfile.Choice(&c.partitioning, partitioner,
			flowfile.Opt(standard, byKey).Display("DefaultPartitioner").Doc("By the key's hash, as Kafka's own clients do."),
			flowfile.Opt("org.apache.kafka.clients.producer.RoundRobinPartitioner", inTurn).Display("RoundRobinPartitioner").Alias(nifi+"$RoundRobinPartitioner"),
			flowfile.Opt(expression, byExpression).Display("Expression Language Partitioner").Alias(nifi+"$ExpressionLanguagePartitioner"),
			flowfile.Opt(nifi+"$RecordPathPartitioner", byKey).Display("RecordPath Partitioner").Unsupported(),
		).Display("Partitioner Class").Default(standard).Doc("How a message's partition is chosen."),
		flowfile.Expression(&c.partition, "partition").Display("Partition").Required().DependsOn(partitioner, expression).
			Doc("Text whose hash chooses the partition, so that equal texts go to the same one."),
		flowfile.Parsed(&c.headerPattern, "FlowFile Attribute Header Pattern", compilePattern).Alias("attribute-name-regex", "Attributes to Send as Headers (Regex)").
			Doc("Attributes whose whole name matches are sent as headers."),
		headerEncodingProperty(&c.headerCharset),
	}
}

func (c *publisher) nifi1Properties() []*flowfile.Property {
	return slices.Concat(c.own.properties("PLAINTEXT"), c.own.java.producerProperties(), c.properties(), []*flowfile.Property{c.own.metadataWaitProperty(), c.own.ackWaitProperty()})
}

func (c *publisher) contentProperties(encodingKey string) []*flowfile.Property {
	return []*flowfile.Property{c.demarcatorProperty(), c.keyProperty(), keyEncodingProperty(&c.keyEncoding, encodingKey)}
}

func (c *publisher) recordProperties() []*flowfile.Property {
	const strategy = "Publish Strategy"
	return []*flowfile.Property{
		flowfile.Choice(&c.unwraps, strategy,
			flowfile.Opt("USE_VALUE", false).Display("Use Content as Record Value"), flowfile.Opt("USE_WRAPPER", true).Display("Use Wrapper"),
		).Alias("publish-strategy").Default("USE_VALUE").DependsOn("Record Reader").
			Doc("Whether a record is the message's value, or has the fields key, value, headers and metadata."),
		flowfile.Expression(&c.keyField, "Message Key Field").Alias("message-key-field").DependsOn(strategy, "USE_VALUE").Doc("The field that is the message's key."),
		flowfile.Service(&c.keyWriter, "Record Key Writer").Alias("record-key-writer").Doc("Writes a key that is itself a record."),
		flowfile.Choice(&c.metadataFromRecord, "Record Metadata Strategy",
			flowfile.Opt("FROM_PROPERTIES", false).Display("Use Configured Values"), flowfile.Opt("FROM_RECORD", true).Display("Metadata From Record"),
		).Default("FROM_PROPERTIES").DependsOn(strategy, "USE_WRAPPER").Doc("Whether the topic and partition in a record's metadata replace those of the properties."),
	}
}

func (c *publisher) readerProperty() *flowfile.Property {
	return flowfile.Service(&c.reader, "Record Reader").Alias("record-reader").Doc("Reads the records, each of which becomes a message.")
}

func (c *publisher) writerProperty() *flowfile.Property {
	return flowfile.Service(&c.writer, "Record Writer").Alias("record-writer").Doc("Writes a record as a message's value.")
}

func (c *publisher) topicProperty() *flowfile.Property {
	return flowfile.Expression(&c.topic, "Topic Name").Alias("topic").Required().Doc("The topic to send to.")
}

func (c *publisher) keyProperty() *flowfile.Property {
	return flowfile.Expression(&c.key, "Kafka Key").Alias("kafka-key").Doc("The messages' key. Unset, it is the attribute kafka.key, if there is one.")
}

func (c *publisher) demarcatorProperty() *flowfile.Property {
	return flowfile.Expression(&c.demarcator, "Message Demarcator").Alias("message-demarcator").Doc("Text that separates the messages in the content. Empty pieces are left out.")
}

func (c *publisher) acksProperty(fallback string) *flowfile.Property {
	return flowfile.Choice(&c.acks, "acks",
		flowfile.Opt("all", "all").Display("Guarantee Replicated Delivery").Alias("-1"),
		flowfile.Opt("1", "1").Display("Guarantee Single Node Delivery"), flowfile.Opt("0", "0").Display("Best Effort"),
	).Display("Delivery Guarantee").Default(fallback).Required().Doc("Who must have a message before it counts as sent: all replicas in step, the leader, or nobody.")
}

func (c *publisher) compressionProperty() *flowfile.Property {
	return flowfile.Choice(&c.compression, "compression.type",
		flowfile.Opt("none", kgo.NoCompression()), flowfile.Opt("gzip", kgo.GzipCompression()), flowfile.Opt("snappy", kgo.SnappyCompression()),
		flowfile.Opt("lz4", kgo.Lz4Compression()), flowfile.Opt("zstd", kgo.ZstdCompression()),
	).Display("Compression Type").Default("none").Required().Doc("How batches of messages are compressed.")
}

func (c *publisher) maxRequestProperty() *flowfile.Property {
	return flowfile.DataSize(&c.maxRequest, "max.request.size").Display("Max Request Size").Default("1 MB").Required().Doc("The size of the largest message, or batch of messages.")
}

func (c *publisher) prepare(setup *flowfile.Setup) error {
	if c.connector == nil {
		c.connector = &c.own
		if c.own.protocol == "" {
			c.own.protocol, c.own.metadataWait, c.headerCharset = "PLAINTEXT", c.own.ackWait, charset.UTF8
		}
		c.own.timeout = max(c.own.metadataWait, c.own.ackWait)
		c.own.prepare(setup)
	}
	const least, most = 1 << 10, math.MaxInt32 / 4
	if c.maxRequest < least || c.maxRequest > most {
		setup.Refuse("max.request.size", fmt.Errorf("it must be from %d to %d bytes", least, most))
	}
	if c.transactional && c.acks != "all" {
		setup.Refuse("acks", errors.New("transactions need Guarantee Replicated Delivery; choose that, or turn them off"))
	}
	if c.transactional && c.connector.settings().java.repeats {
		setup.Refuse(transactionsKey, errors.New("transactions need enable.idempotence"))
	}
	if (c.reader == nil) != (c.writer == nil) {
		return errors.New("set both Record Reader and Record Writer, or neither")
	}
	if c.reader != nil && c.demarcator.Text() != "" {
		setup.Warn("Message Demarcator", "it has no effect beside a Record Reader")
	}
	return nil
}
