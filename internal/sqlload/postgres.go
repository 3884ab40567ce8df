package sqlload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // signature, flags, no extension
	copyTrailer = "\xff\xff"
	nullField   = 0xffffffff
)

// A postgresWriter inserts by binary COPY. Any other statement gets one binary array for each column.
type postgresWriter struct {
	conn     *pgconn.PgConn
	plan     *plan
	encoders []encoder
	copySQL  string
	arrays   [][]byte
}

func newPostgresWriter(conn *pgconn.PgConn, p *plan) *postgresWriter {
	w := &postgresWriter{conn: conn, plan: p, arrays: make([][]byte, len(p.columns))}
	for _, column := range p.columns {
		w.encoders = append(w.encoders, encoderFor(&column.Type))
	}
	switch s := p.statement; {
	case dialect.Postgres{}.CanCopy(s):
		w.copySQL, p.chunkRows = dialect.Postgres{}.CopySQL(s), 0
	case s.Operation != dialect.Update && s.Operation != dialect.Upsert:
	case slices.ContainsFunc(s.Keys, func(key *dialect.Column) bool { return key.Type.LooseEquality }):
		p.chunkRows = 1 // Only the database can tell which keys are the same.
	default:
		p.distinctKeys = true
	}
	return w
}

func (w *postgresWriter) add(c *chunk, row []record.Value) error {
	data := wire.AppendUint16(c.data, uint16(len(row)))
	for i, encode := range w.encoders {
		if row[i].IsNull() {
			data = wire.AppendUint32(data, nullField)
		} else {
			data = encode(data, row[i])
		}
	}
	c.data, c.size, c.ends = data, len(data), append(c.ends, len(data))
	return nil
}

func (w *postgresWriter) send(ctx context.Context, c *chunk, from, to int) error {
	rows := c.data[:c.ends[to-1]]
	if from > 0 {
		rows = rows[c.ends[from-1]:]
	}
	if w.copySQL == "" {
		return w.sendArrays(ctx, rows, to-from)
	}
	stream := io.MultiReader(strings.NewReader(copyHeader), bytes.NewReader(rows), strings.NewReader(copyTrailer))
	_, err := w.conn.CopyFrom(ctx, stream, w.copySQL)
	if line, column, ok := copyPlace(err); ok && line <= to-from {
		if column != "" {
			err = fmt.Errorf("column %s: %w", column, err)
		}
		return &RowError{Row: c.numbers[from+line-1], Err: err}
	}
	return err
}

// copyPlace reads an error's context, "COPY orders, line 5, column total". It finds nothing in other languages.
func copyPlace(err error) (line int, column string, ok bool) {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !dialect.Inspect(err).Data {
		return 0, "", false
	}
	place := refusal.Where[strings.LastIndexByte(refusal.Where, '\n')+1:]
	_, rest, _ := strings.Cut(place, ", line ")
	number, column, _ := strings.Cut(rest, ", column ")
	line, err = strconv.Atoi(number)
	return line, column, err == nil && line > 0 && strings.HasPrefix(place, "COPY ")
}

func (w *postgresWriter) sendArrays(ctx context.Context, rows []byte, count int) error {
	const nullFlagEnd = 7
	for i, column := range w.plan.columns {
		// One dimension, no NULL so far, the type of the elements, their count and the first index.
		w.arrays[i] = w.arrays[i][:0]
		for _, word := range [...]uint32{1, 0, cmp.Or(column.Type.OID, pgtype.TextOID), uint32(count), 1} {
			w.arrays[i] = wire.AppendUint32(w.arrays[i], word)
		}
	}
	hasNull := make([]bool, len(w.arrays))
	for range count {
		rows = rows[2:]
		for i := range w.arrays {
			size := 4
			if length := wire.Uint32(rows); length == nullField {
				hasNull[i], w.arrays[i][nullFlagEnd] = true, 1
			} else {
				size += int(length)
			}
			w.arrays[i], rows = append(w.arrays[i], rows[:size]...), rows[size:]
		}
	}
	sql := dialect.Postgres{}.ArraySQL(w.plan.statement, hasNull)
	_, err := w.conn.ExecParams(ctx, sql, w.arrays, nil, []int16{pgtype.BinaryFormatCode}, nil).Close()
	return err
}

func (w *postgresWriter) close(context.Context) error { return nil }
