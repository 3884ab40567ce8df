package dialect

import (
	"strings"

	"github.com/millrace/millrace/internal/jdbc"
)

// JDBCType implements Dialect. A value would not survive the driver's choice for money, timetz and bit strings.
func (Postgres) JDBCType(t *Type) int {
	switch {
	case t.Cast == "bpchar":
		return jdbc.Char
	case t.Cast == "oid":
		return jdbc.BigInt
	case t.Cast == "xml":
		return jdbc.XML
	case t.Kind == Bit:
		return jdbc.Other
	}
	return JDBCTypeOfKind(t)
}

// JDBCType implements Dialect. A value would not survive the driver's choice for YEAR, TINYINT(1) and BIT(2) or wider.
func (MySQL) JDBCType(t *Type) int {
	base, _, _ := strings.Cut(t.Name, "(")
	switch {
	case t.Kind == Decimal:
		return jdbc.Decimal
	case t.Kind == Bit && t.Length > 1:
		return jdbc.BigInt
	case t.Kind == Enum, base == "char", base == "set":
		return jdbc.Char
	case base == "varbinary", base == "tinyblob":
		return jdbc.VarBinary
	case strings.HasSuffix(base, "blob"):
		return jdbc.LongVarBinary
	case t.Kind == JSON, strings.HasSuffix(base, "text") && base != "tinytext":
		return jdbc.LongVarChar
	}
	return JDBCTypeOfKind(t)
}

// JDBCType implements Dialect.
func (SQLite) JDBCType(t *Type) int {
	if t.Kind == Any {
		return jdbc.VarChar
	}
	return JDBCTypeOfKind(t)
}

// JDBCTypeOfKind is the usual answer to Dialect.JDBCType.
func JDBCTypeOfKind(t *Type) int {
	switch t.Kind {
	case Boolean, Bit:
		return jdbc.Bit
	case Integer:
		return map[int]int{8: jdbc.TinyInt, 16: jdbc.SmallInt, 24: jdbc.Integer, 32: jdbc.Integer, 64: jdbc.BigInt}[t.Bits]
	case Year:
		return jdbc.SmallInt
	case Float:
		return map[int]int{32: jdbc.Real, 64: jdbc.Double}[t.Bits]
	case Decimal:
		return jdbc.Numeric
	case Text, Enum:
		return jdbc.VarChar
	case Binary:
		return jdbc.Binary
	case Date:
		return jdbc.Date
	case Time, Duration:
		return jdbc.Time
	case Timestamp, Instant:
		return jdbc.Timestamp
	case Array:
		return jdbc.Array
	}
	return jdbc.Other
}
