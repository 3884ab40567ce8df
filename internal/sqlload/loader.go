// Package sqlload writes records to database tables, fast and without changing a value, and keeps the ledger by
// which a write happens exactly once.
//
// Each value is first fitted to its column, which refuses what the database would round, cut or wrap. Fitted rows
// gather in a chunk, and one chunk is sent while the next is filled.
package sqlload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// Options say where and how a Loader writes.
type Options struct {
	Table    dialect.TableName
	Matching Matching
	Policy   Policy
	// BatchSize is the most rows in one statement other than COPY; with 0, only their size limits them.
	BatchSize int
	// Timeout limits each statement, unless it is 0.
	Timeout time.Duration
	// FromQuery says that the rows come straight from a database, so that the host's zone has no bearing on them.
	FromQuery bool
}

// A Loader writes rows to one table, inside a transaction that its caller opens and ends.
// After an error, the caller rolls back and may Restart. The connection is the Loader's until Finish or Restart returns.
type Loader struct {
	conn    *database.Conn
	dialect dialect.Dialect
	options Options
	table   *dialect.Table
	fitter  *fitter

	plans  []*plan
	fitted []record.Value
	// filling takes rows while sending is on its way; sent gives that one's outcome, and is nil when none is.
	filling, sending *chunk
	sent             chan error
	chunkSize        int
	refused          func(*RowError) error
	progress         Progress
	// skip is how many more rows are not to be sent.
	skip int64
}

// Progress is how far a load came where nothing is rolled back.
type Progress struct {
	// Written counts the rows that were taken or skipped. Unconfirmed counts those of the statement that then failed.
	Written, Unconfirmed int64
}

// mostPlans bounds the prepared statements of a load whose records keep changing their fields.
const mostPlans = 64

// ErrTableChanged reports a table that was altered under a load. Loading again will see the new definition.
var ErrTableChanged = errors.New("the table's definition changed during the load")

var errNullStamped = errors.New("the column is NOT NULL, and would get the present time; leave the field out if you want that")

// Open reads the table's definition. It is read for every load, so a column added a moment ago is never missed.
func Open(ctx context.Context, conn *database.Conn, options Options) (*Loader, error) {
	d, err := dialect.Of(conn)
	if err != nil {
		return nil, err
	}
	table, err := d.Describe(ctx, conn, options.Table)
	if err != nil {
		return nil, err
	}
	if conn.Kind() == database.MySQL {
		if _, err := conn.Exec(ctx, enterStrictMode); err != nil {
			return nil, fmt.Errorf("make the session strict: %w", err)
		}
	}
	return &Loader{
		conn: conn, dialect: d, options: options, table: table, fitter: &fitter{policy: options.Policy},
		filling: newChunk(), sending: newChunk(), chunkSize: firstChunkBytes,
	}, nil
}

// Without these modes MySQL stores what fits of a value, and replaces an id of 0 with a new one.
const (
	enterStrictMode = `SET @millrace_sql_mode = @@SESSION.sql_mode,
		SESSION sql_mode = CONCAT_WS(',', NULLIF(@@SESSION.sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO')`
	leaveStrictMode = "SET SESSION sql_mode = @millrace_sql_mode"
)

// Table is the table being loaded.
func (l *Loader) Table() *dialect.Table { return l.table }

// Changed counts the values that the Policy has altered since the last Restart.
func (l *Loader) Changed() int64 { return l.fitter.changed }

// Restart forgets the rows that were not sent yet.
//
// With a nil refused, the Loader is at its fastest and stops at the first error, which may not say what row caused it.
// Otherwise it sets savepoints to find each row that is refused, and goes on without it unless refused returns an error.
func (l *Loader) Restart(refused func(*RowError) error) {
	_ = l.await() // Whatever was on its way is rolled back.
	l.filling.reset(nil)
	l.refused, l.fitter.changed = refused, 0
}

// Skip has the next rows checked but not sent, and counts Progress afresh. Rows that are refused do not count.
func (l *Loader) Skip(rows int64) { l.skip, l.progress = rows, Progress{} }

// Progress may be called after Finish or Restart.
func (l *Loader) Progress() Progress { return l.progress }

// Write adds one row. Its number is what a RowError will call it.
func (l *Loader) Write(ctx context.Context, operation dialect.Operation, schema *record.Schema, row []record.Value, number int64) error {
	p := l.filling.plan
	if p == nil || p.schema != schema || p.statement.Operation != operation {
		var err error
		if p, err = l.switchPlan(ctx, operation, schema); err != nil {
			return err
		}
	}
	l.fitter.arena.Reset()
	fitted := l.fitted[:len(p.columns)]
	for i := range p.columns {
		column := &p.columns[i]
		value := row[column.field]
		var err error
		if fitted[i] = value; !value.IsNull() {
			fitted[i], err = column.fit(value)
		}
		if column.StampsNull && err == nil && fitted[i].IsNull() && operation != dialect.Delete {
			err = errNullStamped
		}
		if err != nil {
			return l.refuse(ctx, &RowError{Row: number, Column: column.Column, Value: value.Describe(), Err: err})
		}
	}
	if p.distinctKeys {
		if key := hashKey(fitted[len(p.statement.Values):]); !l.filling.addKey(key) {
			if err := l.flush(ctx); err != nil {
				return err
			}
			l.filling.addKey(key)
		}
	}
	if err := l.filling.add(fitted, number); err != nil {
		return l.refuseAdded(ctx, err, number)
	}
	if l.filling.size >= cmp.Or(p.chunkBytes, l.chunkSize) || l.filling.len() == p.chunkRows {
		l.chunkSize = min(4*l.chunkSize, chunkBytes)
		return l.flush(ctx)
	}
	return nil
}

func (l *Loader) refuse(ctx context.Context, refusal *RowError) error {
	if l.refused == nil {
		if err := l.await(); err != nil {
			return err
		}
		return refusal
	}
	if l.table.Transactional { // The database may refuse an earlier row.
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
	return l.refused(refusal)
}

// switchPlan goes on with the same chunk if only the types of the fields differ, as they do under inferred schemas.
func (l *Loader) switchPlan(ctx context.Context, operation dialect.Operation, schema *record.Schema) (*plan, error) {
	at := slices.IndexFunc(l.plans, func(p *plan) bool { return p.serves(operation, schema) })
	if at < 0 || l.plans[at] != l.filling.plan {
		if err := l.flush(ctx); err != nil {
			return nil, err
		}
	}
	if at < 0 && len(l.plans) == mostPlans {
		if err := errors.Join(l.await(), l.closePlans(ctx)); err != nil {
			return nil, err
		}
	}
	if at < 0 {
		p, err := l.newPlan(operation, schema)
		if err != nil {
			return nil, err
		}
		at, l.plans = len(l.plans), append(l.plans, p)
		l.fitted = slices.Grow(l.fitted, len(p.columns))
	}
	p := l.plans[at]
	p.schema, l.filling.plan = schema, p
	l.fitter.converter.Zone = l.zoneFor(schema)
	return p, nil
}

// queryNamespace marks the schemas of query results.
const queryNamespace = "any.data"

// zoneFor gives the zone in which instants and clock readings convert. Readers parse text in the host's zone, so
// that one undoes what they did. Rows from a query never passed through it, and do not depend on the host.
func (l *Loader) zoneFor(schema *record.Schema) *time.Location {
	if zone := l.conn.Location(); zone != time.UTC || l.options.FromQuery || schema.Namespace == queryNamespace {
		return zone
	}
	return time.Local
}

// flush hands the filled chunk over, and takes an empty one for the same plan.
func (l *Loader) flush(ctx context.Context) error {
	if err := l.await(); err != nil || l.filling.len() == 0 {
		return err
	}
	full := l.filling
	l.filling, l.sending = l.sending, full
	l.filling.reset(full.plan)
	if l.refused != nil {
		return l.sift(ctx, full, 0, full.len())
	}
	sent := make(chan error, 1)
	l.sent = sent
	go func() { sent <- l.send(ctx, full, 0, full.len()) }()
	return nil
}

func (l *Loader) await() error {
	if l.sent == nil {
		return nil
	}
	err := <-l.sent
	l.sent = nil
	return err
}

func (l *Loader) send(ctx context.Context, c *chunk, from, to int) error {
	skipped := min(l.skip, int64(to-from))
	l.skip, l.progress.Written = l.skip-skipped, l.progress.Written+skipped
	if from += int(skipped); from == to {
		return nil
	}
	err := Within(ctx, l.options.Timeout, func(ctx context.Context) error { return c.plan.writer.send(ctx, c, from, to) })
	if err == nil {
		l.progress.Written += int64(to - from)
		return nil
	}
	switch l.progress.Unconfirmed = int64(to - from); {
	case !dialect.MergedKey(err):
		return err
	case to-from == 1:
		return &RowError{Row: c.numbers[from], Err: mergedKeyError{c.plan.statement.Keys}}
	}
	return mergedKeyError{c.plan.statement.Keys}
}

// sift sends a range of rows and halves it until each refused row stands alone.
func (l *Loader) sift(ctx context.Context, c *chunk, from, to int) error {
	refusal, err := Attempt(ctx, l.conn, "millrace_rows", func() error { return l.send(ctx, c, from, to) })
	switch {
	case err != nil || refusal == nil:
		return err
	case !dialect.Inspect(refusal).Data:
		return refusal
	case to-from == 1:
		if named, ok := errors.AsType[*RowError](refusal); ok {
			return l.refused(named)
		}
		return l.refused(&RowError{Row: c.numbers[from], Err: refusal})
	}
	middle := (from + to) / 2
	if err := l.sift(ctx, c, from, middle); err != nil {
		return err
	}
	return l.sift(ctx, c, middle, to)
}

// Finish sends the remaining rows and waits until the database has taken them all.
func (l *Loader) Finish(ctx context.Context) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	if err := l.await(); err != nil || l.conn.Kind() != database.PostgreSQL {
		return err
	}
	// COPY would take the bytes of one type for another of the same size. The writes have now locked the table.
	altered, err := dialect.Postgres{}.Altered(ctx, l.conn, l.table)
	if altered {
		return ErrTableChanged
	}
	return err
}

// Close frees the Loader's statements and gives the session back its own settings.
func (l *Loader) Close(ctx context.Context) error {
	l.Restart(nil)
	defer l.filling.release()
	defer l.sending.release()
	err := l.closePlans(ctx)
	if err == nil && l.conn.Kind() == database.MySQL {
		_, err = l.conn.Exec(ctx, leaveStrictMode)
	}
	return err
}

func (l *Loader) closePlans(ctx context.Context) (err error) {
	for _, p := range l.plans {
		err = errors.Join(err, p.writer.close(ctx))
	}
	l.plans, l.filling.plan = nil, nil
	return err
}
