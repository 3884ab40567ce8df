package clickhouse

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

// insertBytes is large, because the server stores each insert as a part that it must later merge.
const insertBytes = 8 << 20

// An insert is what the batches of one statement share.
type insert struct {
	session  *session
	columns  []*dialect.Column
	encoders []encoder
	// head is the statement and the start of its data.
	head []byte
}

// Bulk implements sqlload.BulkSession.
func (s *session) Bulk(statement dialect.Statement, fitFor fitFor) (*sqlload.Bulk, error) {
	in := &insert{session: s, columns: statement.Columns()}
	var quoted []string
	var names, types []byte
	for _, column := range in.columns {
		t := parseType(column.Type.Name)
		if t.form == formUnknown || t.form == formNothing {
			return nil, t.unsupported(column.Name, "leave the field out, or write it with PutSQL")
		}
		in.encoders, quoted = append(in.encoders, t.encoder(fitFor)), append(quoted, clickHouse{}.Quote(column.Name))
		names, types = appendText(names, column.Name), appendText(types, t.name)
	}
	in.head = []byte("INSERT INTO " + dialect.QuoteTable(clickHouse{}, statement.Table) + " (" + strings.Join(quoted, ", ") + ") FORMAT ")
	if s.version < 2201 {
		in.head = append(in.head, "RowBinary\n"...)
	} else {
		// The server then refuses the rows if a column's type has changed meanwhile.
		in.head = slices.Concat(in.head, []byte(rowFormat+"\n"), binary.AppendUvarint(nil, uint64(len(quoted))), names, types)
	}
	return &sqlload.Bulk{Bytes: insertBytes, NewBatch: func() sqlload.Batch { return &batch{insert: in} }}, nil
}

type batch struct {
	*insert
	data []byte
	// starts are the offsets of the rows in data.
	starts []int32
}

func (b *batch) Add(row []record.Value) (size int, err error) {
	data := b.data
	for i, encode := range b.encoders {
		if data, err = encode(data, row[i]); err != nil {
			return 0, &sqlload.RowError{Column: b.columns[i], Value: row[i].Describe(), Err: err}
		}
	}
	size, b.starts, b.data = len(data)-len(b.data), append(b.starts, int32(len(b.data))), data
	return size, nil
}

func (b *batch) Send(ctx context.Context, from, to int) error {
	rows := b.data[b.starts[from]:]
	if to < len(b.starts) {
		rows = b.data[b.starts[from]:b.starts[to]]
	}
	response, err := b.session.post(ctx, slices.Concat(b.head, rows), b.parameters(ctx, rows)...)
	if err == nil {
		response.Discard()
	}
	return err
}

func (b *batch) parameters(ctx context.Context, rows []byte) (pairs []string) {
	// Without a token the server would also drop the equal rows of another FlowFile. The rows are part of it, so
	// that a FlowFile that returns with other content is no repeat.
	if write := database.NextWrite(ctx); write != "" && b.session.allows(2202) {
		digest := sha256.New()
		digest.Write(appendText(slices.Clone(b.head), write))
		digest.Write(rows)
		pairs = append(pairs, "insert_deduplication_token", hex.EncodeToString(digest.Sum(nil)))
	}
	// An asynchronous insert is answered later, or even before it is stored.
	if b.session.allows(2111) && !b.session.parameters.Has("async_insert") {
		pairs = append(pairs, "async_insert", "0")
	}
	return pairs
}
