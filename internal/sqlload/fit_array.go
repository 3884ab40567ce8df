package sqlload

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/jsontree"
)

var errNotArray = errors.New("it is not an array")

// array spells an array as a PostgreSQL literal. Text may be such a literal already, or a JSON array.
func (f *fitter) array(t *dialect.Type) fit {
	element, asText := f.fitFor(t.Element), f.text(t)
	types := sync.OnceValue(pgtype.NewMap)
	var literal []byte
	return func(v record.Value) (record.Value, error) {
		if v.Kind() == record.KindString {
			if isBlank(v) {
				return record.Null(), nil
			}
			if tree, err := jsontree.Parse(v.Text()); err == nil && tree.Kind == jsontree.Array {
				v = fromJSON(tree, t.Element.Kind == dialect.JSON)
			} else if err := checkLiteral(types(), v.Bytes(), element, t.Element); err != nil {
				return v, err
			} else {
				return asText(v)
			}
		}
		if v.Kind() != record.KindArray {
			return v, errNotArray
		}
		var err error
		literal, err = appendArray(literal[:0], v, element, t.Element)
		return record.StringBytes(f.arena.CopyBytes(literal)), err
	}
}

// checkLiteral refuses a literal with an element that the database would round or cut.
func checkLiteral(types *pgtype.Map, literal []byte, element fit, t *dialect.Type) error {
	if t.Kind == dialect.Binary || t.Kind == dialect.Other && len(t.Parts) == 0 {
		return nil
	}
	var parsed pgtype.Array[*string]
	if types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, literal, &parsed) != nil {
		return errNotArray
	}
	for i, text := range parsed.Elements {
		if text == nil {
			continue
		}
		if _, err := element(record.String(*text)); err != nil {
			return fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return nil
}

func fromJSON(array *jsontree.Value, elementsAreJSON bool) record.Value {
	elements := make([]record.Value, len(array.Items))
	for i := range array.Items {
		switch item := &array.Items[i]; {
		case item.Kind == jsontree.Null:
		case item.Kind == jsontree.Array && !elementsAreJSON:
			elements[i] = fromJSON(item, false)
		case item.Kind == jsontree.String && !elementsAreJSON:
			elements[i] = record.String(item.Text)
		default:
			elements[i] = record.String(string(item.Append(nil)))
		}
	}
	return record.Array(elements)
}

func appendArray(dst []byte, array record.Value, element fit, t *dialect.Type) ([]byte, error) {
	dst = append(dst, '{')
	for i, v := range array.Elements() {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		switch {
		case v.IsNull():
			dst = append(dst, "NULL"...)
		case v.Kind() == record.KindArray && t.Kind != dialect.JSON:
			dst, err = appendArray(dst, v, element, t)
		default:
			if v, err = element(v); err == nil {
				dst = appendElement(dst, v)
			}
		}
		if err != nil {
			return dst, fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return append(dst, '}'), nil
}

func appendElement(dst []byte, v record.Value) []byte {
	if v.IsNull() {
		return append(dst, "NULL"...)
	}
	dst = append(dst, '"')
	switch v.Kind() {
	case record.KindString:
		text := v.Text()
		for at := strings.IndexAny(text, `"\`); at >= 0; at = strings.IndexAny(text, `"\`) {
			dst, text = append(append(dst, text[:at]...), '\\', text[at]), text[at+1:]
		}
		dst = append(dst, text...)
	case record.KindBytes:
		dst = hex.AppendEncode(append(dst, `\\x`...), v.Bytes())
	case record.KindTime:
		dst = appendClock(dst, v.SinceMidnight())
	default:
		dst = v.AppendText(dst)
	}
	return append(dst, '"')
}
