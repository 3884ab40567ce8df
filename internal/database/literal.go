package database

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
)

// Plain spells a value that was read from a column of some kind as JDBC would, whether or not the reading was
// typed. An instant is the clock reading in the session's zone.
func (c *Conn) Plain(v record.Value, column record.Kind) string {
	switch v = c.retyped(v, column); {
	case v.Kind() == record.KindTimestamp:
		return string(appendTemporal(nil, record.FromTime(record.KindLocalTimestamp, v.Time().In(c.Location()))))
	case v.Kind().IsTemporal():
		return string(appendTemporal(nil, v))
	case v.Kind() == record.KindBytes:
		return hex.EncodeToString(v.Bytes())
	}
	return string(v.AppendPlain(nil))
}

// Literal spells such a value for a statement that cannot have arguments, so that it equals the stored one.
func (c *Conn) Literal(v record.Value, column record.Kind) string {
	switch v = c.retyped(v, column); {
	case v.IsNull():
		return "NULL"
	case c.Driver().Literal != nil:
		return c.Driver().Literal(v)
	case v.Kind() == record.KindTimestamp && c.Kind() == PostgreSQL:
		return c.QuoteText(string(appendTemporal(nil, v)))
	case v.Kind() == record.KindBytes && c.Kind() == PostgreSQL:
		return "decode('" + c.Plain(v, column) + "', 'hex')"
	case v.Kind() == record.KindBytes:
		return "x'" + c.Plain(v, column) + "'"
	case v.Kind() == record.KindFloat && v.IsFinite():
		return strconv.FormatFloat(v.Double(), 'e', -1, 64) // It is compared as a double.
	case v.Kind() == record.KindBoolean, v.Kind().IsNumber() && v.IsFinite():
		return c.Plain(v, column)
	}
	return c.QuoteText(c.Plain(v, column))
}

// QuoteText spells text as a literal, in a way that no setting of the session reads otherwise.
func (c *Conn) QuoteText(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	switch {
	case c.Driver().Literal != nil:
		return c.Driver().Literal(record.String(text))
	case !strings.ContainsAny(text, "\\\x00"):
		return quoted
	case c.Kind() == PostgreSQL:
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	case c.Kind() == MySQL:
		return "_utf8mb4 x'" + hex.EncodeToString([]byte(text)) + "'"
	}
	return "CAST(x'" + hex.EncodeToString([]byte(text)) + "' AS TEXT)"
}

// retyped undoes a reading as text. SQLite really holds such values as text.
func (c *Conn) retyped(v record.Value, column record.Kind) record.Value {
	if v.Kind() != record.KindString || c.Kind() == SQLite {
		return v
	}
	typed, ok := v, false
	if column == record.KindDecimal {
		typed, ok = record.ParseDecimal(v.Text())
	} else if column.IsTemporal() {
		typed, ok = record.ParseTemporal(v.Text())
	}
	if ok {
		return typed
	}
	return v
}
