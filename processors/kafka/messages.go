package kafka

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/messaging"
	"github.com/millrace/millrace/internal/recordio"
)

// messages makes a parcel's messages, one at a time.
func (c *publisher) messages(ctx context.Context, p *parcel, send func(*kgo.Record) error) error {
	f := p.file
	template, err := c.envelope(f)
	if err != nil {
		return err
	}
	p.topic = template.Topic
	if c.reader != nil {
		return c.recordMessages(ctx, f, template, send)
	}
	demarcator, err := c.demarcator.For(f)
	if err != nil {
		return err
	}
	if demarcator != "" {
		if c.key.Text() == "" { // the key that came with the FlowFile does not belong to its pieces
			template.Key = nil
		}
		content, err := record.Open(f)
		if err != nil {
			return err
		}
		defer content.Close()
		return messaging.Split(content, []byte(demarcator), int(c.maxRequest), func(piece []byte) error {
			m := template
			m.Value = bytes.Clone(piece)
			return send(&m)
		})
	}
	if f.Size() > c.maxRequest {
		return fmt.Errorf("its %d bytes are over the Max Request Size of %d", f.Size(), c.maxRequest)
	}
	if template.Value, err = f.Bytes(); err != nil {
		return record.IOError(err)
	}
	if f.Size() == 0 {
		if template.Value = []byte{}; f.Get(tombstoneAttribute) == "true" {
			template.Value = nil
		}
	}
	return send(&template)
}

// envelope returns what all the messages of a FlowFile have in common.
func (c *publisher) envelope(f flowfile.File) (m kgo.Record, err error) {
	if m.Topic, err = c.topic.For(f); err != nil {
		return m, err
	} else if m.Topic == "" {
		return m, fmt.Errorf("the Topic Name %q is empty for this FlowFile", c.topic.Text())
	}
	if m.Partition, err = c.partitionFor(f); err != nil {
		return m, err
	}
	if m.Key, err = c.keyFor(f); err != nil || c.headerPattern == nil {
		return m, err
	}
	for name, value := range f.Attributes() {
		matches, err := c.headerPattern.Matches(name)
		if err == nil && matches {
			err = c.addHeader(&m, name, []byte(value))
		}
		if err != nil {
			return m, err
		}
	}
	m.Headers = slices.Clip(m.Headers)
	return m, nil
}

func (c *publisher) addHeader(m *kgo.Record, name string, text []byte) error {
	value, err := c.headerCharset.Encode(text)
	if err != nil {
		return fmt.Errorf("the header %q: %w", name, err)
	}
	m.Headers = append(m.Headers, kgo.RecordHeader{Key: name, Value: value})
	return nil
}

func (c *publisher) keyFor(f flowfile.File) (key []byte, err error) {
	text, found := f.Lookup(keyAttribute)
	isHex := c.keyEncoding == keyHex
	switch {
	case c.key.Text() != "":
		if text, err = c.key.For(f); err != nil {
			return nil, err
		}
	case !found || c.keyEncoding == keyOmitted:
		return nil, nil
	default:
		isHex = isHex || f.Get(keyEncodingAttribute) == "hex"
	}
	if !isHex {
		return []byte(text), nil
	}
	if key, err = hex.DecodeString(text); err != nil {
		return nil, fmt.Errorf("the key %q is not hexadecimal", text)
	}
	return key, nil
}

func (c *publisher) recordMessages(ctx context.Context, f flowfile.File, template kgo.Record, send func(*kgo.Record) error) error {
	keyField, err := c.keyField.For(f)
	if err != nil {
		return err
	}
	reader, err := c.reader.NewReader(f)
	if err != nil {
		return err
	}
	defer reader.Close()
	if keyField != "" && len(reader.Schema().Fields) > 0 && reader.Schema().Index(keyField) < 0 {
		return fmt.Errorf("the records have no field %q, the Message Key Field", keyField)
	}
	e := encoder{publisher: c, file: f, batch: record.NewBatch()}
	defer e.batch.Release()
	number := 0
	return recordio.Each(ctx, reader, f.Size(), false, func(batch *record.Batch) error {
		for i := range batch.Len() {
			number++
			m := template
			if err := e.fill(&m, &record.Record{Schema: batch.Schema(), Values: batch.Row(i)}, keyField); err != nil {
				return fmt.Errorf("record %d: %w", number, err)
			}
			if err := send(&m); err != nil {
				return err
			}
		}
		return nil
	})
}

// An encoder makes messages of one FlowFile's records.
type encoder struct {
	*publisher
	file  flowfile.File
	batch *record.Batch
}

func (e *encoder) fill(m *kgo.Record, r *record.Record, keyField string) (err error) {
	if e.unwraps {
		return e.unwrap(m, r)
	}
	if keyField != "" {
		if m.Key, err = e.encode(r.Get(keyField), e.keyWriter); err != nil {
			return err
		}
	}
	m.Value, err = e.encode(record.Nested(r), e.writer)
	return err
}

func (e *encoder) unwrap(m *kgo.Record, r *record.Record) (err error) {
	if r.Schema.Index("value") < 0 && r.Schema.Index("key") < 0 {
		return errors.New("it is no wrapper: it has neither the field key nor the field value")
	}
	if m.Key, err = e.encode(r.Get("key"), e.keyWriter); err != nil {
		return err
	}
	for name, value := range r.Get("headers").Members() {
		if !value.IsNull() {
			if err := e.addHeader(m, name, value.AppendText([]byte{})); err != nil {
				return err
			}
		}
	}
	for name, value := range r.Get("metadata").Members() {
		switch {
		case !e.metadataFromRecord || value.IsNull():
		case name == "topic":
			m.Topic = value.String()
		case name == "partition":
			if m.Partition, err = parsePartition(value.String()); err != nil {
				return err
			}
		}
	}
	m.Value, err = e.encode(r.Get("value"), e.writer)
	return err
}

// encode returns a key or a value: a record as the writer writes it, bytes as they are, and the rest as text.
func (e *encoder) encode(v record.Value, factory record.WriterFactory) ([]byte, error) {
	if v.IsNull() {
		return nil, nil
	}
	if data, ok := byteArray(v); ok {
		return data, nil
	}
	r := v.Record()
	if v.Kind() != record.KindRecord {
		return v.AppendText([]byte{}), nil
	} else if factory == nil {
		return nil, errors.New("its key is a record, which needs a Record Key Writer")
	}
	schema, err := factory.Schema(e.file, r.Schema)
	if err != nil {
		return nil, err
	}
	newWriter := factory.NewWriter
	if lone, ok := factory.(record.LoneWriterFactory); ok {
		newWriter = lone.NewLoneWriter
	}
	out := bytes.NewBuffer([]byte{})
	writer, err := newWriter(e.file, schema, out)
	if err != nil {
		return nil, err
	}
	e.batch.Reset(r.Schema)
	copy(e.batch.Add(), r.Values)
	if err := writer.Write(e.batch); err != nil {
		return nil, err
	}
	_, err = writer.Finish()
	return out.Bytes(), err
}

// byteArray reads an array of signed bytes, which is how JSON holds a binary key.
func byteArray(v record.Value) ([]byte, bool) {
	if v.Kind() != record.KindArray {
		return nil, false
	}
	data := make([]byte, 0, len(v.Elements()))
	for _, element := range v.Elements() {
		if element.Kind() != record.KindLong || element.Long() != int64(int8(element.Long())) {
			return nil, false
		}
		data = append(data, byte(element.Long()))
	}
	return data, true
}
