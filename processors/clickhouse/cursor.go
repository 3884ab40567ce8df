package clickhouse

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

const (
	rowFormat   = "RowBinaryWithNamesAndTypes"
	mostColumns = 1 << 16
	readAhead   = 64 << 10
)

var errOversized = errors.New("a value is larger than 1 GB")

func (s *session) Query(ctx context.Context, query string, args []any) (database.Cursor, error) {
	response, err := s.run(ctx, query, args, rowFormat)
	if err != nil {
		return nil, err
	}
	if format := response.Header.Get("X-ClickHouse-Format"); format != "" && format != rowFormat {
		response.Close()
		return nil, fmt.Errorf("the query asks for FORMAT %s; leave that out, and choose a record writer", format)
	}
	c := newCursor(response)
	c.close = func() {
		response.Close()
		s.broken = s.broken || c.lost
	}
	return c, nil
}

// A cursor decodes one result. After the first error it reads zeros, so that only the end of a row need check.
type cursor struct {
	in    *bufio.Reader
	types []*columnType
	err   error
	lost  bool
	close func()
}

func newCursor(in io.Reader) *cursor { return &cursor{in: bufio.NewReaderSize(in, readAhead)} }

func (c *cursor) Close() { c.close() }

func (c *cursor) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if c.err == nil {
		c.err, c.lost = err, true
	}
}

func (c *cursor) atEnd() bool {
	_, err := c.in.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		c.fail(err)
	}
	return err != nil
}

func (c *cursor) NextSet() (string, []database.Column, error) {
	if c.types != nil || c.atEnd() {
		return "", nil, c.err
	}
	count := c.length()
	if count > mostColumns {
		return "", nil, fmt.Errorf("the result has more than %d columns", mostColumns)
	}
	var arena record.Arena
	columns := make([]database.Column, count)
	for i := range columns {
		columns[i].Name = string(c.bytes(c.length(), &arena))
	}
	c.types = make([]*columnType, count)
	for i := range columns {
		c.types[i] = parseType(string(c.bytes(c.length(), &arena)))
		if c.types[i].form == formUnknown && c.err == nil {
			return "", nil, c.types[i].unsupported(columns[i].Name, "select toString of it")
		}
		columns[i] = c.types[i].column(columns[i].Name)
	}
	return "", columns, c.err
}

func (t *columnType) column(name string) database.Column {
	if t.form == formArray {
		return database.ArrayColumn(name, t.parts[0].column(name))
	}
	return database.Column{Name: name, Type: t.recordType()}
}

func (c *cursor) NextRow(row []record.Value, columns []database.Column, arena *record.Arena) error {
	if c.atEnd() && c.err == nil {
		return io.EOF
	}
	for i, t := range c.types {
		v := c.value(t, &columns[i], arena)
		if v.Kind() == record.KindBytes {
			v = columns[i].Admit(v)
		}
		row[i] = v
	}
	return c.err
}

// value reads one value. The column is nil inside a map or a tuple.
func (c *cursor) value(t *columnType, column *database.Column, arena *record.Arena) record.Value {
	if t.nullable && c.fixed(1)[0] != 0 || c.err != nil {
		return record.Null()
	}
	switch t.form {
	case formNothing:
		c.fail(errors.New("a value of the type Nothing"))
		return record.Null()
	case formString, formJSON:
		return text(c.bytes(c.length(), arena))
	case formFixedString:
		return text(c.bytes(t.size, arena))
	case formArray, formMap, formTuple:
		return c.nested(t, column, arena)
	}
	v := t.decode(c.fixed(t.size), arena)
	if column != nil {
		return column.Present(v, arena)
	}
	return v
}

// text keeps as bytes what a String holds that is not UTF-8.
func text(data []byte) record.Value {
	if utf8.Valid(data) {
		return record.StringBytes(data)
	}
	return record.Bytes(data)
}

func (c *cursor) nested(t *columnType, column *database.Column, arena *record.Arena) record.Value {
	count := len(t.parts)
	if t.form != formTuple {
		count *= c.length()
	}
	if column != nil {
		column = column.Element()
	}
	// A length is not trusted with memory until its values have arrived.
	values := arena.Values(min(count, 1024))[:0]
	for i := 0; i < count && c.err == nil; i++ {
		v := c.value(t.parts[i%len(t.parts)], column, arena)
		if t.form == formMap && i%2 == 0 && v.Kind() != record.KindString {
			v = arena.CopyString(v.String())
		}
		values = append(values, v)
	}
	switch {
	case c.err != nil:
		return record.Null()
	case t.form == formMap:
		return record.Map(values)
	case t.form == formTuple:
		return arena.Record(t.schema, values)
	}
	return record.Array(values)
}

func (c *cursor) length() int {
	n, err := binary.ReadUvarint(c.in)
	if err != nil {
		c.fail(err)
	} else if n > flowfile.MaxBytes {
		c.fail(errOversized)
	}
	if c.err != nil {
		return 0
	}
	return int(n)
}

// fixed returns bytes that last until the next read.
func (c *cursor) fixed(size int) []byte {
	data, err := c.in.Peek(size)
	if err != nil {
		c.fail(err)
		return make([]byte, size)
	}
	_, _ = c.in.Discard(size) // They are in the buffer.
	return data
}

func (c *cursor) bytes(size int, arena *record.Arena) []byte {
	if size <= readAhead {
		return arena.CopyBytes(c.fixed(size))
	}
	data, err := io.ReadAll(io.LimitReader(c.in, int64(size)))
	if err != nil {
		c.fail(err)
	} else if len(data) < size {
		c.fail(io.ErrUnexpectedEOF)
	}
	return data
}

// decode reads a value of a fixed size.
func (t *columnType) decode(data []byte, arena *record.Arena) record.Value {
	switch t.form {
	case formUUID:
		id := [16]byte(data)
		slices.Reverse(id[:8])
		slices.Reverse(id[8:])
		return record.StringBytes(record.AppendUUID(arena.Alloc(36)[:0], id))
	case formIP:
		address := netip.AddrFrom4([4]byte{data[3], data[2], data[1], data[0]})
		if t.size == 16 {
			address = netip.AddrFrom16([16]byte(data))
		}
		return arena.CopyString(address.String())
	}
	if t.size > 8 {
		return t.decodeWide(data)
	}
	var padded [8]byte
	copy(padded[:], data)
	bits := binary.LittleEndian.Uint64(padded[:])
	n := int64(bits)
	if spare := 64 - 8*t.size; t.signed {
		n = n << spare >> spare
	}
	switch t.form {
	case formBool:
		return record.Boolean(n != 0)
	case formFloat:
		if t.size == 4 {
			return record.Float(math.Float32frombits(uint32(bits)))
		}
		return record.Double(math.Float64frombits(bits))
	case formDecimal:
		return record.Decimal(n, t.scale)
	case formEnum:
		if label, known := t.labels[n]; known {
			return record.String(label)
		}
		return record.String(record.Long(n).String())
	case formDate:
		return record.Date(n)
	case formInstant:
		perSecond := int64(math.Pow10(t.scale))
		seconds, ticks := n/perSecond, n%perSecond
		if ticks < 0 {
			seconds, ticks = seconds-1, ticks+perSecond
		}
		return record.Timestamp(seconds, int(ticks*(1e9/perSecond)))
	}
	if !t.isLong() {
		return record.Unsigned(bits)
	}
	return record.Long(n)
}

func (t *columnType) decodeWide(data []byte) record.Value {
	var reversed [32]byte
	digits := reversed[:copy(reversed[:], data)]
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if t.signed && digits[0] >= 0x80 {
		n.Sub(n, t.modulus())
	}
	return record.BigDecimal(n, t.scale)
}

func (t *columnType) modulus() *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*t.size)) }
