package hive

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/thrift"
)

// stillExecuting is the last of the status codes that are no error.
const stillExecuting = 2

// The states in which an operation ends.
const (
	finished = 2
	canceled = 3
	closed   = 4
	failed   = 5
	timedOut = 8
)

// A fetch asks for few rows at first, and then for as many as make about fetchBytes.
const (
	firstFetchRows = 1000
	mostFetchRows  = 100_000
	fetchBytes     = 4 << 20
)

// An operation is a statement that has run on the server. It implements database.Cursor.
type operation struct {
	ctx      context.Context
	session  *session
	handle   thrift.Struct
	modified int64
	// declared are Spark's own names for the types of the columns, if it was asked for them.
	declared []string

	described bool
	columns   []column
	// row counts the rows that were read of those fetched.
	row, rows, fetchRows int
}

// execute returns when the statement has succeeded, or has rows to fetch.
func (c *session) execute(ctx context.Context, statement string) (*operation, error) {
	const text, inBackground = 2, 4
	return c.start(ctx, "ExecuteStatement", thrift.Struct{1: c.handle, text: statement, inBackground: true})
}

func (c *session) start(ctx context.Context, method string, request thrift.Struct) (*operation, error) {
	started, err := c.call(ctx, method, request)
	if err != nil {
		return nil, err
	}
	o := &operation{ctx: ctx, session: c, handle: started.Struct(2), fetchRows: firstFetchRows}
	if err := o.await(); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// await pauses between questions for Impala's sake. Hive and Spark hold each one back until there is news.
func (o *operation) await() error {
	const state, modifiedRows, longestPause = 2, 11, 500 * time.Millisecond
	for started := time.Now(); ; {
		status, err := o.session.call(o.ctx, "GetOperationStatus", thrift.Struct{1: o.handle})
		if err != nil {
			return err
		}
		switch thrift.Get[int32](status, state) {
		case finished:
			o.modified = max(thrift.Get[int64](status, modifiedRows), 0)
			return nil
		case failed:
			return errorIn(status)
		case canceled, closed, timedOut:
			return &serverError{message: "the server cancelled the statement or timed it out", transient: true}
		}
		select {
		case <-time.After(min(time.Since(started)/20, longestPause)):
		case <-o.ctx.Done():
			return o.ctx.Err()
		}
	}
}

func (o *operation) NextSet() (string, []database.Column, error) {
	const hasResult = 3
	if o.described || !thrift.Get[bool](o.handle, hasResult) {
		return "", nil, o.close()
	}
	o.described = true
	metadata, err := o.session.call(o.ctx, "GetResultSetMetadata", thrift.Struct{1: o.handle})
	if err != nil {
		return "", nil, err
	}
	columns := o.describe(thrift.Get[[]thrift.Struct](metadata.Struct(2), 1))
	// Spark gives a statement without a result an empty one.
	if len(columns) == 0 || o.session.product == spark && o.declared == nil && len(columns) == 1 && columns[0].Name == "Result" {
		return "", nil, o.close()
	}
	return "", columns, nil
}

func (o *operation) NextRow(row []record.Value, columns []database.Column, arena *record.Arena) error {
	switch more, err := o.advance(); {
	case errors.Is(err, io.EOF):
		return errors.Join(errors.New("the server hung up"), io.ErrUnexpectedEOF) // EOF would pass for the end of the rows.
	case err != nil:
		return err
	case !more:
		return io.EOF
	}
	return o.readRow(row, columns, arena)
}

// advance fetches until there is a row to read. Hive and Spark always say that no more rows follow, so only an
// empty fetch ends a result; Impala also sends those while it is still at work, and then says so.
func (o *operation) advance() (more bool, err error) {
	const orientation, next, mostRows, hasMore, rowSet, byColumns = 2, 0, 3, 2, 3, 3
	for o.row == o.rows {
		fetched, err := o.session.call(o.ctx, "FetchResults", thrift.Struct{1: o.handle, orientation: int32(next), mostRows: int64(o.fetchRows)})
		if err != nil {
			return false, err
		}
		if err := o.load(thrift.Get[[]thrift.Struct](fetched.Struct(rowSet), byColumns)); err != nil {
			return false, err
		}
		if o.rows > 0 {
			o.fetchRows = int(min(max(fetchBytes*int64(o.rows)/int64(len(o.session.reply)), 1), mostFetchRows))
		} else if !thrift.Get[bool](fetched, hasMore) && thrift.Get[int32](fetched.Struct(1), 1) != stillExecuting {
			return false, nil
		}
	}
	return true, nil
}

// close also stops a statement that is still running.
func (o *operation) close() error {
	if o.handle == nil {
		return nil
	}
	handle := o.handle
	o.handle = nil
	err := o.session.tidy("CloseOperation", handle)
	if cap(o.session.reply) > readBuffer {
		o.session.reply = nil // An idle connection keeps nothing large.
	}
	return err
}

func (o *operation) Close() { _ = o.close() }
