// Package pgwal reads PostgreSQL's changes by logical replication, through the plugin pgoutput.
//
// Its values are those that a typed query of package database gives for the same row.
package pgwal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// Log is a changelog.Log.
type Log struct {
	Pool *database.Pool
	// Slot has passed CheckSlotName.
	Slot, Publication string
}

// CheckSlotName refuses what the server would.
func CheckSlotName(name string) error {
	if name == "" || len(name) > 63 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return errors.New("a slot's name has up to 63 lower-case letters, digits and underscores")
	}
	return nil
}

func quote(identifier string) string { return dialect.Postgres{}.Quote(identifier) }

// Check implements changelog.Log.
func (l *Log) Check(ctx context.Context) error {
	rows, err := l.Pool.Strings(ctx, "SELECT current_setting('wal_level')")
	if err == nil && rows[0][0] != "logical" {
		return fmt.Errorf("%s has wal_level=%s; to capture changes it needs wal_level=logical, and then a restart", l.Pool.Target(), rows[0][0])
	}
	return err
}

// publication tells whether it exists, and whether it has every kind of change.
func (l *Log) publication(ctx context.Context) (exists, complete bool, err error) {
	rows, err := l.Pool.Strings(ctx, "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_catalog.pg_publication WHERE pubname = ?", l.Publication)
	return len(rows) > 0, len(rows) > 0 && rows[0][0] == "t", err
}

func (l *Log) checkPublication(ctx context.Context) error {
	exists, _, err := l.publication(ctx)
	if err == nil && !exists {
		return fmt.Errorf("%s has no publication %s; make it with CREATE PUBLICATION %s FOR TABLE <tables>", l.Pool.Target(), l.Publication, quote(l.Publication))
	}
	return err
}

// confirmed gives the position before which the slot has forgotten.
func (l *Log) confirmed(ctx context.Context) (position changelog.Position, exists bool, err error) {
	rows, err := l.Pool.Strings(ctx, `SELECT confirmed_flush_lsn, plugin = 'pgoutput' AND database = current_database(), to_jsonb(s) ->> 'wal_status'
		FROM pg_catalog.pg_replication_slots s WHERE slot_name = ?`, l.Slot)
	switch {
	case len(rows) == 0:
		return position, false, err
	case rows[0][1] != "t":
		return position, true, fmt.Errorf("the replication slot %s belongs to another database, or to a plugin other than pgoutput", l.Slot)
	case rows[0][2] == "lost":
		return position, true, fmt.Errorf("the server has purged WAL that the replication slot %s needed (see max_slot_wal_keep_size); drop the slot and start afresh", l.Slot)
	}
	position, err = changelog.ParsePosition(rows[0][0])
	return position, true, err
}

// Beginning implements changelog.Log.
func (l *Log) Beginning(ctx context.Context) (changelog.Position, error) {
	position, _, err := l.confirmed(ctx)
	return position, err
}

// Release implements changelog.Log.
func (l *Log) Release(ctx context.Context) error {
	_, err := l.Pool.Strings(ctx, "SELECT pg_catalog.pg_replication_slot_advance(slot_name, "+endExpression+
		")::text FROM pg_catalog.pg_replication_slots WHERE slot_name = ? AND database = current_database() AND NOT active", l.Slot)
	return err
}

// EnsureSlot makes the slot if it is missing, and returns its position.
func (l *Log) EnsureSlot(ctx context.Context) (changelog.Position, error) {
	position, exists, err := l.confirmed(ctx)
	if exists || err != nil {
		return position, err
	}
	// A slot that is older than its publication can never be read.
	if err := l.checkPublication(ctx); err != nil {
		return position, err
	}
	rows, err := l.Pool.Strings(ctx, "SELECT lsn FROM pg_catalog.pg_create_logical_replication_slot(?, 'pgoutput')", l.Slot)
	if err != nil {
		return position, fmt.Errorf("create the replication slot %s: %w", l.Slot, err)
	}
	return changelog.ParsePosition(rows[0][0])
}

// identityQuery gives each column of a table and of its partitions: whether the log has its old value, whether it
// has its new one, and whether the table is of a kind that is logged.
const identityQuery = `
SELECT a.attname, c.relreplident = 'f' OR EXISTS (SELECT FROM pg_catalog.pg_index i WHERE i.indrelid = c.oid AND i.indimmediate
         AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AND (c.relreplident = 'd' AND i.indisprimary OR c.relreplident = 'i' AND i.indisreplident)),
       a.attgenerated = '', c.relpersistence = 'p' AND (c.relkind = 'p' OR c.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid))
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.oid = ?::text::regclass OR c.oid IN (SELECT relid FROM pg_catalog.pg_partition_tree(?::text::regclass))`

// Admit implements changelog.Log. It looks at the replica identity first, because a published table without one
// refuses its application's updates.
func (l *Log) Admit(ctx context.Context, table *dialect.Table, key []string) (unlogged []string, err error) {
	quoted := dialect.QuoteTable(dialect.Postgres{}, table)
	columns, err := l.Pool.Strings(ctx, identityQuery, quoted, quoted)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		switch {
		case column[3] != "t":
			return nil, errors.New("only an ordinary or partitioned table can be followed, and no view, unlogged table or parent by inheritance")
		case column[1] != "t" && slices.Contains(key, column[0]):
			return nil, fmt.Errorf("its replica identity lacks the key %s; run ALTER TABLE %s REPLICA IDENTITY FULL", column[0], quoted)
		case column[2] != "t":
			unlogged = append(unlogged, column[0])
		}
	}
	return unlogged, l.publish(ctx, table, quoted)
}

func (l *Log) publish(ctx context.Context, table *dialect.Table, quoted string) error {
	exists, complete, err := l.publication(ctx)
	if err != nil {
		return err
	}
	published := func() ([][]string, error) {
		return l.Pool.Strings(ctx, `SELECT to_jsonb(t) ->> 'rowfilter' FROM pg_catalog.pg_publication_tables t
			WHERE pubname = ? AND schemaname = ? AND tablename = ?`, l.Publication, table.Schema, table.Name)
	}
	filters, err := published()
	statement := "ALTER PUBLICATION " + quote(l.Publication) + " ADD TABLE " + quoted
	switch {
	case err != nil:
		return err
	case !exists:
		statement = "CREATE PUBLICATION " + quote(l.Publication) + " FOR TABLE " + quoted + " WITH (publish_via_partition_root = true)"
	case !complete || len(filters) > 0 && filters[0][0] != "":
		return fmt.Errorf("the publication %s leaves out some of its changes", l.Publication)
	case len(filters) > 0:
		return nil
	}
	conn, err := l.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	if conn.Release(); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	if filters, err = published(); err == nil && len(filters) == 0 {
		return fmt.Errorf("the publication %s gives its changes under another name; see publish_via_partition_root", l.Publication)
	}
	return err
}

// shapeQuery covers what changes rows without a trace in the log. A column's xmin moves when it is altered, even to
// the same type; an enum's labels can be renamed; a truncated partition has another file; and a table that left the
// publication and came back has another entry there.
const shapeQuery = `
SELECT c.oid, c.relpersistence,
       ARRAY(SELECT (attnum, attname, atttypid, atttypmod, xmin) FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
       ARRAY(SELECT (e.oid, e.enumlabel) FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
             JOIN pg_catalog.pg_enum e ON e.enumtypid IN (t.oid, t.typelem, t.typbasetype) WHERE a.attrelid = c.oid ORDER BY e.oid),
       ARRAY(SELECT (relid::oid, pg_catalog.pg_relation_filenode(relid)) FROM pg_catalog.pg_partition_tree(c.oid) WHERE level > 0 ORDER BY relid),
       ARRAY(SELECT (p.oid, r.oid) FROM pg_catalog.pg_publication p LEFT JOIN pg_catalog.pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid WHERE p.pubname = ?)
FROM pg_catalog.pg_class c WHERE c.oid = pg_catalog.to_regclass(?::text)`

// Shape implements changelog.Log.
func (l *Log) Shape(ctx context.Context, table changelog.Name) (string, error) {
	rows, err := l.Pool.Strings(ctx, shapeQuery, l.Publication, quote(table.Schema)+"."+quote(table.Table))
	return fmt.Sprintf("%q", rows), err
}

// Snapshot implements changelog.Log. Only a new slot ties a snapshot to a position, so it makes one that ends with its connection.
func (l *Log) Snapshot(ctx context.Context) (changelog.Snapshot, error) {
	if _, err := l.EnsureSlot(ctx); err != nil {
		return nil, err
	}
	replica, err := l.Pool.PostgresReplica(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{PostgresReplica: replica}
	slot, err := pglogrepl.CreateReplicationSlot(ctx, replica.Conn(), "millrace_snapshot_"+strings.ToLower(rand.Text()), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err == nil {
		s.name = slot.SnapshotName
		s.position, err = changelog.ParsePosition(slot.ConsistentPoint)
	}
	if err != nil {
		replica.Close()
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	return s, nil
}

type snapshot struct {
	*database.PostgresReplica
	name     string
	position changelog.Position
}

func (s *snapshot) Begin(ctx context.Context, conn *database.Conn, _ *dialect.Table) (changelog.Position, error) {
	// The log is not subject to row security, so a copy that is must fail.
	_, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(s.name)+"; SET LOCAL row_security = off")
	return s.position, err
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
