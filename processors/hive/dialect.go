package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/thrift"
)

// hiveDialect implements dialect.Dialect and dialect.Definer.
type hiveDialect struct{ name string }

func (d hiveDialect) Name() string                 { return d.name }
func (hiveDialect) Quote(identifier string) string { return quoteName(identifier) }
func (hiveDialect) TransactionalDDL() bool         { return false }
func (hiveDialect) JDBCType(t *dialect.Type) int   { return dialect.JDBCTypeOfKind(t) }

// MostRows is 1, because session.Bulk spells the statements that have many.
func (hiveDialect) MostRows(dialect.Statement) int { return 1 }

func (d hiveDialect) SQL(s dialect.Statement, rows int) string {
	return dialect.StandardSQL(d, s, rows)
}

// Dependents finds none: foreign keys are never enforced.
func (hiveDialect) Dependents(context.Context, dialect.Querier, *dialect.Table) ([]string, error) {
	return nil, nil
}

func sessionOf(q dialect.Querier) *session { return q.(*database.Conn).Session().(*session) }

// Describe takes Catalog and Schema both for the database.
func (d hiveDialect) Describe(ctx context.Context, q dialect.Querier, name dialect.TableName) (*dialect.Table, error) {
	if strings.Contains(name.String(), "${") {
		return nil, fmt.Errorf("the server would take part of the table name %s for a variable", name)
	}
	return dialect.FindTable(name, strings.ToLower, func(n dialect.TableName) (*dialect.Table, error) {
		table := &dialect.Table{Schema: cmp.Or(n.Schema, n.Catalog), Name: n.Name}
		if strings.Contains(n.Name, ".") { // No table's name has one.
			return nil, nil
		}
		rows, err := q.Strings(ctx, "DESCRIBE FORMATTED "+dialect.QuoteTable(d, table))
		if refusal, ok := errors.AsType[*serverError](err); ok && refusal.missingTable() {
			return nil, nil
		}
		table.Columns = sessionOf(q).product.columnsIn(rows)
		return table, err
	})
}

// columnsIn reads the output of DESCRIBE FORMATTED: the columns, and then sections whose headings begin with #.
func (p product) columnsIn(rows [][]string) (columns []dialect.Column) {
	listing := true
	for _, row := range rows {
		switch name := strings.TrimSpace(row[0]); {
		case name == "", name == "# col_name", len(row) < 2:
		case strings.HasPrefix(name, "# "):
			listing = name == "# Partition Information"
		case listing && !slices.ContainsFunc(columns, func(c dialect.Column) bool { return c.Name == name }):
			columns = append(columns, dialect.Column{Name: name, Type: p.columnType(strings.TrimSpace(row[1])), Nullable: true})
		}
	}
	cells := slices.Concat(rows[min(len(columns), len(rows)):]...)
	separators, inMicroseconds := separatorsIn(cells), slices.ContainsFunc(cells, isKuduOrIceberg)
	for i := range columns {
		if t := &columns[i].Type; inMicroseconds {
			if t.Kind == dialect.Timestamp {
				t.Scale = 6
			}
		} else if separators != "" {
			guardTextFile(t, separators)
		}
	}
	return columns
}

// isKuduOrIceberg knows the storage handlers whose tables round a time to the microsecond, and are never text files.
func isKuduOrIceberg(cell string) bool {
	cell = strings.TrimSpace(cell)
	return strings.HasSuffix(cell, ".KuduStorageHandler") || strings.HasSuffix(cell, ".HiveIcebergStorageHandler")
}

// separatorsIn finds the characters that a table stored as text cannot hold. It returns none for other tables.
func separatorsIn(cells []string) string {
	const key = "field.delim"
	isText, delimiter := false, "\x01"
	for i, cell := range cells {
		cell = strings.TrimSpace(cell)
		if cell == "Provider" && i+1 < len(cells) && cells[i+1] != "hive" {
			return "" // Spark's own formats only pretend to be text, for the metastore's sake.
		}
		isText = isText || strings.HasSuffix(cell, ".LazySimpleSerDe")
		if _, after, found := strings.Cut(cell, key+"="); found && after != "" { // as Spark lists properties
			delimiter = after[:1]
		} else if cell == key && i+1 < len(cells) {
			spelled := strings.TrimSpace(cells[i+1])
			unescaped, _ := strconv.Unquote(`"` + spelled + `"`)
			delimiter = cmp.Or(unescaped, spelled, " ")
		}
	}
	if !isText {
		return ""
	}
	return "\r\n" + delimiter
}

func (hiveDialect) Tables(ctx context.Context, q dialect.Querier, catalog string) ([]dialect.Listed, error) {
	const schemaPattern, tablePattern = 3, 4
	c := sessionOf(q)
	current, err := q.Strings(ctx, "SELECT current_database()")
	if err != nil {
		return nil, err
	}
	o, err := c.start(ctx, "GetTables", thrift.Struct{1: c.handle, schemaPattern: "%", tablePattern: "%"})
	if err != nil {
		return nil, err
	}
	rows, err := o.strings()
	var tables []dialect.Listed
	for _, row := range rows {
		if len(row) >= 5 && (catalog == "" || strings.EqualFold(catalog, row[1])) {
			tables = append(tables, dialect.Listed{
				TableName: dialect.TableName{Schema: row[1], Name: row[2], Exact: true},
				Type:      row[3], Remarks: row[4], Visible: slices.Contains(slices.Concat(current...), row[1]),
			})
		}
	}
	slices.SortFunc(tables, func(a, b dialect.Listed) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
	})
	return tables, err
}

// TypeFor stores as text what no type holds exactly.
func (hiveDialect) TypeFor(t *dialect.Type, _ bool) string {
	precision, scale := t.Digits()
	switch bits := t.SignedBits(); {
	case t.Kind == dialect.Year, t.Kind == dialect.Integer && bits <= 32:
		return "int"
	case t.Kind == dialect.Integer && bits > 64:
		return "decimal(20,0)"
	case t.Kind == dialect.Float && bits == 32:
		return "float"
	case t.Kind == dialect.Decimal && precision > 0 && precision <= mostDigits:
		return fmt.Sprintf("decimal(%d,%d)", precision, scale)
	}
	return cmp.Or(map[dialect.Kind]string{
		dialect.Boolean: "boolean", dialect.Integer: "bigint", dialect.Float: "double", dialect.Binary: "binary",
		dialect.Date: "date", dialect.Timestamp: "timestamp", dialect.Instant: "timestamp",
	}[t.Kind], "string")
}

// CreateSQL leaves out keys and NOT NULL, which tables in files do not enforce.
func (d hiveDialect) CreateSQL(name dialect.TableName, columns []dialect.Column, _ []string) string {
	return "CREATE TABLE " + dialect.QuoteName(d, name) + definitions(columns...) + " STORED AS PARQUET"
}

func (d hiveDialect) AddColumnSQL(table *dialect.Table, c dialect.Column) string {
	return "ALTER TABLE " + dialect.QuoteTable(d, table) + " ADD COLUMNS" + definitions(c)
}

func definitions(columns ...dialect.Column) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = quoteName(c.Name) + " " + c.Type.Name
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
