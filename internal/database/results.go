package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
)

// Reading says how Query presents values.
type Reading struct {
	// Typed makes decimals, dates and times values of their own kinds, and not text.
	Typed bool
	// OpenDecimal is the type of a decimal column that declares no precision. The zero Type admits any decimal.
	OpenDecimal record.Type
	// Stable gives each column, from the start, a type that admits whatever it
	// could hold. Otherwise a type widens when a value calls for it: see Results.Read.
	Stable bool
	// BareNames drops the table from the name of a column, which Hive spells as table.column.
	BareNames bool
}

// A Cursor is a driver's side of Results.
type Cursor interface {
	// NextSet moves to the next result that has columns, or returns none at the end.
	// The result before it has been read to its end.
	NextSet() (table string, columns []Column, err error)
	// NextRow fills a row of nulls through its columns, or returns io.EOF. The values may point into arena.
	NextRow(row []record.Value, columns []Column, arena *record.Arena) error
	// Close frees the cursor. Before the end of the last result it may break the session.
	Close()
}

// Results streams what a query returns. Its connection can do nothing else until Close.
type Results struct {
	cursor  Cursor
	reading Reading
	cancel  context.CancelFunc
	table   string
	columns []Column
	schema  *record.Schema
	rows    int64
	atEnd   bool // of the present result
	done    bool // with all results
}

// Query starts a statement. Cancelling ctx also stops it on the server.
func (c *Conn) Query(ctx context.Context, query string, args []any, reading Reading) (*Results, error) {
	ctx, cancel := context.WithCancel(ctx)
	cursor, err := c.session.Query(ctx, query, args)
	if err != nil {
		cancel()
		return nil, err
	}
	return &Results{cursor: cursor, reading: reading, cancel: cancel}, nil
}

// Next moves to the next result that has columns, once Read has returned io.EOF
// for the one before. Only when it reports false has the statement succeeded.
func (r *Results) Next() (bool, error) {
	var err error
	if r.table, r.columns, err = r.cursor.NextSet(); err != nil || len(r.columns) == 0 {
		r.done = true
		return false, err
	}
	seen := make(map[string]bool, len(r.columns))
	for i := range r.columns {
		column := &r.columns[i]
		if r.reading.BareNames {
			column.Name = column.Name[strings.LastIndexByte(column.Name, '.')+1:]
		}
		if seen[column.Name] {
			return false, fmt.Errorf("the result has two columns named %q; rename one with AS", column.Name)
		}
		seen[column.Name] = true
		column.prepare(r.reading)
	}
	r.rows, r.atEnd = 0, false
	r.describe()
	return true, nil
}

func (r *Results) describe() {
	fields := make([]record.Field, len(r.columns))
	for i := range r.columns {
		column := &r.columns[i]
		fields[i] = record.Field{Name: column.Name, Type: column.fieldType(), Nullable: true}
		column.widened = false
	}
	r.schema = &record.Schema{Name: r.table, Fields: fields}
}

// Read resets batch and fills it with up to limit rows. At the end of the
// result it leaves the batch empty, with the schema, and returns io.EOF.
//
// A value that its column's type cannot express, such as a zero date, comes as
// text. From that batch on the schema is another, in which that type is a choice.
func (r *Results) Read(batch *record.Batch, limit int) error {
	batch.Reset(r.schema)
	for !r.atEnd && batch.Len() < limit && !batch.Full() {
		switch err := r.cursor.NextRow(batch.Add(), r.columns, &batch.Arena); {
		case err == nil:
			r.rows++
		case errors.Is(err, io.EOF):
			r.atEnd = true
			batch.Truncate(batch.Len() - 1)
		default:
			return fmt.Errorf("row %d: %w", r.rows+1, err)
		}
	}
	if batch.Len() == 0 {
		return io.EOF
	}
	if slices.ContainsFunc(r.columns, func(c Column) bool { return c.widened }) {
		r.describe()
		var widened record.Batch
		widened.Reset(r.schema)
		for i := range batch.Len() {
			widened.AddCopy(batch.Row(i))
		}
		*batch = widened
	}
	return nil
}

// ZeroDatesNulled counts the zero dates of the present result that became null because the URL asks for that.
func (r *Results) ZeroDatesNulled() (count int64) {
	for i := range r.columns {
		count += r.columns[i].nulled
	}
	return count
}

// Close ends the query. With rows left unread, that may cost the connection.
func (r *Results) Close() {
	if !r.done {
		r.cancel()
	}
	r.cursor.Close()
	r.cancel()
}

// ColumnKinds gives the kinds of the present result's columns, even of those whose values are presented as text.
func (r *Results) ColumnKinds() []record.Kind {
	kinds := make([]record.Kind, len(r.columns))
	for i := range r.columns {
		kinds[i] = r.columns[i].Type.Kind
	}
	return kinds
}
