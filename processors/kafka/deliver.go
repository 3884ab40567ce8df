package kafka

import (
	"context"
	"encoding/hex"
	"io"
	"iter"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/javaregex"
)

type strategy uint8

const (
	asFlowFiles strategy = iota
	asBundles
	asRecords
)

// delivery says how messages become FlowFiles.
type delivery struct {
	strategy      strategy
	demarcator    string
	separateByKey bool
	committing    bool
	keyEncoding   keyEncoding
	headerPattern *javaregex.Regexp
	headerPrefix  string
	headerCharset *charset.Charset
	hexHeaders    bool
	recordSettings
}

// keyEncodingAttribute marks a key that had to be spelled in hexadecimal.
const keyEncodingAttribute = "kafka.key.encoding"

func (d *delivery) demarcatorProperty() *flowfile.Property {
	return flowfile.Text(&d.demarcator, "Message Demarcator").Alias("message-demarcator").Doc("Put between the messages of one partition that share a FlowFile.")
}

func (d *delivery) separateByKeyProperty() *flowfile.Property {
	return flowfile.Bool(&d.separateByKey, "Separate By Key").Alias("separate-by-key").Default("false").Doc("Whether messages share a FlowFile only when they have the same key.")
}

func headerEncodingProperty(field **charset.Charset) *flowfile.Property {
	return flowfile.Parsed(field, "Header Encoding", charset.Lookup).Alias("message-header-encoding", "Message Header Encoding").Env().Default("UTF-8").
		Doc("The character set of header values.")
}

func (d *delivery) headerText(value []byte) string {
	if !d.hexHeaders {
		if text, err := d.headerCharset.Decode(value); err == nil {
			return string(text)
		}
	}
	return hex.EncodeToString(value)
}

// keyText spells a key, and reports whether it did so in hexadecimal.
func (d *delivery) keyText(key []byte) (text string, isHex bool) {
	if d.keyEncoding == keyHex || !utf8.Valid(key) {
		return hex.EncodeToString(key), true
	}
	return string(key), false
}

// chosenHeaders yields the attributes that a message's headers become.
func (d *delivery) chosenHeaders(m *kgo.Record) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if d.headerPattern == nil {
			return
		}
		for _, header := range m.Headers {
			// A pattern that runs out of time keeps the header rather than lose it.
			if matches, err := d.headerPattern.Matches(header.Key); (matches || err != nil) && !yield(d.headerPrefix+header.Key, d.headerText(header.Value)) {
				return
			}
		}
	}
}

// describe sets the attributes of a FlowFile that starts with the message. Headers come first, so that none can pose as the others.
func (d *delivery) describe(m *kgo.Record, withKey bool, set func(name, value string)) {
	for name, value := range d.chosenHeaders(m) {
		set(name, value)
	}
	set("kafka.topic", m.Topic)
	set("kafka.partition", strconv.Itoa(int(m.Partition)))
	set("kafka.offset", strconv.FormatInt(m.Offset, 10))
	set("kafka.timestamp", strconv.FormatInt(m.Timestamp.UnixMilli(), 10))
	set("kafka.consumer.offsets.committed", strconv.FormatBool(d.committing))
	if withKey && m.Key != nil && d.keyEncoding != keyOmitted {
		text, isHex := d.keyText(m.Key)
		if set(keyAttribute, text); isHex && d.keyEncoding != keyHex {
			set(keyEncodingAttribute, "hex")
		}
	}
}

// kinship is the same for messages of one partition that may share a FlowFile.
func (d *delivery) kinship(m *kgo.Record) string {
	if !d.separateByKey && d.headerPattern == nil {
		return ""
	}
	var key []byte
	if d.separateByKey && m.Key != nil {
		key = strconv.AppendQuote(key, string(m.Key))
	}
	for name, value := range d.chosenHeaders(m) {
		key = strconv.AppendQuote(strconv.AppendQuote(append(key, ','), name), value)
	}
	return string(key)
}

// groupBy keeps the order within each group, and orders the groups by their first item.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		at, found := index[k]
		if !found {
			at, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

// An outlet turns messages of one partition into FlowFiles of one transaction.
type outlet struct {
	*delivery
	tx         flowfile.Tx
	group, uri string
}

func (o *outlet) deliver(ctx context.Context, messages []*kgo.Record) error {
	switch o.strategy {
	case asRecords:
		return o.deliverRecords(ctx, messages)
	case asBundles:
		for _, kin := range groupBy(messages, o.kinship) {
			if err := o.sendBundle(kin); err != nil {
				return err
			}
		}
	default:
		for _, m := range messages {
			o.sendMessage(m, flowfile.Success.Route())
		}
	}
	return nil
}

func (o *outlet) sendMessage(m *kgo.Record, route flowfile.Route) {
	f := o.tx.Create()
	o.describe(m, true, f.Set)
	f.Set("kafka.header.count", strconv.Itoa(len(m.Headers)))
	if m.Value == nil {
		f.Set(tombstoneAttribute, "true")
	}
	f.SetBytes(append([]byte(nil), m.Value...)) // a copy, lest one queued message keep a whole fetch in memory
	o.send(f, route)
}

func (o *outlet) sendBundle(messages []*kgo.Record) error {
	f := o.tx.Create()
	err := f.Write(func(w io.Writer) error {
		for i, m := range messages {
			if i > 0 {
				if _, err := io.WriteString(w, o.demarcator); err != nil {
					return err
				}
			}
			if _, err := w.Write(m.Value); err != nil {
				return err
			}
		}
		return nil
	})
	o.describe(messages[0], o.separateByKey, f.Set)
	o.sendSeveral(f, messages[len(messages)-1], int64(len(messages)))
	return err
}

func (o *outlet) sendSeveral(f flowfile.File, last *kgo.Record, count int64) {
	f.Set("kafka.max.offset", strconv.FormatInt(last.Offset, 10))
	f.Set("kafka.count", strconv.FormatInt(count, 10))
	o.send(f, flowfile.Success.Route())
}

func (o *outlet) send(f flowfile.File, route flowfile.Route) {
	f.Set("kafka.consumer.id", o.group)
	o.tx.Report(f, flowfile.Received, o.uri)
	o.tx.Send(f, route)
}
