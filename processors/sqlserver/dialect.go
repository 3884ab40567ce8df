package sqlserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/jdbc"
)

const (
	// mostParameters is the server's 2100, less the statement and the list of its parameters.
	mostParameters = 2098
	mostValuesRows = 1000
	// mostRepeats bounds a batch of statements of one row each.
	mostRepeats = 100
)

// transactSQL is the dialect. It uses nothing newer than SQL Server 2008.
type transactSQL struct{}

func (transactSQL) Name() string           { return kind }
func (transactSQL) TransactionalDDL() bool { return true }

func (transactSQL) Quote(identifier string) string {
	return "[" + strings.ReplaceAll(identifier, "]", "]]") + "]"
}

// rowByRow reports a statement whose rows may name one row of the table, by keys that only the server sees as equal.
func rowByRow(s dialect.Statement) bool {
	return s.Operation != dialect.Delete && slices.ContainsFunc(s.Keys, func(c *dialect.Column) bool { return c.Type.LooseEquality })
}

func (transactSQL) MostRows(s dialect.Statement) int {
	rows := max(1, mostParameters/len(s.Columns()))
	if rowByRow(s) {
		return min(rows, mostRepeats)
	}
	return min(rows, mostValuesRows)
}

func each(columns []*dialect.Column, separator string, spell func(c *dialect.Column, name string) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = spell(c, transactSQL{}.Quote(c.Name))
	}
	return strings.Join(parts, separator)
}

func (d transactSQL) SQL(s dialect.Statement, rows int) string {
	if rows > 1 && rowByRow(s) {
		return strings.Repeat(d.SQL(s, 1), rows)
	}
	table, columns := dialect.QuoteTable(d, s.Table), s.Columns()
	names := each(columns, ", ", func(_ *dialect.Column, name string) string { return name })
	row := "(" + each(columns, ", ", func(c *dialect.Column, _ string) string { return marker(&c.Type) }) + ")"
	values := "VALUES " + strings.Repeat(row+", ", rows-1) + row
	given := "(" + values + ") AS given (" + names + ") ON " + each(s.Keys, " AND ", func(c *dialect.Column, name string) string {
		if s.Operation == dialect.Delete && c.Nullable {
			return fmt.Sprintf("(stored.%s = given.%[1]s OR stored.%[1]s IS NULL AND given.%[1]s IS NULL)", name)
		}
		return "stored." + name + " = given." + name
	})
	set := each(s.Values, ", ", func(_ *dialect.Column, name string) string { return name + " = given." + name })
	switch s.Operation {
	case dialect.Insert:
		return "INSERT INTO " + table + " (" + names + ") " + values + ";"
	case dialect.Update:
		return "UPDATE stored SET " + set + " FROM " + table + " AS stored JOIN " + given + ";"
	case dialect.Delete:
		return "DELETE stored FROM " + table + " AS stored JOIN " + given + ";"
	}
	// Without the lock, two writers could both find a key missing.
	merge := "MERGE INTO " + table + " WITH (HOLDLOCK) AS stored USING " + given
	if s.Operation == dialect.Upsert && set != "" {
		merge += " WHEN MATCHED THEN UPDATE SET " + set
	}
	return merge + " WHEN NOT MATCHED THEN INSERT (" + names + ") VALUES (" +
		each(columns, ", ", func(_ *dialect.Column, name string) string { return "given." + name }) + ");"
}

// marker stands for a value of a type. No cast may cut text or bytes short, which it would do in silence.
func marker(t *dialect.Type) string {
	if t.Name == "" {
		return "CAST(? AS varchar(8000))" // of the ledger
	}
	return cmp.Or(t.Cast, "?")
}

func (transactSQL) TypeFor(t *dialect.Type, isKey bool) string {
	// A key has 900 bytes.
	const longestInRow, keyLength, mostDigits = 4000, 200, 38
	precision, scale := t.Digits()
	switch bits, length := t.SignedBits(), t.DeclaredLength(); {
	case t.Kind == dialect.Year, t.Kind == dialect.Integer && bits <= 16:
		return "smallint"
	case t.Kind == dialect.Integer && bits <= 32:
		return "int"
	case t.Kind == dialect.Integer && bits > 64:
		return "decimal(20, 0)"
	case t.Kind == dialect.Float && bits == 32:
		return "real"
	case t.Kind == dialect.Decimal && 0 < precision && precision <= mostDigits:
		return fmt.Sprintf("decimal(%d, %d)", precision, scale)
	case t.Kind == dialect.Binary && isKey:
		return fmt.Sprintf("varbinary(%d)", keyLength)
	case t.Kind == dialect.Text && isKey: // Under the usual collation, keys that differ in case would be one.
		return fmt.Sprintf("nvarchar(%d) COLLATE Latin1_General_100_BIN2", keyLength)
	case t.Kind == dialect.Text && 0 < length && 2*length <= longestInRow:
		return fmt.Sprintf("nvarchar(%d)", 2*length)
	}
	return cmp.Or(map[dialect.Kind]string{
		dialect.Boolean: "bit", dialect.Integer: "bigint", dialect.Float: "float", dialect.Decimal: "decimal(38, 10)", dialect.Binary: "varbinary(max)",
		dialect.Date: "date", dialect.Time: "time", dialect.Timestamp: "datetime2", dialect.Instant: "datetimeoffset", dialect.UUID: "uniqueidentifier",
	}[t.Kind], "nvarchar(max)")
}

func (transactSQL) JDBCType(t *dialect.Type) int {
	if t.Kind == dialect.UUID {
		return jdbc.Char
	}
	return dialect.JDBCTypeOfKind(t)
}

// CreateSQL implements dialect.Definer.
func (d transactSQL) CreateSQL(name dialect.TableName, columns []dialect.Column, primaryKey []string) string {
	return dialect.CreateSQL(d, name, columns, primaryKey)
}

// AddColumnSQL implements dialect.Definer.
func (d transactSQL) AddColumnSQL(table *dialect.Table, c dialect.Column) string {
	return "ALTER TABLE " + dialect.QuoteTable(d, table) + " ADD " + d.Quote(c.Name) + " " + c.Type.Name + " NULL"
}
