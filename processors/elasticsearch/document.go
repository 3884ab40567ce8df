package elasticsearch

import (
	"errors"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/javatime"
	"github.com/millrace/millrace/internal/jsontree"
)

const timestampField = "@timestamp"

var errNotObject = errors.New("it is not a JSON object")

// A suppression says which members are left out of a document.
type suppression uint8

const (
	suppressNothing suppression = iota
	suppressMissing
	suppressNull
	suppressEmpty // null, "", [] and {}
)

func suppressionProperty(field *suppression, key string) *flowfile.Property {
	return flowfile.Choice(field, key,
		flowfile.Opt("never-suppress", suppressNothing).Display("Never Suppress"), flowfile.Opt("always-suppress", suppressEmpty).Display("Always Suppress"),
	).Doc("Whether fields that are null, empty text, an empty array or an empty object are left out of documents.")
}

func dropEmpty(v *jsontree.Value) {
	for i := range v.Items {
		dropEmpty(&v.Items[i])
	}
	if v.Kind == jsontree.Object {
		v.DeleteFunc(func(_ int, member *jsontree.Value) bool { return member.Text == "" && len(member.Items) == 0 })
	}
}

func valueAt(v *jsontree.Value, path ...string) *jsontree.Value {
	for _, name := range path {
		if v == nil || v.Kind != jsontree.Object {
			return nil
		}
		v = v.Get(name)
	}
	return v
}

// textAt is the string, number or boolean at a path, or "".
func textAt(v *jsontree.Value, path ...string) string {
	if v = valueAt(v, path...); v == nil {
		return ""
	}
	return v.Text
}

// removeAt also removes the objects on the way that it leaves empty. The path must lead to a value.
func removeAt(v *jsontree.Value, path []string) {
	if len(path) > 1 {
		inner := v.Get(path[0])
		if removeAt(inner, path[1:]); len(inner.Items) > 0 {
			return
		}
	}
	v.DeleteFunc(func(_ int, member *jsontree.Value) bool { return member.Key == path[0] })
}

// splitFieldPath cuts at each /. A backslash protects a / or a backslash.
func splitFieldPath(path string) []string {
	var names []string
	var name []byte
	for i := 0; i < len(path); i++ {
		switch {
		case path[i] == '/':
			names, name = append(names, string(name)), nil
			continue
		case strings.HasPrefix(path[i:], `\/`), strings.HasPrefix(path[i:], `\\`):
			i++
		}
		name = append(name, path[i])
	}
	return append(names, string(name))
}

// parseObject returns a JSON object on one line, or nil for an empty one or for no text.
func parseObject(text string, longestString int64) ([]byte, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	v, err := (&jsontree.Parser{Options: jsontree.Options{MaxStringLength: int(longestString)}}).Parse(text)
	switch {
	case err != nil:
		return nil, err
	case v.Kind != jsontree.Object:
		return nil, errNotObject
	case len(v.Items) == 0:
		return nil, nil
	}
	return v.Append(nil), nil
}

// A spelling is how records become documents.
type spelling struct {
	suppression           suppression
	date, time, timestamp *javatime.Layout
	// epoch spells what has no format as milliseconds since 1970, and not as text.
	epoch bool
}

func formatProperty(field **javatime.Layout, key, fallback string) *flowfile.Property {
	return flowfile.Parsed(field, key, func(pattern string) (*javatime.Layout, error) {
		return javatime.Compile(pattern, javatime.DateTimeFormatter)
	}).Env().Doc("A Java pattern for such fields. By default they are written as " + fallback + ".")
}

func (s *spelling) append(dst []byte, v record.Value) []byte {
	switch kind := v.Kind(); {
	case kind == record.KindRecord || kind == record.KindMap:
		return s.appendMembers(append(dst, '{'), v)
	case kind == record.KindArray:
		dst = append(dst, '[')
		for i, element := range v.Elements() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = s.append(dst, element)
		}
		return append(dst, ']')
	case kind.IsTemporal():
		return s.appendTemporal(dst, v)
	}
	return v.AppendJSON(dst)
}

// appendMembers continues an open object, and closes it.
func (s *spelling) appendMembers(dst []byte, v record.Value) []byte {
	for name, member := range v.Members() {
		if member.IsNull() && s.suppression >= suppressNull || member.IsMissing() && s.suppression == suppressMissing {
			continue
		}
		before := len(dst)
		if dst[before-1] != '{' {
			dst = append(dst, ',')
		}
		dst = append(record.AppendJSONString(dst, name), ':')
		start := len(dst)
		if dst = s.append(dst, member); s.suppression == suppressEmpty && len(dst) == start+2 && strings.IndexByte(`"[{`, dst[start]) >= 0 {
			dst = dst[:before]
		}
	}
	return append(dst, '}')
}

func (s *spelling) appendTemporal(dst []byte, v record.Value) []byte {
	t, layout, fallback := v.Time(), s.timestamp, time.DateTime+".999999999"
	switch v.Kind() {
	case record.KindDate:
		layout, fallback = s.date, time.DateOnly
	case record.KindTime:
		layout, fallback = s.time, time.TimeOnly+".999999999"
	case record.KindTimestamp:
		t = t.Local()
	}
	if layout != nil {
		if v.Kind() != record.KindTimestamp && javatime.AtWall(t, time.Local).Hour() == t.Hour() {
			t = javatime.AtWall(t, time.Local) // so that a pattern's offset is true
		}
		return appendStamp(dst, layout.Format(t))
	}
	if s.epoch {
		if millis, ok := new(record.Converter).Epoch(v); ok {
			return millis.AppendJSON(dst)
		}
	}
	return record.AppendJSONString(dst, t.Format(fallback))
}

// appendStamp writes a time that is all digits as a number.
func appendStamp(dst []byte, text string) []byte {
	if jsontree.IsNumber(text) && !strings.ContainsAny(text, ".eE") {
		return append(dst, text...)
	}
	return record.AppendJSONString(dst, text)
}
