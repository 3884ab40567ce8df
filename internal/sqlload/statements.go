package sqlload

import (
	"context"
	"strconv"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// valueBytes is about what a value costs beyond its text, in a chunk and as an argument.
const valueBytes = 64

// A statementWriter sends prepared statements of many rows each. It serves every database but PostgreSQL.
type statementWriter struct {
	conn    *database.Conn
	dialect dialect.Dialect
	plan    *plan
	// rows is how many a statement takes; the last of a load may take fewer.
	rows int

	prepared     database.Statement
	preparedRows int
}

func newStatementWriter(conn *database.Conn, d dialect.Dialect, p *plan) *statementWriter {
	fitting := max(1, chunkBytes/2/valueBytes/len(p.columns))
	if p.chunkRows == 0 || p.chunkRows > fitting {
		p.chunkRows = fitting
	}
	rows := min(p.chunkRows, d.MostRows(p.statement))
	merges := conn.Driver().Quirks.Merges && (p.statement.Operation == dialect.Upsert || p.statement.Operation == dialect.InsertIgnore)
	p.distinctKeys = (p.statement.Operation == dialect.Update || merges) && rows > 1
	p.chunkRows -= p.chunkRows % rows
	return &statementWriter{conn: conn, dialect: d, plan: p, rows: rows}
}

// add makes the arguments while the database is busy with the chunk before, and not while it waits for this one.
func (w *statementWriter) add(c *chunk, row []record.Value) error {
	for i, v := range row {
		c.values = append(c.values, w.argument(c.arena.Copy(v), w.plan.columns[i].Type.Kind))
		c.size += valueBytes + len(v.Bytes())
	}
	return nil
}

func (w *statementWriter) send(ctx context.Context, c *chunk, from, to int) error {
	width := len(w.plan.columns)
	for ; from < to; from += w.rows {
		rows := min(w.rows, to-from)
		if err := w.prepare(ctx, rows); err != nil {
			return err
		}
		if _, err := w.prepared.Exec(ctx, c.values[from*width:(from+rows)*width]...); err != nil {
			if rows == 1 && dialect.Inspect(err).Data {
				return &RowError{Row: c.numbers[from], Err: err}
			}
			return err
		}
	}
	return nil
}

func (w *statementWriter) prepare(ctx context.Context, rows int) error {
	if w.preparedRows == rows {
		return nil
	}
	if err := w.close(ctx); err != nil {
		return err
	}
	prepared, err := w.conn.Prepare(ctx, w.dialect.SQL(w.plan.statement, rows))
	if err == nil {
		w.prepared, w.preparedRows = prepared, rows
	}
	return err
}

func (w *statementWriter) argument(v record.Value, kind dialect.Kind) any {
	switch v.Kind() {
	case record.KindNull:
		return nil
	case record.KindBoolean:
		return v.Boolean()
	case record.KindLong:
		return v.Long()
	case record.KindFloat, record.KindDouble:
		return v.Double()
	case record.KindBytes:
		return v.Bytes()
	case record.KindString:
		if kind == dialect.Bit {
			bits, _ := strconv.ParseUint(v.Text(), 2, 64) // The fit has checked the digits and their number.
			return int64(bits)
		}
		return v.Text()
	case record.KindTime:
		return string(appendClock(nil, v.SinceMidnight()))
	case record.KindTimestamp:
		if kind == dialect.Instant {
			return record.FromTime(record.KindLocalTimestamp, v.Time().In(w.conn.Location())).String()
		}
	}
	return v.String()
}

func (w *statementWriter) close(ctx context.Context) error {
	if w.preparedRows == 0 {
		return nil
	}
	w.preparedRows = 0
	return w.prepared.Close(ctx)
}
