package dialect

import "strings"

// An Operation is what a Statement does with each row.
type Operation uint8

// The operations.
const (
	Insert       Operation = iota
	Update                 // changes the rows that have the key
	Delete                 // removes the rows that have the key; NULL matches NULL
	Upsert                 // inserts, or updates the row that has the key
	InsertIgnore           // inserts, unless a row has the key
)

// String gives the operation's name as flows spell it.
func (o Operation) String() string {
	return [...]string{"INSERT", "UPDATE", "DELETE", "UPSERT", "INSERT_IGNORE"}[o]
}

// A Statement writes rows to a table. Each row gives its Values and then its Keys, each of them once.
// An Insert has no Keys and a Delete has no Values.
type Statement struct {
	Operation    Operation
	Table        *Table
	Values, Keys []*Column
	// ExactKeys has an Upsert fail, as [MergedKey] tells, where it would change a row whose key is equal only by its collation.
	ExactKeys bool
}

// Columns lists the columns in the order in which a row gives them.
func (s Statement) Columns() []*Column {
	return append(s.Values[:len(s.Values):len(s.Values)], s.Keys...)
}

const (
	// protocolParameters is how many parameters the protocols of PostgreSQL and MySQL can number.
	protocolParameters = 65535
	// chainedRows bounds a chain of ORs or UNIONs, which an optimiser gives up on when it is too long.
	chainedRows = 200
)

func (s Statement) mostRows(parameters int) int {
	rows := max(1, parameters/len(s.Columns()))
	switch s.Operation {
	case Update:
		return 1
	case Delete:
		return min(rows, chainedRows)
	}
	return rows
}

// joinColumns spells each column with its quoted name and joins the results.
func joinColumns(d Dialect, columns []*Column, separator string, spell func(c *Column, name string) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = spell(c, d.Quote(c.Name))
	}
	return strings.Join(parts, separator)
}

func columnList(d Dialect, columns []*Column) string {
	return joinColumns(d, columns, ", ", func(_ *Column, name string) string { return name })
}

func repeatJoined(text, separator string, count int) string {
	return strings.Repeat(text+separator, count-1) + text
}

// spelling is the part of a statement's text that differs between databases.
type spelling struct {
	// onConflict ends an Upsert or an InsertIgnore.
	onConflict func(d Dialect, s Statement) string
	// nullSafeEquals is the comparison under which NULL equals NULL.
	nullSafeEquals string
	// keyParameter stands for a value that is compared with a column.
	keyParameter func(c *Column) string
}

func plainParameter(*Column) string { return "?" }

func (p spelling) sql(d Dialect, s Statement, rows int) string {
	table := QuoteTable(d, s.Table)
	match := joinColumns(d, s.Keys, " AND ", func(c *Column, name string) string {
		if s.Operation == Delete && c.Nullable {
			return name + " " + p.nullSafeEquals + " " + p.keyParameter(c)
		}
		return name + " = " + p.keyParameter(c)
	})
	switch s.Operation {
	case Update:
		set := joinColumns(d, s.Values, ", ", func(_ *Column, name string) string { return name + " = ?" })
		return "UPDATE " + table + " SET " + set + " WHERE " + match
	case Delete:
		return "DELETE FROM " + table + " WHERE " + repeatJoined("("+match+")", " OR ", rows)
	}
	columns := s.Columns()
	row := "(" + repeatJoined("?", ",", len(columns)) + ")"
	insert := "INSERT INTO " + table + " (" + columnList(d, columns) + ") VALUES " + repeatJoined(row, ",", rows)
	if s.Operation == Insert {
		return insert
	}
	return insert + p.onConflict(d, s)
}

// onConflictDo is the clause that PostgreSQL and SQLite share.
func onConflictDo(d Dialect, s Statement) string {
	clause := " ON CONFLICT (" + columnList(d, s.Keys) + ") DO "
	if s.Operation == InsertIgnore || len(s.Values) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + joinColumns(d, s.Values, ", ", func(_ *Column, name string) string {
		return name + " = EXCLUDED." + name
	})
}

// StandardSQL spells an Insert, an Update of one row or a Delete as Dialect.SQL does, in standard SQL.
func StandardSQL(d Dialect, s Statement, rows int) string {
	return spelling{func(Dialect, Statement) string { return "" }, "IS NOT DISTINCT FROM", plainParameter}.sql(d, s, rows)
}
