package amqp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/flowfile/record"
)

// valueOf gives a header's value the text and the JSON that a record's has.
func valueOf(header any) record.Value {
	switch h := header.(type) {
	case nil:
		return record.Null()
	case bool:
		return record.Boolean(h)
	case string:
		if !utf8.ValidString(h) {
			h = base64.StdEncoding.EncodeToString([]byte(h))
		}
		return record.String(h)
	case []byte:
		return valueOf(string(h))
	case float32:
		return record.Float(h)
	case float64:
		return record.Double(h)
	case amqp.Decimal:
		return record.Decimal(int64(h.Value), int(h.Scale))
	case time.Time:
		return record.Long(h.UnixMilli())
	case []any:
		elements := make([]record.Value, len(h))
		for i, element := range h {
			elements[i] = valueOf(element)
		}
		return record.Array(elements)
	case amqp.Table:
		pairs := make([]record.Value, 0, 2*len(h))
		for _, name := range slices.Sorted(maps.Keys(h)) {
			pairs = append(pairs, record.String(name), valueOf(h[name]))
		}
		return record.Map(pairs)
	}
	number, _ := record.ParseDecimal(fmt.Sprint(header)) // only whole numbers of several widths are left
	return number
}

func headerText(v record.Value) string {
	if v.Kind().IsNested() {
		return string(v.AppendJSON(nil))
	}
	return string(v.AppendText(nil))
}

func joinHeaders(headers record.Value, separator string) string {
	var entries []string
	for name, value := range headers.Members() {
		if !value.IsNull() {
			name += "=" + headerText(value)
		}
		entries = append(entries, name)
	}
	return strings.Join(entries, separator)
}

// parseHeaders reads either form that ConsumeAMQP gives amqp$headers.
func parseHeaders(text, separator string) (amqp.Table, error) {
	if inner, ok := strings.CutPrefix(text, "{"); ok && strings.HasSuffix(inner, "}") {
		if json.Valid([]byte(text)) {
			return parseJSONHeaders(text)
		}
		text = inner[:len(inner)-1]
	}
	headers := amqp.Table{}
	for entry := range strings.SplitSeq(text, separator) {
		name, value, hasValue := strings.Cut(entry, "=")
		switch name = strings.TrimSpace(name); {
		case checkShort(name) != nil:
			return nil, errLongName
		case name == "" && hasValue:
			return nil, fmt.Errorf("%q has no name", entry)
		case hasValue:
			headers[name] = strings.TrimSpace(value)
		case name != "":
			headers[name] = nil
		}
	}
	return headers, nil
}

var errLongName = errors.New("a header's name is over 255 bytes long")

func parseJSONHeaders(text string) (amqp.Table, error) {
	decoder, object := json.NewDecoder(strings.NewReader(text)), map[string]any{}
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		return nil, err
	}
	converted, err := fromJSON(object, 0)
	headers, _ := converted.(amqp.Table) // nil with an error
	return headers, err
}

func fromJSON(value any, depth int) (_ any, err error) {
	const deepest = 16
	if depth > deepest {
		return nil, fmt.Errorf("headers may be nested %d deep", deepest)
	}
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole, nil
		} else if f, err := v.Float64(); err == nil && strconv.FormatFloat(f, 'f', -1, 64) == v.String() {
			return f, nil
		}
		return v.String(), nil // as text it keeps its digits
	case []any:
		for i := range v {
			if v[i], err = fromJSON(v[i], depth+1); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for name := range v {
			if checkShort(name) != nil {
				return nil, errLongName
			} else if v[name], err = fromJSON(v[name], depth+1); err != nil {
				return nil, err
			}
		}
		return amqp.Table(v), nil
	}
	return value, nil
}
