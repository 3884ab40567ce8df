package hive

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/kerberos"
	records "github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/sql"
)

const plainURL = "jdbc:hive2://127.0.0.1:26100/default;auth=noSasl"

var drivers = []*database.Driver{hiveDriver, impalaDriver}

var realm = sync.OnceValue(func() string {
	directory, _ := exec.Command("testdata/server.sh", "kdc", "directory").Output()
	return strings.TrimSpace(string(directory))
})

// server is a connection of the test's own.
type server struct {
	*database.Conn
	t testing.TB
}

func dial(t testing.TB, url string, login database.Login) (server, error) {
	t.Helper()
	testserver.Need(t)
	t.Setenv("KRB5_CONFIG", realm()+"/krb5.conf")
	pool, err := database.Open(database.Config{URL: url, Login: login, Drivers: drivers})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	conn, err := pool.Acquire(t.Context())
	if err == nil {
		t.Cleanup(conn.Release)
	}
	return server{conn, t}, err
}

func connectPlainly(t testing.TB) server {
	t.Helper()
	s, err := dial(t, plainURL, database.Login{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s server) create(table, definition string) server {
	s.t.Helper()
	s.rows("DROP TABLE IF EXISTS " + table)
	s.rows("CREATE TABLE " + table + " " + definition)
	return s
}

// rows puts | between the values of each.
func (s server) rows(query string, args ...any) (joined []string) {
	s.t.Helper()
	rows, err := s.Strings(s.t.Context(), query, args...)
	if err != nil {
		s.t.Fatalf("%.300s: %v", query, err)
	}
	for _, row := range rows {
		joined = append(joined, strings.Join(row, "|"))
	}
	return joined
}

// want refreshes the table first, since each of Spark's sessions remembers a table's files.
func (s server) want(table, columns string, want ...string) {
	s.t.Helper()
	s.rows("REFRESH TABLE " + table)
	if got := s.rows("SELECT " + columns + " FROM " + table + " ORDER BY 1"); !slices.Equal(got, want) {
		s.t.Errorf("%s of %s\n got %.300q\nwant %.300q", columns, table, got, want)
	}
}

func merged(base, more flowtest.Props) flowtest.Props {
	maps.Copy(base, more)
	return base
}

func services(pool flowtest.Props) []flowtest.Option {
	return []flowtest.Option{
		flowtest.With(Components()...),
		flowtest.Service("db", sql.DBCPConnectionPool, merged(flowtest.Props{"Database Connection URL": plainURL}, pool)),
		flowtest.Service("reader", records.JSONTreeReader, nil),
		flowtest.Service("writer", records.JSONRecordSetWriter, flowtest.Props{"Output Grouping": "output-oneline"}),
		flowtest.Service("keytab", kerberos.KerberosKeytabUserService, flowtest.Props{"Kerberos Principal": "mill", "Kerberos Keytab": realm() + "/mill.keytab"}),
	}
}

func loader(t testing.TB, table string, more flowtest.Props) *flowtest.Runner {
	t.Helper()
	return flowtest.New(t, sql.PutDatabaseRecord, merged(flowtest.Props{
		"Record Reader": "reader", "Database Connection Pooling Service": "db", "Statement Type": "INSERT", "Table Name": table,
	}, more), services(nil)...)
}

// querier runs the content of each FlowFile, and writes a line of JSON for each row.
func querier(t testing.TB, more, pool flowtest.Props) *flowtest.Runner {
	t.Helper()
	return flowtest.New(t, sql.ExecuteSQLRecord, merged(flowtest.Props{"Database Connection Pooling Service": "db", "Record Writer": "writer"}, more), services(pool)...)
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an error with %q and without the password", err, part)
	}
}
