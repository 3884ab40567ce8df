package elasticsearch

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordpath"
)

// A recordPlan turns the records of one FlowFile into operations. Each path may be nil.
type recordPlan struct {
	spelling
	base                                                               operation
	action, index, mapping, id, timestamp, script, scripted, templates *recordpath.Path
	more                                                               []flowfile.Named[*recordpath.Path]
	// keepsID and keepsTimestamp leave those fields in the document. The fields of the other paths become null.
	keepsID, keepsTimestamp bool
	fallbackTimestamp       string
	longestString           int64

	paths    *recordpath.Evaluator
	err      error
	document []byte
}

type pathValue = flowfile.Value[*recordpath.Path]

func pathProperty(field *pathValue, key string) *flowfile.Property {
	return flowfile.PerFile(field, key, func(text string) (*recordpath.Path, error) {
		if strings.TrimSpace(text) == "" {
			return nil, nil
		}
		return recordpath.Compile(text)
	})
}

func (p *recordPlan) read(ctx context.Context, factory record.ReaderFactory, f flowfile.File, add func(*operation) error) error {
	reader, err := factory.NewReader(f)
	if err != nil {
		return err
	}
	defer reader.Close()
	p.paths = recordpath.NewEvaluator()
	defer p.paths.Release()
	number := 0
	return recordio.Each(ctx, reader, f.Size(), false, func(batch *record.Batch) error {
		for i := range batch.Len() {
			number++
			p.paths.Arena.Reset()
			p.paths.ResetRow(batch, i)
			o := p.operation()
			if p.err != nil {
				return fmt.Errorf("record %d: %w", number, p.err)
			}
			if err := add(&o); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *recordPlan) operation() operation {
	o := p.base
	o.index, o.mapping = cmp.Or(p.text(p.index, false), o.index), cmp.Or(p.text(p.mapping, false), o.mapping)
	if name := p.text(p.action, false); name != "" && p.err == nil {
		o.action, p.err = parseAction(name)
	}
	o.id = p.text(p.id, p.keepsID)
	timestamp := p.take(p.timestamp, p.keepsTimestamp)
	o.script, o.templates = p.object(p.script), p.object(p.templates)
	o.scriptedUpsert = strings.EqualFold(p.text(p.scripted, false), "true")
	for _, more := range p.more {
		o.more = append(o.more, member{more.Name, p.text(more.Value, false)})
	}
	if timestamp.IsNull() && p.fallbackTimestamp != "" {
		timestamp = record.String(p.fallbackTimestamp)
	}
	p.document = append(p.document[:0], '{')
	if !timestamp.IsNull() {
		p.addTimestamp(timestamp)
	}
	p.document = p.appendMembers(p.document, p.paths.Root())
	o.document = p.document
	return o
}

// addTimestamp leaves alone a document that has its own.
func (p *recordPlan) addTimestamp(timestamp record.Value) {
	root := p.paths.Root().Record()
	if at := root.Schema.Index(timestampField); at >= 0 && root.Schema.Fields[at].Name == timestampField {
		if root.Values[at].IsNull() {
			root.Values[at] = timestamp
		}
		return
	}
	if p.document = append(p.document, `"`+timestampField+`":`...); timestamp.Kind() == record.KindString {
		p.document = appendStamp(p.document, timestamp.Text())
	} else {
		p.document = p.append(p.document, timestamp)
	}
}

// take returns the first value that a path selects, or null.
func (p *recordPlan) take(path *recordpath.Path, keep bool) record.Value {
	if path == nil || p.err != nil {
		return record.Null()
	}
	var fields []*recordpath.Field
	if fields, p.err = p.paths.Select(path); len(fields) == 0 || fields[0].Value.IsNull() {
		return record.Null()
	}
	v := p.paths.Arena.Copy(fields[0].Value)
	if !keep && !fields[0].IsRoot() {
		p.paths.Set(fields[0], record.Null(), nil)
	}
	return v
}

func (p *recordPlan) text(path *recordpath.Path, keep bool) string {
	v := p.take(path, keep)
	if v.Kind().IsNested() {
		p.err = fmt.Errorf("%s selects %s, which is not a single value", path, v.Describe())
	}
	return v.String()
}

func (p *recordPlan) object(path *recordpath.Path) []byte {
	v := p.take(path, false)
	if v.IsNull() {
		return nil
	}
	text := v.String()
	if v.Kind().IsNested() {
		text = string((&spelling{suppression: suppressMissing}).append(nil, v))
	}
	object, err := parseObject(text, p.longestString)
	if err != nil {
		p.err = fmt.Errorf("%s: %w", path, err)
	}
	return object
}

// sortRecords reads a FlowFile again and writes each record to the child of its group. The group of the records that
// were written is "", and that of a refused one is what groupOf makes of its kind of error.
func sortRecords(ctx context.Context, tx flowfile.Tx, d *delivery, from record.ReaderFactory, to record.WriterFactory,
	groupOf func(kind string) string, send func(group string, child flowfile.File),
) (err error) {
	reader, err := from.NewReader(d.file)
	if err != nil {
		return err
	}
	defer reader.Close()
	schema, err := to.Schema(d.file, reader.Schema())
	if err != nil {
		return err
	}
	children := recordio.Children{Tx: tx, Parent: d.file}
	defer func() {
		if err != nil {
			children.Drop()
		}
	}()
	var groups []string
	outputs, number := map[string]*recordio.Output{}, 0
	err = recordio.Each(ctx, reader, d.file.Size(), false, func(batch *record.Batch) (err error) {
		for i := range batch.Len() {
			group := ""
			if kind, isRefused := d.refused[number]; isRefused {
				group = groupOf(kind)
			}
			if number++; outputs[group] == nil {
				if outputs[group], err = children.New(to.NewWriter, schema); err != nil {
					return err
				}
				groups = append(groups, group)
			}
			outputs[group].Add(batch, i)
		}
		return children.Flush()
	})
	for _, group := range groups {
		if err == nil {
			_, err = outputs[group].Finish()
			send(group, outputs[group].File)
		}
	}
	return err
}
