// Package thrift writes calls and reads replies in Thrift's binary protocol, without generated code.
package thrift

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
)

// A Type is the code by which the protocol announces a value.
type Type byte

// The types.
const (
	stop       Type = 0
	Bool       Type = 2
	Byte       Type = 3
	Double     Type = 4
	I16        Type = 6
	I32        Type = 8
	I64        Type = 10
	String     Type = 11
	structType Type = 12
	mapType    Type = 13
	setType    Type = 14
	listType   Type = 15
)

const (
	version1                 = 0x80010000
	call, reply, exception   = 1, 2, 3
	versionMask, messageMask = 0xffff0000, 0xff
)

// A Struct holds fields by their numbers. A field is a bool, an int8, int16, int32 or int64, a float64, a string, a
// Struct, a []Struct, a Packed or a map[string]any. Its getters return zero for a field that is absent or of another type.
type Struct map[int16]any

// Struct follows a path of fields.
func (s Struct) Struct(path ...int16) Struct {
	for _, id := range path {
		s, _ = s[id].(Struct)
	}
	return s
}

// Get returns a field of a Struct.
func Get[T any](s Struct, id int16) T {
	value, _ := s[id].(T)
	return value
}

// Packed is a list of numbers, booleans or strings as it was sent, which spares an allocation for each.
type Packed struct {
	Type Type
	Len  int
	data []byte
}

// Next takes the first element off a list that has one. A number comes in big-endian order.
func (p *Packed) Next() []byte {
	start, end := 0, p.Type.width()
	if p.Type == String {
		start, end = 4, 4+int(binary.BigEndian.Uint32(p.data))
	}
	element := p.data[start:end:end]
	p.data = p.data[end:]
	p.Len--
	return element
}

// Signed reads an integer of any width.
func Signed(bytes []byte) int64 {
	n := int64(int8(bytes[0]))
	for _, b := range bytes[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// Float reads a Double.
func Float(bytes []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(bytes)) }

// width is 0 for a type whose values differ in size.
func (t Type) width() int {
	switch t {
	case Bool, Byte:
		return 1
	case I16:
		return 2
	case I32:
		return 4
	case I64, Double:
		return 8
	}
	return 0
}

// AppendCall encodes a call. Its arguments may hold structs, strings, booleans, doubles and the wider integers.
func AppendCall(dst []byte, method string, sequence int32, arguments Struct) ([]byte, error) {
	dst = appendString(binary.BigEndian.AppendUint32(dst, version1|call), method)
	return appendStruct(binary.BigEndian.AppendUint32(dst, uint32(sequence)), arguments)
}

func appendString(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}

func appendStruct(dst []byte, s Struct) (_ []byte, err error) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		head := func(t Type) []byte { return append(dst, byte(t), byte(id>>8), byte(id)) }
		switch v := s[id].(type) {
		case bool:
			if dst = append(head(Bool), 0); v {
				dst[len(dst)-1] = 1
			}
		case int32:
			dst = binary.BigEndian.AppendUint32(head(I32), uint32(v))
		case int64:
			dst = binary.BigEndian.AppendUint64(head(I64), uint64(v))
		case float64:
			dst = binary.BigEndian.AppendUint64(head(Double), math.Float64bits(v))
		case string:
			dst = appendString(head(String), v)
		case Struct:
			if dst, err = appendStruct(head(structType), v); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("field %d of a call cannot be a %T", id, v)
		}
	}
	return append(dst, byte(stop)), nil
}
