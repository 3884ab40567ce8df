package amqp

import (
	"cmp"
	"context"
	"math"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/messaging"
)

type headerFormat uint8

const (
	asList headerFormat = iota
	asJSON
	asAttributes
)

type consumer struct {
	settings
	queue, prefix, separator string
	early, bare              bool
	batch, prefetch          int
	format                   headerFormat
	largest                  int64

	uri  string
	feed *messaging.Feed[delivery]
}

const (
	largestKey = "Max Inbound Message Body Size"
	// usualPrefetch stands in for no limit, under which a whole queue would be read into memory.
	usualPrefetch = 500
)

// Consume reads a queue.
var Consume = flowfile.Define(flowfile.Spec[consumer]{
	Type: "org.apache.nifi.amqp.processors.ConsumeAMQP",
	Doc:  "Makes a FlowFile of each message in a queue of RabbitMQ or another AMQP 0.9.1 broker.",
	Tags: []string{"amqp", "rabbitmq", "consume", "queue", "source"},
	Differences: []string{
		"A Prefetch Count of 0 means 500, not the whole queue. It also applies with Auto-Acknowledge Messages.",
		"A firing takes all that is waiting, and batches grow beyond Batch Size while there is room downstream.",
		"The message's type goes to amqp$type; NiFi overwrites amqp$contentType with it. A priority of 0 and the obsolete cluster id give no attribute.",
		"Headers are in name order. A table or an array is spelled as JSON, a time in milliseconds, and bytes as text or, if they are not UTF-8, in Base64.",
	},
	Writes: map[string]string{
		"amqp$exchange": "The exchange that the message was sent to.", "amqp$routingKey": "Its routing key.",
		"amqp$redelivered": "Whether the broker has handed it out before.",
		"amqp$<property>":  "Those that it has of appId, contentEncoding, contentType, correlationId, deliveryMode, expiration, messageId, priority, replyTo, timestamp, type and userId.",
		headersAttribute:   "Its headers, unless each has an attribute.", "<prefix>.<header>": "Each header, under the format FlowFile Attributes.",
	},
	Properties: func(c *consumer) []*flowfile.Property {
		const format, list, attributes = "Header Output Format", "Comma-Separated String", "FlowFile Attributes"
		return append([]*flowfile.Property{
			flowfile.Text(&c.queue, "Queue").Required().Check(checkShort).Doc("The queue, which must exist."),
			flowfile.Bool(&c.early, "Auto-Acknowledge Messages").Alias("auto.acknowledge").Default("false").Required().
				Doc("Whether a message is acknowledged before its FlowFile is on disk. A crash can then lose it, and cannot repeat it."),
			flowfile.Int(&c.batch, "Batch Size", 1).Alias("batch.size").Default("10").Required().Doc("How many messages a transaction may take however little room there is downstream."),
			flowfile.Parsed(&c.prefetch, "Prefetch Count", flowfile.IntBetween(0, math.MaxUint16)).Alias("prefetch.count").Default("0").Required().
				Doc("How many unacknowledged messages may be in memory. 0 means 500."),
			flowfile.Choice(&c.format, format, flowfile.Opt(list, asList), flowfile.Opt("JSON String", asJSON), flowfile.Opt(attributes, asAttributes)).
				Alias("header.format").Default(list).Required().Doc("Whether the headers go to amqp$headers as name=value pairs or as JSON, or each to an attribute."),
			flowfile.Text(&c.prefix, "Header Key Prefix").Alias("header.key.prefix").Default("consume.amqp").Required().DependsOn(format, attributes).
				Doc("Put, with a dot, before the name of each header."),
			separatorProperty(&c.separator).DependsOn(format, list),
			flowfile.Bool(&c.bare, "Remove Curly Braces").Alias("remove.curly.braces").Default("false").DependsOn(format, list).Doc("Whether the pairs lack the braces around them."),
			flowfile.DataSize(&c.largest, largestKey).Env().Default("64 MB").Required().Doc("A larger message is an error, and stays in the queue."),
		}, c.properties()...)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("One message.")},
	Serial:        true,
	Prepare: func(c *consumer, setup *flowfile.Setup) error {
		c.prepare(setup)
		return nil
	},
	Start: func(_ context.Context, c *consumer, host flowfile.Host) error {
		c.feed = &messaging.Feed[delivery]{
			Host: host, Subscribe: c.subscribe, Deliver: c.deliver, Early: c.early,
			Limit: func(tx flowfile.Tx) int { return max(c.batch, tx.Room(flowfile.Success.Name)) },
		}
		return nil
	},
	Stop:   func(c *consumer) { c.feed.Stop() },
	Source: func(ctx context.Context, c *consumer, tx flowfile.Tx) error { return c.feed.Poll(ctx, tx) },
	Acknowledge: func(_ context.Context, c *consumer, token string) error {
		c.feed.Acknowledge(token)
		return nil
	},
})

func (c *consumer) subscribe(ctx context.Context, _ flowfile.Tx) (messaging.Subscription[delivery], error) {
	l, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	s := &subscription{link: l, queue: c.queue, inbox: make(chan delivery, cmp.Or(c.prefetch, usualPrefetch))}
	if err := s.begin(ctx, c.largest); err != nil {
		l.hangUp()
		return nil, s.explain(err)
	}
	c.uri = l.uri + "/" + c.queue
	return s, nil
}

func (c *consumer) deliver(_ context.Context, tx flowfile.Tx, batch []delivery) error {
	for _, d := range batch {
		f := tx.Create()
		f.SetBytes(d.Body)
		if describe(f, d.Delivery); d.Headers != nil {
			c.setHeaders(f, d)
		}
		tx.Report(f, flowfile.Received, c.uri)
		tx.Send(f, flowfile.Success.Route())
	}
	return nil
}

func (c *consumer) setHeaders(f flowfile.File, d delivery) {
	switch headers := valueOf(d.Headers); {
	case c.format == asAttributes:
		for name, value := range headers.Members() {
			if !value.IsNull() {
				f.Set(c.prefix+"."+name, headerText(value))
			}
		}
	case c.format == asJSON:
		f.Set(headersAttribute, headerText(headers))
	case c.bare:
		f.Set(headersAttribute, joinHeaders(headers, c.separator))
	default:
		f.Set(headersAttribute, "{"+joinHeaders(headers, c.separator)+"}")
	}
}
