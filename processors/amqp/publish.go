package amqp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/messaging"
)

type publisher struct {
	settings
	exchange, key       flowfile.Value[string]
	confirms, byPattern bool
	largest             int64
	pattern             *javaregex.Regexp
	separator           string

	// sender is nil before the first batch and after a fault.
	sender *sender
}

const sizeKey = "Maximum Input FlowFile Size"

// Publish sends FlowFiles to an exchange.
var Publish = flowfile.Define(flowfile.Spec[publisher]{
	Type: "org.apache.nifi.amqp.processors.PublishAMQP",
	Doc:  "Sends each FlowFile as a message to an exchange of RabbitMQ or another AMQP 0.9.1 broker. The attributes that ConsumeAMQP writes become its properties.",
	Tags: []string{"amqp", "rabbitmq", "publish", "exchange"},
	Differences: []string{
		"The Delivery Guarantee is at least once unless set, and a message is then persistent unless amqp$deliveryMode says 1. A message that no queue takes fails under either guarantee.",
		"It runs as one task, which keeps the order of the queue, and sends many messages before it waits for their confirmations.",
		"amqp$headers may have braces around it, or be a JSON object, and a value may hold =.",
		"An amqp$ attribute that cannot be sent fails the FlowFile; NiFi leaves it out. The obsolete amqp$clusterId is not sent.",
	},
	Properties: func(c *publisher) []*flowfile.Property {
		const source, attributes, list = "Headers Source", "FLOWFILE_ATTRIBUTES", "AMQP_HEADERS_ATTRIBUTE"
		return append([]*flowfile.Property{
			flowfile.Expression(&c.exchange, "Exchange Name").Doc("The exchange. Unset, the message goes to the queue that the Routing Key names."),
			flowfile.Expression(&c.key, "Routing Key").Required().Doc("What the exchange chooses queues by."),
			flowfile.Choice(&c.confirms, "Delivery Guarantee",
				flowfile.Opt("AT_MOST_ONCE", false).Display("At most once"), flowfile.Opt("AT_LEAST_ONCE", true).Display("At least once"),
			).Default("AT_LEAST_ONCE").Required().Doc("Whether a FlowFile succeeds when the broker has read the message, or when it confirms that its queues have it."),
			flowfile.DataSize(&c.largest, sizeKey).Env().Default("128 MB").Required().Doc("A larger FlowFile fails without being read."),
			flowfile.Choice(&c.byPattern, source, flowfile.Opt(attributes, true).Display("FlowFile Attributes"), flowfile.Opt(list, false).Display("AMQP Headers Attribute")).
				Default(list).Required().Doc("Whether the headers are the attributes that match a pattern, or the pairs in amqp$headers."),
			flowfile.Parsed(&c.pattern, "Headers Pattern", func(text string) (*javaregex.Regexp, error) { return javaregex.Compile(text, 0) }).
				Env().Syntax("regex").Required().DependsOn(source, attributes).Doc("Attributes whose whole name matches are sent as headers."),
			separatorProperty(&c.separator).DependsOn(source, list),
		}, c.properties()...)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The broker has the message."),
		flowfile.Failure.Doc("It could not be made into a message, its exchange is missing, no queue took it, or the broker refused it."),
	},
	Outside: true,
	Serial:  true,
	Prepare: func(c *publisher, setup *flowfile.Setup) error {
		if c.prepare(setup); c.largest > 512<<20 {
			setup.Refuse(sizeKey, errors.New("it may be 512 MB at most"))
		}
		return nil
	},
	Stop: (*publisher).disconnect,
	Batch: func(ctx context.Context, c *publisher, tx flowfile.Tx) error {
		err := c.publishBatch(ctx, tx)
		if err != nil {
			c.disconnect()
			tx.Yield()
		}
		return err
	},
})

func (c *publisher) disconnect() {
	if c.sender != nil {
		c.sender.hangUp()
		c.sender = nil
	}
}

func (c *publisher) publishBatch(ctx context.Context, tx flowfile.Tx) (err error) {
	var parcels []*parcel
	for _, f := range messaging.Take(tx) {
		p := &parcel{file: f}
		if err := c.address(p); err != nil {
			tx.Send(f, flowfile.Failure.Because(err.Error()))
			continue
		}
		if p.Body, err = f.Bytes(); err != nil {
			return err
		}
		parcels = append(parcels, p)
	}
	if len(parcels) == 0 {
		return nil
	}
	if c.sender == nil || c.sender.IsClosed() {
		c.disconnect()
		l, err := c.open(ctx)
		if err != nil {
			return err
		}
		c.sender = &sender{link: l, confirms: c.confirms, proven: map[[2]string]int{}}
	}
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	progress, done := c.sender.watch(ctx)
	defer done()
	if err := c.sender.sendAll(parcels, progress); err != nil {
		return fmt.Errorf("%s is out of reach, or is holding publishers back for want of memory or disk: %w", c.sender.uri, err)
	}
	for _, p := range parcels {
		if p.fault != nil {
			tx.Send(p.file, flowfile.Failure.Because(p.fault.Error()))
			continue
		}
		tx.Report(p.file, flowfile.Sent, c.sender.uri+"/E:"+p.exchange+"/RK:"+p.key)
		tx.Send(p.file, flowfile.Success.Route())
	}
	return nil
}

// address fills in all but the body.
func (c *publisher) address(p *parcel) (err error) {
	f := p.file
	if f.Size() > c.largest {
		return fmt.Errorf("its %d bytes are over the %s of %d", f.Size(), sizeKey, c.largest)
	}
	exchange, exchangeErr := c.exchange.For(f)
	key, keyErr := c.key.For(f)
	p.exchange, p.key = strings.TrimSpace(exchange), key
	switch {
	case exchangeErr != nil || keyErr != nil:
		return errors.Join(exchangeErr, keyErr)
	case strings.TrimSpace(key) == "":
		return fmt.Errorf("the Routing Key %s is empty for this FlowFile", c.key.Text())
	case checkShort(key) != nil || checkShort(p.exchange) != nil:
		return errors.New("the Exchange Name or the Routing Key is over 255 bytes long")
	}
	if p.Headers, err = c.headers(f); err != nil {
		return fmt.Errorf("its headers: %w", err)
	}
	if c.confirms {
		p.DeliveryMode = amqp.Persistent
	}
	return readProperties(f, &p.Publishing)
}

func (c *publisher) headers(f flowfile.File) (headers amqp.Table, err error) {
	// All properties travel in one frame, and a broker answers a frame over its usual 128 KB by hanging up.
	const largest, perHeader = 100 << 10, 16
	size := 0
	if c.byPattern {
		headers = amqp.Table{}
		for name, value := range f.Attributes() {
			if matches, err := c.pattern.Matches(name); err != nil {
				return nil, err
			} else if matches && checkShort(name) != nil {
				return nil, errLongName
			} else if matches {
				headers[name], size = value, size+len(name)+len(value)+perHeader
			}
		}
	} else if text := f.Get(headersAttribute); text != "" {
		headers, err = parseHeaders(text, c.separator)
		size = len(text) + perHeader*(strings.Count(text, ",")+len(headers))
	}
	if size > largest {
		return nil, fmt.Errorf("they are over %d bytes", largest)
	}
	return headers, err
}
