package database

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile/record"
)

// MySQL's field types, as far as they are not read as plain text or bytes.
const (
	typeDecimal    = 0
	typeTiny       = 1
	typeShort      = 2
	typeLong       = 3
	typeFloat      = 4
	typeDouble     = 5
	typeNull       = 6
	typeTimestamp  = 7
	typeLongLong   = 8
	typeInt24      = 9
	typeDate       = 10
	typeTime       = 11
	typeDateTime   = 12
	typeYear       = 13
	typeBit        = 16
	typeJSON       = 245
	typeNewDecimal = 246
	typeBlob       = 252
	typeString     = 254
)

const (
	flagUnsigned    = 1 << 5
	flagZeroFill    = 1 << 6
	flagBinary      = 1 << 7
	binaryCollation = 63
	// unfixedDecimals and above means that an expression has no set number of decimals.
	unfixedDecimals = 39
)

type mysqlField struct {
	table, name string
	collation   int
	length      int
	fieldType   byte
	unsigned    bool
	computed    bool
	flags       uint64
	decimals    int
}

func parseMySQLField(packet []byte) (f mysqlField, err error) {
	p := packetReader{rest: packet}
	p.counted() // catalogue
	p.counted() // database
	p.counted() // the table's alias
	f.table, f.name = string(p.counted()), string(p.counted())
	f.computed = len(p.counted()) == 0 // It has no name of its own in a table.
	p.count()                          // the length of what follows
	f.collation, f.length, f.fieldType = int(p.uint(2)), int(p.uint(4)), byte(p.uint(1))
	f.flags, f.decimals = p.uint(2), int(p.uint(1))
	f.unsigned = f.flags&flagUnsigned != 0
	if p.short {
		return f, errMalformedPacket
	}
	return f, nil
}

func (f *mysqlField) column(session *mysqlSession) Column {
	c := Column{Name: f.name, Type: f.recordType(session.settings.tinyIntIsBool), zeroDateIsNull: session.settings.zeroDateIsNull}
	c.Irregular = c.Type.Kind.IsTemporal()
	if f.flags&flagZeroFill != 0 {
		c.spelling = zeroFilled
	}
	if f.fieldType == typeBit && (f.computed || f.flags&flagBinary != 0) {
		c.spelling, c.bits = bitsOrDigits, min(f.length, 64)
	}
	if session.location != time.UTC {
		c.zone = session.location
	}
	return c
}

// recordType goes by the storage type and its sign, never by the display width.
func (f *mysqlField) recordType(tinyIntIsBool bool) record.Type {
	switch f.fieldType {
	case typeTiny, typeShort, typeInt24, typeYear:
		if f.fieldType == typeTiny && f.length == 1 && tinyIntIsBool {
			return record.KindBoolean.Type()
		}
		return record.KindInt.Type()
	case typeLong:
		if f.unsigned {
			return record.KindLong.Type()
		}
		return record.KindInt.Type()
	case typeLongLong:
		if f.unsigned {
			return record.DecimalOf(20, 0)
		}
		return record.KindLong.Type()
	case typeFloat:
		return record.KindFloat.Type()
	case typeDouble:
		return record.KindDouble.Type()
	case typeDecimal, typeNewDecimal:
		return f.decimalType()
	case typeDate:
		return record.KindDate.Type()
	case typeTime:
		return TemporalType(record.KindTime, f.decimals)
	case typeDateTime:
		return TemporalType(record.KindLocalTimestamp, f.decimals)
	case typeTimestamp:
		return TemporalType(record.KindTimestamp, f.decimals)
	case typeBit:
		if f.length == 1 {
			return record.KindBoolean.Type()
		}
		if f.computed {
			return record.KindBytes.Type()
		}
		return BitsType(f.length)
	}
	if f.collation == binaryCollation && f.fieldType != typeJSON && f.fieldType != typeNull {
		return record.KindBytes.Type()
	}
	return record.KindString.Type()
}

// BitsType is the type of MySQL's BIT(width), which arrives as whole bytes.
func BitsType(width int) record.Type {
	if width%8 == 0 {
		width = 0
	}
	return record.Type{Kind: record.KindBytes, Precision: width}
}

// decimalType takes the room for a sign and a point off the printed length.
func (f *mysqlField) decimalType() record.Type {
	if f.decimals >= unfixedDecimals {
		return record.DecimalOf(0, 0)
	}
	precision := f.length
	if !f.unsigned {
		precision--
	}
	if f.decimals > 0 {
		precision--
	}
	return record.DecimalOf(max(precision, f.decimals, 1), f.decimals)
}

// bitExpression reads a computed BIT value, which the server sends as bytes or
// as decimal digits, depending on its plan and under the same description.
func (c *Column) bitExpression(text []byte, arena *record.Arena) (record.Value, error) {
	size := (c.bits + 7) / 8
	number, err := strconv.ParseUint(record.StringBytes(text).Text(), 10, max(c.bits, 1))
	if err != nil || len(text) > 1 && text[0] == '0' {
		return record.Bytes(text), nil
	}
	if spare := size*8 - c.bits; len(text) == size && text[0]>>(8-spare) == 0 {
		return record.Value{}, c.blame(fmt.Errorf("the server sent this BIT expression as %q, which could be bytes or a number; add +0 to it", text))
	}
	return record.Bytes(binary.BigEndian.AppendUint64(arena.Alloc(8)[:0], number)[8-size:]), nil
}

func decodeTextRow(packet []byte, columns []Column, row []record.Value, arena *record.Arena) (err error) {
	p := packetReader{rest: packet}
	for i := range columns {
		if len(p.rest) > 0 && p.rest[0] == nullInTextRow {
			p.take(1)
		} else if row[i], err = columns[i].FromText(p.counted(), arena); err != nil {
			return err
		}
	}
	return p.finish()
}

func decodeBinaryRow(packet []byte, fields []mysqlField, columns []Column, row []record.Value, arena *record.Arena) (err error) {
	const reservedBits = 2
	p := packetReader{rest: packet[1:]}
	nulls := p.take((len(fields) + reservedBits + 7) / 8)
	if p.short {
		return errMalformedPacket
	}
	for i := range fields {
		if bit := uint(i + reservedBits); nulls[bit/8]&(1<<(bit%8)) != 0 {
			continue
		}
		field, column := &fields[i], &columns[i]
		switch field.fieldType {
		case typeTiny:
			row[i] = field.integer(uint64(p.take(1)[0]), 8)
			if column.Type.Kind == record.KindBoolean {
				row[i] = record.Boolean(row[i].Long() != 0)
			}
		case typeShort, typeYear:
			row[i] = field.integer(uint64(binary.LittleEndian.Uint16(p.take(2))), 16)
		case typeLong, typeInt24:
			row[i] = field.integer(uint64(binary.LittleEndian.Uint32(p.take(4))), 32)
		case typeLongLong:
			if n := binary.LittleEndian.Uint64(p.take(8)); !field.unsigned {
				row[i] = record.Long(int64(n))
			} else if column.asText {
				row[i] = record.StringBytes(strconv.AppendUint(arena.Alloc(20)[:0], n, 10))
			} else {
				row[i] = record.Unsigned(n)
			}
		case typeFloat:
			row[i] = record.Float(math.Float32frombits(binary.LittleEndian.Uint32(p.take(4))))
		case typeDouble:
			row[i] = record.Double(math.Float64frombits(binary.LittleEndian.Uint64(p.take(8))))
		case typeDate, typeDateTime, typeTimestamp:
			row[i] = decodeBinaryDate(p.counted(), column, arena)
		case typeTime:
			row[i] = decodeBinaryTime(p.counted(), column, arena)
		default:
			if row[i], err = column.FromText(p.counted(), arena); err != nil {
				return err
			}
		}
	}
	return p.finish()
}

func (p *packetReader) finish() error {
	if p.short || len(p.rest) > 0 {
		return errMalformedPacket
	}
	return nil
}

func (f *mysqlField) integer(n uint64, bits int) record.Value {
	if f.unsigned {
		return record.Long(int64(n))
	}
	return record.Long(int64(n) << (64 - bits) >> (64 - bits))
}

// decodeBinaryDate reads year, month, day, hour, minute, second and microseconds; trailing zeros are left out.
func decodeBinaryDate(packed []byte, column *Column, arena *record.Arena) record.Value {
	var b [11]byte
	copy(b[:], packed)
	year, month, day := int(binary.LittleEndian.Uint16(b[:])), int(b[2]), int(b[3])
	hour, minute, second, nanos := int(b[4]), int(b[5]), int(b[6]), microsAsNanos(b[7:])
	isDate := column.Type.Kind == record.KindDate
	t := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	switch {
	case month == 0 || day == 0 || day > 28 && t.Day() != day:
		text := appendDate(arena.Alloc(len("0000-00-00 00:00:00.000000"))[:0], year, month, day)
		if !isDate {
			text = appendClock(append(text, ' '), hour, minute, second, nanos)
		}
		return column.irregularTemporal(text)
	case isDate:
		return column.temporal(record.Date(t.Unix()/(24*60*60)), arena)
	}
	return column.temporal(record.LocalTimestamp(t.Unix(), nanos), arena)
}

// decodeBinaryTime reads sign, days, hour, minute, second and microseconds; trailing zeros are left out.
func decodeBinaryTime(packed []byte, column *Column, arena *record.Arena) record.Value {
	var b [12]byte
	copy(b[:], packed)
	negative, hours := b[0] != 0, int(binary.LittleEndian.Uint32(b[1:]))*24+int(b[5])
	minute, second, nanos := int(b[6]), int(b[7]), microsAsNanos(b[8:])
	if !negative && hours < 24 {
		return column.temporal(record.Time(time.Duration((hours*60+minute)*60+second)*time.Second+time.Duration(nanos)), arena)
	}
	text := arena.Alloc(len("-838:59:59.000000"))[:0]
	if negative {
		text = append(text, '-')
	}
	return column.irregularTemporal(appendClock(text, hours, minute, second, nanos))
}

func microsAsNanos(packed []byte) int {
	return int(binary.LittleEndian.Uint32(packed)%1e6) * 1000
}
