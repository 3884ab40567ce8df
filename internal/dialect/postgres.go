package dialect

import (
	"fmt"
	"strings"
)

// Postgres is the dialect of PostgreSQL 12 and later.
type Postgres struct{}

// Name implements Dialect.
func (Postgres) Name() string { return "PostgreSQL" }

// Quote implements Dialect.
func (Postgres) Quote(identifier string) string { return quoteWith(`"`, identifier) }

// TransactionalDDL implements Dialect.
func (Postgres) TransactionalDDL() bool { return true }

// MostRows implements Dialect.
func (Postgres) MostRows(s Statement) int { return s.mostRows(protocolParameters) }

// SQL implements Dialect.
func (d Postgres) SQL(s Statement, rows int) string {
	return spelling{postgresConflict, "IS NOT DISTINCT FROM", plainParameter}.sql(d, s, rows)
}

// CanCopy reports whether a binary COPY would do exactly what the statement does.
func (Postgres) CanCopy(s Statement) bool {
	for _, c := range s.Values {
		// COPY overrides GENERATED ALWAYS without being asked to.
		if c.Generated || c.Type.ParsedFromText {
			return false
		}
	}
	return s.Operation == Insert && s.Table.Copyable
}

// CopySQL spells an Insert as a binary COPY.
func (d Postgres) CopySQL(s Statement) string {
	return "COPY " + QuoteTable(d, s.Table) + " (" + columnList(d, s.Values) + ") FROM STDIN (FORMAT binary)"
}

// ArraySQL spells a statement for any number of rows. Parameter $n is an array of the nth column's values: of its own
// type if it has an OID, otherwise of text. hasNull tells which arrays hold a NULL, since only = can use an index.
func (d Postgres) ArraySQL(s Statement, hasNull []bool) string {
	columns := s.Columns()
	arrays, aliases := make([]string, len(columns)), make([]string, len(columns))
	values, nullSafe := map[*Column]string{}, map[*Column]bool{}
	for i, c := range columns {
		element := "text"
		if c.Type.OID != 0 {
			element = c.Type.Cast
		}
		// unnest in the select list streams its rows; in FROM it would store them all first.
		aliases[i] = fmt.Sprintf("c%d", i+1)
		arrays[i] = fmt.Sprintf("unnest($%d::%s[]) AS %s", i+1, element, aliases[i])
		values[c] = "given." + aliases[i] + "::" + c.Type.Cast
		nullSafe[c] = s.Operation == Delete && hasNull[i]
	}
	given := "(SELECT " + strings.Join(arrays, ", ") + ") AS given"
	table := QuoteTable(d, s.Table)
	match := joinColumns(d, s.Keys, " AND ", func(c *Column, name string) string {
		if nullSafe[c] {
			return "target." + name + " IS NOT DISTINCT FROM " + values[c]
		}
		return "target." + name + " = " + values[c]
	})
	switch s.Operation {
	case Update:
		set := joinColumns(d, s.Values, ", ", func(c *Column, name string) string { return name + " = " + values[c] })
		return "UPDATE " + table + " AS target SET " + set + " FROM " + given + " WHERE " + match
	case Delete:
		return "DELETE FROM " + table + " AS target USING " + given + " WHERE " + match
	}
	selected := joinColumns(d, columns, ", ", func(c *Column, _ string) string { return values[c] })
	insert := "INSERT INTO " + table + " (" + columnList(d, columns) + ") SELECT " + selected + " FROM " + given
	if s.Operation == Insert {
		return insert
	}
	return insert + postgresConflict(d, s)
}
