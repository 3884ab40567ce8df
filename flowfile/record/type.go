package record

import (
	"fmt"
	"slices"
	"strings"
)

// Kind names a type of field or of value.
type Kind uint8

// The kinds. Those marked "type only" never appear on a Value: see Kind.Held.
const (
	KindNull Kind = iota
	KindBoolean
	KindByte  // type only
	KindShort // type only
	KindInt   // type only
	KindLong
	KindBigInt // type only
	KindFloat
	KindDouble
	KindDecimal
	KindString
	KindChar // type only
	KindEnum // type only
	KindUUID // type only
	KindBytes
	KindDate           // a calendar day
	KindTime           // a time of day
	KindTimestamp      // an instant
	KindLocalTimestamp // a day and a time of day, in no zone
	KindArray
	KindMap
	KindRecord
	KindChoice // type only
)

var kindNames = [...]string{
	"null", "boolean", "byte", "short", "int", "long", "bigint", "float", "double", "decimal",
	"string", "char", "enum", "uuid", "bytes", "date", "time", "timestamp", "local timestamp",
	"array", "map", "record", "choice",
}

func (k Kind) String() string { return kindNames[k] }

// Held returns the kind of the values that a field of kind k holds: long for
// the small integers, decimal for bigint, string for char, enum and uuid.
func (k Kind) Held() Kind {
	switch k {
	case KindByte, KindShort, KindInt:
		return KindLong
	case KindBigInt:
		return KindDecimal
	case KindChar, KindEnum, KindUUID:
		return KindString
	}
	return k
}

// IsNumber reports whether k is an integer, floating-point or decimal kind.
func (k Kind) IsNumber() bool { return KindByte <= k && k <= KindDecimal }

// IsTemporal reports whether k is a date, time or timestamp kind.
func (k Kind) IsTemporal() bool { return KindDate <= k && k <= KindLocalTimestamp }

// IsNested reports whether k is array, map or record.
func (k Kind) IsNested() bool { return KindArray <= k && k <= KindRecord }

// Type returns the plain type of that kind.
func (k Kind) Type() Type { return Type{Kind: k} }

// Type describes what a field may hold.
type Type struct {
	Kind Kind
	// NoNulls promises that no element of an array or a map is null.
	NoNulls bool
	// Precision is a decimal's count of digits; 0 admits any decimal of any scale.
	// On bytes it is, unless 0, how many of their last bits make up the value.
	Precision int
	// Scale is a decimal's digits after the point. On a time or timestamp it is
	// the digits of a second that a binary format must keep; 0 stands for 6.
	Scale int

	Element *Type    // of an array or a map
	Schema  *Schema  // of a record
	Choices []Type   // of a choice, in order of preference
	Symbols []string // of an enum
}

// DecimalOf returns the type of decimals with that precision and scale.
func DecimalOf(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// ArrayOf returns the type of arrays of element.
func ArrayOf(element Type) Type { return Type{Kind: KindArray, Element: &element} }

// MapOf returns the type of maps from strings to element.
func MapOf(element Type) Type { return Type{Kind: KindMap, Element: &element} }

// RecordOf returns the type of nested records of that schema.
func RecordOf(schema *Schema) Type { return Type{Kind: KindRecord, Schema: schema} }

// EnumOf returns the type that admits just these strings.
func EnumOf(symbols ...string) Type { return Type{Kind: KindEnum, Symbols: symbols} }

// ChoiceOf returns the type that admits any of the types. Nested choices are
// flattened and repeats dropped; a choice of one type is that type.
func ChoiceOf(types ...Type) Type {
	var choices []Type
	for _, t := range types {
		for _, option := range t.Options() {
			if !slices.ContainsFunc(choices, option.Equal) {
				choices = append(choices, option)
			}
		}
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return Type{Kind: KindChoice, Choices: choices}
}

// Options returns a choice's types, or else t alone.
func (t Type) Options() []Type {
	if t.Kind == KindChoice {
		return t.Choices
	}
	return []Type{t}
}

// Equal reports whether both admit the same values.
func (t Type) Equal(other Type) bool { return t.equal(other, nil) }

func (t Type) equal(other Type, comparing [][2]*Schema) bool {
	if t.Kind != other.Kind || t.NoNulls != other.NoNulls || t.Precision != other.Precision || t.Scale != other.Scale {
		return false
	}
	switch t.Kind {
	case KindArray, KindMap:
		return t.Element.equal(*other.Element, comparing)
	case KindRecord:
		return t.Schema.equal(other.Schema, comparing)
	case KindChoice:
		return slices.EqualFunc(t.Choices, other.Choices, func(a, b Type) bool { return a.equal(b, comparing) })
	}
	return slices.Equal(t.Symbols, other.Symbols)
}

// String names the type, for messages.
func (t Type) String() string {
	switch {
	case t.Kind == KindDecimal && t.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == KindArray || t.Kind == KindMap:
		return t.Kind.String() + " of " + t.Element.String()
	case t.Kind == KindEnum:
		return "enum(" + strings.Join(t.Symbols, ",") + ")"
	case t.Kind == KindChoice:
		names := make([]string, len(t.Choices))
		for i, choice := range t.Choices {
			names[i] = choice.String()
		}
		return strings.Join(names, " or ")
	}
	return t.Kind.String()
}
