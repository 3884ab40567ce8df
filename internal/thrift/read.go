package thrift

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	mostBytes = 512 << 20
	mostDepth = 32
	// mostValues bounds the values outside packed lists, which take far more memory than they do bytes.
	mostValues = 1 << 20
)

var errNotThrift = errors.New("the reply is not in Thrift's binary protocol")

// ErrUnknownMethod leaves the connection fit for other calls.
var ErrUnknownMethod = errors.New("the server does not have the call")

// unknownMethod is the type of that exception.
const unknownMethod = 1

// ReadReply reads the answer to a call and returns its result. Packed lists point into buffer, which it reuses and grows.
func ReadReply(from *bufio.Reader, sequence int32, buffer *[]byte) (Struct, error) {
	r := reader{from: from, kept: (*buffer)[:0]}
	defer func() { *buffer = r.kept }()
	head := uint32(r.integer(I32))
	if r.err == nil && head&versionMask != version1 {
		return nil, errNotThrift
	}
	method, answered := r.text(), r.integer(I32)
	result := r.fields(0)
	switch {
	case r.err != nil:
		return nil, r.err
	case head&messageMask == exception && Get[int32](result, 2) == unknownMethod:
		return nil, fmt.Errorf("%w %.40s", ErrUnknownMethod, method)
	case head&messageMask == exception:
		return nil, fmt.Errorf("the server could not take the call %.40s: %.500s", method, Get[string](result, 1))
	case head&messageMask != reply || answered != int64(sequence):
		return nil, errors.New("the server answered another call")
	}
	return result.Struct(0), nil
}

// After an error, a reader returns zeros.
type reader struct {
	from   *bufio.Reader
	kept   []byte
	values int
	err    error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// take grows its buffer as bytes arrive, and not by what a length claims.
func (r *reader) take(count int) []byte {
	const step = 1 << 20
	start := len(r.kept)
	if count > mostBytes-start {
		r.fail(fmt.Errorf("the reply is larger than %d MB", mostBytes>>20))
	}
	for r.err == nil && len(r.kept) < start+count {
		at, size := len(r.kept), min(start+count-len(r.kept), step)
		r.kept = slices.Grow(r.kept, size)[:at+size]
		if _, r.err = io.ReadFull(r.from, r.kept[at:]); errors.Is(r.err, io.EOF) {
			r.err = io.ErrUnexpectedEOF // EOF would be taken for the end of a result.
		}
	}
	return r.kept[start:]
}

func (r *reader) integer(t Type) int64 {
	if bytes := r.take(t.width()); r.err == nil {
		return Signed(bytes)
	}
	return 0
}

func (r *reader) size() int {
	bytes := r.take(4)
	if r.err != nil {
		return 0
	}
	return int(min(binary.BigEndian.Uint32(bytes), mostBytes+1))
}

func (r *reader) text() string { return string(r.take(r.size())) }

func (r *reader) fields(depth int) Struct {
	s := Struct{}
	for t := Type(r.integer(Byte)); t != stop; t = Type(r.integer(Byte)) {
		id := int16(r.integer(I16))
		s[id] = r.value(t, depth+1)
	}
	return s
}

func (r *reader) value(t Type, depth int) any {
	if r.values++; depth > mostDepth || r.values > mostValues {
		r.fail(errors.New("the reply is nested too deeply or has too many parts"))
		return nil
	}
	switch t {
	case Bool:
		return r.integer(t) != 0
	case Byte:
		return int8(r.integer(t))
	case I16:
		return int16(r.integer(t))
	case I32:
		return int32(r.integer(t))
	case I64:
		return r.integer(t)
	case Double:
		if bytes := r.take(8); r.err == nil {
			return Float(bytes)
		}
	case String:
		return r.text()
	case structType:
		return r.fields(depth)
	case mapType:
		return r.pairs(depth)
	case listType, setType:
		return r.list(depth)
	}
	r.fail(errNotThrift)
	return nil
}

func (r *reader) pairs(depth int) map[string]any {
	keys, values, pairs := Type(r.integer(Byte)), Type(r.integer(Byte)), map[string]any{}
	for count := r.size(); count > 0 && r.err == nil; count-- {
		key, _ := r.value(keys, depth+1).(string)
		pairs[key] = r.value(values, depth+1)
	}
	return pairs
}

func (r *reader) list(depth int) any {
	t, count := Type(r.integer(Byte)), r.size()
	start := len(r.kept)
	switch {
	case t.width() > 0:
		r.take(int(min(int64(count)*int64(t.width()), mostBytes+1)))
	case t == String:
		for i := 0; i < count && r.err == nil; i++ {
			r.take(r.size())
		}
	default:
		var structs []Struct
		for ; count > 0 && r.err == nil; count-- {
			element, _ := r.value(t, depth+1).(Struct)
			structs = append(structs, element)
		}
		return structs
	}
	return Packed{Type: t, Len: count, data: r.kept[start:]}
}
