package clickhouse

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/jsontree"
	"github.com/millrace/millrace/internal/sqlload"
)

// The days that Date32 and DateTime64 hold: 1900-01-01 to 2299-12-31.
const firstDay, lastDay = -25567, 120529

var (
	errNull       = errors.New("the type is not Nullable")
	errOutOfRange = errors.New("it is out of range")
)

// An encoder appends a value that has been fitted to its type. The server checks nothing in this format, and would
// wrap a number or a date that is out of range.
type encoder func(dst []byte, v record.Value) ([]byte, error)

type fitFor = func(*dialect.Type) sqlload.Fit

func (t *columnType) encoder(fitFor fitFor) encoder {
	encode := t.encodeScalar
	switch t.form {
	case formEnum:
		encode = t.enumEncoder()
	case formArray, formMap, formTuple:
		encode = t.nestedEncoder(fitFor)
	}
	return func(dst []byte, v record.Value) ([]byte, error) {
		switch {
		case t.nullable && v.IsNull():
			return append(dst, 1), nil
		case t.nullable:
			return encode(append(dst, 0), v)
		case v.IsMissing() && (t.form == formArray || t.form == formMap): // which cannot be Nullable
			return append(dst, 0), nil
		case v.IsNull():
			return dst, errNull
		}
		return encode(dst, v)
	}
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func (t *columnType) encodeScalar(dst []byte, v record.Value) ([]byte, error) {
	switch t.form {
	case formString, formJSON:
		return appendText(dst, v.Text()), nil
	case formFixedString:
		return append(append(dst, v.Text()...), make([]byte, t.size-len(v.Text()))...), nil
	case formBool:
		if v.Boolean() {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case formFloat:
		if t.size == 4 {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Double()))), nil
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Double())), nil
	case formUUID:
		id, _ := record.ParseUUID(v.Text())
		slices.Reverse(id[:8])
		slices.Reverse(id[8:])
		return append(dst, id[:]...), nil
	case formIP:
		return t.encodeAddress(dst, v)
	case formDate:
		if v.Days() < firstDay || v.Days() > lastDay {
			return dst, errOutOfRange
		}
		return t.appendInteger(dst, v.Days())
	case formInstant:
		seconds, nanos := v.Unix()
		perSecond := int64(math.Pow10(t.scale))
		if seconds < firstDay*86400 || seconds >= (lastDay+1)*86400 || seconds >= math.MaxInt64/perSecond {
			return dst, errOutOfRange
		}
		return t.appendInteger(dst, seconds*perSecond+int64(nanos)/(1e9/perSecond))
	}
	if v.Kind() == record.KindLong {
		return t.appendInteger(dst, v.Long())
	} else if n, small := v.Unscaled(); small {
		return t.appendInteger(dst, n)
	}
	return t.appendWide(dst, v.BigUnscaled())
}

func (t *columnType) appendInteger(dst []byte, n int64) ([]byte, error) {
	bits := 8 * t.size
	if t.signed && n>>(bits-1) != n>>63 || !t.signed && (n < 0 || n>>bits != 0) {
		return dst, errOutOfRange
	}
	for range t.size {
		dst, n = append(dst, byte(n)), n>>8
	}
	return dst, nil
}

func (t *columnType) appendWide(dst []byte, n *big.Int) ([]byte, error) {
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Add(n, t.modulus())
	}
	if n.Sign() < 0 || n.BitLen() > 8*t.size || t.signed && negative != (n.Bit(8*t.size-1) == 1) || !t.signed && negative {
		return dst, errOutOfRange
	}
	dst = append(dst, make([]byte, t.size)...)
	slices.Reverse(n.FillBytes(dst[len(dst)-t.size:]))
	return dst, nil
}

func (t *columnType) encodeAddress(dst []byte, v record.Value) ([]byte, error) {
	address, err := netip.ParseAddr(v.Text())
	if err != nil || address.Zone() != "" || t.size == 4 && !address.Is4() {
		return dst, errors.New("it is not such an address")
	}
	bytes := address.As16()
	if t.size == 4 {
		return append(dst, bytes[15], bytes[14], bytes[13], bytes[12]), nil
	}
	return append(dst, bytes[:]...), nil
}

func (t *columnType) enumEncoder() encoder {
	numbers := make(map[string]int64, len(t.labels))
	for n, label := range t.labels {
		numbers[label] = n
	}
	return func(dst []byte, v record.Value) ([]byte, error) {
		if n, known := numbers[v.Text()]; known {
			return t.appendInteger(dst, n)
		}
		return dst, errors.New("it is none of the labels")
	}
}

func (t *columnType) nestedEncoder(fitFor fitFor) encoder {
	parts := make([]encoder, len(t.parts))
	for i, part := range t.parts {
		described := part.dialectType()
		fit, encode := fitFor(&described), part.encoder(fitFor)
		parts[i] = func(dst []byte, v record.Value) (_ []byte, err error) {
			if !v.IsNull() {
				if v, err = fit(v); err != nil {
					return dst, err
				}
			}
			return encode(dst, v)
		}
	}
	return func(dst []byte, v record.Value) ([]byte, error) {
		values, err := t.partsOf(v)
		if err != nil {
			return dst, err
		}
		if t.form != formTuple {
			dst = binary.AppendUvarint(dst, uint64(len(values)/len(parts)))
		}
		for i, v := range values {
			if dst, err = parts[i%len(parts)](dst, v); err != nil {
				return dst, fmt.Errorf("%s in it: %w", v.Describe(), err)
			}
		}
		return dst, nil
	}
}

// partsOf lists the values in the order in which they are sent. Text is read as JSON.
func (t *columnType) partsOf(v record.Value) (values []record.Value, err error) {
	if v.Kind() == record.KindString {
		if tree, err := jsontree.Parse(v.Text()); err == nil {
			v = fromJSON(tree)
		}
	}
	hasMembers := v.Kind() == record.KindMap || v.Kind() == record.KindRecord
	switch {
	case v.Kind() == record.KindArray && (t.form == formArray || t.form == formTuple && len(v.Elements()) == len(t.parts)):
		return v.Elements(), nil
	case hasMembers && t.form == formMap:
		for name, member := range v.Members() {
			if !member.IsMissing() {
				values = append(values, record.String(name), member)
			}
		}
		return values, nil
	case hasMembers && t.form == formTuple:
		values = slices.Repeat([]record.Value{record.Missing()}, len(t.parts))
		for name, member := range v.Members() {
			if at := t.schema.Index(name); at >= 0 {
				values[at] = member
			} else if !member.IsMissing() {
				return nil, fmt.Errorf("the tuple has no member %s, only %s", name, strings.Join(t.schema.Names(), ", "))
			}
		}
		return values, nil
	}
	return nil, errors.New("it has another shape")
}

// fromJSON leaves numbers as text, which a fit reads exactly.
func fromJSON(tree *jsontree.Value) record.Value {
	var values []record.Value
	for i := range tree.Items {
		if tree.Kind == jsontree.Object {
			values = append(values, record.String(tree.Items[i].Key))
		}
		values = append(values, fromJSON(&tree.Items[i]))
	}
	switch tree.Kind {
	case jsontree.Null:
		return record.Null()
	case jsontree.Array:
		return record.Array(values)
	case jsontree.Object:
		return record.Map(values)
	}
	return record.String(tree.Text)
}
