package hive

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/jsontree"
	"github.com/millrace/millrace/internal/sqlload"
)

// A speller appends a value as an expression of one type.
type speller func(dst []byte, v record.Value) ([]byte, error)

// spelling makes the spellers for a server.
type spelling struct {
	product product
	fitFor  func(*dialect.Type) sqlload.Fit
}

// of fits the values that lie inside another. The loader has fitted the rest.
func (s spelling) of(t *dialect.Type, inside bool) (speller, error) {
	switch {
	case t.Kind == dialect.Other, t.Kind == dialect.Nested && s.product != spark:
		return nil, fmt.Errorf("values of type %s cannot be written to this server; load them into a string column", t.Name)
	case t.Kind == dialect.Nested:
		return s.nested(t.Name)
	}
	cast, fit := t.Name, s.fitFor(t)
	if t.Kind == dialect.Boolean || t.Kind == dialect.Integer || t.Kind == dialect.Text && (t.Length == 0 || s.product != impala) {
		cast = ""
	}
	return func(dst []byte, v record.Value) (_ []byte, err error) {
		if inside && !v.IsNull() {
			if v, err = fit(v); err != nil {
				return nil, err
			}
		}
		if s.product == spark {
			return appendForSpark(dst, v, t, cast), nil
		}
		return appendLiteral(dst, v, cast), nil
	}, nil
}

// appendForSpark uses Spark's typed literals where it has them, since planning a cast for each value takes it longer.
func appendForSpark(dst []byte, v record.Value, t *dialect.Type, cast string) []byte {
	switch {
	case v.Kind() == record.KindDecimal && t.Kind == dialect.Decimal && v.Scale() <= t.Scale:
		return append(v.AppendPlain(dst), "BD"...)
	case v.Kind().IsTemporal():
		return appendLiteral(append(append(dst, t.Name...), ' '), v, "")
	}
	return appendLiteral(dst, v, cast)
}

// nested builds an array, a map or a struct from its parts, so that each is checked as a column's value would be.
func (s spelling) nested(name string) (speller, error) {
	base, parts := nestedParts(name)
	fields, spellers := make([]string, len(parts)), make([]speller, len(parts))
	for i, part := range parts {
		if base == "struct" {
			fields[i], part, _ = strings.Cut(part, ":")
		}
		t := s.product.columnType(part)
		var err error
		if spellers[i], err = s.of(&t, true); err != nil {
			return nil, err
		}
	}
	var contents speller
	switch {
	case base == "array" && len(parts) == 1:
		contents = arrayOf(spellers[0])
	case base == "map" && len(parts) == 2:
		contents = mapOf(spellers[0], spellers[1])
	case base == "struct" && len(parts) > 0:
		base, contents = "named_struct", structOf(fields, spellers)
	default:
		return nil, fmt.Errorf("the type %s is not understood", name)
	}
	return func(dst []byte, v record.Value) (_ []byte, err error) {
		if v.Kind() == record.KindString {
			if v, err = parseJSON(v.Text()); err != nil {
				return nil, err
			}
		}
		if v.IsNull() {
			return append(dst, "NULL"...), nil
		}
		if (base == "array") != (v.Kind() == record.KindArray) || !v.Kind().IsNested() {
			return nil, fmt.Errorf("%s does not have the shape of %s", v.Describe(), name)
		}
		if dst, err = contents(append(append(dst, base...), '('), v); err != nil {
			return nil, err
		}
		return append(dst, ')'), nil
	}, nil
}

// separated puts a comma after any earlier argument of a call.
func separated(dst []byte) []byte {
	if dst[len(dst)-1] == '(' {
		return dst
	}
	return append(dst, ',')
}

func arrayOf(element speller) speller {
	return func(dst []byte, v record.Value) (_ []byte, err error) {
		for _, item := range v.Elements() {
			if dst, err = element(separated(dst), item); err != nil {
				return nil, err
			}
		}
		return dst, nil
	}
}

func mapOf(key, value speller) speller {
	return func(dst []byte, v record.Value) (_ []byte, err error) {
		for name, member := range v.Members() {
			if member.IsMissing() {
				continue
			}
			if dst, err = key(separated(dst), record.String(name)); err == nil {
				dst, err = value(separated(dst), member)
			}
			if err != nil {
				return nil, err
			}
		}
		return dst, nil
	}
}

func structOf(fields []string, spellers []speller) speller {
	return func(dst []byte, v record.Value) (_ []byte, err error) {
		values := make([]record.Value, len(fields))
		for name, member := range v.Members() {
			if at := slices.IndexFunc(fields, func(field string) bool { return strings.EqualFold(field, name) }); at >= 0 && values[at].IsNull() {
				values[at] = member
			} else if !member.IsNull() {
				return nil, fmt.Errorf("the struct has no field for %q", name)
			}
		}
		for i, field := range fields {
			if dst, err = spellers[i](separated(appendQuoted(separated(dst), field)), values[i]); err != nil {
				return nil, fmt.Errorf("field %s: %w", field, err)
			}
		}
		return dst, nil
	}
}

// parseJSON reads one level. What lies deeper stays text, which the speller of its own type reads.
func parseJSON(text string) (record.Value, error) {
	if strings.TrimSpace(text) == "" {
		return record.Null(), nil
	}
	tree, err := jsontree.Parse(text)
	if err != nil || !tree.IsContainer() {
		return record.Null(), errors.Join(errors.New("it is not a JSON array or object"), err)
	}
	var values []record.Value
	for i := range tree.Items {
		item := &tree.Items[i]
		if tree.Kind == jsontree.Object {
			values = append(values, record.String(item.Key))
		}
		switch {
		case item.Kind == jsontree.Null:
			values = append(values, record.Null())
		case item.IsContainer():
			values = append(values, record.String(item.String()))
		default:
			values = append(values, record.String(item.Text))
		}
	}
	if tree.Kind == jsontree.Object {
		return record.Map(values), nil
	}
	return record.Array(values), nil
}
