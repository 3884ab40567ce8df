package dialect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/database"
)

// A Definer is a Dialect that has its own spelling for new tables and columns.
type Definer interface {
	CreateSQL(name TableName, columns []Column, primaryKey []string) string
	AddColumnSQL(table *Table, c Column) string
}

// Create makes a table, with each column's Type.Name as its type.
func Create(ctx context.Context, conn *database.Conn, d Dialect, name TableName, columns []Column, primaryKey []string) (err error) {
	if _, isMySQL := d.(MySQL); isMySQL {
		if columns, err = withExactKey(ctx, conn, columns, primaryKey); err != nil {
			return err
		}
	}
	statement := CreateSQL(d, name, columns, primaryKey)
	if own, ok := d.(Definer); ok {
		statement = own.CreateSQL(name, columns, primaryKey)
	}
	_, err = conn.Exec(ctx, statement)
	return err
}

// textKey is MySQL's type for text in a key. Under the default collation, keys that differ in case would be one.
const textKey = "varchar(%d) COLLATE utf8mb4_bin"

// withExactKey makes the text columns of a MySQL key fit its 3 KB together, and has trailing spaces count in them.
func withExactKey(ctx context.Context, q Querier, columns []Column, primaryKey []string) ([]Column, error) {
	const keyBytes, characterBytes, numberBytes, binaryBytes = 3072, 4, 32, 255
	columns, room := slices.Clone(columns), keyBytes
	type textColumn struct{ at, length int }
	var texts []textColumn
	for i, c := range columns {
		text := textColumn{at: i}
		switch _, err := fmt.Sscanf(c.Type.Name, textKey, &text.length); {
		case !slices.Contains(primaryKey, c.Name):
		case err == nil:
			texts = append(texts, text)
		case c.Type.Kind == Binary || c.Type.Kind == UUID:
			room -= binaryBytes
		default:
			room -= numberBytes
		}
	}
	if len(texts) == 0 {
		return columns, nil
	}
	// MariaDB and MySQL name it differently, and old servers lack it.
	exact, err := FirstColumn(q.Strings(ctx, "SHOW COLLATION WHERE Collation IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')"))
	collation := append(exact, "utf8mb4_bin")[0]
	slices.SortStableFunc(texts, func(a, b textColumn) int { return a.length - b.length })
	for i, text := range texts {
		length := min(text.length, room/characterBytes/(len(texts)-i))
		room -= length * characterBytes
		columns[text.at].Type.Name = fmt.Sprintf("varchar(%d) COLLATE %s", length, collation)
	}
	return columns, err
}

// CreateSQL spells a new table in standard SQL.
func CreateSQL(d Dialect, name TableName, columns []Column, primaryKey []string) string {
	var parts, key []string
	for _, c := range columns {
		part := d.Quote(c.Name) + " " + c.Type.Name
		if !c.Nullable || slices.Contains(primaryKey, c.Name) {
			parts = append(parts, part+" NOT NULL")
		} else {
			parts = append(parts, part+" NULL") // MySQL may else fill a TIMESTAMP by itself.
		}
	}
	for _, column := range primaryKey {
		key = append(key, d.Quote(column))
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	statement := "CREATE TABLE " + QuoteName(d, name) + " (" + strings.Join(parts, ", ") + ")"
	if _, isMySQL := d.(MySQL); isMySQL {
		statement += " ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4"
	}
	return statement
}

// AddColumnSQL spells the addition of a column, which is NULL in the rows that are there.
func AddColumnSQL(d Dialect, table *Table, c Column) string {
	if own, ok := d.(Definer); ok {
		return own.AddColumnSQL(table, c)
	}
	return "ALTER TABLE " + QuoteTable(d, table) + " ADD COLUMN " + d.Quote(c.Name) + " " + c.Type.Name + " NULL"
}

// SignedBits is the width of the signed integer that holds an Integer.
func (t *Type) SignedBits() int {
	if t.Unsigned {
		return t.Bits + 1
	}
	return t.Bits
}

// DeclaredLength is the Length of a CHAR or VARCHAR, and 0 for types whose limit nobody chose.
func (t *Type) DeclaredLength() int {
	if strings.Contains(t.Name, "char") {
		return t.Length
	}
	return 0
}

// Digits gives a Decimal's precision and scale such that the scale lies between 0 and the precision.
func (t *Type) Digits() (precision, scale int) {
	return max(t.Precision, t.Scale, t.Precision-t.Scale), max(t.Scale, 0)
}

// TypeFor implements Dialect.
func (d Postgres) TypeFor(t *Type, _ bool) string {
	switch bits := t.SignedBits(); {
	case t.Kind == Boolean, t.Kind == Bit && t.Length == 1 && t.Fixed:
		return "boolean"
	case t.Kind == Year, t.Kind == Integer && bits <= 16:
		return "smallint"
	case t.Kind == Integer && bits <= 32:
		return "integer"
	case t.Kind == Integer && bits <= 64:
		return "bigint"
	case t.Kind == Integer:
		return "numeric(20,0)"
	case t.Kind == Float && bits == 32:
		return "real"
	case t.Kind == Decimal && t.Precision > 0:
		precision, scale := t.Digits()
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	case t.Kind == Text && t.DeclaredLength() > 0:
		return fmt.Sprintf("varchar(%d)", t.Length)
	case t.Kind == Bit && t.Fixed:
		return fmt.Sprintf("bit(%d)", t.Length)
	case t.Kind == Array:
		return d.TypeFor(t.Element, false) + "[]"
	}
	return cmp.Or(map[Kind]string{
		Float: "double precision", Decimal: "numeric", Binary: "bytea", Bit: "varbit", Date: "date", Time: "time",
		Duration: "interval", Timestamp: "timestamp", Instant: "timestamptz", UUID: "uuid", JSON: "jsonb",
	}[t.Kind], "text")
}

// TypeFor implements Dialect.
func (MySQL) TypeFor(t *Type, isKey bool) string {
	// Longer text is stored apart, because a row has 64 KB in all. A key has 3 KB.
	const longestInRow, longestInKey, keyLength, mostDigits, mostScale = 255, 768, 255, 65, 30
	precision, scale := t.Digits()
	switch bits := t.SignedBits(); {
	case t.Kind == Year, t.Kind == Integer && bits <= 16:
		return "smallint"
	case t.Kind == Integer && bits <= 32:
		return "int"
	case t.Kind == Integer && bits > 64:
		return "bigint unsigned"
	case t.Kind == Float && bits == 32:
		return "float"
	case t.Kind == Decimal && precision > 0 && precision <= mostDigits && scale <= mostScale:
		return fmt.Sprintf("decimal(%d,%d)", precision, scale)
	case t.Kind == Bit && t.Fixed && t.Length <= 64:
		return fmt.Sprintf("bit(%d)", t.Length)
	case t.Kind == Binary && isKey:
		return fmt.Sprintf("varbinary(%d)", keyLength)
	}
	// TIMESTAMP would end in 2038, so an instant is a DATETIME in the session's zone.
	if name, ok := map[Kind]string{
		Boolean: "boolean", Integer: "bigint", Float: "double", Decimal: "decimal(65,30)", Binary: "longblob", Date: "date",
		Time: "time(6)", Duration: "time(6)", Timestamp: "datetime(6)", Instant: "datetime(6)", UUID: "char(36)", JSON: "json",
	}[t.Kind]; ok {
		return name
	}
	switch length := t.DeclaredLength(); {
	case isKey:
		return fmt.Sprintf(textKey, min(cmp.Or(length, keyLength), longestInKey))
	case length > 0 && length <= longestInRow:
		return fmt.Sprintf("varchar(%d)", length)
	}
	return "longtext"
}

// TypeFor implements Dialect. Numbers that neither an integer nor a double holds are stored as text.
func (SQLite) TypeFor(t *Type, _ bool) string {
	const doubleDigits = 15
	switch precision, scale := t.Digits(); {
	case t.Kind == Year, t.Kind == Integer && t.SignedBits() <= 64:
		return "INTEGER"
	case t.Kind == Boolean, t.Kind == Bit && t.Length == 1 && t.Fixed:
		return "BOOLEAN"
	case t.Kind == Bit && t.Cast == "":
		return "BLOB" // MySQL's bits are read as bytes.
	case t.Kind == Decimal && precision > 0 && precision <= doubleDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	}
	return cmp.Or(map[Kind]string{
		Float: "REAL", Binary: "BLOB", Date: "DATE", Time: "TIME", Timestamp: "DATETIME", Instant: "TIMESTAMP",
	}[t.Kind], "TEXT")
}
