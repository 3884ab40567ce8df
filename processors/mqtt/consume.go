package mqtt

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	v5 "github.com/eclipse/paho.golang/packets"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/messaging"
)

type consumer struct {
	settings
	group, filter string
	qos           byte
	queueSize     int
	addFields     bool

	// perNode says that each node of a cluster has a session of its own.
	perNode bool
	id      string
	feed    *messaging.Feed[packet]
}

// The relationships of Consume.
var (
	Message      = flowfile.Relationship{Name: "Message", Description: "Messages that were received."}
	ParseFailure = flowfile.Relationship{
		Name: "parse.failure", Fails: true, Optional: true,
		Description: "One message, as it came, that the Record Reader could not read or the Record Writer could not write.",
	}
)

const (
	brokerAttribute = "mqtt.broker"
	largestBundle   = 10_000 // messages

	// The keys of the state that are not the numbers of messages.
	clientState, filterState = "client", "filter"
)

// Consume subscribes to topics.
var Consume = flowfile.Define(flowfile.Spec[consumer]{
	Type: "org.apache.nifi.processors.mqtt.ConsumeMQTT",
	Doc:  "Subscribes to MQTT topics, and makes a FlowFile of each message, of messages joined by a demarcator, or of their records.",
	Tags: []string{"mqtt", "iot", "subscribe", "consume", "source"},
	Differences: []string{
		"A message is acknowledged when its FlowFile is on disk, not when it arrives. When Max Queue Size is reached, reading pauses and nothing is dropped.",
		"The defaults are Quality of Service 1 and Resume Session, which lose nothing; NiFi's are 0 and Clean Session.",
		"Without a Client ID, the session's name is the same at every start, so that it can be resumed. A resumed session drops its earlier Topic Filter.",
		"In a cluster it runs on the primary node, unless it has a Group ID and no Client ID, or a Client ID with an expression.",
		"Records of different schemas share a FlowFile whose schema holds them all; NiFi writes all in the schema of the first.",
		"ssl:// needs no SSL Context Service when the system trusts the broker's certificate.",
	},
	Writes: map[string]string{
		brokerAttribute: "The Broker URI.", "mqtt.topic": "The topic of a single message.", "mqtt.topic.segment.<n>": "Each level of that topic, from 0.",
		"mqtt.qos": "Its quality of service.", "mqtt.isDuplicate": "Whether the broker has sent it before.",
		"mqtt.isRetained": "Whether it was kept from before the subscription.", flowfile.RecordCount: "How many records there are.",
	},
	Stateful: "The session's name and subscription, and the QoS 2 messages that are stored here and that the broker may still send again.",
	Properties: func(c *consumer) []*flowfile.Property {
		return append(c.properties("false"),
			flowfile.Parsed(&c.filter, "Topic Filter", parseFilter).Env().Required().Doc("The topics: + stands for one level, and # for all that follow."),
			flowfile.Text(&c.group, "Group ID").Doc("The name of a shared subscription, whose members each get some of the messages."),
			qosProperty(&c.qos, qosKey).Alias(oldQoSKey).Default("1").Doc("The highest quality of service to receive messages with."),
			flowfile.Int(&c.queueSize, "Max Queue Size", 1).Default("1000").Required().Doc("How many messages may wait in memory, up to 65,535 and about 32 MB."),
			flowfile.Bool(&c.addFields, "Add Attributes as Fields").Alias("add-attributes-as-fields", "Add attributes as fields").Default("true").Required().DependsOn(readerKey).
				Doc("Whether records get the fields _topic, _topicSegments, _qos, _isDuplicate and _isRetained."),
			c.demarcatorProperty().Doc("Text to put between messages, so that a FlowFile holds many."),
		)
	},
	Relationships: []flowfile.Relationship{Message, ParseFailure},
	Serial:        true,
	Prepare: func(c *consumer, setup *flowfile.Setup) error {
		c.prepare(setup)
		if strings.ContainsAny(c.group, "/+#") || checkText(c.group) != nil {
			setup.Refuse("Group ID", errors.New("it must be plain text without /, + or #"))
		} else if c.group != "" {
			c.filter = "$share/" + c.group + "/" + c.filter
		}
		// Otherwise each node would load every message, or they would take the one session from each other.
		if c.perNode = !c.hasFixedID(setup) && (c.clientID != "" || strings.HasPrefix(c.filter, "$share/")); !c.perNode {
			setup.PrimaryOnly()
		}
		if c.qos == 0 {
			setup.Warn(qosKey, "at 0, a crash loses the messages that are in memory, and the broker keeps none while Millrace is away")
		} else if c.clean {
			setup.Warn("Session State", "with a Clean Session, the broker drops the messages that come or are unacknowledged while Millrace is away")
		}
		return nil
	},
	Start: func(_ context.Context, c *consumer, host flowfile.Host) error {
		c.feed = &messaging.Feed[packet]{Host: host, Subscribe: c.subscribe, Deliver: c.deliver, Limit: c.limit}
		return nil
	},
	Stop:   func(c *consumer) { c.feed.Stop() },
	Source: func(ctx context.Context, c *consumer, tx flowfile.Tx) error { return c.feed.Poll(ctx, tx) },
	Acknowledge: func(_ context.Context, c *consumer, token string) error {
		c.feed.Acknowledge(token)
		return nil
	},
})

func (c *consumer) limit(tx flowfile.Tx) int {
	if c.reader != nil || c.demarcated {
		return largestBundle
	}
	return max(tx.Room(Message.Name), 1)
}

func (c *consumer) subscribe(ctx context.Context, tx flowfile.Tx) (messaging.Subscription[packet], error) {
	var earlier string
	if c.id = c.identity(tx); !c.clean {
		earlier, _ = tx.State().Get(filterState)
		if stored, found := tx.State().Get(clientState); found && c.clientID == "" && !c.perNode {
			c.id = stored // which another node may have chosen
		}
	}
	l, err := c.open(ctx, c.id, c.queueSize, c.filter)
	if err != nil {
		return nil, err
	}
	if earlier != "" && earlier != c.filter {
		l.send(func(w *bufio.Writer) error { return l.unsubscribe(w, earlier) })
	}
	l.send(func(w *bufio.Writer) error { return errors.Join(l.subscribe(w, c.filter, c.qos), w.Flush()) })
	return subscription{l}, nil
}

// noteSubscription stores what the next connection needs to resume the session.
func (c *consumer) noteSubscription(tx flowfile.Tx, granted byte) {
	if granted < c.qos {
		tx.Log().Warn("the broker grants a lower Quality of Service", "granted", granted)
	}
	if c.clean {
		return
	}
	if tx.State().Set(filterState, c.filter); c.clientID == "" {
		tx.State().Set(clientState, c.id)
	}
}

func (c *consumer) deliver(ctx context.Context, tx flowfile.Tx, batch []packet) error {
	messages := make([]packet, 0, len(batch))
	for _, p := range batch {
		if p.kind == v5.SUBACK {
			c.noteSubscription(tx, p.qos)
		}
		if c.isNews(tx, p) {
			messages = append(messages, p)
		}
	}
	if len(messages) == 0 {
		return nil
	}
	tx.Count("Records Received", int64(len(messages)))
	if c.reader != nil {
		return c.records(tx).Deliver(ctx, tx, messages)
	} else if c.demarcated {
		return c.sendJoined(tx, messages)
	}
	for _, m := range messages {
		c.sendOne(tx, m, Message.Route())
	}
	return nil
}

// isNews reports whether a packet is a message that is not stored yet. The number of a QoS 2 message is kept with its
// FlowFile until the broker releases it, and the broker reuses the number only when that too is durable.
func (c *consumer) isNews(tx flowfile.Tx, p packet) bool {
	if c.clean {
		return p.kind == v5.PUBLISH
	}
	switch state, key := tx.State(), strconv.Itoa(int(p.id)); {
	case p.kind == v5.CONNACK && !p.terms.resumed:
		for key := range state.All() {
			if key != clientState {
				state.Delete(key)
			}
		}
	case p.kind == v5.PUBREL:
		state.Delete(key)
	case p.kind == v5.PUBLISH && p.qos == 2:
		// The digest tells a new message from an old one, should the broker have lost the session.
		digest := fmt.Sprintf("%.12x", sha256.Sum256(append([]byte(p.topic+"\x00"), p.payload...)))
		stored, _ := state.Get(key)
		state.Set(key, digest)
		return stored != digest
	}
	return p.kind == v5.PUBLISH
}

func (c *consumer) create(tx flowfile.Tx) flowfile.File {
	f := tx.Create()
	f.Set(brokerAttribute, c.uris)
	return f
}

func (c *consumer) send(tx flowfile.Tx, f flowfile.File, topic string, route flowfile.Route) {
	tx.Report(f, flowfile.Received, c.uris+"/"+topic)
	tx.Send(f, route)
}

func (c *consumer) sendOne(tx flowfile.Tx, m packet, route flowfile.Route) {
	f := c.create(tx)
	f.SetBytes(m.payload)
	f.Set("mqtt.topic", m.topic)
	for i, segment := range strings.Split(m.topic, "/") {
		f.Set("mqtt.topic.segment."+strconv.Itoa(i), segment)
	}
	f.Set("mqtt.qos", strconv.Itoa(int(m.qos)))
	f.Set("mqtt.isDuplicate", strconv.FormatBool(m.duplicate))
	f.Set("mqtt.isRetained", strconv.FormatBool(m.retained))
	c.send(tx, f, m.topic, route)
}

func (c *consumer) sendJoined(tx flowfile.Tx, messages []packet) error {
	f := c.create(tx)
	c.send(tx, f, c.filter, Message.Route())
	return f.Write(func(w io.Writer) error {
		for i, m := range messages {
			if i > 0 {
				if _, err := io.WriteString(w, c.demarcator); err != nil {
					return err
				}
			}
			if _, err := w.Write(m.payload); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *consumer) records(tx flowfile.Tx) *messaging.Records[packet] {
	records := &messaging.Records[packet]{
		Reader: c.reader, Writer: c.writer,
		Body:   func(m packet) []byte { return m.payload },
		Create: func() flowfile.File { return c.create(tx) },
		Send: func(f flowfile.File, count int64) {
			tx.Count("Records Processed", count)
			c.send(tx, f, c.filter, Message.Route())
		},
		Reject: func(m packet, cause error) {
			tx.Count("Parse Failures", 1)
			c.sendOne(tx, m, ParseFailure.Becausef("a message of %s: %v", m.topic, cause))
		},
	}
	if c.addFields {
		text, flag := record.KindString.Type(), record.KindBoolean.Type()
		records.Extra, records.Fill = []record.Field{
			{Name: "_topic", Type: text, Nullable: true}, {Name: "_topicSegments", Type: record.ArrayOf(text), Nullable: true},
			{Name: "_qos", Type: record.KindInt.Type(), Nullable: true},
			{Name: "_isDuplicate", Type: flag, Nullable: true}, {Name: "_isRetained", Type: flag, Nullable: true},
		}, fillFields
	}
	return records
}

func fillFields(m packet, values []record.Value) {
	var segments []record.Value
	for segment := range strings.SplitSeq(m.topic, "/") {
		segments = append(segments, record.String(segment))
	}
	copy(values, []record.Value{record.String(m.topic), record.Array(segments), record.Long(int64(m.qos)), record.Boolean(m.duplicate), record.Boolean(m.retained)})
}
