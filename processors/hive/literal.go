package hive

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

const mostDigits = 38

var syntax = database.Syntax{BackslashEscapes: true}

var errNotUTF8 = errors.New("the text is not UTF-8, and the server would change it")

// fill writes the arguments into a statement, as the protocol cannot bind them.
func (c *session) fill(query string, args []any) (string, error) {
	own := syntax
	own.NestedComments = c.product == spark
	statement, err := own.Fill(withoutEnding(own, query), args, func(_ int, arg any) (string, error) {
		v, err := valueOf(arg)
		if err != nil {
			return "", err
		}
		return literal(v), nil
	})
	if err == nil && !utf8.ValidString(statement) {
		err = errNotUTF8
	}
	if err == nil && c.product == impala {
		err = checkImpalasNames(statement)
	}
	return statement, err
}

// checkImpalasNames refuses a quoted name that would not end for Impala where it does for quoteName.
func checkImpalasNames(statement string) error {
	for statement != "" {
		token := statement[:syntax.TokenLength(statement)]
		statement = statement[len(token):]
		if token[0] == '`' && (strings.Contains(token, `\`) || strings.Count(token, "`") != 2 || strings.HasPrefix(statement, "`")) {
			return fmt.Errorf("Impala cannot read the name %.100s, which has a backslash or a backtick", token) //nolint:staticcheck // a name
		}
	}
	return nil
}

func isFiller(token string) bool {
	return strings.Trim(token, " \t\r\n") == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

// withoutEnding drops the semicolon after a statement, which Hive refuses.
func withoutEnding(syntax database.Syntax, query string) string {
	end := 0
	for at := 0; at < len(query); {
		token := query[at : at+syntax.TokenLength(query[at:])]
		if at += len(token); token != ";" && !isFiller(token) {
			end = at
		}
	}
	return query[:end]
}

// firstWord is in upper case.
func firstWord(statement string) string {
	for statement != "" {
		token := statement[:syntax.TokenLength(statement)]
		if token != "(" && !isFiller(token) {
			break
		}
		statement = statement[len(token):]
	}
	return strings.ToUpper(strings.TrimSuffix(statement, strings.TrimLeftFunc(statement, unicode.IsLetter)))
}

// valueOf takes any argument of a database.Conn.
func valueOf(arg any) (record.Value, error) {
	switch v := arg.(type) {
	case nil:
		return record.Null(), nil
	case bool:
		return record.Boolean(v), nil
	case string:
		return record.String(v), nil
	case []byte:
		return record.Bytes(v), nil
	case float32:
		return record.Float(v), nil
	case float64:
		return record.Double(v), nil
	case time.Time:
		return record.FromTime(record.KindLocalTimestamp, v), nil
	case int, int16, int32, int64, uint64, database.Numeric:
		digits := fmt.Sprint(v)
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return record.Long(n), nil
		}
		if number, ok := record.ParseDecimal(digits); ok && max(number.Precision(), number.Scale()) <= mostDigits {
			return number, nil
		}
		return record.Null(), fmt.Errorf("%.50s is not a number of up to %d digits", digits, mostDigits)
	}
	return record.Null(), fmt.Errorf("a %T cannot be written into a statement", arg)
}

// literal spells a value so that Hive, Spark and Impala all read it as it is.
func literal(v record.Value) string {
	return string(appendLiteral(nil, v, typeOfValue(v)))
}

func typeOfValue(v record.Value) string {
	switch v.Kind() {
	case record.KindDecimal:
		scale := max(v.Scale(), 0)
		return fmt.Sprintf("DECIMAL(%d,%d)", max(v.Precision()+scale-v.Scale(), scale, 1), scale)
	case record.KindFloat:
		return "FLOAT"
	case record.KindDouble:
		return "DOUBLE"
	case record.KindBytes:
		return "BINARY"
	case record.KindDate:
		return "DATE"
	case record.KindTimestamp, record.KindLocalTimestamp:
		return "TIMESTAMP"
	}
	return ""
}

// appendLiteral casts the value to a type, unless that is empty. Casting from text is the one spelling of decimals,
// doubles and times that all three read exactly.
func appendLiteral(dst []byte, v record.Value, typeName string) []byte {
	if typeName != "" {
		dst = append(dst, "CAST("...)
	}
	switch v.Kind() {
	case record.KindNull:
		dst = append(dst, "NULL"...)
	case record.KindBoolean, record.KindLong:
		dst = v.AppendText(dst)
	case record.KindBytes:
		dst = append(hex.AppendEncode(append(dst, "unhex('"...), v.Bytes()), "')"...)
	case record.KindDecimal:
		dst = append(v.AppendPlain(append(dst, '\'')), '\'')
	case record.KindTimestamp:
		dst = appendQuoted(dst, record.LocalTimestamp(v.Unix()).String())
	default:
		dst = appendQuoted(dst, v.String())
	}
	if typeName != "" {
		dst = append(append(append(dst, " AS "...), typeName...), ')')
	}
	return dst
}

// appendQuoted escapes in octal, which the three read alike. Hive's and Spark's own passes over a statement's text then
// find no quote to lose count of, and no ${name} to replace by a variable of the server.
func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '\'')
	for i := range len(text) {
		if b := text[i]; b < ' ' || b == '\'' || b == '"' || b == '\\' || b == '{' && i > 0 && text[i-1] == '$' {
			dst = append(dst, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, '\'')
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
