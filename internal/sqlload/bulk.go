package sqlload

import (
	"context"
	"errors"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// A BulkSession is a database.Session with a faster way to write rows than statements.
type BulkSession interface {
	// Bulk returns nil where statements must do. FitFor makes the function that gives a value the form of its
	// type's kind, or refuses it; the Loader has done that to each column, but not inside a Nested one.
	Bulk(s dialect.Statement, fitFor func(*dialect.Type) Fit) (*Bulk, error)
}

// A Fit returns a value that is not null in the form in which its type is sent.
type Fit = func(record.Value) (record.Value, error)

// Bulk is one way to write the rows of one statement.
type Bulk struct {
	// Bytes is the size at which a batch is sent.
	Bytes    int
	NewBatch func() Batch
}

// A Batch holds rows until they are sent. One is filled while another is on its way.
type Batch interface {
	// Add keeps a copy of a row and returns its size. It refuses a row with a *RowError, which needs no number.
	Add(row []record.Value) (size int, err error)
	// Send writes a range of the rows.
	Send(ctx context.Context, from, to int) error
}

type bulkWriter struct{ *Bulk }

func (w bulkWriter) add(c *chunk, row []record.Value) (err error) {
	if c.len() == 0 {
		c.batch = w.NewBatch()
	}
	size, err := c.batch.Add(row)
	c.size += size
	return err
}

func (bulkWriter) send(ctx context.Context, c *chunk, from, to int) error {
	return c.batch.Send(ctx, from, to)
}

func (bulkWriter) close(context.Context) error { return nil }

func (l *Loader) bulkFor(s dialect.Statement) (*Bulk, error) {
	if session, ok := l.conn.Session().(BulkSession); ok {
		return session.Bulk(s, func(t *dialect.Type) Fit { return l.fitter.fitFor(t) })
	}
	return nil, nil
}

// CanSetAside reports whether Restart may be given a function for refused rows. Without transactions, only the rows
// that are refused before they are sent reach it.
func (l *Loader) CanSetAside() bool {
	_, isBulk := l.conn.Session().(BulkSession)
	return l.table.Transactional || isBulk && l.conn.Driver().NoTransactions
}

func (l *Loader) refuseAdded(ctx context.Context, err error, number int64) error {
	refusal, ok := errors.AsType[*RowError](err)
	if !ok {
		return err
	}
	refusal.Row = number
	return l.refuse(ctx, refusal)
}
