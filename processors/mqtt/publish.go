package mqtt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/messaging"
	"github.com/millrace/millrace/internal/recordio"
)

type publisher struct {
	settings
	topic  flowfile.Value[string]
	qos    flowfile.Value[int]
	retain flowfile.Value[bool]

	indexAttribute string
	// sender is nil before the first batch and after a fault.
	sender *sender
	// suspects counts the FlowFiles to send one at a time, since the broker hung up on their batch.
	suspects int
	// hangUps counts how often in a row it has done so on one alone.
	hangUps int
}

const indexSuffix = ".mqtt.publish.failed.index"

// Publish sends FlowFiles to a topic.
var Publish = flowfile.Define(flowfile.Spec[publisher]{
	Type: "org.apache.nifi.processors.mqtt.PublishMQTT",
	Doc:  "Sends a FlowFile to an MQTT topic, as one message, as pieces between demarcators, or as a message for each record.",
	Tags: []string{"mqtt", "iot", "publish"},
	Differences: []string{
		"While the broker is out of reach, FlowFiles stay queued and are tried again; NiFi sends them to failure.",
		"It runs as one task, which keeps the order of the queue, and sends many messages before it waits for their confirmations.",
		`The demarcator is plain text with the escapes \n, \r and \t, where NiFi reads a regular expression. Pieces keep their bytes, and empty ones are left out.`,
	},
	Writes: map[string]string{
		"<processor id>" + indexSuffix: "On a failure among several messages, how many came before it. If the FlowFile returns, those are not sent again.",
	},
	Properties: func(c *publisher) []*flowfile.Property {
		return append(c.properties("true"),
			flowfile.PerFile(&c.topic, "Topic", parseTopic).Required().Doc("The topic to send to."),
			flowfile.PerFile(&c.qos, qosKey, flowfile.IntBetween(0, 2)).Alias(oldQoSKey).Required().Doc("0 asks for no confirmation; 1 and 2 do."),
			flowfile.PerFile(&c.retain, "Retain Message", flowfile.ParseBool).Required().Doc("Whether the broker keeps the message for later subscribers."),
			c.demarcatorProperty().Doc("Text that separates the messages in the content."),
		)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("All its messages were sent."),
		flowfile.Failure.Doc("It could not be made into messages, or the broker refused one."),
	},
	Outside: true,
	Serial:  true,
	Prepare: func(c *publisher, setup *flowfile.Setup) (err error) {
		c.prepare(setup)
		if setup.Clustered && c.hasFixedID(setup) {
			setup.Warn(clientKey, "nodes that publish at the same time disconnect each other, which repeats messages; leave it unset, or add ${hostname()}")
		}
		c.indexAttribute = setup.ID + indexSuffix
		if c.demarcator, err = plainText(c.demarcator); err != nil {
			setup.Refuse(demarcatorKey, err)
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

// plainText reads a regular expression that stands for one text. |, ., ^ and $ are taken to mean themselves.
func plainText(pattern string) (string, error) {
	var text strings.Builder
	escaped := false
	for _, r := range pattern {
		control := strings.IndexRune("nrt", r)
		switch {
		case !escaped && r == '\\':
			escaped = true
			continue
		case escaped && control >= 0:
			r = rune("\n\r\t"[control])
		case escaped && (unicode.IsLetter(r) || unicode.IsDigit(r)), !escaped && strings.ContainsRune("[({*+?", r):
			return "", fmt.Errorf(`a regular expression: %w; put \ before punctuation that means itself`, flowfile.ErrUnsupported)
		}
		text.WriteRune(r)
		escaped = false
	}
	if escaped {
		return "", errors.New(`it ends in a lone \`)
	}
	return text.String(), nil
}

func (c *publisher) disconnect() {
	if c.sender != nil {
		c.sender.Close()
		for range c.sender.inbox { //nolint:revive // it is closed when the broker has hung up
		}
		c.sender = nil
	}
}

func (c *publisher) connect(ctx context.Context, tx flowfile.Tx) error {
	if c.sender != nil && c.sender.Err() == nil {
		return nil
	}
	c.disconnect()
	l, err := c.open(ctx, c.identity(tx), widestWindow, "")
	if err == nil {
		c.sender, err = newSender(ctx, l, c.clean)
	}
	return err
}

// A parcel is a FlowFile whose messages are on their way.
type parcel struct {
	file  flowfile.File
	topic string
	// fault is that of the earliest message that failed, which has the index faultAt.
	fault   error
	faultAt int
}

func (p *parcel) fail(index int, fault error) {
	if fault != nil && (p.fault == nil || index < p.faultAt) {
		p.fault, p.faultAt = fault, index
	}
}

func (c *publisher) publishBatch(ctx context.Context, tx flowfile.Tx) error {
	var files []flowfile.File
	if c.suspects > 0 {
		files = tx.Take(1)
	} else {
		files = messaging.Take(tx)
	}
	if len(files) == 0 {
		return nil
	}
	if err := c.connect(ctx, tx); err != nil {
		c.suspects, c.hangUps = 0, 0 // so it was the broker's fault
		return err
	}
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	l := c.sender.link
	defer context.AfterFunc(ctx, func() { l.fail(ctx.Err()) })()
	parcels := make([]parcel, len(files))
	for i, f := range files {
		parcels[i].file = f
	}
	if err := c.sendAll(ctx, parcels); err != nil && !c.blame(ctx, parcels, err) {
		return err
	}
	c.suspects, c.hangUps = max(c.suspects-1, 0), 0
	for _, p := range parcels {
		if p.fault == nil {
			p.file.Remove(c.indexAttribute)
			tx.Report(p.file, flowfile.Sent, c.uris+"/"+p.topic)
			tx.Send(p.file, flowfile.Success.Route())
			continue
		}
		if c.reader != nil || c.demarcator != "" {
			p.file.Set(c.indexAttribute, strconv.Itoa(p.faultAt))
		}
		tx.Send(p.file, flowfile.Failure.Because(p.fault.Error()))
	}
	return nil
}

func (c *publisher) sendAll(ctx context.Context, parcels []parcel) error {
	for i := range parcels {
		if err := c.post(ctx, &parcels[i]); err != nil {
			return err
		}
	}
	return c.sender.settle(ctx)
}

// blame reports whether a lost connection is the fault of a FlowFile, and fails that. Under version 3 a broker can
// only hang up on a message, and trying for ever would repeat all those before it.
func (c *publisher) blame(ctx context.Context, parcels []parcel, err error) bool {
	const enough = 3
	if ctx.Err() != nil || c.sender.Err() == nil || errors.Is(err, errSilent) || errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	if len(parcels) > 1 {
		c.suspects = len(parcels)
		return false
	}
	if c.suspects, c.hangUps = max(c.suspects, 1), c.hangUps+1; c.hangUps < enough {
		return false
	}
	parcels[0].fail(c.sentBefore(parcels[0].file), fmt.Errorf("the broker hung up on it %d times, as it does on a message that is too large or not allowed: %w", enough, err))
	return true
}

// sentBefore is 0 for a FlowFile that has not failed here.
func (c *publisher) sentBefore(f flowfile.File) int {
	count, _ := strconv.Atoi(f.Get(c.indexAttribute))
	return count
}

// post sends a parcel's messages. It returns only a fault that is not the FlowFile's.
func (c *publisher) post(ctx context.Context, p *parcel) error {
	sentBefore := c.sentBefore(p.file)
	topic, topicErr := c.topic.For(p.file)
	qos, qosErr := c.qos.For(p.file)
	retain, retainErr := c.retain.For(p.file)
	if p.fail(sentBefore, errors.Join(topicErr, qosErr, retainErr)); p.fault != nil {
		return nil
	}
	p.topic = topic
	count := 0
	err := c.messages(ctx, p.file, func(payload []byte) error {
		m, index := packet{topic: topic, payload: payload, qos: byte(qos), retained: retain}, count
		if index < sentBefore {
			count++
			return nil
		}
		if p.fail(index, c.sender.admit(m)); p.fault != nil {
			return p.fault
		}
		count++
		return record.IOError(c.sender.post(ctx, m, func(refusal error) {
			if refusal != nil {
				p.fail(index, fmt.Errorf("the broker refused a message to %s: %w", topic, refusal))
			}
		}))
	})
	if err != nil && recordio.Transient(ctx, err) {
		return err
	}
	p.fail(max(count, sentBefore), err)
	return nil
}

func (c *publisher) messages(ctx context.Context, f flowfile.File, visit func([]byte) error) error {
	switch {
	case c.reader != nil:
		return messaging.EachRecord(ctx, f, c.reader, c.writer, visit)
	case c.demarcator != "":
		content, err := record.Open(f)
		if err != nil {
			return err
		}
		defer content.Close()
		return messaging.Split(content, []byte(c.demarcator), c.sender.largest, visit)
	case f.Size() > int64(c.sender.largest):
		return fmt.Errorf("its %d bytes do not fit in the broker's largest packet, of %d", f.Size(), c.sender.largest)
	}
	payload, err := f.Bytes()
	if err != nil {
		return record.IOError(err)
	}
	return visit(payload)
}
