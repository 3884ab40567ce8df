// Package database connects to the SQL servers that JDBC URLs name, pools the
// connections and streams query results as records.
//
// Sessions speak UTF-8 and run in UTC unless the URL names another zone, so
// nothing depends on the host. No error repeats a URL or a password.
package database

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/flowfile/record"
)

// Kind names a family of servers that share a protocol and a dialect.
type Kind string

// The kinds that are always present. MySQL includes MariaDB.
const (
	PostgreSQL Kind = "PostgreSQL"
	MySQL      Kind = "MySQL"
	SQLite     Kind = "SQLite"
)

// A Driver serves the URLs of one kind of server.
type Driver struct {
	Kind Kind
	// Schemes are the words that may follow "jdbc:", in lower case.
	Schemes []string
	// Configure checks a URL without connecting. It receives the text after
	// "jdbc:<scheme>:" and must not repeat that text in an error.
	Configure func(address string, login Login) (Endpoint, error)

	// Dialect is the dialect.Dialect of a driver from another package.
	Dialect any
	// Literal, if set, spells a value that is not null in place of Conn.Literal's standard SQL.
	Literal func(v record.Value) string
	// NoTransactions says that each statement takes effect by itself. Sessions are then never asked to
	// Begin, Commit or Rollback, and writers keep no ledger.
	NoTransactions bool
	Quirks         Quirks
}

// Quirks are where the server of a driver from another package departs from the SQL that processors write.
type Quirks struct {
	// NullsLast says that NULL sorts after every value, unless NULLS FIRST is added.
	NullsLast bool
	// InsertOnly says that records cannot update or delete rows.
	InsertOnly bool
	// KeepsRepeats says that a server without transactions stores a repeated write again, whatever NextWrite calls it.
	KeepsRepeats bool
	// Merges says that one upsert cannot name a key twice.
	Merges bool
	// TransactSQL has TOP for LIMIT, SAVE TRANSACTION for SAVEPOINT, and no comparison of rows such as (a, b) < (1, 2).
	TransactSQL bool
}

// Login is what the user set beside the URL.
type Login struct {
	User, Password string
	// Options are read like those of the URL, which take precedence.
	Options map[string]string
	// TLS gives MySQL its authorities and client certificate. With it, a server that offers TLS is always verified.
	TLS *tls.Config
	// Kerberos is the identity to log in as, or nil. A driver that cannot use one refuses it.
	Kerberos *Kerberos
}

// Kerberos is a service's User, or else a Principal with a Password or the path of a Keytab. The driver signs in, so
// that this package links no Kerberos client.
type Kerberos struct {
	User                        connect.KerberosUser
	Principal, Password, Keytab string
}

// An Endpoint is a checked URL.
type Endpoint struct {
	// Target names the server and the database, without any secret.
	Target string
	Dial   func(ctx context.Context) (Session, error)

	dialReplication func(ctx context.Context) (Session, error) // PostgreSQL's
}

// A Session is a driver's side of a Conn, which documents the methods.
type Session interface {
	Exec(ctx context.Context, query string, args []any) (int64, error)
	Prepare(ctx context.Context, query string) (Statement, error)
	Strings(ctx context.Context, query string, args []any) ([][]string, error)
	Query(ctx context.Context, query string, args []any) (Cursor, error)
	Begin(ctx context.Context) error
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
	Location() *time.Location
	// Broken reports that the session is known to be lost.
	Broken() bool
	// Alive cheaply checks an idle session before it is lent again.
	Alive(ctx context.Context) bool
	Close()
}

// A Statement is parsed once and run many times on the connection that prepared it.
type Statement interface {
	// Exec returns the number of rows affected.
	Exec(ctx context.Context, args ...any) (int64, error)
	Close(ctx context.Context) error
}

var builtIn = []*Driver{
	{Kind: PostgreSQL, Schemes: []string{"postgresql"}, Configure: WithoutKerberos(configurePostgres)},
	{Kind: MySQL, Schemes: []string{"mysql", "mariadb"}, Configure: WithoutKerberos(configureMySQL)},
	{Kind: SQLite, Schemes: []string{"sqlite"}, Configure: WithoutKerberos(configureSQLite)},
}

// WithoutKerberos makes a driver's Configure refuse a Kerberos identity.
func WithoutKerberos(configure func(string, Login) (Endpoint, error)) func(string, Login) (Endpoint, error) {
	return func(address string, login Login) (Endpoint, error) {
		if login.Kerberos != nil {
			return Endpoint{}, &UnsupportedError{What: "Kerberos for this database", Hint: "log in with a password"}
		}
		return configure(address, login)
	}
}

// UnsupportedError reports a URL that Java would accept but Millrace cannot serve.
type UnsupportedError struct {
	// What names the scheme or the option.
	What string
	Hint string
}

func (e *UnsupportedError) Error() string {
	return e.What + " is not supported; " + e.Hint
}

// Is makes the error match errors.ErrUnsupported.
func (e *UnsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

func driverFor(url string, more []*Driver) (*Driver, string, error) {
	parts := strings.SplitN(strings.TrimSpace(url), ":", 3)
	if len(parts) < 3 || !strings.EqualFold(parts[0], "jdbc") || !isWord(parts[1]) {
		return nil, "", fmt.Errorf("the URL must look like %s", exampleURL)
	}
	scheme := strings.ToLower(parts[1])
	var known []string
	for _, driver := range slices.Concat(builtIn, more) {
		if slices.Contains(driver.Schemes, scheme) {
			return driver, parts[2], nil
		}
		known = append(known, driver.Schemes...)
	}
	slices.Sort(known)
	return nil, "", &UnsupportedError{What: "jdbc:" + scheme, Hint: "there are drivers for " + strings.Join(known, ", ")}
}
