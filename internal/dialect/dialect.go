// Package dialect holds what differs between databases: how names are quoted, how a table is looked up in the
// catalogue, how statements are spelled and what an error means. It opens no connections.
package dialect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/database"
)

// A Dialect is one database's way of saying things. Implementations hold no state.
type Dialect interface {
	// Name is the database's name, for messages.
	Name() string
	// Quote makes an identifier safe to write into a statement, keeping its spelling.
	Quote(identifier string) string
	// Describe reads a table or view from the catalogue. A missing one gives a *NotFoundError.
	Describe(ctx context.Context, q Querier, name TableName) (*Table, error)
	// SQL spells a statement for a number of rows, with a ? for each value, row after row.
	SQL(s Statement, rows int) string
	// MostRows is how many rows SQL should be asked to spell the statement for. The rows of an Update must differ in their keys.
	MostRows(s Statement) int
	// TransactionalDDL is false where statements such as TRUNCATE commit the open transaction.
	TransactionalDDL() bool
	// Tables lists the tables and views of a catalogue, in order. The empty name means all that the connection can see.
	Tables(ctx context.Context, q Querier, catalog string) ([]Listed, error)
	// Dependents names the tables whose rows a foreign key would delete or change along with those of a table.
	Dependents(ctx context.Context, q Querier, table *Table) ([]string, error)
	// TypeFor spells the column type that holds the values of a type, which may be another database's.
	TypeFor(t *Type, isKey bool) string
	// JDBCType is the number in java.sql.Types that the database's JDBC driver reports for a type.
	JDBCType(t *Type) int
}

// Named returns the dialect of a kind of database that is always present, as package database names it.
func Named(name string) (Dialect, error) {
	for _, d := range []Dialect{Postgres{}, MySQL{}, SQLite{}} {
		if d.Name() == name {
			return d, nil
		}
	}
	return nil, fmt.Errorf("writing to %s: %w", name, errors.ErrUnsupported)
}

// Of returns the dialect of a *database.Pool or a *database.Conn.
func Of(source interface{ Driver() *database.Driver }) (Dialect, error) {
	driver := source.Driver()
	if d, ok := driver.Dialect.(Dialect); ok {
		return d, nil
	}
	return Named(string(driver.Kind))
}

// A Querier runs catalogue queries, as a *database.Conn does. Arguments are marked with ?, and NULL is returned as the empty string.
type Querier interface {
	Strings(ctx context.Context, query string, args ...any) ([][]string, error)
}

func quoteWith(mark, identifier string) string {
	return mark + strings.ReplaceAll(identifier, mark, mark+mark) + mark
}

// QuoteTable spells the full name of a table.
func QuoteTable(d Dialect, t *Table) string {
	if t.Schema == "" {
		return d.Quote(t.Name)
	}
	return d.Quote(t.Schema) + "." + d.Quote(t.Name)
}
