package cdc

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/sql"
)

type props = flowtest.Props

// A source is an empty database on one of the servers of testdata/server.sh.
type source struct {
	*testdb.Database
	server string
}

var (
	mysqlServers = []string{"mariadb", "mysql"}
	allServers   = []string{"mariadb", "mysql", "postgres"}
)

func newSource(t testing.TB, server string) source {
	testserver.Need(t)
	if server != "postgres" {
		return source{testdb.MySQLAt(t, map[string]string{"mariadb": "23316", "mysql": "23317"}[server]), server}
	}
	s := source{testdb.PostgresAt(t, "25442"), server}
	t.Cleanup(s.dropSlots)
	return s
}

func (s source) dropSlots() {
	const own = " FROM pg_replication_slots WHERE database = current_database()"
	s.Exec("SELECT pg_terminate_backend(active_pid, 5000)"+own, "SELECT pg_drop_replication_slot(slot_name)"+own)
}

func each(t *testing.T, servers []string, test func(*testing.T, source)) {
	for _, server := range servers {
		t.Run(server, func(t *testing.T) { test(t, newSource(t, server)) })
	}
}

// set changes a variable of a MySQL server until the test ends.
func (s source) set(t testing.TB, variable, value string) {
	s.Exec("SET GLOBAL " + variable + " = " + value)
	t.Cleanup(func() {
		s.Exec("SET GLOBAL " + variable + " = " + map[bool]string{true: "ROW", false: "DEFAULT"}[variable == "binlog_format"])
	})
}

// series is a table whose column n counts from 1.
func (s source) series(count int) string {
	if s.server == "postgres" {
		return fmt.Sprintf("generate_series(1, %d) AS s (n)", count)
	}
	digits, terms, tables := "(SELECT 0 AS d UNION ALL SELECT "+strings.Join(strings.Split("123456789", ""), " UNION ALL SELECT ")+")", "1", []string{}
	for unit := 1; unit < count; unit *= 10 {
		terms, tables = fmt.Sprintf("%s + %d * d%[2]d.d", terms, unit), append(tables, fmt.Sprintf("%s AS d%d", digits, unit))
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s <= %[3]d) AS s", terms, strings.Join(tables, ", "), count)
}

// capture is the server's processor, already reading from the log's end.
func (s source) capture(t testing.TB, own props, options ...flowtest.Option) *flowtest.Runner {
	t.Helper()
	return s.newCapture(t, own, options...).Trigger()
}

func (s source) newCapture(t testing.TB, own props, options ...flowtest.Option) *flowtest.Runner {
	t.Helper()
	component, all := CaptureChangeMySQL, props{
		"MySQL Nodes": s.Address, "Username": s.User, "Password": s.Password, "Database/Schema Name Pattern": s.Name, "Retrieve All Records": "false",
	}
	if s.server == "postgres" {
		s.Exec(`DROP PUBLICATION IF EXISTS "All"`, `CREATE PUBLICATION "All" FOR ALL TABLES`)
		component, all = CaptureChangePostgreSQL, props{"Database Connection Pooling Service": "from", "Publication": "All", "Replication Slot": s.Name}
		options = append(options, flowtest.Service("from", sql.DBCPConnectionPool, s.Properties()))
	}
	maps.Copy(all, own)
	return flowtest.New(t, component, all, options...)
}

func (s source) follow(t testing.TB, to *testdb.Database, own props) *flowtest.Runner {
	t.Helper()
	all := props{"Source": "from", "Target": "to", "Tables": "*", "Mode": "Follow", "Change Log": "log"}
	maps.Copy(all, own)
	return flowtest.New(t, sql.SyncTables, all, flowtest.NoInput(), flowtest.Service("log", ChangeLogReader, nil),
		flowtest.Service("from", sql.DBCPConnectionPool, s.Properties()), flowtest.Service("to", sql.DBCPConnectionPool, to.Properties()))
}

// catchUp fires SyncTables and returns its reports.
func catchUp(t testing.TB, r *flowtest.Runner) []flowtest.Output {
	t.Helper()
	for _, failed := range r.Clear().Trigger().All(flowfile.Failure) {
		t.Fatal(failed.Reason)
	}
	return r.All(flowfile.Success)
}

func wantList(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.Fatalf("%d lines for %d; from line %d:\n got %.1500q\nwant %.1500q", len(got), len(want), at, got[at:min(at+3, len(got))], want[at:min(at+3, len(want))])
	}
}

func wantSame(t testing.TB, from source, to *testdb.Database, query string) {
	t.Helper()
	wantList(t, to.Rows(query), from.Rows(query)...)
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("want an error about %q, got %v", part, err)
	}
}

// churn returns a statement that inserts, updates, deletes or moves rows of t (id, n, note).
// New keys come from *last, so no statement is refused.
func churn(random *rand.Rand, last *int) string {
	some := fmt.Sprintf("id %% 7 = %d AND id > %d", random.IntN(7), *last-200)
	switch random.IntN(6) {
	case 0:
		return "UPDATE t SET n = n + 1 WHERE " + some
	case 1:
		return fmt.Sprintf("DELETE FROM t WHERE id = %d", *last-random.IntN(20))
	case 2:
		*last++
		return fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", *last, *last-1-random.IntN(20))
	}
	var rows []string
	for range 1 + random.IntN(20) {
		*last++
		rows = append(rows, fmt.Sprintf("(%d, 0, 'é%d')", *last, random.Int64()))
	}
	return "INSERT INTO t VALUES " + strings.Join(rows, ", ")
}

const (
	churnTable = "CREATE TABLE t (id bigint PRIMARY KEY, n int, note varchar(200))"
	churnRows  = "SELECT id, n, note FROM t ORDER BY id"
)

// loseLog has the server forget what was logged so far, and returns what an error should then say.
func (s source) loseLog(t testing.TB) string {
	if s.server == "postgres" {
		s.dropSlots()
		return "is missing"
	}
	s.Exec("FLUSH BINARY LOGS")
	s.purge(t)
	return "purged"
}

// purge deletes all but the newest file of a binlog.
func (s source) purge(t testing.TB) {
	testserver.Eventually(t, func() error {
		files := s.Rows("SHOW BINARY LOGS")
		newest, _, _ := strings.Cut(files[len(files)-1], "|")
		time.Sleep(100 * time.Millisecond) // MariaDB keeps a file until its checkpoint.
		if s.Exec("PURGE BINARY LOGS TO '" + newest + "'"); len(s.Rows("SHOW BINARY LOGS")) > 1 {
			return errors.New("a file is still in use")
		}
		return nil
	})
}
