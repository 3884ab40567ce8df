package cdc

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/changelog/pgwal"
	"github.com/millrace/millrace/internal/database"
)

const lsnKey = "wal.lsn"

// CaptureChangePostgreSQL sends the changes of a publication.
var CaptureChangePostgreSQL = flowfile.Define(flowfile.Spec[capturePostgreSQL]{
	Type: "millrace.processors.CaptureChangePostgreSQL",
	Doc: "Reads a PostgreSQL publication by logical replication, and sends each insert, update, delete and truncate as a JSON event or as a record. " +
		"The events have the shape of CaptureChangeMySQL's.",
	Tags:     []string{"cdc", "postgresql", "replication", "source"},
	Writes:   captureAttributes(map[string]string{lsnKey: "Where the last event's transaction committed."}),
	Stateful: "The position in the log and the next event's number. Clear it to start where the slot is.",
	Properties: func(c *capturePostgreSQL) []*flowfile.Property {
		return append([]*flowfile.Property{
			flowfile.Service(&c.database, "Database Connection Pooling Service").Required().Doc("The database, as a user with the attribute REPLICATION."),
			flowfile.Text(&c.log.Publication, "Publication").Env().Required().Doc("The publication that names the tables. It must exist."),
			slotProperty(&c.log.Slot).Doc("The slot that keeps the log until it is read. It is created at the first start, and is this processor's alone."),
		}, c.properties()...)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("Changes, in the order of their commits.")},
	Serial:        true, PrimaryOnly: true,
	Prepare: func(c *capturePostgreSQL, setup *flowfile.Setup) error { c.prepare(setup); return nil },
	Start: func(_ context.Context, c *capturePostgreSQL, _ flowfile.Host) (err error) {
		if c.log.Pool, err = c.database.Pool(nil); err == nil && c.log.Pool.Kind() != database.PostgreSQL {
			return fmt.Errorf("%s is not a PostgreSQL database", c.log.Pool.Target())
		}
		return err
	},
	Stop:        func(c *capturePostgreSQL) { c.kept.Close() },
	Source:      func(ctx context.Context, c *capturePostgreSQL, tx flowfile.Tx) error { return c.poll(ctx, tx, c) },
	Acknowledge: confirmSlot,
})

type capturePostgreSQL struct {
	capture
	database database.Service
	log      pgwal.Log
}

func (c *capturePostgreSQL) open(ctx context.Context, state flowfile.State, wanted changelog.Filter) (changelog.Stream, error) {
	var from changelog.Position
	err := c.log.Check(ctx)
	if stored, has := state.Get(lsnKey); err == nil && has {
		from, err = changelog.ParsePosition(stored)
	} else if err == nil {
		from, err = c.log.EnsureSlot(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.log.Open(ctx, from, wanted)
}

func (c *capturePostgreSQL) store(tx flowfile.Tx, stream changelog.Stream) {
	if position := stream.Position().String(); update(tx.State(), lsnKey, position) {
		tx.Acknowledge(position)
	}
}

// confirmSlot lets the server forget what is on disk here. If that fails, the next one makes up for it.
func confirmSlot(ctx context.Context, c *capturePostgreSQL, token string) error {
	position, err := changelog.ParsePosition(token)
	if err == nil {
		c.kept.Use(func(cursor *cursor) { _ = cursor.Confirm(ctx, position) })
	}
	return err
}

func (c *capturePostgreSQL) place(_ changelog.Stream, event *changelog.Event) []coordinate {
	return []coordinate{{"lsn", lsnKey, event.At.String(), false}}
}

func (c *capturePostgreSQL) uri() string { return c.log.Pool.Target() }
