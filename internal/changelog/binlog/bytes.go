package binlog

import (
	"errors"
	"math"
)

var errMalformed = errors.New("the event is malformed")

// A reader takes fields off an event. Past the end it returns nothing, or zero, and sets short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) little(size int) (n uint64) {
	for i, b := range r.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (r *reader) big(size int) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) signed(size int) int64 {
	spare := 64 - 8*size
	return int64(r.little(size)) << spare >> spare
}

// count reads a length-encoded integer.
func (r *reader) count() int {
	switch first := r.little(1); first {
	case 0xfc:
		return int(r.little(2))
	case 0xfd:
		return int(r.little(3))
	case 0xfe:
		return int(min(r.little(8), math.MaxInt32))
	default:
		return int(first)
	}
}

func (r *reader) counted() []byte { return r.take(r.count()) }

func (r *reader) sized(lengthBytes int) []byte { return r.take(int(r.little(lengthBytes))) }

// name reads text that has a length before it and a zero after.
func (r *reader) name() []byte {
	name := r.sized(1)
	r.take(1)
	return name
}

func (r *reader) err() error {
	if r.short {
		return errMalformed
	}
	return nil
}

func hasBit(bitmap []byte, i int) bool { return i/8 < len(bitmap) && bitmap[i/8]&(1<<(i%8)) != 0 }
