// Package testdb gives each test an empty database on a real server.
// The script servers.sh, beside this file, installs and starts the servers.
package testdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/database"
)

// The login that servers.sh creates.
const (
	user     = "mill"
	password = "mill"
)

// A Database exists until its test ends.
type Database struct {
	// URL is a JDBC URL that turns TLS off, so further options follow an &.
	URL            string
	User, Password string
	// Name is the database's name and Address its server's host:port; both are empty for SQLite.
	Name, Address string
	Pool          *database.Pool

	t testing.TB
}

// Postgres returns an empty PostgreSQL database.
func Postgres(t testing.TB) *Database {
	t.Helper()
	return PostgresAt(t, cmp.Or(os.Getenv("MILLRACE_TEST_POSTGRES_PORT"), "25432"))
}

// PostgresAt is Postgres on a test's own server, which has the same login.
func PostgresAt(t testing.TB, port string) *Database {
	t.Helper()
	return server{
		scheme: "postgresql", port: port,
		options: "sslmode=disable", adminDatabase: "postgres", dropClause: " WITH (FORCE)",
	}.create(t)
}

// MySQL returns an empty MariaDB database whose default character set is utf8mb4.
func MySQL(t testing.TB) *Database {
	t.Helper()
	return MySQLAt(t, cmp.Or(os.Getenv("MILLRACE_TEST_MARIADB_PORT"), "23306"))
}

// MySQLAt is MySQL on a test's own server, which has the same login.
func MySQLAt(t testing.TB, port string) *Database {
	t.Helper()
	return server{
		scheme: "mysql", port: port,
		options: "sslMode=DISABLED", createClause: " CHARACTER SET utf8mb4",
	}.create(t)
}

// SQLite returns an empty SQLite database in a temporary file.
func SQLite(t testing.TB) *Database {
	t.Helper()
	return open(t, &Database{URL: "jdbc:sqlite:" + filepath.Join(t.TempDir(), "test.db") + "?synchronous=off"})
}

// Each runs test once on each kind of database.
func Each(t *testing.T, test func(t *testing.T, db *Database)) {
	t.Helper()
	t.Run("PostgreSQL", func(t *testing.T) { test(t, Postgres(t)) })
	t.Run("MySQL", func(t *testing.T) { test(t, MySQL(t)) })
	t.Run("SQLite", func(t *testing.T) { test(t, SQLite(t)) })
}

type server struct {
	scheme, port, options, adminDatabase, createClause, dropClause string
}

func (s server) create(t testing.TB) *Database {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a database server")
	}
	admin := s.open(t, s.adminDatabase)
	conn, err := admin.Pool.Acquire(context.Background())
	if err != nil {
		t.Fatalf("%v\nStart the test servers with: internal/testdb/servers.sh start", err)
	}
	conn.Release()
	name := "test_" + strings.ToLower(rand.Text())
	admin.Exec("CREATE DATABASE " + name + s.createClause)
	t.Cleanup(func() { admin.Exec("DROP DATABASE " + name + s.dropClause) })
	return s.open(t, name)
}

func (s server) open(t testing.TB, name string) *Database {
	t.Helper()
	address := "127.0.0.1:" + s.port
	url := "jdbc:" + s.scheme + "://" + address + "/" + name + "?" + s.options
	return open(t, &Database{URL: url, User: user, Password: password, Name: name, Address: address})
}

func open(t testing.TB, d *Database) *Database {
	t.Helper()
	pool, err := database.Open(d.Config())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	d.t, d.Pool = t, pool
	return d
}

// Config returns what another pool needs to reach the database.
func (d *Database) Config() database.Config {
	return database.Config{URL: d.URL, Login: database.Login{User: d.User, Password: d.Password}}
}

// Properties returns the properties of a DBCPConnectionPool for the database.
func (d *Database) Properties() map[string]string {
	properties := map[string]string{"Database Connection URL": d.URL}
	if d.User != "" {
		properties["Database User"], properties["Password"] = d.User, d.Password
	}
	return properties
}

// Conn lends a connection until the test ends.
func (d *Database) Conn() *database.Conn {
	d.t.Helper()
	conn, err := d.Pool.Acquire(context.Background())
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(conn.Release)
	return conn
}

// Exec runs statements one after another, and fails the test at the first error.
func (d *Database) Exec(statements ...string) {
	d.t.Helper()
	conn := d.Conn()
	defer conn.Release()
	for _, statement := range statements {
		if _, err := conn.Exec(context.Background(), statement); err != nil {
			d.t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// Rows returns a query's rows, each as its values joined by "|". NULL reads as "".
func (d *Database) Rows(query string, args ...any) []string {
	d.t.Helper()
	conn := d.Conn()
	defer conn.Release()
	rows, err := conn.Strings(context.Background(), query, args...)
	if err != nil {
		d.t.Fatalf("%.200s: %v", query, err)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "|")
	}
	return lines
}

// Certificate returns a PEM file with the self-signed certificate for localhost
// that both servers present. Call it on a PostgreSQL database.
func (d *Database) Certificate() string {
	d.t.Helper()
	path := filepath.Join(d.t.TempDir(), "server.crt")
	if err := os.WriteFile(path, []byte(d.Rows("SELECT pg_read_file('server.crt')")[0]), 0o600); err != nil {
		d.t.Fatal(err)
	}
	return path
}
