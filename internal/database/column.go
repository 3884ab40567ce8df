package database

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/javatime"
)

// A Column turns the values of one column of a result into record values.
type Column struct {
	Name string
	// Type is the most exact type for the column; Precision 0 marks a decimal that declares none.
	Type record.Type
	// Irregular says that the server may hold values outside Type, such as NaN or a zero date.
	Irregular bool

	spelling spelling
	element  *Column // of an array
	bits     int     // of a bitsOrDigits column
	// zone is that of instants that are printed without an offset, if it is not UTC.
	zone           *time.Location
	zeroDateIsNull bool
	nulled         int64
	// dynamic marks a column whose every value has a type of its own, as in SQLite.
	dynamic bool

	asText  bool // decimals, dates and times stay text
	open    bool // Type stands in for a decimal without precision
	extra   []record.Type
	widened bool
}

// spelling names the ways in which servers print a value unlike the usual one of its kind.
type spelling uint8

const (
	usual        spelling = iota
	hexBytes              // \x6869
	currency              // -$1,234.50
	bitsOrDigits          // BIT(n) as its bytes or as a decimal number
	zeroFilled            // 0012.50
)

func (c *Column) prepare(reading Reading) {
	kind := c.Type.Kind
	c.asText = !reading.Typed && (kind == record.KindDecimal || kind.IsTemporal())
	if kind == record.KindDecimal && c.Type.Precision == 0 && reading.OpenDecimal.Precision > 0 {
		c.Type, c.open = reading.OpenDecimal, true
	}
	if c.element != nil {
		c.element.prepare(Reading{Typed: reading.Typed, OpenDecimal: reading.OpenDecimal})
		c.Type = record.ArrayOf(c.element.fieldType())
	}
	switch {
	case reading.Stable && c.dynamic:
		c.extra = []record.Type{record.KindLong.Type(), record.KindDouble.Type(), record.KindString.Type(), record.KindBytes.Type()}
	case reading.Stable && c.Irregular:
		c.extra = []record.Type{record.KindString.Type()}
	}
}

func (c *Column) fieldType() record.Type {
	own := c.Type
	if c.asText {
		own = record.KindString.Type()
	}
	return record.ChoiceOf(append([]record.Type{own}, c.extra...)...)
}

// Admit returns v, after widening the column's type if that cannot express v's kind.
func (c *Column) Admit(v record.Value) record.Value {
	if c.asText && v.Kind() == record.KindString || !c.asText && c.Type.Admits(v) {
		return v
	}
	for i := range c.extra {
		if c.extra[i].Kind == v.Kind() {
			return v
		}
	}
	c.extra, c.widened = append(c.extra, v.Kind().Type()), true
	return v
}

// FromText reads a value as its server prints it. The result may share text, which it may also overwrite.
func (c *Column) FromText(text []byte, arena *record.Arena) (record.Value, error) {
	switch c.Type.Kind {
	case record.KindString:
		return record.StringBytes(text), nil
	case record.KindInt, record.KindLong:
		n, err := strconv.ParseInt(record.StringBytes(text).Text(), 10, 64)
		return record.Long(n), c.blame(err)
	case record.KindFloat:
		f, err := strconv.ParseFloat(record.StringBytes(text).Text(), 32)
		return record.Float(float32(f)), c.blame(err)
	case record.KindDouble:
		f, err := strconv.ParseFloat(record.StringBytes(text).Text(), 64)
		return record.Double(f), c.blame(err)
	case record.KindBoolean:
		return record.Boolean(len(text) > 0 && text[0] != 'f' && text[0] != '0' && text[0] != 0), nil
	case record.KindBytes:
		if c.spelling == bitsOrDigits {
			return c.bitExpression(text, arena)
		}
		if c.spelling != hexBytes {
			return record.Bytes(text), nil
		}
		digits, ok := bytes.CutPrefix(text, []byte(`\x`))
		if !ok {
			return record.Value{}, c.blame(errors.New("bytea_output must be hex"))
		}
		n, err := hex.Decode(text, digits)
		return record.Bytes(text[:n]), c.blame(err)
	case record.KindDecimal:
		return c.decimal(text, arena), nil
	case record.KindArray:
		return c.array(text, arena)
	}
	if v, ok := record.ParseTemporal(text); ok {
		return c.temporal(v, arena), nil
	}
	return c.irregularTemporal(text), nil
}

func (c *Column) blame(err error) error {
	if err != nil {
		return fmt.Errorf("column %s: %w", c.Name, err)
	}
	return nil
}

func (c *Column) decimal(text []byte, arena *record.Arena) record.Value {
	switch c.spelling {
	case currency:
		text = currencyDigits(text, c.Type.Scale, arena)
	case zeroFilled:
		for len(text) > 1 && text[0] == '0' && text[1] != '.' {
			text = text[1:]
		}
	}
	if c.asText {
		return record.StringBytes(text)
	}
	v, ok := record.ParseDecimal(text)
	if ok && c.Type.Precision == 0 {
		return v
	}
	// Without a declared scale, even a trailing zero is part of the value.
	if ok && v.Scale() != c.Type.Scale && (!c.open || v.Scale() < c.Type.Scale) {
		v, ok = v.Rescale(c.Type.Scale)
	}
	surelyShort := len(text)+c.Type.Scale <= c.Type.Precision // spares counting the digits
	if ok && v.Scale() == c.Type.Scale && (surelyShort || v.Precision() <= c.Type.Precision) {
		return v
	}
	return c.Admit(record.StringBytes(text))
}

// currencyDigits keeps the sign and the digits of an amount, however its locale spells it.
func currencyDigits(text []byte, scale int, arena *record.Arena) []byte {
	var amount int64 // Counted downwards, since the least amount has no positive twin.
	for _, b := range text {
		if b-'0' <= 9 {
			amount = amount*10 - int64(b-'0')
		}
	}
	if !bytes.ContainsAny(text, "-(") {
		amount = -amount
	}
	var buffer [32]byte
	return arena.CopyBytes(record.Decimal(amount, scale).AppendPlain(buffer[:0]))
}

// temporal presents a valid date or time in the way that the column asks for.
func (c *Column) temporal(v record.Value, arena *record.Arena) record.Value {
	if v.Kind() == record.KindLocalTimestamp && c.Type.Kind == record.KindTimestamp {
		if c.zone == nil {
			v = record.Timestamp(v.Unix())
		} else {
			v = record.FromTime(record.KindTimestamp, javatime.AtWall(v.Time(), c.zone))
		}
	}
	if c.asText {
		var buffer [48]byte
		return record.StringBytes(arena.CopyBytes(appendTemporal(buffer[:0], v)))
	}
	return v
}

// appendTemporal spells a value as JDBC does, and an instant in UTC with that offset.
func appendTemporal(dst []byte, v record.Value) []byte {
	t := v.Time()
	if v.Kind() != record.KindTime {
		year, month, day := t.Date()
		dst = appendDate(dst, year, int(month), day)
		if v.Kind() == record.KindDate {
			return dst
		}
		dst = append(dst, ' ')
	}
	hour, minute, second := t.Clock()
	dst = appendClock(dst, hour, minute, second, t.Nanosecond())
	if t.Nanosecond() == 0 && v.Kind() != record.KindTime {
		dst = append(dst, ".0"...)
	}
	if v.Kind() == record.KindTimestamp {
		dst = append(dst, "+00:00"...)
	}
	return dst
}

func appendDate(dst []byte, year, month, day int) []byte {
	dst = append(appendPair(appendPair(dst, year/100), year%100), '-')
	return appendPair(append(appendPair(dst, month), '-'), day)
}

func appendClock(dst []byte, hour, minute, second, nanos int) []byte {
	dst = append(appendPair(append(appendPair(dst, hour), ':'), minute), ':')
	dst = appendPair(dst, second)
	if nanos > 0 {
		dst = append(dst, '.')
	}
	for unit := int(time.Second / 10); nanos > 0; unit /= 10 {
		dst, nanos = append(dst, byte('0'+nanos/unit)), nanos%unit
	}
	return dst
}

// appendPair writes n with two digits at least.
func appendPair(dst []byte, n int) []byte {
	if n > 99 {
		return strconv.AppendInt(dst, int64(n), 10)
	}
	return append(dst, byte('0'+n/10), byte('0'+n%10))
}

// irregularTemporal keeps the text of what is no day of the years 0 to 9999, or no time of day.
func (c *Column) irregularTemporal(text []byte) record.Value {
	if c.zeroDateIsNull && bytes.HasPrefix(text, []byte("0000-00-00")) {
		c.nulled++
		return record.Null()
	}
	return c.Admit(record.StringBytes(text))
}

// TemporalType keeps milliseconds where they suffice, as NiFi does, and otherwise microseconds.
func TemporalType(kind record.Kind, fractionDigits int) record.Type {
	if fractionDigits >= 0 && fractionDigits <= 3 {
		return record.Type{Kind: kind, Scale: 3}
	}
	return record.Type{Kind: kind, Scale: 6}
}

// Present gives a value of the column's kind the form that the reading asks for. It serves drivers that receive
// values and not text. The result may point into arena.
func (c *Column) Present(v record.Value, arena *record.Arena) record.Value {
	switch {
	case v.Kind().IsTemporal():
		return c.temporal(v, arena)
	case v.Kind() == record.KindDecimal && (c.asText || c.open):
		var buffer [80]byte
		return c.decimal(arena.CopyBytes(v.AppendPlain(buffer[:0])), arena)
	}
	return v
}

// ArrayColumn describes a column of arrays.
func ArrayColumn(name string, element Column) Column {
	return Column{Name: name, Type: record.ArrayOf(element.Type), element: &element}
}

// Element describes the elements of an ArrayColumn.
func (c *Column) Element() *Column { return c.element }
