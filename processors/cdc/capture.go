package cdc

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/javaregex"
)

const (
	sequenceKey  = "cdc.sequence.id"
	eventTypeKey = "cdc.event.type"
	// partKey says how many events of the transaction after the position were sent, and under which settings.
	partKey = "cdc.transaction.part"

	// One call takes events for callTime, or until it has made mostFiles.
	callTime  = 100 * time.Millisecond
	mostFiles = 10_000
)

// An origin is the part of a capture that differs between databases.
type origin interface {
	// open starts at the position in the state, or else where the properties say.
	open(ctx context.Context, state flowfile.State, wanted changelog.Filter) (changelog.Stream, error)
	// store puts the stream's position in the state.
	store(tx flowfile.Tx, stream changelog.Stream)
	// place tells where an event is, in its JSON and in attributes.
	place(stream changelog.Stream, event *changelog.Event) []coordinate
	uri() string
}

type coordinate struct {
	member, attribute, value string
	isNumber                 bool
}

// A capture turns a log into FlowFiles. Its position moves in the same transaction as they do.
type capture struct {
	schemaPattern, tablePattern    *javaregex.Regexp
	wholeTransactions              bool
	eventsPerFile                  int
	includesBounds, includesSchema bool
	firstSequence                  int
	writer                         record.WriterFactory

	kept changelog.Kept[*cursor]
}

// A cursor is an open stream, which may stand inside a transaction.
type cursor struct {
	changelog.Stream
	// end is where the log ended when the run began; it is zero between runs.
	end changelog.Position
	// begin is held back until the transaction proves to have something that is wanted.
	begin changelog.Event
	// seen counts the transaction's wanted events, of which the first sent have already been sent.
	seen, sent int
}

func (c *capture) properties() []*flowfile.Property {
	const strategy = "Event Processing Strategy"
	pattern := func(text string) (*javaregex.Regexp, error) { return javaregex.Compile(text, 0) }
	return []*flowfile.Property{
		flowfile.Parsed(&c.schemaPattern, "Database/Schema Name Pattern", pattern).Alias("capture-change-mysql-db-name-pattern").
			Doc("A regular expression that the whole name of a MySQL database or a PostgreSQL schema must match."),
		flowfile.Parsed(&c.tablePattern, "Table Name Pattern", pattern).Alias("capture-change-mysql-name-pattern").
			Doc("A regular expression that the whole name of a table must match."),
		flowfile.Choice(&c.wholeTransactions, strategy,
			flowfile.Opt("MAX_EVENTS_PER_FLOWFILE", false).Display("Max Events Per FlowFile"),
			flowfile.Opt("ONE_TRANSACTION_PER_FLOWFILE", true).Display("One Transaction Per FlowFile"),
		).Alias("events-per-flowfile-strategy").Default("MAX_EVENTS_PER_FLOWFILE").Required().Doc("How events are gathered into FlowFiles."),
		flowfile.Int(&c.eventsPerFile, "Events Per FlowFile", 1).Alias("number-of-events-per-flowfile").Env().Default("1").Required().
			DependsOn(strategy, "MAX_EVENTS_PER_FLOWFILE").Doc("The most events in a FlowFile. Above 1, they are a JSON array."),
		flowfile.Bool(&c.includesBounds, "Include Begin/Commit Events").Alias("capture-change-mysql-include-begin-commit").Default("false").Required().
			Doc("Whether a transaction's events come between a begin and a commit event."),
		flowfile.Int(&c.firstSequence, "Initial Sequence ID", 0).Alias("capture-change-mysql-init-seq-id").Env().Doc("The first event's number."),
		flowfile.Service(&c.writer, "Record Writer").
			Doc("Writes records with the fields operation and row, for PutDatabaseRecord, in place of events. Each FlowFile is about one table."),
	}
}

func (c *capture) prepare(setup *flowfile.Setup) {
	if setup.Prompt(); c.writer == nil {
		return
	}
	if setup.Clustered {
		setup.Refuse("Record Writer", errRecordsNeedOneQueue)
	}
	if c.wholeTransactions || c.eventsPerFile > 1 || c.includesBounds || c.includesSchema {
		setup.Refuse("Record Writer", errRecordsAreNoEvents)
	}
}

func captureAttributes(own map[string]string) map[string]string {
	maps.Copy(own, map[string]string{
		sequenceKey:       "The number of the last event in the FlowFile.",
		eventTypeKey:      "The type of the last event: begin, insert, update, delete, commit, ddl or truncate.",
		flowfile.MIMEType: "application/json, or the Record Writer's.",
		"cdc.schema":      "With a Record Writer, the table's database or schema.",
		"cdc.table":       "With a Record Writer, the table.",
		"cdc.key":         "With a Record Writer, the columns of the table's key, separated by commas.",
	})
	return own
}

func matches(pattern *javaregex.Regexp, name string) bool {
	if pattern == nil {
		return true
	}
	matched, err := pattern.Matches(name)
	return matched || err != nil // If the pattern takes too long, too much is better than too little.
}

func (c *capture) wants(name changelog.Name, _ changelog.Position) bool {
	return matches(c.schemaPattern, name.Schema) && matches(c.tablePattern, name.Table)
}

// selection changes with whatever decides which events are counted.
func (c *capture) selection() string {
	return fmt.Sprint(c.schemaPattern, " ", c.tablePattern, " ", c.includesSchema, " ", c.writer != nil)
}

// label tells whether a kept cursor is in step with the state, which it is not after a rollback.
func label(state flowfile.State) string { return fmt.Sprint(maps.Collect(state.All())) }

func (c *capture) resume(ctx context.Context, state flowfile.State, from origin) (*cursor, error) {
	if kept, ok := c.kept.Take(label(state)); ok {
		return kept, nil
	}
	stream, err := from.open(ctx, state, c.wants)
	if err != nil {
		return nil, err
	}
	opened := &cursor{Stream: stream}
	part, _ := state.Get(partKey)
	if count, selection, _ := strings.Cut(part, " "); selection == c.selection() {
		opened.sent, _ = strconv.Atoi(count) // poll wrote it.
	}
	return opened, nil
}

// poll sends the next part of what is waiting.
func (c *capture) poll(ctx context.Context, tx flowfile.Tx, from origin) error {
	state := tx.State()
	cursor, err := c.resume(ctx, state, from)
	if err != nil {
		return err
	}
	out := &outlet{capture: c, tx: tx, origin: from, stream: cursor.Stream, sequence: c.firstSequence}
	if stored, ok := state.Get(sequenceKey); ok {
		out.sequence, err = strconv.Atoi(stored)
	}
	if err == nil {
		err = c.read(ctx, cursor, out)
	}
	if err != nil {
		cursor.Close()
		return err
	}
	from.store(tx, cursor.Stream)
	update(state, sequenceKey, strconv.Itoa(out.sequence))
	if cursor.sent > 0 {
		state.Set(partKey, strconv.Itoa(cursor.sent)+" "+c.selection())
	} else if _, had := state.Get(partKey); had {
		state.Delete(partKey)
	}
	if changelog.Reached(cursor, cursor.end) {
		cursor.end = changelog.Position{}
	} else {
		tx.More()
	}
	c.kept.Put(label(state), cursor)
	return nil
}

// update spares the disk a value that is there already.
func update(state flowfile.State, key, value string) (changed bool) {
	stored, had := state.Get(key)
	if changed = !had || stored != value; changed {
		state.Set(key, value)
	}
	return changed
}

func (c *capture) read(ctx context.Context, cursor *cursor, out *outlet) (err error) {
	if cursor.end == (changelog.Position{}) {
		if cursor.end, err = cursor.End(ctx); err != nil {
			return err
		}
	}
	deadline, room := time.Now().Add(callTime), min(max(out.tx.Room(flowfile.Success.Name), 1), mostFiles)
	for !changelog.Reached(cursor, cursor.end) {
		event, err := cursor.Next(ctx)
		if err == nil {
			err = c.pass(cursor, event, out)
		}
		if err != nil {
			return err
		}
		if out.events == nil && (out.files >= room || time.Now().After(deadline)) {
			break
		}
	}
	return out.finish()
}

func (c *capture) pass(cursor *cursor, event *changelog.Event, out *outlet) (err error) {
	switch {
	case event.Kind == changelog.Begin:
		cursor.begin = *event
	case event.Kind == changelog.Commit && cursor.seen > 0 && c.includesBounds:
		err = out.write(event)
	case c.selects(event):
		if cursor.seen++; cursor.seen <= cursor.sent {
			break
		}
		if cursor.sent++; cursor.sent == 1 && c.includesBounds && cursor.begin.Kind == changelog.Begin {
			err = out.write(&cursor.begin)
		}
		if err == nil {
			err = out.write(event)
		}
	}
	if cursor.Within() || err != nil {
		return err
	}
	if cursor.begin.Kind = changelog.Progress; cursor.seen > 0 {
		cursor.seen, cursor.sent = 0, 0
	}
	if c.wholeTransactions {
		return out.finish()
	}
	return nil
}

func (c *capture) selects(event *changelog.Event) bool {
	switch {
	case event.Table != nil:
		return true
	case event.Statement == "":
		return event.Kind == changelog.Truncate
	case c.writer != nil:
		return event.Kind == changelog.Truncate && c.wants(event.Touched[0], event.At)
	}
	return c.includesSchema && matches(c.schemaPattern, event.Database)
}
