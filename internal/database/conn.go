package database

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// closeTimeout bounds the tidying that must happen even after a cancellation.
const closeTimeout = 5 * time.Second

const wallClockLayout = "2006-01-02 15:04:05.999999999"

// A Conn is a connection on loan from a Pool, for one goroutine at a time.
//
// Statements mark their arguments with ?, as in JDBC, on every kind of server.
// An argument is nil, a bool, an int, int16, int32, int64, uint64, float32 or
// float64, a string, a Numeric, a []byte or a time.Time. The server reads a
// string as the type that its place calls for, so dates, enums and JSON travel
// as strings. A time.Time is its own zone's clock reading, and for PostgreSQL also its offset.
// Errors are the driver's own: *pgconn.PgError, *mysql.MySQLError or *sqlite.Error.
type Conn struct {
	pool *Pool
	*pooled
	inTransaction bool
}

// Numeric is an argument that holds the digits of an exact number.
type Numeric string

// Kind tells which kind of server this is.
func (c *Conn) Kind() Kind { return c.pool.Kind() }

// Driver is the one that made the connection.
func (c *Conn) Driver() *Driver { return c.pool.driver }

// Session is the driver's side of the connection, for what only that driver can do.
func (c *Conn) Session() Session { return c.session }

// Location is the session's time zone: UTC unless the URL names another.
func (c *Conn) Location() *time.Location { return c.session.Location() }

// Exec runs a statement and returns the number of rows it matched.
func (c *Conn) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	return c.session.Exec(ctx, query, args)
}

// Prepare parses a statement for repeated use. Close it before releasing c.
func (c *Conn) Prepare(ctx context.Context, query string) (Statement, error) {
	return c.session.Prepare(ctx, query)
}

// Strings returns a small result whole, as text. NULL reads as "".
func (c *Conn) Strings(ctx context.Context, query string, args ...any) ([][]string, error) {
	return c.session.Strings(ctx, query, args)
}

// Begin opens a transaction. Outside one, each statement commits by itself.
func (c *Conn) Begin(ctx context.Context) error {
	if c.Driver().NoTransactions {
		return nil
	}
	c.inTransaction = true
	return c.session.Begin(ctx)
}

// Commit ends the transaction. If it fails and c is Broken, the outcome is unknown.
func (c *Conn) Commit(ctx context.Context) error {
	if c.Driver().NoTransactions {
		return nil
	}
	err := c.session.Commit(ctx)
	c.inTransaction = err != nil
	return err
}

// Rollback abandons the transaction.
func (c *Conn) Rollback(ctx context.Context) error {
	if c.Driver().NoTransactions {
		return nil
	}
	err := c.session.Rollback(ctx)
	c.inTransaction = err != nil
	return err
}

// Broken reports whether the connection is lost, which tells a failure to
// reach the server from the server's refusal.
func (c *Conn) Broken() bool { return c.session.Broken() }

// Postgres returns the underlying connection, or nil for other kinds of server.
func (c *Conn) Postgres() *pgconn.PgConn {
	if s, ok := c.session.(*postgresSession); ok {
		return s.conn
	}
	return nil
}

// Release rolls back an open transaction and returns the connection to its
// pool. Further calls of Release and Discard do nothing.
func (c *Conn) Release() {
	if c.pooled == nil {
		return
	}
	if c.inTransaction && !c.Broken() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if c.Rollback(ctx) != nil {
			c.Discard()
			return
		}
	}
	c.pool.keep(c.pooled)
	c.detach()
}

// Discard closes the connection instead of returning it for reuse.
func (c *Conn) Discard() {
	if c.pooled != nil {
		c.session.Close()
		c.detach()
	}
}

func (c *Conn) detach() {
	c.pooled = nil
	c.pool.unreserve()
}
