package tablesync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

// An end is a table with the connection that reaches it.
type end struct {
	conn    *database.Conn
	dialect dialect.Dialect
	table   *dialect.Table
}

func (e *end) quoted() string { return dialect.QuoteTable(e.dialect, e.table) }

// A tableCopy is the work on one table.
type tableCopy struct {
	*Sync
	Result
	from, to end
	// columns are the source's columns that are copied, and key those of them that identify a row.
	columns, key []string
	// beforeCommit, if set, ends the transaction of a load.
	beforeCommit func(context.Context) error
}

// reading lets no column's type change midway. SQLite's dates and times are text, and keep their spelling.
func (c *tableCopy) reading() database.Reading {
	return database.Reading{Typed: c.Source.Kind() != database.SQLite, Stable: true}
}

func (c *tableCopy) connect(ctx context.Context) (err error) {
	if c.from.dialect, err = dialect.Of(c.Source); err != nil {
		return err
	}
	if c.to.dialect, err = dialect.Of(c.Sync.Target); err != nil {
		return err
	}
	if target := c.Sync.Target.Driver(); target.Dialect != nil {
		return fmt.Errorf("tables cannot be synchronised into %s; load it with PutDatabaseRecord", target.Kind)
	}
	if c.from.conn, err = c.acquire(ctx, c.Source); err != nil {
		return err
	}
	if c.to.conn, err = c.acquire(ctx, c.Sync.Target); err != nil {
		c.from.conn.Release()
		return err
	}
	c.busy.Add(1)
	return nil
}

func (c *tableCopy) disconnect() {
	c.from.conn.Release()
	c.to.conn.Release()
	c.busy.Add(-1)
}

func (c *tableCopy) run(ctx context.Context) error {
	if err := c.describeSource(ctx); err != nil {
		return err
	}
	if err := c.prepareTarget(ctx); err != nil {
		return err
	}
	next, err := c.Mode.move(ctx, c, c.Bookmark)
	if err != nil {
		c.Rows, c.Changed = 0, 0
		return err
	}
	c.Bookmark = next
	return nil
}

func (c *tableCopy) selectList() string {
	quoted := make([]string, len(c.columns))
	for i, name := range c.columns {
		quoted[i] = c.from.dialect.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// readAll hands the whole source table to use, as one snapshot.
func (c *tableCopy) readAll(ctx context.Context, use func(next nextBatch) error) error {
	results, err := c.from.conn.Query(ctx, "SELECT "+c.selectList()+" FROM "+c.from.quoted(), nil, c.reading())
	if err != nil {
		return readFailure(err)
	}
	defer results.Close()
	if _, err := results.Next(); err != nil {
		return readFailure(err)
	}
	batches := results.ReadAhead(0)
	defer batches.Close()
	return use(func() (*record.Batch, error) {
		batch, err := batches.Next()
		if errors.Is(err, io.EOF) {
			if _, failure := results.Next(); failure != nil {
				return nil, failure
			}
		}
		return batch, err
	})
}

// nextBatch returns io.EOF only once the source has confirmed that there are no more rows.
type nextBatch func() (*record.Batch, error)

func readFailure(err error) error { return fmt.Errorf("read the source: %w", err) }

// load writes all the rows in one transaction, which begins with some statements. With nothing to do it opens none.
func (c *tableCopy) load(ctx context.Context, operation dialect.Operation, next nextBatch, first ...string) (err error) {
	batch, readErr := next()
	if errors.Is(readErr, io.EOF) && len(first) == 0 {
		return nil
	}
	if err := c.to.conn.Begin(ctx); err != nil {
		return err
	}
	for _, statement := range first {
		if _, err := c.to.conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	loader, err := c.openLoader(ctx)
	if err != nil {
		return err
	}
	defer c.closeLoader(ctx, loader)
	for ; readErr == nil; batch, readErr = next() {
		for i := range batch.Len() {
			c.Rows++
			if err := loader.Write(ctx, operation, batch.Schema(), batch.Row(i), c.Rows); err != nil {
				return err
			}
		}
	}
	if !errors.Is(readErr, io.EOF) {
		return readFailure(readErr)
	}
	if err := loader.Finish(ctx); err != nil {
		return err
	}
	c.Changed = loader.Changed()
	if c.beforeCommit != nil {
		if err := c.beforeCommit(ctx); err != nil {
			return err
		}
	}
	return c.to.conn.Commit(ctx)
}

func (c *tableCopy) openLoader(ctx context.Context) (*sqlload.Loader, error) {
	return sqlload.Open(ctx, c.to.conn, sqlload.Options{
		Table:    dialect.TableName{Schema: c.to.table.Schema, Name: c.to.table.Name, Exact: true},
		Matching: sqlload.Matching{Normalize: strings.ToLower, RefuseUnmatchedFields: true, UpdateKeys: c.key, DeleteKeys: c.key},
		Policy:   c.Policy, FromQuery: true,
	})
}

func (c *tableCopy) closeLoader(ctx context.Context, loader *sqlload.Loader) {
	if loader.Close(ctx) != nil {
		c.to.conn.Discard()
	}
}
