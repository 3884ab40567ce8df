package sqlload

import (
	"errors"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// A Policy says what becomes of values that a column cannot hold. The zero Policy refuses their rows.
type Policy struct {
	// Round drops the digits that a number or a time has beyond the column's, and the time of day of a date.
	Round bool
	// NullZeroDates stores NULL for dates such as 0000-00-00.
	NullZeroDates bool
	// NullNaN stores NULL for NaN and the infinities where the column cannot hold them.
	NullNaN bool
	// NUL treats the character U+0000 in text where the column cannot hold it.
	NUL NULPolicy
	// Pad lets a column of fixed length add or drop the spaces or zeros at the edge of a value.
	Pad bool
	// MergeKeys lets an upsert change a row whose key is the same only by the column's collation.
	MergeKeys bool
	// Binary is how text is turned into bytes for a binary column.
	Binary BinaryFormat
}

// A NULPolicy is a treatment of U+0000 in text.
type NULPolicy uint8

// The treatments of U+0000.
const (
	RefuseNUL NULPolicy = iota
	RemoveNUL
	ReplaceNUL // with U+FFFD
)

// A BinaryFormat is a spelling of bytes as text.
type BinaryFormat uint8

// The spellings of bytes.
const (
	UTF8 BinaryFormat = iota
	Hexadecimal
	Base64
)

// A fit turns a value that is not null into the one form in which its column's kind is sent, or says why the
// column would not hold it unchanged. The forms are:
//
//	Boolean                 a boolean
//	Integer, Year           a long, or a decimal above the range of a long
//	Float                   a float or a double
//	Decimal                 a decimal, or a double that is not finite
//	Binary                  bytes
//	Bit                     text of zeros and ones
//	Date, Timestamp, Instant  that kind, an infinite double, or the text of a zero date
//	Time, Duration          a time, which may lie outside the day
//	Any                     any value that is not nested
//	Nested                  the value as it is
//	all others              text
type fit func(record.Value) (record.Value, error)

// A fitter makes fits, and holds what they share. Their results last until its arena is reset.
type fitter struct {
	policy    Policy
	converter record.Converter
	arena     record.Arena
	scratch   []byte
	// changed counts the values that the policy altered.
	changed int64
}

func (f *fitter) fitFor(t *dialect.Type) fit {
	toKind := f.fitKind(t)
	if t.Check == nil {
		return toKind
	}
	return func(v record.Value) (record.Value, error) {
		v, err := toKind(v)
		if err != nil || v.IsNull() {
			return v, err
		}
		return v, t.Check(v)
	}
}

func (f *fitter) fitKind(t *dialect.Type) fit {
	switch t.Kind {
	case dialect.Nested:
		return func(v record.Value) (record.Value, error) { return v, nil }
	case dialect.Boolean:
		return fitBoolean
	case dialect.Integer:
		return f.integer(t)
	case dialect.Year:
		return f.year()
	case dialect.Float:
		return f.float(t)
	case dialect.Decimal:
		return f.decimal(t)
	case dialect.Binary:
		return f.binary(t)
	case dialect.Bit:
		return f.bits(t)
	case dialect.Date, dialect.Timestamp, dialect.Instant:
		return f.calendar(t)
	case dialect.Time, dialect.Duration:
		return f.clock(t)
	case dialect.Interval:
		return f.interval(t)
	case dialect.UUID:
		return f.uuid
	case dialect.Enum:
		return f.enum(t)
	case dialect.Array:
		return f.array(t)
	case dialect.Any:
		return f.anything(t)
	}
	switch {
	case len(t.Parts) > 0:
		return f.compound(t)
	case t.DropsSpaces:
		return f.char(t)
	}
	return f.text(t)
}

var errRounded = errors.New("it would be rounded (see the property Excess Precision)")

// mayRound reports whether the policy lets a value lose digits, and counts it if so.
func (f *fitter) mayRound() bool {
	if f.policy.Round {
		f.changed++
	}
	return f.policy.Round
}

// mayPad is mayRound for the padding of a column of fixed length.
func (f *fitter) mayPad() bool {
	if f.policy.Pad {
		f.changed++
	}
	return f.policy.Pad
}

// keep moves the text in scratch into the arena.
func (f *fitter) keep(text []byte) record.Value {
	f.scratch = text[:0]
	return record.StringBytes(f.arena.CopyBytes(text))
}

// isBlank reports an empty cell, which means NULL in every column that does not hold text or bytes.
func isBlank(v record.Value) bool {
	return v.Kind() == record.KindString && trimmed(v) == ""
}
