package binlog

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/jdbc"
)

// types gives the type of the column's field, and its number in java.sql.Types.
func (c *column) types() (record.Type, int) {
	text, raw := record.KindString.Type(), record.KindBytes.Type()
	temporal := func(kind record.Kind) record.Type { return record.ChoiceOf(database.TemporalType(kind, c.scale), text) }
	textOrRaw := func(ofText, ofBytes int) (record.Type, int) {
		if c.charset == nil && c.plugin == "" {
			return raw, ofBytes
		}
		return text, ofText
	}
	switch c.kind {
	case typeTiny:
		return record.KindInt.Type(), jdbc.TinyInt
	case typeShort, typeYear:
		return record.KindInt.Type(), jdbc.SmallInt
	case typeInt24, typeLong:
		if c.kind == typeLong && c.unsigned {
			return record.KindLong.Type(), jdbc.Integer
		}
		return record.KindInt.Type(), jdbc.Integer
	case typeLongLong:
		if c.unsigned {
			return record.DecimalOf(20, 0), jdbc.BigInt
		}
		return record.KindLong.Type(), jdbc.BigInt
	case typeFloat:
		return record.KindFloat.Type(), jdbc.Real
	case typeDouble:
		return record.KindDouble.Type(), jdbc.Double
	case typeDecimal:
		return record.DecimalOf(c.size, c.scale), jdbc.Decimal
	case typeBit:
		if c.size == 1 {
			return record.KindBoolean.Type(), jdbc.Bit
		}
		return database.BitsType(c.size), jdbc.Bit
	case typeDate:
		return record.ChoiceOf(record.KindDate.Type(), text), jdbc.Date
	case typeTime:
		return temporal(record.KindTime), jdbc.Time
	case typeDateTime:
		return temporal(record.KindLocalTimestamp), jdbc.Timestamp
	case typeTimestamp:
		return temporal(record.KindTimestamp), jdbc.Timestamp
	case typeEnum, typeSet:
		return text, jdbc.Char
	case typeJSON:
		return text, jdbc.LongVarChar
	case typeString:
		return textOrRaw(jdbc.Char, jdbc.Binary)
	case typeVarChar:
		return textOrRaw(jdbc.VarChar, jdbc.VarBinary)
	case typeBlob:
		return textOrRaw(jdbc.LongVarChar, jdbc.LongVarBinary)
	}
	return raw, jdbc.Binary
}

func (c *column) read(ctx context.Context, r *reader, arena *record.Arena) (record.Value, error) {
	switch c.kind {
	case typeTiny, typeShort, typeInt24, typeLong, typeLongLong:
		switch {
		case !c.unsigned:
			return record.Long(r.signed(c.size)), nil
		case c.kind == typeLongLong:
			return record.Unsigned(r.little(c.size)), nil
		}
		return record.Long(int64(r.little(c.size))), nil
	case typeYear:
		if since := int64(r.little(1)); since > 0 {
			return record.Long(1900 + since), nil
		}
		return record.Long(0), nil
	case typeFloat:
		return record.Float(math.Float32frombits(uint32(r.little(4)))), nil
	case typeDouble:
		return record.Double(math.Float64frombits(r.little(8))), nil
	case typeDecimal:
		return readDecimal(r, c.size, c.scale)
	case typeBit:
		if c.size == 1 {
			return record.Boolean(r.little(1) != 0), nil
		}
		return record.Bytes(r.take((c.size + 7) / 8)), nil
	case typeDate, typeDateTime, typeTimestamp, typeTime:
		return c.readTemporal(r), nil
	case typeEnum, typeSet:
		return c.labelled(ctx, r.little(c.size))
	case typeJSON:
		text, err := jsonText(r.sized(c.size))
		return record.StringBytes(text), err
	case typeString, typeVarChar:
		return c.text(ctx, r.sized(1+min(c.size>>8, 1)), arena)
	}
	return c.text(ctx, r.sized(c.size), arena)
}

func (c *column) text(ctx context.Context, data []byte, arena *record.Arena) (record.Value, error) {
	if c.charset != nil {
		text, err := c.charset.decode(ctx, data, arena)
		return record.StringBytes(text), err
	}
	if c.kind == typeString && len(data) < c.size { // The log leaves out the padding of a BINARY.
		padded := arena.Alloc(c.size)
		clear(padded[copy(padded, data):])
		data = padded
	}
	if c.plugin == "" || len(data) != c.size {
		return record.Bytes(data), nil
	}
	if c.plugin == "uuid" {
		return record.StringBytes(record.AppendUUID(nil, [16]byte(data))), nil
	}
	address, _ := netip.AddrFromSlice(data) // The size is right.
	return record.String(address.String()), nil
}

func (c *column) labelled(ctx context.Context, n uint64) (_ record.Value, err error) {
	var text string
	switch count := len(c.labels); {
	case n == 0:
	case c.kind == typeEnum && n > uint64(count), c.kind == typeSet && n>>count != 0:
		return record.Null(), errDrift
	case c.kind == typeEnum:
		text = c.labels[n-1]
	default:
		var chosen []string
		for i, label := range c.labels {
			if n>>i&1 != 0 {
				chosen = append(chosen, label)
			}
		}
		text = strings.Join(chosen, ",")
	}
	if c.respell != nil && strings.Contains(text, "?") {
		text, err = c.respell(ctx, n, text)
	}
	return record.String(text), err
}

// readDecimal reads groups of nine digits in four bytes each, with shorter ones at both ends. The first bit is set
// in a positive number, and a negative one has every bit inverted.
func readDecimal(r *reader, precision, scale int) (record.Value, error) {
	const group = 9
	if precision < 1 || scale > precision || len(r.rest) == 0 {
		return record.Null(), errMalformed
	}
	var buffer [72]byte
	text, negative, first := buffer[:0], r.rest[0]&0x80 == 0, true
	if negative {
		text = append(text, '-')
	}
	digits := func(count int) {
		for ; count > 0; count -= group {
			width := min(count, group)
			size := [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}[width]
			n := r.big(size)
			if first {
				n, first = n^1<<(8*size-1), false
			}
			if negative {
				n ^= 1<<(8*size) - 1
			}
			text = append(text, "000000000"[:width]...)
			for i := len(text) - 1; i >= len(text)-width; i-- {
				text[i], n = byte('0'+n%10), n/10
			}
		}
	}
	whole := precision - scale
	text = append(text, '0')
	digits(whole % group)
	digits(whole - whole%group)
	if scale > 0 {
		text = append(text, '.')
		digits(scale)
	}
	value, ok := record.ParseDecimal(text)
	if !ok || r.short {
		return value, errMalformed
	}
	return value, nil
}

// readTemporal gives text for what is no day of the calendar or no time of day.
func (c *column) readTemporal(r *reader) record.Value {
	fractionSize := (c.scale + 1) / 2
	unit := [...]uint64{0, 10_000, 100, 1}[fractionSize]
	switch c.kind {
	case typeDate:
		n := int(r.little(3))
		m := moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
		if t, ok := m.time(); ok {
			return record.FromTime(record.KindDate, t)
		}
		return record.String(m.date())
	case typeTimestamp:
		seconds, micros := r.big(4), r.big(fractionSize)*unit
		if seconds == 0 && micros == 0 {
			return record.String("0000-00-00 00:00:00")
		}
		return record.Timestamp(int64(seconds), int(micros%1e6)*1000)
	case typeDateTime:
		m := unpackDateTime(r.big(5)&^(1<<39), r.big(fractionSize)*unit)
		if t, ok := m.time(); ok {
			return record.LocalTimestamp(t.Unix(), t.Nanosecond())
		}
		return record.String(m.date() + " " + shortClock(m.clock()))
	}
	// Together with its fraction, a TIME is one number that is biased by half its range.
	bits := 8 * fractionSize
	n := int64(r.big(3+fractionSize)) - 1<<(23+bits)
	size := uint64(max(n, -n))
	m := unpackTime(n < 0, size>>bits, size&(1<<bits-1)*unit)
	if m.negative || m.hour > 23 {
		return record.String(shortClock(m.clock()))
	}
	return record.Time(time.Duration((m.hour*60+m.minute)*60+m.second)*time.Second + time.Duration(m.micros)*time.Microsecond)
}

type moment struct {
	negative                                       bool
	year, month, day, hour, minute, second, micros int
}

func unpackTime(negative bool, packed, micros uint64) moment {
	return moment{negative: negative, hour: int(packed >> 12), minute: int(packed >> 6 & 63), second: int(packed & 63), micros: int(micros % 1e6)}
}

func unpackDateTime(packed, micros uint64) moment {
	m, months := unpackTime(false, packed&(1<<17-1), micros), int(packed>>22)
	m.year, m.month, m.day = months/13, months%13, int(packed>>17&31)
	return m
}

func (m moment) time() (time.Time, bool) {
	t := time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second, m.micros*1000, time.UTC)
	return t, m.month > 0 && t.Day() == m.day
}

func (m moment) date() string { return fmt.Sprintf("%04d-%02d-%02d", m.year, m.month, m.day) }

func (m moment) clock() string {
	text := fmt.Sprintf("%02d:%02d:%02d.%06d", m.hour, m.minute, m.second, m.micros)
	if m.negative {
		return "-" + text
	}
	return text
}

func shortClock(clock string) string { return strings.TrimSuffix(strings.TrimRight(clock, "0"), ".") }
