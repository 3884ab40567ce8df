package clickhouse

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

var syntax = database.Syntax{BackslashEscapes: true, NestedComments: true, HashComments: true}

func quote(mark byte, text string) string {
	valid := utf8.ValidString(text)
	quoted := append(make([]byte, 0, len(text)+2), mark)
	for _, b := range []byte(text) {
		switch {
		case b == mark || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b >= utf8.RuneSelf && !valid:
			quoted = fmt.Appendf(quoted, `\x%02X`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, mark))
}

// unescape undoes the backslashes with which the server prints text.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	const letters, meanings = "0bfnrt", "\x00\b\f\n\r\t"
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '\\' && i+1 < len(text) {
			i++
			if b = text[i]; strings.IndexByte(letters, b) >= 0 {
				b = meanings[strings.IndexByte(letters, b)]
			}
		}
		plain = append(plain, b)
	}
	return string(plain)
}

// literal spells a value so that the server reads every digit. It would take a bare 0.1 for a double, and it does not
// always read the text of a double as the nearest one.
func literal(v record.Value) string {
	switch v.Kind() {
	case record.KindBoolean, record.KindLong:
		return v.String()
	case record.KindFloat, record.KindDouble:
		return fmt.Sprintf("reinterpretAsFloat64(toUInt64(%d))", math.Float64bits(v.Double()))
	case record.KindDecimal:
		return decimalLiteral(v)
	case record.KindTimestamp:
		digits := 9
		if _, nanos := v.Unix(); nanos%1000 == 0 {
			digits = 6 // Nanoseconds end in 2262.
		}
		return fmt.Sprintf("toDateTime64('%s', %d, 'UTC')", v.Time().Format(time.DateTime+".999999999"), digits)
	}
	return quote('\'', v.String())
}

func decimalLiteral(v record.Value) string {
	digits := string(v.AppendPlain(nil))
	switch whole := v.BigUnscaled(); {
	case v.Scale() > 0 && max(v.Precision(), v.Scale()) <= 38:
		return fmt.Sprintf("toDecimal128('%s', %d)", digits, v.Scale())
	case v.Scale() > 0:
		return fmt.Sprintf("toDecimal256('%s', %d)", digits, v.Scale())
	case whole.IsInt64() || whole.IsUint64():
		return digits
	case whole.BitLen() == 256 && whole.Sign() > 0:
		return "toUInt256('" + digits + "')"
	}
	return "toInt256('" + digits + "')"
}

func spellArgument(_ int, arg any) (string, error) {
	switch v := arg.(type) {
	case nil:
		return "NULL", nil
	case bool, int, int16, int32, int64, uint64:
		return fmt.Sprint(v), nil
	case float32:
		return literal(record.Float(v)), nil
	case float64:
		return literal(record.Double(v)), nil
	case string:
		return quote('\'', v), nil
	case []byte:
		return quote('\'', string(v)), nil
	case time.Time:
		return literal(record.FromTime(record.KindTimestamp, v)), nil
	case database.Numeric:
		if number, ok := record.ParseDecimal(string(v)); ok {
			return decimalLiteral(number), nil
		}
		return "", strconv.ErrSyntax
	}
	return "", fmt.Errorf("a %T cannot be sent", arg)
}
