// Package changelog says what a database's log of changes offers, whichever database it is. The clients are in the
// packages below it, so that a program which follows no log links none.
package changelog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// A Position is a place in one server's log. PostgreSQL's has only an Offset, the LSN.
type Position struct {
	File   string
	Offset uint64
}

// Compare orders positions. The number in a file's name gains a digit after 999999.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(len(p.File), len(other.File)), strings.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset))
}

func (p Position) String() string {
	if p.File == "" {
		return fmt.Sprintf("%X/%X", p.Offset>>32, uint32(p.Offset))
	}
	return p.File + ":" + strconv.FormatUint(p.Offset, 10)
}

// ParsePosition reads what String writes.
func ParsePosition(text string) (p Position, err error) {
	if colon := strings.LastIndexByte(text, ':'); colon > 0 {
		p.File = text[:colon]
		p.Offset, err = strconv.ParseUint(text[colon+1:], 10, 64)
	} else {
		var high, low uint32
		_, err = fmt.Sscanf(text, "%X/%X", &high, &low)
		p.Offset = uint64(high)<<32 | uint64(low)
	}
	if err != nil {
		return p, fmt.Errorf("%q is not a position in a log", text)
	}
	return p, nil
}

// A Name is a table's, with its schema. MySQL calls that a database.
type Name struct{ Schema, Table string }

func (n Name) String() string { return n.Schema + "." + n.Table }

// A Table describes rows in the log. A stream makes a new one when the definition changes.
type Table struct {
	Name
	ID     uint64
	Fields *record.Schema
	// JDBCTypes has each field's number in java.sql.Types.
	JDBCTypes []int
	// Key has the positions of the fields that identify a row, if any do.
	Key []int
}

// Kind says what an Event is.
type Kind uint8

// The kinds of event.
const (
	Progress Kind = iota // nothing happened that was asked for, but the position may have moved
	Begin
	Commit
	Insert
	Update
	Delete
	Truncate
	Define // a statement that creates, alters, renames or drops
)

func (k Kind) String() string {
	return [...]string{"progress", "begin", "commit", "insert", "update", "delete", "truncate", "ddl"}[k]
}

// An Event is one thing that the log tells.
type Event struct {
	Kind Kind
	Time time.Time
	// At is before the position of a snapshot exactly if that snapshot shows the event.
	At Position
	// Table, Before and After are set for a row. A value that the log leaves out is Omitted, and an update's Before
	// is nil if the log tells only that the key stayed.
	Table         *Table
	Before, After []record.Value
	// Database is the session's, and Statement the text of a Truncate or a Define, where the log has them.
	Database, Statement string
	// Touched are the tables whose rows or columns a Truncate or a Define may have changed. A name without a Table
	// stands for all those of a schema that was dropped.
	Touched []Name
}

// A Filter says whether a table's rows are wanted at a position. Those that are not are never decoded.
type Filter func(table Name, at Position) bool

// A Stream reads a log. After an error it is only closed.
type Stream interface {
	// End asks where the log ends now.
	End(ctx context.Context) (Position, error)
	// Next waits for an event, which is valid until the next call. While nothing happens there is Progress.
	Next(ctx context.Context) (*Event, error)
	// Position is where to go on after the last whole transaction that Next has returned.
	Position() Position
	// Within reports whether Next has returned only part of a transaction.
	Within() bool
	// Confirm lets the server forget what is before a position.
	Confirm(ctx context.Context, done Position) error
	Close()
}

// Reached reports whether a stream has returned all that is before end, and no part of a transaction.
func Reached(s Stream, end Position) bool { return !s.Within() && s.Position().Compare(end) >= 0 }

// Service is the controller service that gives SyncTables a source's log.
type Service interface {
	Log(source *database.Pool) (Log, error)
}

// A Log is what it takes to copy tables and then follow them.
type Log interface {
	// Check refuses a server that does not log what is needed.
	Check(ctx context.Context) error
	// Admit refuses a table whose changes the log would not tell in full, and otherwise sees to it that it does.
	// It returns the columns that the log leaves out.
	Admit(ctx context.Context, table *dialect.Table, key []string) (unlogged []string, err error)
	// Shape is text that changes when the table's definition or its server does.
	Shape(ctx context.Context, table Name) (string, error)
	// Beginning is the oldest position that can still be read.
	Beginning(ctx context.Context) (Position, error)
	// Release lets the server forget all that it has logged so far.
	Release(ctx context.Context) error
	// Snapshot is taken after the tables were admitted.
	Snapshot(ctx context.Context) (Snapshot, error)
	Open(ctx context.Context, from Position, wanted Filter) (Stream, error)
}

// A Snapshot lets tables be read as they were at known positions.
type Snapshot interface {
	// Begin opens a transaction that shows the table as of the position returned. Several goroutines may call it.
	Begin(ctx context.Context, conn *database.Conn, table *dialect.Table) (Position, error)
	Close()
}

// Present leaves the omitted values out of a row. Rows that omit the same ones get the same schema.
func Present(schema *record.Schema, row []record.Value) (*record.Schema, []record.Value) {
	if !slices.ContainsFunc(row, record.Value.IsOmitted) {
		return schema, row
	}
	type omissions string
	omitted := make([]byte, len(row))
	for i, value := range row {
		if value.IsOmitted() {
			omitted[i] = 1
		}
	}
	part, _ := record.Derive(schema, omissions(omitted), func() (*record.Schema, error) { // It cannot fail.
		part := &record.Schema{Name: schema.Name}
		for i, field := range schema.Fields {
			if omitted[i] == 0 {
				part.Fields = append(part.Fields, field)
			}
		}
		return part, nil
	})
	return part, slices.DeleteFunc(slices.Clone(row), record.Value.IsOmitted)
}
