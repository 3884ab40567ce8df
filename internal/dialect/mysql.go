package dialect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// MySQL is the dialect of MySQL and MariaDB.
type MySQL struct{}

// Name implements Dialect.
func (MySQL) Name() string { return "MySQL" }

// Quote implements Dialect.
func (MySQL) Quote(identifier string) string { return quoteWith("`", identifier) }

// TransactionalDDL implements Dialect.
func (MySQL) TransactionalDDL() bool { return false }

// MostRows implements Dialect.
func (MySQL) MostRows(s Statement) int {
	// A derived table would take bytes for text, and only the database can tell which loose keys are the same.
	isBytes := func(c *Column) bool { return c.Type.Kind == Binary || c.Type.Kind == Bit }
	isLoose := func(c *Column) bool { return c.Type.LooseEquality || c.Type.Kind == Float }
	if s.Operation == Update && !slices.ContainsFunc(s.Columns(), isBytes) && !slices.ContainsFunc(s.Keys, isLoose) {
		return min(chainedRows, protocolParameters/len(s.Columns()))
	}
	return s.mostRows(protocolParameters)
}

// SQL implements Dialect.
func (d MySQL) SQL(s Statement, rows int) string {
	if s.Operation == Update && rows > 1 {
		return d.joinedUpdate(s, rows)
	}
	return spelling{onDuplicateKey, "<=>", mysqlKeyParameter}.sql(d, s, rows)
}

func (d MySQL) joinedUpdate(s Statement, rows int) string {
	row := "SELECT " + joinColumns(d, s.Columns(), ", ", func(c *Column, name string) string {
		if slices.Contains(s.Keys, c) {
			return mysqlKeyParameter(c) + " AS " + name
		}
		if c.Type.Kind == Text {
			return "CONCAT(?) AS " + name // A bare parameter would be a CHAR, and lose its trailing spaces.
		}
		return "? AS " + name
	})
	equate := func(_ *Column, name string) string { return "target." + name + " = given." + name }
	return "UPDATE (" + repeatJoined(row, " UNION ALL ", rows) + ") AS given JOIN " + QuoteTable(d, s.Table) +
		" AS target ON " + joinColumns(d, s.Keys, " AND ", equate) + " SET " + joinColumns(d, s.Values, ", ", equate)
}

// onDuplicateKey also serves InsertIgnore, because INSERT IGNORE would hide cut and clamped values too.
func onDuplicateKey(d Dialect, s Statement) string {
	clause := " ON DUPLICATE KEY UPDATE "
	if guard := mysqlGuard(d, s); guard != "" {
		clause += guard + ", "
	}
	if s.Operation == InsertIgnore || len(s.Values) == 0 {
		key := d.Quote(s.Keys[0].Name)
		return clause + key + " = " + key
	}
	return clause + joinColumns(d, s.Values, ", ", func(_ *Column, name string) string {
		return name + " = VALUES(" + name + ")"
	})
}

// mysqlKeyParameter keeps a number that is bound as text from being compared as a double.
func mysqlKeyParameter(c *Column) string {
	switch t := &c.Type; {
	case t.Kind == Decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(%d,%d))", t.Precision, t.Scale)
	case t.Kind == Bit, t.Kind == Integer && t.Unsigned && t.Bits == 64:
		return "CAST(? AS UNSIGNED)"
	case t.Kind == Integer:
		return "CAST(? AS SIGNED)"
	}
	return "?"
}

// Each catalogue table is asked on its own and by constants; a join makes MariaDB open every table it has.
const (
	mysqlTable = `
SELECT t.table_schema, t.table_name,
       (SELECT e.transactions FROM information_schema.engines e WHERE e.engine = t.engine)
FROM information_schema.tables t WHERE t.table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND t.table_name = ?`

	mysqlColumns = `
SELECT column_name, data_type, column_type, is_nullable, column_default IS NOT NULL, extra,
       character_maximum_length, numeric_precision, numeric_scale, datetime_precision, column_key, collation_name
FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`
)

// Describe implements Dialect. Catalog and Schema both name the database.
func (MySQL) Describe(ctx context.Context, q Querier, name TableName) (*Table, error) {
	return FindTable(name, keepCase, func(n TableName) (*Table, error) {
		found, err := q.Strings(ctx, mysqlTable, cmp.Or(n.Catalog, n.Schema), n.Name)
		if err != nil || len(found) == 0 {
			return nil, err
		}
		table := &Table{Schema: found[0][0], Name: found[0][1], Transactional: found[0][2] != "NO"}
		rows, err := q.Strings(ctx, mysqlColumns, table.Schema, table.Name)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			extra := strings.ToLower(row[5])
			generated := strings.Contains(extra, " generated")
			table.Columns = append(table.Columns, Column{
				Name:       row[0],
				Type:       mysqlType(row[1], row[2], atoi(row[6]), atoi(row[7]), row[8], atoi(row[9])),
				Nullable:   row[3] == "YES",
				HasDefault: row[4] == "1" || generated || strings.Contains(extra, "auto_increment"),
				Generated:  generated,
				Unique:     row[10] == "UNI",
				Bytewise:   strings.HasSuffix(row[11], "_nopad_bin") || row[11] == "utf8mb4_0900_bin",
				StampsNull: row[1] == "timestamp" && row[3] != "YES",
			})
			if row[10] == "PRI" {
				table.PrimaryKey = append(table.PrimaryKey, row[0])
			}
		}
		return table, nil
	})
}

func mysqlType(base, full string, length, precision int, scale string, fraction int) Type {
	t := Type{Name: full, HoldsNUL: true}
	switch base {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		t.Kind, t.Unsigned = Integer, strings.Contains(full, "unsigned")
		t.Bits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}[base]
	case "year":
		t.Kind = Year
	case "float", "double":
		t.Kind, t.Bits = Float, 64
		if base == "float" {
			t.Bits = 32
		}
		if scale != "" {
			t.Precision, t.Scale = precision, atoi(scale)
		}
	case "decimal":
		t.Kind, t.Precision, t.Scale = Decimal, precision, atoi(scale)
	case "char", "varchar":
		t.Kind, t.Length, t.LooseEquality, t.DropsSpaces = Text, length, true, base == "char"
	case "tinytext", "text", "mediumtext", "longtext":
		// The limit counts bytes of the column's own character set. Characters are a bound that holds in all of them.
		t.Kind, t.Length, t.LooseEquality = Text, length, true
	case "enum":
		t.Kind, t.Labels, t.LooseEquality = Enum, EnumLabels(full), true
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		t.Kind, t.Length, t.Fixed = Binary, length, base == "binary"
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection", "vector":
		t.Kind = Binary
	case "bit":
		t.Kind, t.Length, t.Fixed = Bit, precision, true
	case "date":
		t.Kind, t.HoldsZeroDate = Date, true
	case "time":
		t.Kind, t.Scale = Duration, fraction
	case "datetime":
		t.Kind, t.Scale, t.HoldsZeroDate = Timestamp, fraction, true
	case "timestamp":
		t.Kind, t.Scale, t.HoldsZeroDate = Instant, fraction, true
	case "uuid":
		t.Kind = UUID
	case "json":
		t.Kind, t.LooseEquality = JSON, true
	default:
		t.LooseEquality = true
	}
	return t
}

// EnumLabels reads the labels of a type printed as enum('a','b'). A quote in a label is doubled.
func EnumLabels(columnType string) []string {
	unescape := strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	var labels []string
	start := -1
	for i := 0; i < len(columnType); i++ {
		switch {
		case columnType[i] != '\'':
		case start < 0:
			start = i + 1
		case strings.HasPrefix(columnType[i+1:], "'"):
			i++
		default:
			labels = append(labels, unescape.Replace(columnType[start:i]))
			start = -1
		}
	}
	return labels
}
