package sqlload

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

var (
	errNUL      = errors.New("the column cannot hold the character NUL (see the property NUL Characters)")
	errNotUTF8  = errors.New("its bytes are not UTF-8 text")
	errNotBytes = errors.New("it is neither bytes nor text")
	errNotBits  = errors.New("it is not a string of bits")
	errNotUUID  = errors.New("it is not a UUID")
	errTooLong  = errors.New("it is too long")
	errSpaces   = errors.New("its trailing spaces would be dropped (see the property Padding)")
	errPadded   = errors.New("zeros would be added or dropped to give it the column's length (see the property Padding)")
	errCoerced  = errors.New("the column would turn this text into a number; declare it as TEXT")
)

func (f *fitter) text(t *dialect.Type) fit {
	nul, standIn := "\x00", ""
	if t.OID == pgtype.JSONBOID {
		nul = `\u0000`
	}
	if f.policy.NUL == ReplaceNUL {
		standIn = "\uFFFD"
	}
	// In JSON, the second of two backslashes begins no escape.
	withoutNUL := strings.NewReplacer(`\\`, `\\`, nul, standIn)
	return func(v record.Value) (record.Value, error) {
		switch kind := v.Kind(); {
		case kind == record.KindString:
		case kind == record.KindBytes:
			if !t.HoldsBytes && !utf8.Valid(v.Bytes()) {
				return v, errNotUTF8
			}
			v = record.String(v.Text())
		case t.Kind == dialect.JSON || kind.IsNested():
			v = f.keep(appendJSON(f.scratch, v))
		case kind == record.KindTime:
			v = f.keep(appendClock(f.scratch, v.SinceMidnight()))
		default:
			v = f.keep(v.AppendText(f.scratch))
		}
		text := v.Text()
		if !t.HoldsNUL && strings.Contains(text, nul) {
			if without := withoutNUL.Replace(text); without != text {
				if f.policy.NUL == RefuseNUL {
					return v, errNUL
				}
				text = without
				f.changed++
			}
		}
		if t.Length > 0 && len(text) > t.Length {
			if t.LengthInBytes {
				return v, tooLong(len(text), "bytes")
			}
			if length := utf8.RuneCountInString(text); length > t.Length {
				return v, tooLong(length, "characters")
			}
		}
		return record.String(text), nil
	}
}

func tooLong(length int, unit string) error {
	return fmt.Errorf("%w, with %d %s", errTooLong, length, unit)
}

// char takes text that fills the column for one that is padded, as a CHAR of that length is elsewhere.
func (f *fitter) char(t *dialect.Type) fit {
	asText := f.text(t)
	return func(v record.Value) (record.Value, error) {
		v, err := asText(v)
		if err == nil && strings.HasSuffix(v.Text(), " ") && utf8.RuneCountInString(v.Text()) < t.Length && !f.mayPad() {
			return v, errSpaces
		}
		return v, err
	}
}

// appendJSON leaves out the members that the input lacked, which a schema shared by many records would turn into nulls.
func appendJSON(dst []byte, v record.Value) []byte {
	start := len(dst) + 1
	separate := func() {
		if len(dst) > start {
			dst = append(dst, ',')
		}
	}
	switch v.Kind() {
	case record.KindArray:
		dst = append(dst, '[')
		for _, element := range v.Elements() {
			separate()
			dst = appendJSON(dst, element)
		}
		return append(dst, ']')
	case record.KindRecord, record.KindMap:
		dst = append(dst, '{')
		for name, member := range v.Members() {
			if !member.IsMissing() {
				separate()
				dst = appendJSON(append(record.AppendJSONString(dst, name), ':'), member)
			}
		}
		return append(dst, '}')
	}
	return v.AppendJSON(dst)
}

// enum checks labels itself where they are known, because MySQL takes an unknown "2" for the second label.
func (f *fitter) enum(t *dialect.Type) fit {
	asText := f.text(t)
	unknown := fmt.Errorf("it is none of %s", strings.Join(t.Labels, ", "))
	return func(v record.Value) (record.Value, error) {
		v, err := asText(v)
		isLabel := func(label string) bool { return strings.EqualFold(label, v.Text()) }
		if err == nil && t.Labels != nil && !slices.ContainsFunc(t.Labels, isLabel) {
			err = unknown
		}
		return v, err
	}
}

func (f *fitter) uuid(v record.Value) (record.Value, error) {
	text := trimmed(v)
	if _, ok := record.ParseUUID(text); ok {
		return record.String(text), nil
	}
	var id [16]byte
	if v.Kind() == record.KindBytes && len(v.Bytes()) == len(id) {
		return f.keep(record.AppendUUID(f.scratch, [16]byte(v.Bytes()))), nil
	}
	if isBlank(v) {
		return record.Null(), nil
	}
	digits := strings.ReplaceAll(strings.Trim(text, "{}"), "-", "")
	if len(digits) != hex.EncodedLen(len(id)) {
		return v, errNotUUID
	}
	if _, err := hex.Decode(id[:], []byte(digits)); err != nil {
		return v, errNotUUID
	}
	return f.keep(record.AppendUUID(f.scratch, id)), nil
}

func (f *fitter) binary(t *dialect.Type) fit {
	target := record.Type{Kind: record.KindBytes}
	return func(v record.Value) (record.Value, error) {
		var err error
		if v.Kind() == record.KindString && f.policy.Binary != UTF8 {
			if v, err = f.decodeBinary(v); err != nil {
				return v, err
			}
		} else if v, err = record.Convert(v, &target, &f.arena); err != nil {
			return v, errNotBytes
		}
		if t.Length > 0 && len(v.Bytes()) > t.Length {
			return v, tooLong(len(v.Bytes()), "bytes")
		}
		if t.Fixed && len(v.Bytes()) < t.Length && !f.mayPad() {
			return v, errPadded
		}
		return v, nil
	}
}

func (f *fitter) decodeBinary(v record.Value) (record.Value, error) {
	decode, format := hex.AppendDecode, "hexadecimal"
	if f.policy.Binary == Base64 {
		decode, format = base64.StdEncoding.AppendDecode, "Base64"
	}
	data, err := decode(f.scratch, v.Bytes())
	if err != nil {
		return v, fmt.Errorf("it is not %s", format)
	}
	return record.Bytes(f.keep(data).Bytes()), nil
}

// bits takes text bit for bit. Numbers and bytes are aligned to the right of a column of fixed length, as MySQL does.
func (f *fitter) bits(t *dialect.Type) fit {
	return func(v record.Value) (record.Value, error) {
		digits := f.scratch
		switch v.Kind() {
		case record.KindString:
			text := v.Text()
			if truth, err := fitBoolean(v); err == nil && len(text) >= len("true") {
				text = map[bool]string{false: "0", true: "1"}[truth.Boolean()]
			}
			if strings.Trim(text, "01") != "" {
				return v, errNotBits
			}
			if t.Fixed && text == "" {
				return record.Null(), nil
			}
			// PostgreSQL's bits are a string, where MySQL's are a number.
			if t.Fixed && t.OID != 0 && len(text) != t.Length && len(strings.TrimLeft(text, "0")) <= t.Length && !f.mayPad() {
				return v, errPadded
			}
			digits = append(digits, text...)
		case record.KindBytes:
			for _, b := range v.Bytes() {
				for shift := 7; shift >= 0; shift-- {
					digits = append(digits, '0'+b>>shift&1)
				}
			}
		default:
			number, isNumber := toDecimal(v)
			whole, exact := number.Rescale(0)
			if !isNumber || !exact || whole.BigUnscaled().Sign() < 0 {
				return v, errNotBits
			}
			digits = whole.BigUnscaled().Append(digits, 2)
		}
		padding := 0
		for (t.Fixed || v.Kind() == record.KindBytes) && t.Length > 0 && len(digits)-padding > t.Length && digits[padding] == '0' {
			padding++
		}
		digits = slices.Delete(digits, 0, padding)
		if t.Length > 0 && len(digits) > t.Length {
			return v, tooLong(len(digits), "bits")
		}
		for t.Fixed && len(digits) < t.Length {
			digits = slices.Insert(digits, 0, '0')
		}
		return f.keep(digits), nil
	}
}

// bitsOfWidth fits a field whose bytes hold that many bits to a column that is not fixed.
func (f *fitter) bitsOfWidth(t *dialect.Type, width int) fit {
	asBits, unpadded := f.bits(t), f.bits(&dialect.Type{Length: width, Fixed: true})
	return func(v record.Value) (_ record.Value, err error) {
		if v, err = unpadded(v); err != nil || v.IsNull() {
			return v, err
		}
		return asBits(v)
	}
}

// bitWidth is the number of bits in each value of a field of bytes, or 0 if all of them count.
func bitWidth(field *record.Field) int {
	if field.Type.Kind != record.KindBytes {
		return 0
	}
	return field.Type.Precision
}

// anything fits a column of SQLite that has no type of its own.
func (f *fitter) anything(t *dialect.Type) fit {
	asText, asNumber := f.text(t), f.decimal(&dialect.Type{Bits: 64})
	return func(v record.Value) (record.Value, error) {
		switch kind := v.Kind(); {
		case !v.IsFinite():
			return f.fitNotFinite(v.Double(), t)
		case kind == record.KindFloat, kind == record.KindDecimal && t.CoercesText:
			return asNumber(v)
		case kind == record.KindDecimal || kind.IsNested():
			return asText(v)
		case kind != record.KindString:
			return v, nil
		case isZeroDate(v.Text()) && f.policy.NullZeroDates:
			return f.notCalendar(v, t)
		}
		if _, isNumber := toDecimal(v); isNumber && t.CoercesText && !readsBack(v.Text()) {
			return v, errCoerced
		}
		return v, nil
	}
}

// readsBack reports whether a number, once stored as one, is printed as the same text.
func readsBack(text string) bool {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) == text
	}
	number, err := strconv.ParseFloat(text, 64)
	return err == nil && strconv.FormatFloat(number, 'f', -1, 64) == text
}
