// Package binlog reads the binary log of MySQL and MariaDB, as a replica does.
//
// Its values are those that a typed query of package database gives for the same row.
package binlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// firstOffset is that of a file's first event.
const firstOffset = 4

// A Server is one that logs whole rows.
type Server struct {
	pool      *database.Pool
	variables map[string]string
}

const variablesQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'log_bin', 'binlog_format', 'binlog_row_image',
	'binlog_row_value_options', 'server_id', 'server_uuid', 'gtid_mode', 'lower_case_table_names', 'innodb_native_foreign_keys')`

// Inspect reads a server's settings, and refuses those under which its log would not tell every change.
func Inspect(ctx context.Context, pool *database.Pool) (*Server, error) {
	rows, err := pool.Strings(ctx, variablesQuery)
	if err != nil {
		return nil, err
	}
	s := &Server{pool, map[string]string{}}
	for _, row := range rows {
		s.variables[row[0]] = row[1]
	}
	for _, needed := range [][2]string{{"log_bin", "ON"}, {"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		if value := s.variables[needed[0]]; value != needed[1] {
			return nil, fmt.Errorf("%s has %s=%s; to capture changes it needs %[2]s='%[4]s'", pool.Target(), needed[0], value, needed[1])
		}
	}
	return s, nil
}

func (s *Server) isMariaDB() bool { return strings.Contains(s.variables["version"], "MariaDB") }

func (s *Server) identityVariable() string {
	if s.isMariaDB() {
		return "server_id"
	}
	return "server_uuid"
}

// Identity tells this server from the others of its group, whose files and offsets are their own.
func (s *Server) Identity() string { return s.variables[s.identityVariable()] }

// confirmIdentity is needed because a URL can name several hosts, and a name can move to another.
func (s *Server) confirmIdentity(rows [][]string, err error) error {
	if err == nil && rows[0][0] != s.Identity() {
		return fmt.Errorf("the server %s has given way to %s", s.Identity(), rows[0][0])
	}
	return err
}

// status returns the file, the offset, and the databases that are logged and that are not.
func (s *Server) status(ctx context.Context, q dialect.Querier) ([]string, error) {
	var major, minor int
	_, _ = fmt.Sscanf(s.variables["version"], "%d.%d", &major, &minor) // An unknown version counts as old.
	query := "SHOW MASTER STATUS"
	if !s.isMariaDB() && major*100+minor >= 802 {
		query = "SHOW BINARY LOG STATUS"
	}
	if err := s.confirmIdentity(q.Strings(ctx, "SELECT @@"+s.identityVariable())); err != nil {
		return nil, err
	}
	rows, err := q.Strings(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("ask where the binlog ends: %w", err)
	}
	if len(rows) == 0 {
		return nil, errors.New("the server writes no binlog; it needs log_bin=ON")
	}
	return rows[0], nil
}

func (s *Server) endThrough(ctx context.Context, q dialect.Querier) (changelog.Position, error) {
	status, err := s.status(ctx, q)
	if err != nil {
		return changelog.Position{}, err
	}
	offset, err := strconv.ParseUint(status[1], 10, 64)
	return changelog.Position{File: status[0], Offset: offset}, err
}

// End is where the next transaction will be written.
func (s *Server) End(ctx context.Context) (changelog.Position, error) {
	return s.endThrough(ctx, s.pool)
}

// Beginning is the start of the oldest file.
func (s *Server) Beginning(ctx context.Context) (changelog.Position, error) {
	rows, err := s.pool.Strings(ctx, "SHOW BINARY LOGS")
	if err != nil || len(rows) == 0 {
		return changelog.Position{}, errors.Join(errors.New("the binlog's files could not be listed"), err)
	}
	return changelog.Position{File: rows[0][0], Offset: firstOffset}, nil
}

// GTIDs gives the transactions that are before the log's beginning, or before its end.
func (s *Server) GTIDs(ctx context.Context, atBeginning bool) (string, error) {
	query, arguments := "SELECT @@GLOBAL.gtid_executed", []any(nil)
	switch {
	case s.isMariaDB() && atBeginning:
		first, err := s.Beginning(ctx)
		if err != nil {
			return "", err
		}
		query, arguments = "SELECT BINLOG_GTID_POS(?, 4)", []any{first.File}
	case s.isMariaDB():
		query = "SELECT @@GLOBAL.gtid_binlog_pos"
	case atBeginning:
		query = "SELECT @@GLOBAL.gtid_purged"
	}
	rows, err := s.pool.Strings(ctx, query, arguments...)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}
