package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// Log is a changelog.Log. Check comes before its other methods.
type Log struct {
	Pool     *database.Pool
	ServerID uint32
	// IgnoreCascades admits tables whose rows a foreign key can change without a word in the log.
	IgnoreCascades bool

	server *Server
}

// Check implements changelog.Log.
func (l *Log) Check(ctx context.Context) (err error) {
	l.server, err = Inspect(ctx, l.Pool)
	return err
}

// Admit implements changelog.Log.
func (l *Log) Admit(ctx context.Context, table *dialect.Table, _ []string) ([]string, error) {
	kinds, err := l.Pool.Strings(ctx, "SELECT table_type FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", table.Schema, table.Name)
	if err != nil {
		return nil, err
	}
	status, err := l.server.status(ctx, l.Pool)
	if err != nil {
		return nil, err
	}
	listed := func(list string) bool { return slices.Contains(strings.Split(list, ","), table.Schema) }
	switch name := table.Schema + table.Name; {
	case len(kinds) == 0 || kinds[0][0] != "BASE TABLE" || !table.Transactional:
		return nil, errors.New("only an ordinary table with transactions can be followed, and no view or system-versioned table")
	case status[2] != "" && !listed(status[2]) || listed(status[3]):
		return nil, errors.New("binlog_do_db or binlog_ignore_db keeps its database out of the log")
	case l.server.variables["lower_case_table_names"] == "2" && name != strings.ToLower(name):
		return nil, errors.New("under lower_case_table_names=2 only names in lower case can be followed")
	case l.IgnoreCascades || l.server.variables["innodb_native_foreign_keys"] == "OFF":
		return nil, nil
	}
	cascades, err := l.Pool.Strings(ctx, `SELECT constraint_name FROM information_schema.referential_constraints
		WHERE constraint_schema = ? AND table_name = ? AND (update_rule IN ('CASCADE', 'SET NULL') OR delete_rule IN ('CASCADE', 'SET NULL'))`,
		table.Schema, table.Name)
	if len(cascades) > 0 {
		err = fmt.Errorf("the server does not log the rows that its foreign key %s changes or deletes; "+
			"use the mode Replace, or set Ignore Cascades if that never happens", cascades[0][0])
	}
	return nil, err
}

// Shape implements changelog.Log.
func (l *Log) Shape(ctx context.Context, table changelog.Name) (string, error) {
	columns, err := l.Pool.Strings(ctx, columnsQuery, table.Schema, table.Table)
	return fmt.Sprintf("%s %q", l.server.Identity(), columns), err
}

// Beginning implements changelog.Log.
func (l *Log) Beginning(ctx context.Context) (changelog.Position, error) {
	return l.server.Beginning(ctx)
}

// Release does nothing, like a Stream's Confirm.
func (l *Log) Release(context.Context) error { return nil }

// Open implements changelog.Log.
func (l *Log) Open(ctx context.Context, from changelog.Position, wanted changelog.Filter) (changelog.Stream, error) {
	stream, err := l.server.Open(ctx, Options{ServerID: l.ServerID, From: from, Wanted: wanted})
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// Snapshot implements changelog.Log. Each table gets a moment of its own, so no lock covers more than one.
func (l *Log) Snapshot(context.Context) (changelog.Snapshot, error) { return snapshot{l.server}, nil }

type snapshot struct{ *Server }

func (snapshot) Close() {}

func (s snapshot) Begin(ctx context.Context, conn *database.Conn, table *dialect.Table) (position changelog.Position, err error) {
	if !s.isMariaDB() {
		// MySQL does not say where a snapshot is, so the table's writers are held back while both are taken.
		locker, err := s.pool.MySQLReplica(ctx)
		if err != nil {
			return position, err
		}
		defer locker.Close()
		for _, statement := range []string{"SET lock_wait_timeout = 5", "LOCK TABLES " + dialect.QuoteTable(dialect.MySQL{}, table) + " READ"} {
			if _, err := locker.Exec(ctx, statement, nil); err != nil {
				return position, fmt.Errorf("%s: %w", statement, err)
			}
		}
	}
	for _, statement := range []string{"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT"} {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return position, err
		}
	}
	if position, err = s.endThrough(ctx, conn); err != nil || !s.isMariaDB() {
		return position, err
	}
	return mariaSnapshotPosition(ctx, conn)
}

// mariaSnapshotPosition asks until it has the same answer twice, lest it be given that of a session which asks at the same moment.
func mariaSnapshotPosition(ctx context.Context, conn *database.Conn) (changelog.Position, error) {
	var position, earlier changelog.Position
	for position.File == "" || position != earlier {
		rows, err := conn.Strings(ctx, "SHOW SESSION STATUS LIKE 'binlog_snapshot_%'")
		if err != nil || len(rows) != 2 || rows[0][1] == "" {
			return position, errors.Join(errors.New("the server does not tell the snapshot's position"), err)
		}
		earlier, position.File = position, rows[0][1]
		if position.Offset, err = strconv.ParseUint(rows[1][1], 10, 64); err != nil {
			return position, err
		}
	}
	return position, nil
}
