package clickhouse

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

const (
	deepestType      = 32
	longestFixedText = 1 << 24
)

// A form is how the values of a type are laid out.
type form uint8

const (
	formUnknown form = iota
	formNothing
	formBool
	formInteger
	formFloat
	formDecimal
	formString
	formJSON
	formFixedString
	formEnum
	formUUID
	formIP
	formDate
	formInstant
	formArray
	formMap
	formTuple
)

// A columnType is a parsed type name.
type columnType struct {
	name     string
	form     form
	nullable bool
	// size is the bytes of a value, where that is fixed.
	size             int
	signed           bool
	precision, scale int
	labels           map[int64]string
	// parts are the element of an array, the key and value of a map, or the members of a tuple.
	parts []*columnType
	// schema names the members of a tuple.
	schema *record.Schema
}

// parseType gives formUnknown for what it cannot read, or what holds such a type.
func parseType(name string) *columnType {
	t, ok := parseNested(name, 0)
	if !ok {
		t = &columnType{}
	}
	t.name = name
	return t
}

func parseNested(name string, depth int) (*columnType, bool) {
	name = strings.TrimSpace(name)
	base, rest, _ := strings.Cut(name, "(")
	arguments := splitArguments(strings.TrimSuffix(rest, ")"))
	t := &columnType{name: name}
	switch base {
	case "Nullable", "LowCardinality", "SimpleAggregateFunction", "Array", "Map", "Tuple", "Nested":
		if depth == deepestType || len(arguments) == 0 {
			return nil, false
		}
		return t.withParts(base, arguments, depth+1)
	}
	return t, t.setScalar(base, arguments)
}

func (t *columnType) withParts(base string, arguments []string, depth int) (*columnType, bool) {
	if base == "SimpleAggregateFunction" {
		return parseNested(arguments[len(arguments)-1], depth)
	}
	var fields []record.Field
	for i, argument := range arguments {
		label, argument := cutLabel(argument)
		part, ok := parseNested(argument, depth)
		if !ok {
			return nil, false
		}
		if label == "" {
			label = "_" + strconv.Itoa(i+1)
		}
		t.parts, fields = append(t.parts, part), append(fields, record.Field{Name: label, Type: part.recordType(), Nullable: true})
	}
	switch base {
	case "Tuple":
		t.form, t.schema = formTuple, record.NewSchema(fields...)
		return t, true
	case "Nested":
		t.form, t.schema = formTuple, record.NewSchema(fields...)
		return &columnType{name: t.name, form: formArray, parts: []*columnType{t}}, true
	case "Map":
		t.form = formMap
		return t, len(t.parts) == 2
	case "Array":
		t.form = formArray
		return t, len(t.parts) == 1
	}
	inner := t.parts[0]
	inner.nullable = inner.nullable || base == "Nullable"
	return inner, len(t.parts) == 1
}

// cutLabel takes the name off a member of a tuple, if it has one.
func cutLabel(member string) (label, typeName string) {
	if end := syntax.TokenLength(member); member[0] == '`' && end > 1 {
		return unescape(member[1 : end-1]), member[end:]
	}
	if label, typeName, ok := strings.Cut(member, " "); ok && !strings.Contains(label, "(") {
		return label, typeName
	}
	return "", member
}

// splitArguments cuts at the commas that are outside quotes and parentheses. No argument is empty.
func splitArguments(text string) (arguments []string) {
	start, depth := 0, 0
	text += ","
	for i := 0; i < len(text); i += syntax.TokenLength(text[i:]) {
		switch {
		case text[i] == '(':
			depth++
		case text[i] == ')':
			depth--
		case text[i] == ',' && depth == 0:
			if argument := strings.TrimSpace(text[start:i]); argument != "" {
				arguments = append(arguments, argument)
			}
			start = i + 1
		}
	}
	return arguments
}

func (t *columnType) setScalar(base string, arguments []string) bool {
	number := func(i int) int {
		if i < len(arguments) {
			if n, err := strconv.Atoi(arguments[i]); err == nil {
				return n
			}
		}
		return -1
	}
	family := strings.TrimRight(base, "0123456789")
	bits, _ := strconv.Atoi(base[len(family):])
	t.size = bits / 8
	switch base {
	case "Int8", "Int16", "Int32", "Int64", "Int128", "Int256", "UInt8", "UInt16", "UInt32", "UInt64", "UInt128", "UInt256":
		t.form, t.signed = formInteger, family == "Int"
	case "Float32", "Float64":
		t.form = formFloat
	case "Decimal":
		t.form, t.signed, t.precision, t.scale, t.size = formDecimal, true, number(0), number(1), 4
		for _, most := range []int{9, 18, 38} {
			if t.precision > most {
				t.size *= 2
			}
		}
		return 0 <= t.scale && t.scale <= t.precision && 0 < t.precision && t.precision <= 76
	case "Nothing":
		t.form = formNothing
	case "Bool":
		t.form, t.size = formBool, 1
	case "String":
		t.form = formString
	case "JSON":
		t.form = formJSON
	case "FixedString":
		t.form, t.size = formFixedString, number(0)
		return 0 < t.size && t.size <= longestFixedText
	case "Enum8", "Enum16":
		t.form, t.signed = formEnum, true
		return t.setLabels(arguments)
	case "UUID":
		t.form, t.size = formUUID, 16
	case "IPv4":
		t.form, t.size = formIP, 4
	case "IPv6":
		t.form, t.size = formIP, 16
	case "Date":
		t.form, t.size = formDate, 2
	case "Date32":
		t.form, t.signed = formDate, true
	case "DateTime":
		t.form, t.size = formInstant, 4
	case "DateTime64":
		t.form, t.signed, t.scale = formInstant, true, number(0)
		return 0 <= t.scale && t.scale <= 9
	default:
		return false
	}
	return true
}

func (t *columnType) setLabels(arguments []string) bool {
	t.labels = make(map[int64]string, len(arguments))
	for _, argument := range arguments {
		end := syntax.TokenLength(argument)
		n, err := strconv.ParseInt(strings.TrimLeft(argument[end:], " ="), 10, 16)
		if err != nil || end < 2 {
			return false
		}
		t.labels[n] = unescape(argument[1 : end-1])
	}
	return true
}

// digits is the most that an integer of more than 63 bits can have.
func (t *columnType) digits() int { return map[int]int{8: 20, 16: 39, 32: 78}[t.size] }

func (t *columnType) isLong() bool { return t.size < 8 || t.size == 8 && t.signed }

func (t *columnType) recordType() record.Type {
	switch t.form {
	case formBool:
		return record.KindBoolean.Type()
	case formInteger:
		if !t.isLong() {
			return record.DecimalOf(t.digits(), 0)
		} else if t.size < 4 || t.size == 4 && t.signed {
			return record.KindInt.Type()
		}
		return record.KindLong.Type()
	case formFloat:
		if t.size == 4 {
			return record.KindFloat.Type()
		}
		return record.KindDouble.Type()
	case formDecimal:
		return record.DecimalOf(t.precision, t.scale)
	case formDate:
		return record.KindDate.Type()
	case formInstant:
		return record.Type{Kind: record.KindTimestamp, Scale: max(3, (t.scale+2)/3*3)}
	case formArray:
		return record.ArrayOf(t.parts[0].recordType())
	case formMap:
		return record.MapOf(t.parts[1].recordType())
	case formTuple:
		return record.RecordOf(t.schema)
	}
	return record.KindString.Type()
}

func (t *columnType) dialectType() dialect.Type {
	d := dialect.Type{Kind: dialect.Text, Name: t.name, HoldsNUL: true, Precision: t.precision, Scale: t.scale}
	switch t.form {
	case formBool:
		d.Kind = dialect.Boolean
	case formInteger:
		if d.Kind, d.Bits, d.Unsigned = dialect.Integer, 8*t.size, !t.signed; t.size > 8 {
			d.Kind, d.Bits, d.Precision = dialect.Decimal, 0, t.digits()
		}
	case formFloat:
		d.Kind, d.Bits, d.HoldsNaN, d.HoldsInfinity = dialect.Float, 8*t.size, true, true
	case formDecimal:
		d.Kind = dialect.Decimal
	case formString, formFixedString:
		d.HoldsBytes, d.Length, d.LengthInBytes = true, t.size, true
	case formJSON:
		d.Kind = dialect.JSON
	case formUUID:
		d.Kind = dialect.UUID
	case formDate:
		d.Kind = dialect.Date
	case formInstant:
		d.Kind = dialect.Instant
	case formArray, formMap, formTuple:
		d.Kind = dialect.Nested
	case formUnknown:
		d.Kind = dialect.Other
	}
	return d
}

func (t *columnType) unsupported(column, advice string) error {
	return fmt.Errorf("column %s has the type %.200s, which is not supported; %s", column, t.name, advice)
}
