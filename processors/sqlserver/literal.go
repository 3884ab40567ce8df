package sqlserver

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

var syntax = database.Syntax{Brackets: true, NestedComments: true}

// literal leaves a time as text in the spelling that no language setting reads otherwise. It then takes the type of
// the column that it is compared with; a datetime does not equal the datetime2 of the same digits.
func literal(v record.Value) string {
	const clock = "2006-01-02T15:04:05.9999999"
	switch v.Kind() {
	case record.KindBoolean:
		return map[bool]string{false: "0", true: "1"}[v.Boolean()]
	case record.KindLong, record.KindDecimal:
		return string(v.AppendPlain(nil))
	case record.KindFloat, record.KindDouble:
		return strconv.FormatFloat(v.Double(), 'e', -1, 64)
	case record.KindBytes:
		return "0x" + hex.EncodeToString(v.Bytes())
	case record.KindLocalTimestamp:
		return v.Time().Format("'" + clock + "'")
	case record.KindTimestamp:
		return "'" + v.Time().Format(clock) + "+00:00'"
	}
	// A backslash before the end of a line would vanish with it.
	return "N'" + strings.NewReplacer("'", "''", "\\\n", "\\' + N'\n", "\\\r", "\\' + N'\r").Replace(v.String()) + "'"
}
