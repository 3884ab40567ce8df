package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/dialect"
)

// clickHouse is the dialect.
type clickHouse struct{}

func (clickHouse) Name() string                   { return kind }
func (clickHouse) Quote(identifier string) string { return quote('`', identifier) }
func (clickHouse) TransactionalDDL() bool         { return false }
func (clickHouse) MostRows(dialect.Statement) int { return 1 }
func (clickHouse) JDBCType(t *dialect.Type) int   { return dialect.JDBCTypeOfKind(t) }

func (d clickHouse) SQL(s dialect.Statement, rows int) string { return dialect.StandardSQL(d, s, rows) }

// Dependents is empty, since there are no foreign keys.
func (clickHouse) Dependents(context.Context, dialect.Querier, *dialect.Table) ([]string, error) {
	return nil, nil
}

// Describe reports no primary key, because ClickHouse's orders rows and does not identify them.
func (clickHouse) Describe(ctx context.Context, q dialect.Querier, name dialect.TableName) (*dialect.Table, error) {
	const columns = "SELECT database, name, type, default_kind FROM system.columns WHERE table = ? AND database = "
	return dialect.FindTable(name, func(part string) string { return part }, func(n dialect.TableName) (*dialect.Table, error) {
		database := "currentDatabase()"
		if named := cmp.Or(n.Catalog, n.Schema); named != "" {
			database = quote('\'', named)
		}
		rows, err := q.Strings(ctx, columns+database, n.Name)
		if err != nil || len(rows) == 0 {
			return nil, err
		}
		table := &dialect.Table{Schema: rows[0][0], Name: n.Name}
		for _, row := range rows {
			t := parseType(row[2])
			table.Columns = append(table.Columns, dialect.Column{
				Name: row[1], Type: t.dialectType(), Nullable: t.nullable,
				HasDefault: true, Generated: row[3] == "MATERIALIZED" || row[3] == "ALIAS",
			})
		}
		return table, nil
	})
}

func (clickHouse) Tables(ctx context.Context, q dialect.Querier, catalog string) ([]dialect.Listed, error) {
	return dialect.ListedFrom(q.Strings(ctx, `SELECT database, '', name,
		concat(if(lower(database) IN ('system', 'information_schema'), 'SYSTEM ', ''), if(engine LIKE '%View', 'VIEW', 'TABLE')) AS kind,
		comment, 0, database = currentDatabase()
		FROM system.tables WHERE NOT is_temporary AND (? = '' OR database = ?) ORDER BY kind, database, name`, catalog, catalog))
}

func (clickHouse) TypeFor(t *dialect.Type, _ bool) string {
	switch precision, scale := t.Digits(); {
	case t.Kind == dialect.Integer && t.SignedBits() <= 32, t.Kind == dialect.Year:
		return "Int32"
	case t.Kind == dialect.Integer && t.SignedBits() > 64:
		return "UInt64"
	case t.Kind == dialect.Float && t.Bits == 32:
		return "Float32"
	case t.Kind == dialect.Decimal && 0 < precision && precision <= 76:
		return fmt.Sprintf("Decimal(%d, %d)", precision, scale)
	}
	return cmp.Or(map[dialect.Kind]string{
		dialect.Boolean: "Bool", dialect.Integer: "Int64", dialect.Float: "Float64", dialect.Decimal: "Decimal(76, 30)",
		dialect.Date: "Date32", dialect.Timestamp: "DateTime64(6)", dialect.Instant: "DateTime64(6)", dialect.UUID: "UUID",
	}[t.Kind], "String")
}

// CreateSQL implements dialect.Definer.
func (d clickHouse) CreateSQL(name dialect.TableName, columns []dialect.Column, primaryKey []string) string {
	var parts, order []string
	for _, c := range columns {
		parts = append(parts, d.definition(c, c.Nullable && !slices.Contains(primaryKey, c.Name)))
	}
	for _, column := range primaryKey {
		order = append(order, d.Quote(column))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY tuple(%s)",
		dialect.QuoteName(d, name), strings.Join(parts, ", "), strings.Join(order, ", "))
}

// AddColumnSQL implements dialect.Definer.
func (d clickHouse) AddColumnSQL(table *dialect.Table, c dialect.Column) string {
	return "ALTER TABLE " + dialect.QuoteTable(d, table) + " ADD COLUMN " + d.definition(c, true)
}

func (d clickHouse) definition(c dialect.Column, nullable bool) string {
	if nullable {
		return d.Quote(c.Name) + " Nullable(" + c.Type.Name + ")"
	}
	return d.Quote(c.Name) + " " + c.Type.Name
}
