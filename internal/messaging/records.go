package messaging

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordschema"
)

// Records writes the records of many messages, in order, as one FlowFile whose schema holds them all.
type Records[M any] struct {
	Reader record.ReaderFactory
	Writer record.WriterFactory
	Body   func(M) []byte
	// Extra fields follow each record's own, and Fill gives their values.
	Extra []record.Field
	Fill  func(m M, values []record.Value)

	// Create makes a FlowFile with the attributes that the reader and the writer see, and Send takes it when it is full.
	Create func() flowfile.File
	Send   func(f flowfile.File, records int64)
	// Reject takes a message that cannot be read or written.
	Reject func(m M, cause error)
}

// parsed is the records of one message. Each has room for the extra fields.
type parsed[M any] struct {
	message M
	schema  *record.Schema
	rows    [][]record.Value
}

// Deliver returns an error only for a fault that is not a message's.
func (r *Records[M]) Deliver(ctx context.Context, tx flowfile.Tx, messages []M) error {
	scratch, kept := record.NewBatch(), record.NewBatch()
	defer scratch.Release()
	defer kept.Release()
	attributes := r.Create()
	defer tx.Drop(attributes)
	all := make([]parsed[M], 0, len(messages))
	for _, m := range messages {
		p, err := r.parse(m, body{attributes, r.Body(m)}, scratch, &kept.Arena)
		switch {
		case err != nil && recordio.Transient(ctx, err):
			return err
		case err != nil:
			r.Reject(m, err)
		case len(p.rows) == 0:
			tx.Count("Messages Without Records", 1)
		default:
			if last := len(all) - 1; last >= 0 && all[last].schema.Equal(p.schema) {
				p.schema = all[last].schema
			}
			all = append(all, p)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return r.send(ctx, tx, all, scratch)
}

func (r *Records[M]) parse(m M, source body, scratch *record.Batch, kept *record.Arena) (p parsed[M], err error) {
	if source.Size() == 0 {
		return p, nil
	}
	reader, err := r.Reader.NewReader(source)
	if err != nil {
		return p, err
	}
	defer reader.Close()
	for p.message, p.schema = m, reader.Schema(); ; {
		if err := reader.Read(scratch); err == io.EOF { //nolint:errorlint // a wrapped EOF means that the content was cut short
			return p, nil
		} else if err != nil {
			return p, err
		}
		for i := range scratch.Len() {
			row := kept.Values(len(p.schema.Fields) + len(r.Extra))
			for j, value := range scratch.Row(i) {
				row[j] = kept.Copy(value)
			}
			if len(r.Extra) > 0 {
				r.Fill(m, row[len(p.schema.Fields):])
			}
			p.rows = append(p.rows, row)
		}
	}
}

// send halves the messages when the writer refuses, until the one at fault stands alone.
func (r *Records[M]) send(ctx context.Context, tx flowfile.Tx, all []parsed[M], scratch *record.Batch) error {
	f := r.Create()
	count, err := r.write(f, all, scratch)
	if err == nil {
		r.Send(f, count)
		return nil
	}
	if tx.Drop(f); recordio.Transient(ctx, err) {
		return err
	} else if len(all) == 1 {
		r.Reject(all[0].message, err)
		return nil
	}
	if err := r.send(ctx, tx, all[:len(all)/2], scratch); err != nil {
		return err
	}
	return r.send(ctx, tx, all[len(all)/2:], scratch)
}

func (r *Records[M]) write(f flowfile.File, all []parsed[M], batch *record.Batch) (count int64, err error) {
	union, extended := all[0].schema, map[*record.Schema]*record.Schema{}
	for _, p := range all {
		if extended[p.schema] == nil {
			if extended[p.schema], err = r.extend(p.schema); err != nil {
				return 0, err
			} else if p.schema != union {
				union = recordschema.Union(union, p.schema)
			}
		}
	}
	schema, err := r.Writer.Schema(f, union)
	if err != nil {
		return 0, err
	}
	if written := extended[schema]; written != nil {
		schema = written
	} else if schema, err = r.extend(schema); err != nil {
		return 0, err
	}
	output, err := recordio.NewOutput(f, r.Writer.NewWriter, schema)
	if err != nil {
		return 0, err
	}
	for len(all) > 0 {
		for batch.Reset(extended[all[0].schema]); len(all) > 0 && extended[all[0].schema] == batch.Schema() && !batch.Full(); all = all[1:] {
			for _, row := range all[0].rows {
				copy(batch.Add(), row)
			}
		}
		if err := output.Write(batch); err != nil {
			return 0, err
		}
	}
	return output.Finish()
}

func (r *Records[M]) extend(schema *record.Schema) (*record.Schema, error) {
	if len(r.Extra) == 0 {
		return schema, nil
	}
	for _, field := range r.Extra {
		if schema.Index(field.Name) >= 0 {
			return nil, fmt.Errorf("the schema already has the field %s, which would be added", field.Name)
		}
	}
	return record.NewSchema(slices.Concat(schema.Fields, r.Extra)...), nil
}

// body offers a message to a reader.
type body struct {
	attributes
	content []byte
}

type attributes = interface{ record.Attributes }

func (b body) Size() int64                      { return int64(len(b.content)) }
func (b body) Bytes() ([]byte, error)           { return b.content, nil }
func (b body) Open() (io.ReadSeekCloser, error) { return unclosed{bytes.NewReader(b.content)}, nil }

type unclosed struct{ io.ReadSeeker }

func (unclosed) Close() error { return nil }
