package sqlserver

import (
	"context"
	"errors"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

const (
	copyBytes = 2 << 20
	// valueBytes is about what a value costs beyond its text.
	valueBytes = 32

	// copyable are the types that the client's bulk copy encodes without rounding, wrapping or a look at the session.
	copyable = "bit tinyint smallint int bigint real float decimal numeric nchar nvarchar char varchar binary varbinary uniqueidentifier date time datetime2 datetimeoffset"
)

var errNotNull = errors.New("the column is NOT NULL")

// Bulk implements sqlload.BulkSession. A copy would set an identity column where an INSERT is refused.
func (s *session) Bulk(statement dialect.Statement, _ func(*dialect.Type) sqlload.Fit) (*sqlload.Bulk, error) {
	types := strings.Fields(copyable)
	needsStatement := func(c *dialect.Column) bool { return c.Identity || !slices.Contains(types, c.Type.Name) }
	if statement.Operation != dialect.Insert || !statement.Table.Copyable || slices.ContainsFunc(statement.Values, needsStatement) {
		return nil, nil
	}
	return &sqlload.Bulk{Bytes: copyBytes, NewBatch: func() sqlload.Batch { return &batch{session: s, Statement: statement} }}, nil
}

type batch struct {
	session *session
	dialect.Statement
	rows [][]any
}

func (b *batch) Add(row []record.Value) (size int, err error) {
	values := make([]any, len(row))
	for i, v := range row {
		// The client would send no bytes at all for it, and the rest of the rows would be read out of step.
		if v.IsNull() && !b.Values[i].Nullable {
			return 0, &sqlload.RowError{Column: b.Values[i], Value: v.Describe(), Err: errNotNull}
		}
		values[i] = copyValue(v, &b.Values[i].Type)
		size += valueBytes + len(v.Bytes())
	}
	b.rows = append(b.rows, values)
	return size, nil
}

// copyValue shares no memory with a fitted value.
func copyValue(v record.Value, t *dialect.Type) any {
	switch {
	case v.IsNull():
		return nil
	case t.Kind == dialect.Boolean:
		return v.Boolean()
	case t.Kind == dialect.Integer:
		return v.Long()
	case t.Kind == dialect.Float:
		return v.Double()
	case t.Kind == dialect.Decimal:
		return string(v.AppendPlain(nil))
	case t.Kind == dialect.UUID:
		id, _ := record.ParseUUID(v.Text())
		id = swapGUID(id)
		return id[:]
	case t.Kind == dialect.Binary:
		return append([]byte{}, v.Bytes()...)
	case t.CodePage != 0:
		encoded, _ := inCodePage(v.Bytes(), t.CodePage, 0) // The type's Check has passed it.
		return append([]byte{}, encoded...)
	case t.Kind == dialect.Text:
		return v.String()
	}
	return v.Time()
}

func (b *batch) Send(ctx context.Context, from, to int) error {
	names := make([]string, len(b.Values))
	for i, column := range b.Values {
		names[i] = column.Name
	}
	bulk := b.session.conn.CreateBulkContext(ctx, dialect.QuoteTable(transactSQL{}, b.Table), names)
	// These make a copy do what INSERT does.
	bulk.Options = mssql.BulkOptions{CheckConstraints: true, FireTriggers: true, KeepNulls: true}
	for _, row := range b.rows[from:to] {
		if err := bulk.AddRow(row); err != nil {
			return b.session.outcome(err)
		}
	}
	_, err := bulk.Done()
	return b.session.outcome(err)
}
