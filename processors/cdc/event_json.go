package cdc

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/jdbc"
)

// typeOf calls MySQL's TRUNCATE ddl, as NiFi does.
func typeOf(event *changelog.Event) string {
	if event.Statement != "" {
		return changelog.Define.String()
	}
	return event.Kind.String()
}

func appendEvent(dst []byte, event *changelog.Event, truncated changelog.Name, place []coordinate) []byte {
	dst = append(append(dst, `{"type":"`...), typeOf(event)...)
	dst = strconv.AppendInt(append(dst, `","timestamp":`...), event.Time.UnixMilli(), 10)
	for _, c := range place {
		if dst = appendName(dst, c.member); c.isNumber {
			dst = append(dst, c.value...)
		} else {
			dst = record.AppendJSONString(dst, c.value)
		}
	}
	switch table := event.Table; {
	case table != nil:
		dst = appendText(appendText(dst, "database", table.Schema), "table_name", table.Table)
		dst = appendColumns(strconv.AppendUint(appendName(dst, "table_id"), table.ID, 10), event)
	case event.Statement != "":
		dst = append(appendText(dst, "database", event.Database), `,"table_name":null,"table_id":null`...)
		dst = appendText(dst, "query", strings.ToValidUTF8(event.Statement, "\uFFFD"))
	case event.Kind == changelog.Truncate:
		dst = appendText(appendText(dst, "database", truncated.Schema), "table_name", truncated.Table)
	default:
		dst = appendText(dst, "database", event.Database)
	}
	return append(dst, '}')
}

func appendName(dst []byte, member string) []byte {
	return append(append(append(dst, `,"`...), member...), `":`...)
}

func appendText(dst []byte, member, text string) []byte {
	return record.AppendJSONString(appendName(dst, member), text)
}

// appendColumns leaves out the values that the log does.
func appendColumns(dst []byte, event *changelog.Event) []byte {
	values, earlier := event.After, event.Before
	if values == nil {
		values, earlier = earlier, nil
	}
	dst = append(dst, `,"columns":[`...)
	for i, value := range values {
		if value.IsOmitted() {
			continue
		}
		if dst[len(dst)-1] != '[' {
			dst = append(dst, ',')
		}
		last, jdbcType := record.Omitted(), event.Table.JDBCTypes[i]
		if earlier != nil {
			last = earlier[i]
		}
		dst = appendText(strconv.AppendInt(append(dst, `{"id":`...), int64(i+1), 10), "name", event.Table.Fields.Fields[i].Name)
		dst = strconv.AppendInt(appendName(dst, "column_type"), int64(jdbcType), 10)
		encoded := jdbcType != jdbc.Bit && (isBinary(value) || isBinary(last))
		if encoded {
			dst = appendText(dst, "encoding", "base64")
		}
		if !last.IsOmitted() {
			dst = appendValue(appendName(dst, "last_value"), last, jdbcType, encoded)
		}
		dst = append(appendValue(appendName(dst, "value"), value, jdbcType, encoded), '}')
	}
	return append(dst, ']')
}

func isBinary(v record.Value) bool { return v.Kind() == record.KindBytes && !utf8.Valid(v.Bytes()) }

func appendValue(dst []byte, v record.Value, jdbcType int, encoded bool) []byte {
	switch {
	case v.Kind() != record.KindBytes:
		return v.AppendJSON(dst)
	case encoded:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes()), '"')
	case jdbcType != jdbc.Bit:
		return record.AppendJSONString(dst, v.Text())
	}
	var bits uint64
	for _, b := range v.Bytes() {
		bits = bits<<8 | uint64(b)
	}
	return strconv.AppendUint(dst, bits, 10)
}
