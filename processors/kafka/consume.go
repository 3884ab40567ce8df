package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
)

type consumer struct {
	connector Connector
	own       connection // of a NiFi 1 processor
	delivery

	groupSettings
	reset   string
	maxTime time.Duration
	maxSize int64

	cluster *cluster
	member  *member
	// round has a cursor for each partition of roundShare while any is behind; turn is the one to read next.
	round      []*cursor
	roundShare *generation
	turn       int
	lastCall   time.Time
}

// roundLife is the pause after which a round's ends are found again, lest a new run stop at those of a cancelled one.
const roundLife = 5 * time.Second

// ParseFailure takes messages that cannot become records.
var ParseFailure = flowfile.Relationship{
	Name: "parse failure", Aliases: []string{"parse.failure"}, Fails: true,
	Description: "One message, as it came, that the Record Reader could not read or the Record Writer could not write.",
}

// Consume reads messages from topics.
var Consume = defineConsumer("org.apache.nifi.kafka.processors.ConsumeKafka", nil,
	"Reads Kafka topics, as a FlowFile for each message, as messages joined by a demarcator, or as records.",
	func(c *consumer) []*flowfile.Property {
		const strategy, headerFormat = "Processing Strategy", "Header Format"
		properties := slices.Concat([]*flowfile.Property{connectorProperty(&c.connector)}, c.properties("100 millis"), []*flowfile.Property{
			flowfile.DataSize(&c.maxSize, "Max Uncommitted Size").Default("16 MB").Doc("The size of keys and values at which a transaction takes no more."),
			flowfile.Choice(&c.hexHeaders, headerFormat, flowfile.Opt("string", false).Display("String"), flowfile.Opt("hex", true).Display("Hex Encoded")).
				Default("string").Required().Doc("Whether header values are read as text or spelled in hexadecimal."),
			flowfile.Choice(&c.strategy, strategy, flowfile.Opt("FLOW_FILE", asFlowFiles), flowfile.Opt("DEMARCATOR", asBundles), flowfile.Opt("RECORD", asRecords)).
				Default("FLOW_FILE").Required().Doc("Whether a FlowFile holds one message, many joined by a demarcator, or many as records."),
			flowfile.Text(&c.headerPrefix, "Header Name Prefix").DependsOn(strategy, "FLOW_FILE").Doc("Put before the names of attributes that come from headers."),
			c.demarcatorProperty().Required().DependsOn(strategy, "DEMARCATOR"),
			c.separateByKeyProperty().DependsOn(strategy, "DEMARCATOR"),
			flowfile.Choice(&c.mergeSchemas, "Schema Conflict Resolution",
				flowfile.Opt("CREATE_NEW_FLOWFILE", false).Display("Create New FlowFile"),
				flowfile.Opt("CONTINUE_WITH_MERGED_SCHEMA", true).Display("Continue with Merged Schema"),
			).Default("CREATE_NEW_FLOWFILE").Required().DependsOn(strategy, "RECORD").
				Doc("Whether records of different schemas go to different FlowFiles, or stay in order in one whose schema holds them all."),
		})
		for _, property := range c.recordProperties() {
			properties = append(properties, property.DependsOn(strategy, "RECORD"))
		}
		return properties
	})

// Consume26 is NiFi 1's consumer of plain messages.
var Consume26 = defineConsumer(nifi1Package+"ConsumeKafka_2_6", append(olderSpellings("ConsumeKafka"), nifi1Package+"ConsumeKafka"),
	"Reads Kafka topics as ConsumeKafka does, with the connection's settings on the processor as in NiFi 1.",
	func(c *consumer) []*flowfile.Property {
		return append(c.nifi1Properties(), c.demarcatorProperty().Env(), c.separateByKeyProperty())
	})

// ConsumeRecord26 is NiFi 1's consumer of records.
var ConsumeRecord26 = defineConsumer(nifi1Package+"ConsumeKafkaRecord_2_6", olderSpellings("ConsumeKafkaRecord"),
	"Reads Kafka topics into records as ConsumeKafka does, with the connection's settings on the processor as in NiFi 1.",
	func(c *consumer) []*flowfile.Property {
		return slices.Concat(c.nifi1Properties(), c.recordProperties(), []*flowfile.Property{c.separateByKeyProperty()})
	})

func defineConsumer(name string, aliases []string, doc string, properties func(*consumer) []*flowfile.Property) *flowfile.Component {
	return flowfile.Define(flowfile.Spec[consumer]{
		Type: name, Aliases: aliases, Doc: doc,
		Tags: []string{"kafka", "consume", "source"},
		Differences: []string{
			"Offsets are stored with the FlowFiles, so a crash repeats no message, and they move even when Commit Offsets is false. Reading begins at the stored offset or the group's, whichever is higher.",
			"It is one static member of its group, whatever the number of concurrent tasks, and stays one while a schedule or back pressure keeps it from reading. `millrace run` does not join a group that is empty.",
			"A missing topic is an error. A partition added later is read from its start. After unread messages were deleted it logs an error and goes on from the oldest that is left.",
			"A key that is not UTF-8 is spelled in hexadecimal, with kafka.key.encoding set to hex; NiFi replaces its bytes.",
		},
		Writes: map[string]string{
			"kafka.topic": "The topic.", "kafka.partition": "The partition.", "kafka.offset": "The offset of the first message.",
			"kafka.timestamp":  "The first message's time, in milliseconds since 1970.",
			"kafka.max.offset": "The offset of the last of several messages.", "kafka.count": "How many messages or records there are, when there can be several.",
			keyAttribute: "The key, of one message or of several that were separated by key.", tombstoneAttribute: "true for a message without a value.",
			"kafka.header.count": "How many headers a single message has.", "kafka.consumer.id": "The Group ID.",
			"kafka.consumer.offsets.committed": "The value of Commit Offsets.",
		},
		Stateful:      "The next offset of each partition. Clear it to start again from the group's offsets.",
		Properties:    properties,
		Relationships: []flowfile.Relationship{flowfile.Success.Doc("Messages that were read."), ParseFailure},
		Serial:        true,
		Prepare:       (*consumer).prepare,
		Start: func(_ context.Context, c *consumer, host flowfile.Host) (err error) {
			if c.cluster, err = c.connector.settings().open(); err == nil {
				c.member = startMember(&c.groupSettings, c.cluster, host)
			}
			return err
		},
		Stop: func(c *consumer) {
			c.member.leave()
			c.cluster.Close()
			c.round, c.roundShare = nil, nil
		},
		Source: func(ctx context.Context, c *consumer, tx flowfile.Tx) error {
			err := c.member.withShare(ctx, func(g *generation) error { return c.poll(ctx, tx, g) })
			if err != nil {
				c.round = nil
			}
			return c.cluster.explain(err)
		},
		// The token says nothing, since the state has the offsets.
		Acknowledge: func(ctx context.Context, c *consumer, _ string) error {
			if !c.commitOffsets { // the processor was edited, perhaps because this commit is refused
				return nil
			}
			return c.cluster.explain(c.member.settle(ctx))
		},
	})
}

func (c *consumer) properties(defaultTime string) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Text(&c.group, "Group ID").Alias("group.id").Env().Required().Doc("The consumer group. Its members share the partitions, and its offsets say where to begin."),
		flowfile.Choice(&c.topicsArePattern, "Topic Format", flowfile.Opt("names", false), flowfile.Opt("pattern", true)).
			Alias("topic_type", "Topic Name Format").Default("names").Required().Doc("Whether Topics is a list of names or a regular expression."),
		flowfile.Text(&c.topics, "Topics").Alias("topic", "Topic Name(s)").Env().Required().Doc("The topics, separated by commas, or a pattern that whole names match."),
		flowfile.OneOf(&c.reset, "auto.offset.reset", "earliest", "latest", "none").Display("Auto Offset Reset").Alias("Offset Reset").Default("latest").Required().
			Doc("Where to begin when the group has no offset: at the oldest message, after the newest, or not at all."),
		flowfile.Bool(&c.commitOffsets, "Commit Offsets").Default("true").Doc("Whether the group's offsets follow, once the FlowFiles are on disk."),
		flowfile.Duration(&c.maxTime, "Max Uncommitted Time").Alias("max-uncommit-offset-wait").Default(defaultTime).
			Doc("How long a transaction goes on fetching messages that are waiting."),
		flowfile.Parsed(&c.headerPattern, "Header Name Pattern", compilePattern).Alias("header-name-regex", "Headers to Add as Attributes (Regex)").
			Doc("Headers whose whole name matches become attributes. Messages share a FlowFile only when they agree on these."),
		headerEncodingProperty(&c.headerCharset),
		keyEncodingProperty(&c.keyEncoding, "Key Attribute Encoding"),
	}
}

func (c *consumer) nifi1Properties() []*flowfile.Property {
	return slices.Concat(c.own.properties("PLAINTEXT"), c.own.java.consumerProperties(), c.properties("1 sec"), []*flowfile.Property{
		c.own.maxPollProperty(), c.own.timeoutProperty("Communications Timeout"),
		flowfile.Bool(&c.own.readCommitted, "honor-transactions").Display("Honor Transactions").Default("true").Doc(readCommittedDoc),
	})
}

func (c *consumer) prepare(setup *flowfile.Setup) (err error) {
	if c.connector == nil {
		c.connector, c.maxSize = &c.own, 16<<20
		c.own.prepare(setup)
		if c.reader != nil {
			c.strategy = asRecords
		} else if c.demarcator != "" {
			c.strategy = asBundles
		}
	}
	if c.maxSize <= 0 {
		setup.Refuse("Max Uncommitted Size", errors.New("it must be more than zero"))
	}
	if c.strategy != asRecords {
		setup.RemoveRelationship(ParseFailure.Name)
	}
	c.committing = c.commitOffsets
	if err := c.subscription.prepare(); err != nil {
		setup.Refuse("Topics", err)
	}
	return nil
}

// poll takes the next part of the round. The offsets move in the same transaction as the FlowFiles.
func (c *consumer) poll(ctx context.Context, tx flowfile.Tx, g *generation) (err error) {
	state := stored{tx.State(), c.group}
	outOfStep := func(cursor *cursor) bool { return !cursor.isStoredIn(state) }
	if c.round == nil || c.roundShare != g || time.Since(c.lastCall) > roundLife || slices.ContainsFunc(c.round, outOfStep) {
		if c.round, err = c.beginRound(ctx, state, g); err != nil {
			return err
		}
		c.roundShare = g
	}
	left := allowance{c.cluster.maxPoll, c.maxSize}
	deadline := time.Now().Add(c.maxTime)
	for range c.round {
		cursor := c.round[c.turn%len(c.round)]
		if cursor.behind() {
			if err := c.read(ctx, tx, cursor, &left, deadline); err != nil {
				return err
			}
		}
		// Staying with a partition until its fetch is used up keeps just one fetch in memory.
		if len(cursor.fetched) == 0 || !cursor.behind() {
			c.turn, cursor.fetched = c.turn+1, nil
		}
		if left.spent() || time.Now().After(deadline) && left.messages < c.cluster.maxPoll {
			break
		}
	}
	c.lastCall = time.Now()
	if slices.ContainsFunc(c.round, (*cursor).behind) || g.over.Load() {
		tx.More()
		return nil
	}
	if c.round = nil; c.commitOffsets && c.member.moved {
		tx.Acknowledge("")
	}
	return nil
}

func (c *consumer) read(ctx context.Context, tx flowfile.Tx, cursor *cursor, left *allowance, deadline time.Time) error {
	var messages []*kgo.Record
	for first := true; first || cursor.behind() && !left.spent() && time.Now().Before(deadline); first = false {
		if len(cursor.fetched) == 0 {
			if err := c.refill(ctx, tx, cursor); err != nil {
				return err
			}
		}
		messages = append(messages, cursor.take(left)...)
	}
	stored{tx.State(), c.group}.move(cursor.position)
	c.member.moved = true
	if len(messages) == 0 {
		return nil
	}
	tx.Count("Records Received from "+cursor.Topic, int64(len(messages)))
	out := outlet{delivery: &c.delivery, tx: tx, group: c.group, uri: c.cluster.uri(cursor.Topic)}
	return out.deliver(ctx, messages)
}
