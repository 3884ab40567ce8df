package nifi

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/jsontree"
)

// object is a JSON object. As in NiFi's replies, a nil member is left out.
type object map[string]any

// with adds the members of another object.
func (o object) with(more object) object {
	maps.Copy(o, more)
	return o
}

// ordered is a JSON object that keeps its order. It is also cheaper, which counts in long listings.
type ordered []member

func (o ordered) get(key string) any {
	if at := slices.IndexFunc(o, func(m member) bool { return m.key == key }); at >= 0 {
		return o[at].value
	}
	return nil
}

// null is a member that is written although it has no value.
type null struct{}

type member struct {
	key   string
	value any
}

// encoded is JSON that has been written already.
type encoded []byte

// lazy is a list whose items are made as they are written, so that a long one is never in memory.
type lazy func(yield func(object))

func each[T any](items []T, describe func(T) object) lazy {
	return func(yield func(object)) {
		for _, item := range items {
			yield(describe(item))
		}
	}
}

// optional is nil for a zero value.
func optional[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// encoder is several times faster than encoding/json on objects, and passes encoded text through unread.
type encoder struct {
	text []byte
	keys []string
	out  io.Writer // nil keeps all the text
}

func encode(value any) encoded {
	var e encoder
	e.value(value)
	return e.text
}

func writeJSON(w http.ResponseWriter, status int, value object) {
	w.Header().Set("Content-Type", "application/json")
	if status != http.StatusOK { // or else the first write sends the headers, to which a lazy list may add
		w.WriteHeader(status)
	}
	e := encoder{out: w}
	e.value(value)
	e.flush()
}

func (e *encoder) flush() {
	_, _ = e.out.Write(e.text) // fails only when the caller has gone
	e.text = e.text[:0]
}

func (e *encoder) value(value any) {
	switch v := value.(type) {
	case nil, null:
		e.text = append(e.text, "null"...)
	case string:
		e.string(v)
	case bool:
		e.text = strconv.AppendBool(e.text, v)
	case int:
		e.text = strconv.AppendInt(e.text, int64(v), 10)
	case int64:
		e.text = strconv.AppendInt(e.text, v, 10)
	case float64:
		e.text = strconv.AppendFloat(e.text, v, 'f', -1, 64)
	case encoded:
		e.text = append(e.text, v...)
	case object:
		e.object(v)
	case ordered:
		e.text = append(e.text, '{')
		started := false
		for _, m := range v {
			if m.value != nil {
				e.member(started, m.key, m.value)
				started = true
			}
		}
		e.text = append(e.text, '}')
	case []string:
		e.text = append(e.text, '[')
		for i, item := range v {
			e.comma(i > 0)
			e.string(item)
		}
		e.text = append(e.text, ']')
	case []object:
		e.list(each(v, func(item object) object { return item }))
	case lazy:
		e.list(v)
	case flow.Kind:
		e.string(string(v))
	default:
		text, err := json.Marshal(v)
		if err != nil {
			panic(fmt.Sprintf("a reply holds a %T: %v", v, err))
		}
		e.text = append(e.text, text...)
	}
}

func (e *encoder) string(text string) {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	e.text = jsontree.AppendString(e.text, text)
}

func (e *encoder) comma(needed bool) {
	if needed {
		e.text = append(e.text, ',')
	}
}

func (e *encoder) member(comma bool, key string, value any) {
	e.comma(comma)
	e.string(key)
	e.text = append(e.text, ':')
	e.value(value)
}

func (e *encoder) object(o object) {
	first := len(e.keys)
	for key, value := range o {
		if value != nil {
			e.keys = append(e.keys, key)
		}
	}
	keys := e.keys[first:]
	slices.Sort(keys)
	e.text = append(e.text, '{')
	for i, key := range keys {
		e.member(i > 0, key, o[key])
	}
	e.text, e.keys = append(e.text, '}'), e.keys[:first]
}

func (e *encoder) list(items lazy) {
	const flushAt = 64 << 10
	e.text = append(e.text, '[')
	started := false
	items(func(item object) {
		e.comma(started)
		started = true
		if e.object(item); e.out != nil && len(e.text) > flushAt {
			e.flush()
		}
	})
	e.text = append(e.text, ']')
}
