package sqlload

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// A plan is one operation on the rows of schemas that have the same field names.
type plan struct {
	schema    *record.Schema // the last one that it served
	statement dialect.Statement
	columns   []plannedColumn
	writer    writer
	// chunkRows is the most rows in a chunk; with 0, only their size limits them.
	chunkRows int
	// chunkBytes, if not 0, is the size of every chunk.
	chunkBytes int
	// distinctKeys is set where one statement cannot apply two rows with the same key in order.
	distinctKeys bool
}

type plannedColumn struct {
	*dialect.Column
	field int
	fit   fit
}

// A writer is one database's way to store rows in a chunk and to send a range of them.
type writer interface {
	add(c *chunk, row []record.Value) error
	send(ctx context.Context, c *chunk, from, to int) error
	close(ctx context.Context) error
}

func (p *plan) serves(operation dialect.Operation, schema *record.Schema) bool {
	return p.statement.Operation == operation && slices.EqualFunc(p.schema.Fields, schema.Fields, func(a, b record.Field) bool {
		return a.Name == b.Name && slices.Equal(a.Aliases, b.Aliases) && bitWidth(&a) == bitWidth(&b)
	})
}

func (l *Loader) newPlan(operation dialect.Operation, schema *record.Schema) (*plan, error) {
	if l.conn.Driver().Quirks.InsertOnly && operation != dialect.Insert {
		return nil, fmt.Errorf("records can only be inserted into %s; the statement type is %s", l.dialect.Name(), operation)
	}
	statement, fields, err := l.options.Matching.Statement(operation, l.table, schema)
	if err != nil {
		return nil, err
	}
	statement.ExactKeys = !l.options.Policy.MergeKeys
	p := &plan{schema: schema, statement: statement, chunkRows: l.options.BatchSize}
	for _, column := range statement.Columns() {
		planned := plannedColumn{column, fields[column], l.fitter.fitFor(&column.Type)}
		if width := bitWidth(&schema.Fields[planned.field]); width > 0 && column.Type.Kind == dialect.Bit && !column.Type.Fixed {
			planned.fit = l.fitter.bitsOfWidth(&column.Type, width)
		}
		p.columns = append(p.columns, planned)
	}
	bulk, err := l.bulkFor(statement)
	if err != nil {
		return nil, err
	}
	if bulk != nil {
		p.writer, p.chunkRows, p.chunkBytes = bulkWriter{bulk}, 0, bulk.Bytes
	} else if postgres := l.conn.Postgres(); postgres != nil {
		p.writer = newPostgresWriter(postgres, p)
	} else {
		p.writer = newStatementWriter(l.conn, l.dialect, p)
	}
	return p, nil
}
