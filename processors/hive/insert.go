package hive

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
	"github.com/millrace/millrace/internal/thrift"
)

// statementBytes is large, because each statement is a job that leaves a file behind.
const statementBytes = 1 << 20

// Bulk implements sqlload.BulkSession, by statements of many rows.
func (c *session) Bulk(s dialect.Statement, fitFor func(*dialect.Type) sqlload.Fit) (*sqlload.Bulk, error) {
	verb := "INSERT"
	switch {
	case s.Operation == dialect.Update, s.Operation == dialect.Delete:
		return nil, nil
	case s.Operation == dialect.Upsert && c.product == impala:
		verb = "UPSERT"
	case s.Operation != dialect.Insert:
		return nil, fmt.Errorf("the server has no statement for %s; insert into another table, and MERGE from there", s.Operation)
	}
	columns := s.Columns()
	names, spellers := make([]string, len(columns)), make([]speller, len(columns))
	for i, column := range columns {
		var err error
		if spellers[i], err = (spelling{c.product, fitFor}).of(&column.Type, false); err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Name, err)
		}
		names[i] = quoteName(column.Name)
	}
	head := verb + " INTO " + dialect.QuoteTable(hiveDialect{}, s.Table) + " (" + strings.Join(names, ", ") + ") "
	return &sqlload.Bulk{Bytes: statementBytes, NewBatch: func() sqlload.Batch {
		return &insert{session: c, head: head + "VALUES ", columns: columns, spellers: spellers, starts: []int{0}}
	}}, nil
}

type insert struct {
	session  *session
	head     string
	columns  []*dialect.Column
	spellers []speller
	// rows holds each row with a comma after it, and starts where each begins and the last ends.
	rows   []byte
	starts []int
}

func (b *insert) Add(row []record.Value) (size int, err error) {
	text := append(b.rows, '(')
	for i, v := range row {
		if i > 0 {
			text = append(text, ',')
		}
		if text, err = b.spellers[i](text, v); err != nil {
			return 0, &sqlload.RowError{Column: b.columns[i], Value: v.Describe(), Err: err}
		}
	}
	text = append(text, "),"...)
	size, b.rows, b.starts = len(text)-len(b.rows), text, append(b.starts, len(text))
	return size, nil
}

func (b *insert) Send(ctx context.Context, from, to int) error {
	o, err := b.session.execute(ctx, b.head+string(b.rows[b.starts[from]:b.starts[to]-1]))
	if err != nil {
		return err
	}
	defer o.Close()
	if b.session.product != impala {
		return nil
	}
	discarded, err := o.discardedRows()
	if discarded > 0 {
		return &serverError{message: fmt.Sprintf("Kudu discarded %d of %d rows and stored the others: a key was there already, "+
			"or a NOT NULL column had no value; UPSERT replaces a row that is there", discarded, to-from)}
	}
	return err
}

// discardedRows closes a write by Impala's own call, which alone tells of the rows that Kudu left out. An old Impala lacks it.
func (o *operation) discardedRows() (int64, error) {
	const result, rowErrors = 2, 2
	closed, err := o.session.call(o.ctx, "CloseImpalaOperation", thrift.Struct{1: o.handle})
	if errors.Is(err, thrift.ErrUnknownMethod) {
		return 0, nil
	} else if err == nil {
		o.handle = nil
	}
	return thrift.Get[int64](closed.Struct(result), rowErrors), err
}
