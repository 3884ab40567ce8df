package cdc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/dialect"
)

var errRecordsAreNoEvents = errors.New("records are gathered by table and have no begin, commit or DDL events, " +
	"so the properties about those must keep their defaults")

var errRecordsNeedOneQueue = errors.New("in a cluster, a new primary's records would overtake those still queued on the old one, " +
	"and leave wrong rows; use SyncTables in the mode Follow, or events, which are numbered")

// A recordOutput holds a run of one table's changes that have the same fields.
type recordOutput struct {
	*output
	table  changelog.Name
	fields *record.Schema
	writer record.Writer
	batch  *record.Batch
}

func (o *outlet) writeRecords(event *changelog.Event, truncated changelog.Name, place []coordinate) error {
	if event.Table == nil {
		// It has no records, and keeps its place among the table's FlowFiles.
		out, err := o.outputFor(&changelog.Table{Name: truncated}, record.NewSchema())
		if err == nil {
			o.note(out.output, event.Kind.String(), place)
		}
		return err
	}
	table, before, after := event.Table, event.Before, event.After
	put := func(operation dialect.Operation, row []record.Value) error {
		fields, values := changelog.Present(table.Fields, row)
		if operation == dialect.Update && len(values) == len(table.Key) {
			return nil
		}
		if operation == dialect.Delete && len(table.Key) > 0 { // Only its key counts, so it can share the others' FlowFile.
			fields, values = table.Fields, row
		}
		out, err := o.outputFor(table, fields)
		if err != nil {
			return err
		}
		o.note(out.output, event.Kind.String(), place)
		added := out.batch.Add()
		added[0], added[1] = record.String(operation.String()), out.batch.Copy(out.batch.Record(fields, values))
		if out.batch.Full() {
			return out.flush()
		}
		return nil
	}
	switch {
	case event.Kind == changelog.Insert:
		return put(dialect.Insert, after)
	case event.Kind == changelog.Delete:
		return put(dialect.Delete, before)
	case before == nil, len(table.Key) > 0 && !slices.ContainsFunc(table.Key, func(i int) bool { return !before[i].Equal(after[i]) }):
		return put(dialect.Update, after)
	case slices.ContainsFunc(after, record.Value.IsOmitted):
		return fmt.Errorf("a key of %s changed, and the log lacks a long value of that row, so no record can stand for the change; "+
			"such a table needs REPLICA IDENTITY FULL", table.Name)
	}
	return errors.Join(put(dialect.Delete, before), put(dialect.Insert, after))
}

func (o *outlet) outputFor(table *changelog.Table, fields *record.Schema) (*recordOutput, error) {
	if at := slices.IndexFunc(o.tables, func(out *recordOutput) bool { return out.table == table.Name }); at >= 0 {
		if o.tables[at].fields == fields {
			return o.tables[at], nil
		}
		if err := o.finishTable(at); err != nil {
			return nil, err
		}
	}
	out := &recordOutput{output: o.newOutput(), table: table.Name, fields: fields, batch: record.NewBatch()}
	key := make([]string, len(table.Key))
	for i, field := range table.Key {
		key[i] = table.Fields.Fields[field].Name
	}
	out.file.Set("cdc.schema", table.Schema)
	out.file.Set("cdc.table", table.Table)
	out.file.Set("cdc.key", strings.Join(key, ","))
	out.batch.Reset(changeSchema(fields))
	schema, err := o.writer.Schema(out.file, out.batch.Schema())
	if err == nil {
		out.writer, err = o.writer.NewWriter(out.file, schema, record.Output(out.content))
	}
	o.tables = append(o.tables, out)
	return out, err
}

func changeSchema(fields *record.Schema) *record.Schema {
	type changes struct{}
	schema, _ := record.Derive(fields, changes{}, func() (*record.Schema, error) { // It cannot fail.
		return record.NewSchema(record.Field{Name: "operation", Type: record.KindString.Type()}, record.Field{Name: "row", Type: record.RecordOf(fields)}), nil
	})
	return schema
}

func (out *recordOutput) flush() error {
	defer out.batch.Reset(out.batch.Schema())
	if err := out.writer.Write(out.batch); err != nil {
		return fmt.Errorf("write a change of %s: %w", out.table, err)
	}
	return nil
}

func (o *outlet) finishTable(at int) error {
	out := o.tables[at]
	o.tables = slices.Delete(o.tables, at, at+1)
	defer out.batch.Release()
	if err := out.flush(); err != nil {
		return err
	}
	result, err := out.writer.Finish()
	if err != nil {
		return err
	}
	result.SetOn(out.file.Set)
	return o.send(out.output)
}
