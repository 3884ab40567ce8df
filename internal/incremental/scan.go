package incremental

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

// A Scan yields a table's new rows in the order of their cursor.
type Scan struct {
	// Visit, if set, sees the Cursor, Key and Watched values of each row that is delivered.
	Visit func(markers []record.Value)

	query   Query
	conn    *database.Conn
	results *database.Results
	batches *database.Batches
	kinds   []record.Kind // of the markers
	from    Position
	started time.Time

	batch *record.Batch
	at    int
	// schema is read without the markers.
	read, schema *record.Schema
	ended        bool

	// known counts the fingerprints of the last scan that have not been met again, and sizes the rows of its groups.
	known map[fingerprint]int
	sizes map[uint32]int
	// passed holds the groups of the last scan that this one has left behind.
	passed map[uint32]bool
	window window
	nulls  []fingerprint
	// met counts the rows of the last group.
	met int
	// doubtful holds unknown rows without a key. They are new if their group has grown, and else only changed.
	doubtful []doubtfulRow
	arena    record.Arena
	skipped  int64
	scratch  []byte
}

type doubtfulRow struct {
	fingerprint
	values []record.Value
}

// Open starts a scan at the time now. The connection can do nothing else until Close.
func Open(ctx context.Context, conn *database.Conn, query Query, from Position, now time.Time) (*Scan, error) {
	results, err := conn.Query(ctx, query.sql(conn.Driver(), from), nil, query.Reading)
	if err != nil {
		return nil, err
	}
	s := &Scan{
		query: query, conn: conn, results: results, from: from, started: now,
		known: make(map[fingerprint]int, len(from.Seen)/fingerprintSize), sizes: map[uint32]int{}, passed: map[uint32]bool{},
		window: window{LookBack: query.LookBack, repeatable: query.Repeatable},
	}
	for data := range slices.Chunk(from.Seen, fingerprintSize) {
		f := fingerprintAt(data)
		if s.known[f]++; s.doubts() || query.Resumable {
			s.sizes[f.value]++
		}
	}
	if more, err := results.Next(); !more {
		results.Close()
		return nil, cmp.Or(err, errors.New("the query has no result"))
	}
	s.kinds = results.ColumnKinds()
	s.kinds = s.kinds[len(s.kinds)-len(query.markers()):]
	s.batches = results.ReadAhead(0)
	return s, nil
}

// Close ends the query.
func (s *Scan) Close() {
	s.batches.Close()
	s.results.Close()
}

func (s *Scan) doubts() bool { return len(s.query.Key) == 0 && !s.query.Repeatable }

// Read resets batch and gives it up to limit new rows, which are valid until the next call. At the end it returns io.EOF.
func (s *Scan) Read(batch *record.Batch, limit int) error {
	for {
		grown := len(s.doubtful) > 0 && s.met > s.sizes[s.window.last().hash]
		if !grown && (s.batch == nil || s.at == s.batch.Len()) {
			if err := s.fetch(); err != nil {
				if s.ended {
					batch.Reset(s.schema)
				}
				return err
			}
		}
		batch.Reset(s.schema)
		s.fill(batch, limit)
		if batch.Len() > 0 {
			return nil
		}
	}
}

func (s *Scan) fetch() (err error) {
	if s.ended {
		return io.EOF
	}
	s.at = 0
	if s.batch, err = s.batches.Next(); errors.Is(err, io.EOF) {
		if _, err := s.results.Next(); err != nil {
			return err
		}
		s.leaveGroup()
		s.ended = true
	}
	if (err == nil || s.ended) && s.batch.Schema() != s.read {
		s.read = s.batch.Schema()
		s.schema = &record.Schema{Name: s.read.Name, Fields: s.read.Fields[:len(s.read.Fields)-len(s.kinds)]}
	}
	return err
}

func (s *Scan) fill(batch *record.Batch, limit int) {
	for batch.Len() < limit {
		if len(s.doubtful) > 0 && s.met > s.sizes[s.window.last().hash] {
			s.remember(s.doubtful[0].fingerprint)
			s.deliver(batch, s.doubtful[0].values)
			s.doubtful = s.doubtful[1:]
			continue
		}
		if s.at == s.batch.Len() {
			return
		}
		row := s.batch.Row(s.at)
		if s.at++; s.isNew(row) {
			s.deliver(batch, row)
		}
	}
}

func (s *Scan) deliver(batch *record.Batch, row []record.Value) {
	own := copy(batch.Add(), row)
	if s.Visit != nil {
		s.Visit(row[own:])
	}
}

func (s *Scan) isNew(row []record.Value) bool {
	own := len(s.schema.Fields)
	f := fingerprint{row: s.identify(row[:own], row[own+1:own+1+len(s.query.Key)])}
	cursor := row[own]
	if !cursor.IsNull() {
		if len(s.window.groups) == 0 || !cursor.Equal(s.window.last().value) {
			s.enterGroup(cursor)
		}
		f.value = s.window.last().hash
		s.met++
	}
	known := s.known[f] > 0
	switch {
	case known:
		s.known[f]--
		s.skipped++
	case !cursor.IsNull() && s.doubts() && s.met <= s.sizes[f.value]:
		values := s.arena.Values(len(row))
		for i, v := range row {
			values[i] = s.arena.Copy(v)
		}
		s.doubtful = append(s.doubtful, doubtfulRow{f, values})
		return false
	}
	if !cursor.IsNull() {
		s.remember(f)
	} else if len(s.nulls) < MostTies || s.query.Resumable {
		s.nulls = append(s.nulls, f)
	}
	return !known
}

func (s *Scan) remember(f fingerprint) {
	if !s.query.Strict && (s.window.last().rows <= MostTies || s.query.Resumable) {
		s.window.remember(f)
	}
}

func (s *Scan) identify(values, key []record.Value) uint64 {
	data := s.scratch[:0]
	for i, v := range key {
		data = append(append(data, s.conn.Plain(v, s.kinds[1+i])...), 0)
	}
	for i := 0; len(key) == 0 && i < len(values); i++ {
		start := len(data)
		data = binary.BigEndian.AppendUint32(append(appendValue(data, values[i]), byte(values[i].Kind())), uint32(start))
	}
	s.scratch = data
	return xxhash.Sum64(data)
}

// appendValue spares the commonest kinds the cost of being spelled.
func appendValue(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindLong:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Long()))
	case record.KindDate:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Days()))
	case record.KindDecimal:
		if digits, fits := v.Unscaled(); fits {
			return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(digits)), uint32(v.Scale()))
		}
	case record.KindTimestamp, record.KindLocalTimestamp:
		seconds, nanos := v.Unix()
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(seconds)), uint32(nanos))
	}
	return v.AppendText(dst)
}

func (s *Scan) enterGroup(cursor record.Value) {
	s.leaveGroup()
	g := group{value: cursor}
	moment := cursor
	switch cursor.Kind() {
	case record.KindString:
		g.value = record.String(cursor.String())
		if parsed, ok := record.ParseTemporal(cursor.Text()); ok {
			moment = parsed
		}
	case record.KindBytes:
		g.value = record.Bytes(slices.Clone(cursor.Bytes()))
	}
	if g.timed = moment.Kind().IsTemporal(); g.timed {
		g.at = moment.Time()
	}
	s.scratch = appendValue(s.scratch[:0], moment)
	g.hash = uint32(xxhash.Sum64(s.scratch))
	s.window.groups, s.met = append(s.window.groups, g), 0
	if s.query.Strict {
		s.window.closeAllBut(1)
	}
	s.window.trim()
}

func (s *Scan) leaveGroup() {
	if len(s.window.groups) == 0 {
		return
	}
	for _, changed := range s.doubtful {
		s.remember(changed.fingerprint)
	}
	s.doubtful = nil
	if hash := s.window.last().hash; s.sizes[hash] > 0 {
		s.passed[hash] = true
	}
}

// Kinds gives the kinds of the columns that Visit sees.
func (s *Scan) Kinds() []record.Kind { return s.kinds }

// Remembered counts the last rows read that the next scan may read again.
func (s *Scan) Remembered() int { return len(s.window.fingerprints) }

// TooManyTies reports that the rows with the greatest cursor value are more than MostTies.
func (s *Scan) TooManyTies() bool { return len(s.window.groups) > 0 && s.window.last().rows > MostTies }

// Position is where a scan goes on once the rows returned so far have been delivered. Before the end, the query must be Resumable.
func (s *Scan) Position(now time.Time) Position {
	p := s.from
	p.Started, p.Seen = p.Started || s.ended || len(s.window.groups) > 0, nil
	w := s.window
	if len(w.groups) > 0 {
		if greatest := s.conn.Plain(w.last().value, s.kinds[0]); greatest != p.Max || !s.ended {
			p.Max, p.Since = greatest, now
		}
		w.trim()
		switch {
		case !s.ended:
		case s.query.Strict, s.TooManyTies() && !s.query.Repeatable:
			w.closeAllBut(0)
		case s.started.Sub(p.Since) >= w.Time:
			// Nothing came after Max for so long that all before it had been committed when this scan began.
			w.closeAllBut(1)
		}
	}
	if !w.closed.IsNull() {
		p.After = s.conn.Literal(w.closed, s.kinds[0])
	}
	for _, f := range w.fingerprints {
		p.Seen = f.appendTo(p.Seen)
	}
	for i := 0; i < len(s.nulls) && (s.query.NullCursors || !p.Started); i++ {
		p.Seen = s.nulls[i].appendTo(p.Seen)
	}
	for f, count := range s.known {
		for ; count > 0 && !s.ended && !s.passed[f.value]; count-- {
			p.Seen = f.appendTo(p.Seen)
		}
	}
	return p
}

// Drain reads to the end, for the sake of Visit or of the Position.
func (s *Scan) Drain() error {
	batch := record.NewBatch()
	defer batch.Release()
	for {
		if err := s.Read(batch, MostTies); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
