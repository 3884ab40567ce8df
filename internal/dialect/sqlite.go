package dialect

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// SQLite is the dialect of the embedded database.
type SQLite struct{}

// Name implements Dialect.
func (SQLite) Name() string { return "SQLite" }

// Quote implements Dialect.
func (SQLite) Quote(identifier string) string { return quoteWith(`"`, identifier) }

// TransactionalDDL implements Dialect.
func (SQLite) TransactionalDDL() bool { return true }

// MostRows implements Dialect. SQLite takes more parameters, but the driver's time to bind them grows with their square.
func (SQLite) MostRows(s Statement) int { return s.mostRows(128) }

// SQL implements Dialect.
func (d SQLite) SQL(s Statement, rows int) string {
	return spelling{sqliteConflict, "IS", plainParameter}.sql(d, s, rows)
}

const sqliteColumns = `
SELECT name, type, "notnull", dflt_value IS NOT NULL, pk, hidden FROM pragma_table_xinfo(?, NULLIF(?, '')) WHERE hidden <> 1`

// Describe implements Dialect. Catalog and Schema both name an attached database.
func (SQLite) Describe(ctx context.Context, q Querier, name TableName) (*Table, error) {
	return FindTable(name, keepCase, func(n TableName) (*Table, error) {
		table := &Table{Schema: cmp.Or(n.Catalog, n.Schema), Name: n.Name, Transactional: true}
		if table.Schema != "" {
			attached, err := q.Strings(ctx, "SELECT 1 FROM pragma_database_list WHERE name = ? COLLATE NOCASE", table.Schema)
			if err != nil || len(attached) == 0 {
				return nil, err
			}
		}
		rows, err := q.Strings(ctx, sqliteColumns, table.Name, table.Schema)
		if err != nil || len(rows) == 0 {
			return nil, err
		}
		for _, row := range rows {
			generated := row[5] != "0"
			table.Columns = append(table.Columns, Column{
				Name: row[0], Type: sqliteType(row[1]), Nullable: row[2] == "0", HasDefault: row[3] == "1" || generated, Generated: generated,
			})
			if row[4] != "0" {
				table.PrimaryKey = append(table.PrimaryKey, row[0])
			}
		}
		for i, c := range table.Columns {
			isRowID := strings.EqualFold(c.Type.Name, "INTEGER") && slices.Equal(table.PrimaryKey, []string{c.Name})
			table.Columns[i].HasDefault = c.HasDefault || isRowID
		}
		return table, nil
	})
}

// sqliteType follows the rules of column affinity. Declared lengths and scales do not bind SQLite, so they are not kept.
func sqliteType(declared string) Type {
	upper := strings.ToUpper(declared)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(upper, word) })
	}
	t := Type{Name: declared, HoldsNUL: true, HoldsZeroDate: true}
	switch {
	case has("INT"):
		t.Kind, t.Bits = Integer, 64
	case has("CHAR", "CLOB", "TEXT"):
		t.Kind = Text
	case has("BLOB"):
		t.Kind = Binary
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these four letters.
		t.Kind, t.Bits, t.HoldsInfinity = Float, 64, true
	case has("BOOL"):
		t.Kind = Boolean
	case has("DEC", "NUM"):
		t.Kind, t.Bits = Decimal, 64
	default:
		t.Kind, t.HoldsInfinity, t.CoercesText = Any, true, upper != "" && upper != "ANY"
	}
	return t
}
