package binlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
)

// Options say what a Stream reads.
type Options struct {
	// ServerID is this reader's, or 0 for a random one.
	ServerID uint32
	// From is where to start, unless UseGTIDs is set: then it starts with what is not among GTIDs.
	From     changelog.Position
	UseGTIDs bool
	GTIDs    string
	Wanted   changelog.Filter
	// Historical describes rows as their table was at the time, or fails. Without it the caller must discard those that
	// come before a Define of their table. Definitions is what the last such stream knew, if anything.
	Historical  bool
	Definitions string
}

// A Stream is a changelog.Stream.
type Stream struct {
	dump
	server  *Server
	catalog catalog
	wanted  changelog.Filter

	position changelog.Position
	done     gtidSet // nil unless GTIDs are used

	// These describe the transaction being read. One that is not explicit ends with its first statement.
	within, explicit, hasRows bool
	id                        gtid
	database                  string
	mapped                    map[uint64]*table // nil for a table that is not wanted

	event changelog.Event
	// rows has what is left of a rows event, which is about the table of.
	rows   reader
	of     *table
	values record.Arena
}

// Open starts reading.
func (s *Server) Open(ctx context.Context, options Options) (_ *Stream, err error) {
	stream := &Stream{server: s, catalog: catalog{querier: s.pool, isMariaDB: s.isMariaDB()}, wanted: options.Wanted, position: options.From, mapped: map[uint64]*table{}}
	switch {
	case !options.UseGTIDs:
		err = s.checkReaches(ctx, options.From)
	case s.isMariaDB():
		stream.done, err = parseMariaGTIDs(options.GTIDs)
	case s.variables["gtid_mode"] != "ON":
		err = fmt.Errorf("%s has gtid_mode=%s; to use GTIDs it needs gtid_mode=ON", s.pool.Target(), s.variables["gtid_mode"])
	default:
		stream.done, err = parseMySQLGTIDs(options.GTIDs)
	}
	if options.Historical {
		stream.catalog.checkUnchanged = stream.checkUnchanged
	}
	if err == nil && options.Definitions != "" {
		err = json.Unmarshal([]byte(options.Definitions), &stream.catalog.history.definitions)
	}
	if err != nil {
		return nil, err
	}
	if stream.replica, err = s.pool.MySQLReplica(ctx); err != nil {
		return nil, err
	}
	if err = s.confirmIdentity(stream.replica.Strings(ctx, "SELECT @@"+s.identityVariable(), nil)); err == nil {
		err = stream.request(ctx, options.ServerID, options.From, stream.done)
	}
	if err == nil {
		_, err = stream.Next(ctx) // The first event names the file, or is the refusal.
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

func (s *Server) checkReaches(ctx context.Context, position changelog.Position) error {
	end, err := s.End(ctx)
	if err == nil && end.Compare(position) < 0 {
		return fmt.Errorf("the binlog ends at %s, before the position %s; it was reset, or the server was restored", end, position)
	}
	return err
}

// End implements changelog.Stream.
func (s *Stream) End(ctx context.Context) (changelog.Position, error) { return s.server.End(ctx) }

// Position implements changelog.Stream.
func (s *Stream) Position() changelog.Position { return s.position }

// GTIDs is Position for a stream that uses them.
func (s *Stream) GTIDs() string { return s.done.String() }

// Within implements changelog.Stream.
func (s *Stream) Within() bool { return s.within }

// Confirm does nothing: the server keeps its files for a set time, whoever has read them.
func (s *Stream) Confirm(context.Context, changelog.Position) error { return nil }

// Close implements changelog.Stream.
func (s *Stream) Close() { s.close() }

// Next implements changelog.Stream.
func (s *Stream) Next(ctx context.Context) (_ *changelog.Event, err error) {
	if len(s.rows.rest) == 0 {
		var raw rawEvent
		if raw, err = s.next(ctx); err == nil {
			err = s.interpret(ctx, raw)
		}
	}
	if err == nil && len(s.rows.rest) > 0 {
		err = s.readRow(ctx)
	}
	if err == nil {
		return &s.event, nil
	}
	if s.done != nil {
		return nil, fmt.Errorf("read the binlog after the GTIDs '%s': %w", s.done, err)
	}
	return nil, fmt.Errorf("read the binlog after %s: %w", s.position, err)
}

func (s *Stream) interpret(ctx context.Context, raw rawEvent) (err error) {
	s.event = changelog.Event{Time: raw.time, At: s.start}
	if s.done == nil && s.end.Compare(s.position) <= 0 {
		return nil // A start beyond 4 GB can be reached only from the file's beginning.
	}
	r := reader{rest: raw.body}
	switch raw.kind {
	case eventGTID, eventAnonymousGTID, eventTaggedGTID:
		if s.done != nil && raw.kind != eventGTID {
			return errors.New("a transaction has no GTID, or one with a tag; go by file and position instead")
		}
		err = s.begin()
		r.take(1)
		copy(s.id.source[:], r.take(len(s.id.source)))
		s.id.sequence = r.little(8)
	case eventMariaGTID:
		const standalone = 1
		err = s.begin()
		s.id = gtid{sequence: r.little(8), domain: uint32(r.little(4)), server: raw.server}
		if s.explicit = r.little(1)&standalone == 0; s.explicit {
			s.event.Kind = changelog.Begin
		}
	case eventQuery, eventCompressedQuery, eventLoadQuery:
		return s.readQuery(ctx, raw)
	case eventXID:
		s.finish()
	case eventXAPrepare:
		if onePhase := r.little(1) != 0; !onePhase && s.hasRows {
			return errors.New("an XA transaction changed a captured table, and the log has its rows before their outcome; that is not supported")
		}
		s.finish()
	case eventTableMap:
		return s.mapTable(ctx, raw.body)
	case eventPayload:
		return s.openPayload(raw.body)
	case eventIncident:
		return errors.New("the server noted an incident: some changes are missing from the log")
	default:
		if !s.within {
			s.position = s.end
		}
		return s.openRows(raw)
	}
	return errors.Join(err, r.err())
}

var errUndone = errors.New("the log has rows of a captured table that may have been rolled back, " +
	"as when a transaction also writes to a table without transactions")

func (s *Stream) begin() error {
	if s.within && s.hasRows {
		return errUndone
	}
	s.within, s.explicit, s.hasRows, s.database = true, false, false, ""
	clear(s.mapped)
	return nil
}

func (s *Stream) finish() {
	if s.explicit {
		s.event.Kind, s.event.Database = changelog.Commit, s.database
	}
	if s.done != nil && s.within {
		s.done.add(s.id)
	}
	s.within, s.explicit, s.hasRows, s.position = false, false, false, s.end
}

func (s *Stream) readQuery(ctx context.Context, raw rawEvent) (err error) {
	const threadAndDuration, errorCode, loadFields = 8, 2, 13
	r := reader{rest: raw.body}
	r.take(threadAndDuration)
	nameLength := int(r.little(1))
	r.take(errorCode)
	statusLength := int(r.little(2))
	if raw.kind == eventLoadQuery {
		r.take(loadFields)
	}
	collation := clientCollation(r.take(statusLength))
	database := string(r.take(nameLength))
	r.take(1)
	text := r.rest
	if raw.kind == eventCompressedQuery {
		text, err = inflate(text)
	}
	if err != nil || r.short {
		return errMalformed
	}
	statement, err := s.catalog.inUTF8(ctx, text, collation)
	if err != nil {
		return err
	}
	s.event.Database = database
	return s.obey(statement)
}

// clientCollation looks among a query's status variables, where only a few can come before it.
func clientCollation(status []byte) int {
	const flags, sqlMode, autoIncrement, charsets, catalogName = 0, 1, 3, 4, 6
	for r := (reader{rest: status}); len(r.rest) > 0; {
		switch r.little(1) {
		case flags, autoIncrement:
			r.take(4)
		case sqlMode:
			r.take(8)
		case catalogName:
			r.sized(1)
		case charsets:
			return int(r.little(2))
		default:
			return 0
		}
	}
	return 0
}

func (s *Stream) obey(text string) error {
	effect, touched := classify(text, s.event.Database)
	if s.server.variables["lower_case_table_names"] == "1" {
		for i, name := range touched {
			touched[i] = changelog.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
		}
	}
	switch effect {
	case begins:
		s.within, s.explicit, s.database, s.event.Kind = true, true, s.event.Database, changelog.Begin
	case rollsBack, rollsBackPart:
		if s.hasRows {
			return errUndone
		}
	case writes:
		// Servers and their managers keep their own tables in this way.
		if at := slices.IndexFunc(touched, func(name changelog.Name) bool { return name.Schema != "mysql" && s.wanted(name, s.start) }); at >= 0 {
			return fmt.Errorf("a change to %s was logged as a statement and not as rows; every session needs binlog_format=ROW", touched[at])
		}
	case truncates:
		s.event.Kind, s.event.Statement, s.event.Touched = changelog.Truncate, text, touched
	case defines:
		s.event.Kind, s.event.Statement, s.event.Touched = changelog.Define, text, touched
		clear(s.catalog.tables)
		for _, name := range touched {
			s.catalog.history.forget(name)
		}
	default:
	}
	if !s.explicit || effect == commits || effect == rollsBack {
		s.finish()
	}
	return nil
}

func (s *Stream) mapTable(ctx context.Context, body []byte) (err error) {
	r := reader{rest: body}
	id := r.little(6)
	r.take(2)
	name := changelog.Name{Schema: string(r.name()), Table: string(r.name())}
	if s.mapped[id] = nil; r.short || !s.wanted(name, s.start) {
		return r.err()
	}
	if s.mapped[id], err = s.catalog.table(ctx, name, id, r.rest); err != nil {
		return fmt.Errorf("table %s: %w", name, err)
	}
	return nil
}

// openRows leaves the rows of an event for readRow, if it has any that are wanted.
func (s *Stream) openRows(raw rawEvent) (err error) {
	first := byte(eventPartialUpdate)
	for _, write := range [...]byte{eventWriteV1, eventWriteV2, eventCompressedV1, eventCompressedV2} {
		if raw.kind-write < 3 {
			first = write
		}
	}
	if first == eventPartialUpdate && raw.kind != first {
		return nil
	}
	r := reader{rest: raw.body}
	table, known := s.mapped[r.little(6)]
	switch r.take(2); {
	case !known:
		return errors.New("rows come before their table's description, so the position is inside a transaction")
	case table == nil:
		return nil
	case first == eventPartialUpdate:
		return fmt.Errorf("an update of %s was logged in part; every session needs binlog_row_value_options=''", table.Name)
	case first == eventWriteV2 || first == eventCompressedV2:
		r.take(int(r.little(2)) - 2)
	}
	kind, count := changelog.Insert+changelog.Kind(raw.kind-first), r.count()
	before := r.take((count + 7) / 8)
	after := before
	if kind == changelog.Update {
		after = r.take((count + 7) / 8)
	}
	if r.short || count != len(table.columns) {
		return errMalformed
	}
	for i := range count {
		if !hasBit(before, i) || !hasBit(after, i) {
			return fmt.Errorf("a row of %s was logged without its column %s; every session needs binlog_row_image=FULL", table.Name, table.columns[i].name)
		}
	}
	if first >= eventCompressedV1 {
		r.rest, err = inflate(r.rest)
	}
	s.rows, s.of, s.hasRows, s.event.Kind, s.event.Table = r, table, true, kind, &table.Table
	return err
}

func (s *Stream) readRow(ctx context.Context) (err error) {
	s.values.Reset()
	if s.event.Kind != changelog.Insert {
		s.event.Before, err = s.of.readRow(ctx, &s.rows, &s.values)
	}
	if s.event.Kind != changelog.Delete && err == nil {
		s.event.After, err = s.of.readRow(ctx, &s.rows, &s.values)
	}
	return err
}
