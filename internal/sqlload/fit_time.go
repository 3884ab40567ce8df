package sqlload

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

var (
	errNotDate   = errors.New("it is not a date such as 2024-05-01 or 2024-05-01 10:20:30; give the reader a format for other spellings")
	errNotTime   = errors.New("it is not a time such as 10:20:30")
	errZeroDate  = errors.New("the column cannot hold a zero date (see the property Zero Dates)")
	errTimeOfDay = errors.New("its time of day would be lost (see the property Excess Precision)")
	errSkipped   = errors.New("the clocks of this time zone skip that time")
)

// lastSecond bounds dates to those that count in 64 bits of microseconds. Each database refuses more on its own.
const lastSecond = 9_200_000_000_000

// calendar fits dates, timestamps and instants.
func (f *fitter) calendar(t *dialect.Type) fit {
	target := record.Type{Kind: record.KindLocalTimestamp}
	switch t.Kind {
	case dialect.Date:
		target.Kind = record.KindDate
	case dialect.Instant:
		target.Kind = record.KindTimestamp
	}
	unit := fractionUnit(t.Scale)
	return func(v record.Value) (record.Value, error) {
		if v.Kind() == record.KindString {
			parsed, ok := parseCalendar(trimmed(v))
			if _, isMillis := toDecimal(v); !ok && !isMillis {
				return f.notCalendar(v, t)
			} else if ok {
				v = parsed
			}
		} else if !v.IsFinite() {
			return f.fitNotFinite(v.Double(), t)
		}
		if v.Kind() != target.Kind {
			var err error
			if v, err = f.toCalendar(v, &target); err != nil {
				return v, err
			}
		}
		if target.Kind == record.KindDate {
			if days := v.Days(); days < -lastSecond/86400 || days > lastSecond/86400 {
				return v, errOutOfRange
			}
			return v, nil
		}
		seconds, nanos := v.Unix()
		switch {
		case seconds < -lastSecond || seconds > lastSecond:
			return v, errOutOfRange
		case nanos == 0 || time.Duration(nanos)%unit == 0:
			return v, nil
		case !f.mayRound():
			return v, errRounded
		}
		return record.FromTime(target.Kind, v.Time().Round(unit)), nil
	}
}

func (f *fitter) toCalendar(v record.Value, target *record.Type) (record.Value, error) {
	converted, err := f.converter.Convert(v, target, &f.arena)
	switch {
	case err == nil:
		return converted, nil
	case !v.Kind().IsTemporal() || v.Kind() == record.KindTime:
		return v, errNotDate
	case target.Kind != record.KindDate:
		return v, errSkipped
	case !f.mayRound():
		return v, errTimeOfDay
	}
	clock, err := f.converter.Convert(v, &record.Type{Kind: record.KindLocalTimestamp}, &f.arena)
	return record.FromTime(record.KindDate, clock.Time()), err
}

// notCalendar settles text that names no day.
func (f *fitter) notCalendar(v record.Value, t *dialect.Type) (record.Value, error) {
	if number, ok := notFinite(v); ok {
		return f.fitNotFinite(number, t)
	}
	text := trimmed(v)
	switch {
	case text == "":
		return record.Null(), nil
	case !isZeroDate(text):
		return v, errNotDate
	case f.policy.NullZeroDates:
		f.changed++
		return record.Null(), nil
	case t.HoldsZeroDate:
		return record.String(text), nil
	}
	return v, errZeroDate
}

// isZeroDate recognises MySQL's dates whose month or day is zero.
func isZeroDate(text string) bool {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' || text[5:7] != "00" && text[8:10] != "00" {
		return false
	}
	return strings.Trim(text, "0123456789-:. T") == ""
}

// parseCalendar is record.ParseTemporal, extended to years before 1 and after 9999 as ISO 8601 and PostgreSQL spell them.
func parseCalendar(text string) (record.Value, bool) {
	if v, ok := record.ParseTemporal(text); ok || len(text) < 10 {
		return v, ok
	}
	text, beforeChrist := strings.CutSuffix(text, " BC")
	yearEnd := 1 + strings.IndexByte(text[1:], '-')
	year, err := strconv.Atoi(text[:yearEnd])
	if err != nil || yearEnd < 4 || yearEnd > 8 {
		return record.Null(), false
	}
	if beforeChrist {
		year = 1 - year
	}
	// The calendar repeats every 400 years.
	twin := 2000 + year%400
	v, ok := record.ParseTemporal(strconv.Itoa(twin) + text[yearEnd:])
	return record.FromTime(v.Kind(), v.Time().AddDate(year-twin, 0, 0)), ok
}

// fractionUnit is the smallest step of a time with that many digits after the second.
func fractionUnit(digits int) time.Duration {
	unit := time.Second
	for range digits {
		unit /= 10
	}
	return unit
}

// clock fits a time of day, or MySQL's longer TIME. Neither is ever wrapped round midnight.
func (f *fitter) clock(t *dialect.Type) fit {
	least, most := time.Duration(0), 24*time.Hour
	if t.Kind == dialect.Duration {
		most = 839*time.Hour - 1
		least = -most
	}
	unit := fractionUnit(t.Scale)
	target := record.Type{Kind: record.KindTime}
	return func(v record.Value) (record.Value, error) {
		length, ok := parseClock(trimmed(v))
		if !ok {
			if isBlank(v) {
				return record.Null(), nil
			}
			converted, err := f.converter.Convert(v, &target, &f.arena)
			if err != nil {
				return v, errNotTime
			}
			length = converted.SinceMidnight()
		}
		if length%unit != 0 && !f.mayRound() {
			return v, errRounded
		}
		if length = length.Round(unit); length < least || length > most {
			return v, errOutOfRange
		}
		return record.Time(length), nil
	}
}

// parseClock reads [-]H:mm[:ss[.fraction]], with up to five digits of hours.
func parseClock(text string) (time.Duration, bool) {
	text, negative := strings.CutPrefix(text, "-")
	colon := strings.IndexByte(text, ':')
	var buffer [24]byte
	if colon < 1 || colon > 5 || len(text) > len(buffer)-2 {
		return 0, false
	}
	hours, err := strconv.ParseUint(text[:colon], 10, 32)
	rest, ok := record.ParseTemporal(append(append(buffer[:0], "00"...), text[colon:]...))
	length := time.Duration(hours)*time.Hour + rest.SinceMidnight()
	if negative {
		length = -length
	}
	return length, ok && err == nil
}

// appendClock spells a time that may lie outside the day.
func appendClock(dst []byte, length time.Duration) []byte {
	if length < 0 {
		dst, length = append(dst, '-'), -length
	}
	if length < 10*time.Hour {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, int64(length/time.Hour), 10)
	return record.Time(length%time.Hour).Time().AppendFormat(dst, ":04:05.999999999")
}
