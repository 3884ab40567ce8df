package tablesync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

const (
	// A transaction of the target takes whole transactions of the source for batchTime.
	batchTime = 250 * time.Millisecond
	// pendingBytes bounds the changes in memory. More are sent ahead, inside the open transaction.
	pendingBytes = 4 << 20
	storeEvery   = 10 * time.Second
)

// A batch is one transaction of the target.
type batch struct {
	*following
	conn  *database.Conn // nil until it is needed
	size  int
	dirty bool
}

func (r *following) wants(name changelog.Name, at changelog.Position) bool {
	table := r.tables[name]
	return table != nil && !table.outdated && at.Compare(table.position) >= 0
}

// extent gives the positions of the tables that are furthest behind and furthest ahead.
func extent(tables map[changelog.Name]*followed) (oldest, newest changelog.Position) {
	var all []changelog.Position
	for _, table := range tables {
		all = append(all, table.position)
	}
	if len(all) == 0 {
		return oldest, newest
	}
	return slices.MinFunc(all, changelog.Position.Compare), slices.MaxFunc(all, changelog.Position.Compare)
}

func logFailure(err error) error {
	if dialect.Inspect(err).Transient {
		return err
	}
	return fmt.Errorf("%w (to copy the tables afresh, delete their rows from %s in the target)", err, positionsTable)
}

// applyLog goes to the log's present end, or until a table needs another look.
func (r *following) applyLog(ctx context.Context) (err error) {
	if r.stream == nil {
		oldest, _ := extent(r.tables)
		if r.stream, err = r.log.Open(ctx, oldest, r.wants); err != nil {
			return logFailure(err)
		}
		r.holdsLog = true
	}
	defer r.reportChanges(time.Now())
	end, err := r.stream.End(ctx)
	for err == nil && !changelog.Reached(r.stream, end) && !r.surveyDue.IsZero() {
		err = (&batch{following: r}).run(ctx, end)
	}
	if oldest, _ := extent(r.tables); err != nil || time.Now().Before(r.storeDue) || oldest.Compare(r.stream.Position()) >= 0 {
		return err
	}
	// While the tables are quiet their position must still move, or the source would keep its log, or purge it.
	r.storeDue = time.Now().Add(storeEvery)
	b := &batch{following: r}
	defer b.release()
	return b.commit(ctx)
}

func (r *following) reportChanges(started time.Time) {
	for _, table := range r.tables {
		if table.Rows > 0 {
			table.Duration = time.Since(started)
			r.report(table.Result)
		}
		table.Rows, table.Changed = 0, 0
	}
}

func (b *batch) release() {
	if b.conn != nil {
		b.conn.Release()
	}
}

func (b *batch) run(ctx context.Context, end changelog.Position) error {
	defer b.release()
	for deadline := time.Now().Add(batchTime); ; {
		event, err := b.stream.Next(ctx)
		if err != nil {
			return logFailure(err)
		}
		if err := b.take(ctx, event); err != nil {
			return err
		}
		if !b.stream.Within() && (changelog.Reached(b.stream, end) || b.surveyDue.IsZero() || time.Now().After(deadline)) {
			break
		}
	}
	if !b.dirty && time.Now().Before(b.storeDue) {
		return nil
	}
	if changelog.Reached(b.stream, end) {
		b.storeDue = time.Now().Add(storeEvery)
	}
	return b.commit(ctx)
}

func (r *following) touchedBy(event *changelog.Event) (tables []*followed) {
	for _, touched := range event.Touched {
		for name, table := range r.tables {
			if (touched == name || touched == changelog.Name{Schema: name.Schema}) && r.wants(name, event.At) {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

func (b *batch) take(ctx context.Context, event *changelog.Event) error {
	for _, table := range b.touchedBy(event) {
		if err := b.begin(ctx, table); err != nil {
			return err
		}
		b.dirty = true
		if event.Kind == changelog.Define {
			table.outdated, b.surveyDue = true, time.Time{}
		} else if err := table.truncate(ctx); err != nil {
			return table.blame(err)
		}
	}
	if event.Table == nil {
		return nil
	}
	table := b.tables[event.Table.Name]
	if table.logged != event.Table {
		if err := table.bind(event.Table); err != nil {
			return table.blame(err)
		}
		if len(event.Table.Fields.Fields) > len(table.from.table.Columns) {
			b.surveyDue = time.Time{}
		}
	}
	if err := b.begin(ctx, table); err != nil {
		return err
	}
	size, err := table.add(ctx, event)
	if table.outdated {
		b.surveyDue = time.Time{}
	}
	if b.dirty, b.size = true, b.size+size; err != nil || b.size < pendingBytes {
		return table.blame(err)
	}
	return b.flush(ctx)
}

// begin opens the transaction, unless it is open, and lends it to a table.
func (b *batch) begin(ctx context.Context, table *followed) (err error) {
	if b.conn == nil {
		if b.conn, err = b.Target.Acquire(ctx); err == nil {
			err = b.conn.Begin(ctx)
		}
	}
	table.to.conn = b.conn
	return err
}

func (b *batch) flush(ctx context.Context) error {
	for _, table := range b.tables {
		if err := table.flush(ctx); err != nil {
			return table.blame(err)
		}
	}
	b.size = 0
	return nil
}

func (b *batch) commit(ctx context.Context) error {
	reached, behind := b.stream.Position(), map[changelog.Position][]any{}
	if err := b.flush(ctx); err != nil {
		return err
	}
	for _, table := range b.tables {
		err := b.begin(ctx, table)
		if err == nil && table.outdated {
			err = b.positions.forget(ctx, table.tableCopy)
		} else if table.position.Compare(reached) < 0 {
			behind[table.position] = append(behind[table.position], table.id)
		}
		if err != nil {
			return err
		}
	}
	for position, ids := range behind {
		if err := b.positions.advance(ctx, b.conn, ids, position, reached); err != nil {
			return err
		}
	}
	if err := b.conn.Commit(ctx); err != nil {
		return err
	}
	for _, table := range b.tables {
		if table.position.Compare(reached) < 0 {
			table.position = reached
		}
		table.Rows, table.Changed = table.Rows+table.uncommitted.rows, table.Changed+table.uncommitted.changed
		table.uncommitted.rows, table.uncommitted.changed = 0, 0
	}
	return b.stream.Confirm(ctx, reached)
}
