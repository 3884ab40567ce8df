package kafka

import (
	"bytes"
	"context"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordschema"
)

// recordSettings say how messages become records.
type recordSettings struct {
	reader, keyReader record.ReaderFactory
	writer            record.WriterFactory
	layout            layout
	keyFormat         string
	mergeSchemas      bool
}

func (s *recordSettings) recordProperties() []*flowfile.Property {
	const output, keyFormat = "Output Strategy", "Key Format"
	return []*flowfile.Property{
		flowfile.Service(&s.reader, "Record Reader").Alias("record-reader", "Value Record Reader").Required().Doc("Reads each message's value."),
		flowfile.Service(&s.writer, "Record Writer").Alias("record-writer", "Record Value Writer").Required().Doc("Writes the records of many messages as one FlowFile."),
		flowfile.Choice(&s.layout, output,
			flowfile.Opt("USE_VALUE", valueOnly).Display("Use Content as Value").Doc("The value's fields."),
			flowfile.Opt("USE_WRAPPER", wrapped).Display("Use Wrapper").Doc("The fields key, value, headers and metadata."),
			flowfile.Opt("INJECT_METADATA", withMetadata).Display("Inject Metadata").Doc("The value's fields and kafkaMetadata."),
			flowfile.Opt("INJECT_OFFSET", withOffset).Display("Inject Offset").Doc("The value's fields and kafkaOffset."),
		).Alias("output-strategy").Default("USE_VALUE").Required().Doc("What a record holds."),
		flowfile.Choice(&s.keyFormat, keyFormat,
			flowfile.Opt("string", "string").Display("String"), flowfile.Opt("byte-array", "byte-array").Display("Byte Array"), flowfile.Opt("record", "record").Display("Record"),
		).Alias("key-format").Default("byte-array").Required().DependsOn(output, "USE_WRAPPER", "INJECT_METADATA").Doc("The type of the key in a record."),
		flowfile.Service(&s.keyReader, "Key Record Reader").Alias("key-record-reader").Required().DependsOn(keyFormat, "record").Doc("Reads each message's key."),
	}
}

// messageSource offers a message's key or value to a reader. Few readers ask for attributes, so those are made on demand.
type messageSource struct {
	delivery *delivery
	message  *kgo.Record
	content  []byte
}

func (s *messageSource) attributes() map[string]string {
	attributes := map[string]string{}
	s.delivery.describe(s.message, true, func(name, value string) { attributes[name] = value })
	return attributes
}

func (s *messageSource) Lookup(name string) (value string, found bool) {
	s.delivery.describe(s.message, true, func(n, v string) {
		if n == name {
			value, found = v, true
		}
	})
	return value, found
}

func (s *messageSource) Attributes() iter.Seq2[string, string] { return maps.All(s.attributes()) }
func (s *messageSource) Size() int64                           { return int64(len(s.content)) }
func (s *messageSource) Bytes() ([]byte, error)                { return s.content, nil }

func (s *messageSource) Open() (io.ReadSeekCloser, error) {
	return unclosed{bytes.NewReader(s.content)}, nil
}

type unclosed struct{ io.ReadSeeker }

func (unclosed) Close() error { return nil }

// A row is one record of a message.
type row struct {
	message *kgo.Record
	schema  *record.Schema
	values  []record.Value
}

// A parser reads messages into rows that live until it is released.
type parser struct {
	*delivery
	scratch, kept *record.Batch
	// last and byText hold the first of each set of equal schemas, and shaped what the layout makes of a value's and a key's.
	last   *record.Schema
	byText map[string]*record.Schema
	shaped map[[2]*record.Schema]*record.Schema
}

func newParser(d *delivery) *parser {
	return &parser{
		delivery: d, scratch: record.NewBatch(), kept: record.NewBatch(),
		byText: map[string]*record.Schema{}, shaped: map[[2]*record.Schema]*record.Schema{},
	}
}

func (p *parser) release() {
	p.scratch.Release()
	p.kept.Release()
}

func sameSchema(a, b *record.Schema) bool {
	return a.RegistryID == b.RegistryID && a.Text == b.Text && a.Equal(b)
}

// canonical gives equal schemas one pointer.
func (p *parser) canonical(schema *record.Schema) *record.Schema {
	if p.last != nil && (p.last == schema || sameSchema(p.last, schema)) {
		return p.last
	}
	text := schema.Text + schema.String()
	if p.last = p.byText[text]; p.last == nil || !sameSchema(p.last, schema) {
		p.last, p.byText[text] = schema, schema
	}
	return p.last
}

// read appends the records in a message's key or value.
func (p *parser) read(rows []row, factory record.ReaderFactory, m *kgo.Record, content []byte) ([]row, error) {
	if len(content) == 0 {
		return rows, nil
	}
	reader, err := factory.NewReader(&messageSource{p.delivery, m, content})
	if err != nil {
		return rows, err
	}
	defer reader.Close()
	for schema := p.canonical(reader.Schema()); ; {
		if err := reader.Read(p.scratch); err == io.EOF { //nolint:errorlint // a wrapped EOF means that the content was cut short
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		for i := range p.scratch.Len() {
			values := p.kept.Values(len(schema.Fields))
			for j, value := range p.scratch.Row(i) {
				values[j] = p.kept.Copy(value)
			}
			rows = append(rows, row{m, schema, values})
		}
	}
}

func (o *outlet) deliverRecords(ctx context.Context, messages []*kgo.Record) error {
	p := newParser(o.delivery)
	defer p.release()
	rows := make([]row, 0, len(messages))
	for _, m := range messages {
		before := len(rows)
		more, err := p.read(rows, o.reader, m, m.Value)
		if err == nil && o.layout != valueOnly {
			more, err = p.arrange(more, before, m)
		}
		if err != nil {
			if err = o.reject(ctx, m, err); err != nil {
				return err
			}
		} else if rows = more; len(rows) == before {
			o.tx.Count("Messages Without Records", 1)
		}
	}
	type likeness struct {
		kinship string
		schema  *record.Schema
	}
	for _, alike := range groupBy(rows, func(r row) likeness {
		if o.mergeSchemas {
			return likeness{kinship: o.kinship(r.message)}
		}
		return likeness{o.kinship(r.message), r.schema}
	}) {
		if err := o.sendRows(ctx, alike, p.scratch); err != nil {
			return err
		}
	}
	return nil
}

// reject sends a message to parse failure, unless the fault is not the message's.
func (o *outlet) reject(ctx context.Context, m *kgo.Record, cause error) error {
	if recordio.Transient(ctx, cause) {
		return cause
	}
	o.sendMessage(m, ParseFailure.Becausef("offset %d in %s: %v", m.Offset, partition{m.Topic, m.Partition}, cause))
	return nil
}

// sendRows writes rows as one FlowFile. When the writer refuses, it halves them until the message at fault stands alone.
func (o *outlet) sendRows(ctx context.Context, rows []row, batch *record.Batch) error {
	first, last := rows[0].message, rows[len(rows)-1].message
	f := o.tx.Create()
	o.describe(first, o.separateByKey, f.Set)
	count, err := o.writeRows(f, rows, batch)
	if err == nil {
		o.tx.Count(flowfile.RowsRead, count)
		o.sendSeveral(f, last, count)
		return nil
	}
	o.tx.Drop(f)
	if first == last || recordio.Transient(ctx, err) {
		return o.reject(ctx, first, err)
	}
	middle := (first.Offset + last.Offset) / 2
	half := slices.IndexFunc(rows, func(r row) bool { return r.message.Offset > middle })
	if err := o.sendRows(ctx, rows[:half], batch); err != nil {
		return err
	}
	return o.sendRows(ctx, rows[half:], batch)
}

func (o *outlet) writeRows(f flowfile.File, rows []row, batch *record.Batch) (int64, error) {
	schema := rows[0].schema
	for i, seen := 1, map[*record.Schema]bool{schema: true}; o.mergeSchemas && i < len(rows); i++ {
		if next := rows[i].schema; !seen[next] {
			schema, seen[next] = recordschema.Union(schema, next), true
		}
	}
	schema, err := o.writer.Schema(&messageSource{delivery: o.delivery, message: rows[0].message}, schema)
	if err != nil {
		return 0, err
	}
	output, err := recordio.NewOutput(f, o.writer.NewWriter, schema)
	if err != nil {
		return 0, err
	}
	for len(rows) > 0 {
		for batch.Reset(rows[0].schema); len(rows) > 0 && rows[0].schema == batch.Schema() && !batch.Full(); rows = rows[1:] {
			copy(batch.Add(), rows[0].values)
		}
		if err := output.Write(batch); err != nil {
			return 0, err
		}
	}
	return output.Finish()
}
