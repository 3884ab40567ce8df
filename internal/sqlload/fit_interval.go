package sqlload

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// interval leaves the reading to the database, and checks only that the column keeps all of it.
func (f *fitter) interval(t *dialect.Type) fit {
	asText := f.text(t)
	keeps := func(text string) bool { return intervalFits(text, t) }
	if t.LeastField == dialect.NoField {
		keeps = func(text string) bool { return secondsFit(text, t.Scale) }
	}
	return func(v record.Value) (record.Value, error) {
		if isBlank(v) {
			return record.Null(), nil
		}
		v, err := asText(v)
		if err == nil && !keeps(v.Text()) && !f.mayRound() {
			return v, errRounded
		}
		return v, err
	}
}

// secondsFit reports whether a time of day in text has at most that many digits after its seconds.
func secondsFit(text string, digits int) bool {
	_, clock, _ := strings.Cut(text, ":")
	_, fraction, _ := strings.Cut(clock, ".")
	fraction, _ = cutDigits(fraction)
	return len(strings.TrimRight(fraction, "0")) <= digits
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end], text[end:]
}

// Lengths in microseconds. PostgreSQL spreads a fraction of a month over 30 days.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	month  = 30 * day
	year   = 12 * month
)

// An interval has the three parts that PostgreSQL stores. An overflow in one is the database's to refuse.
type interval struct {
	months, days, micros int64
	rounded              bool
}

func intervalFits(text string, t *dialect.Type) bool {
	if t.LeastField == dialect.Seconds && t.Scale == 6 && !strings.Contains(text, ".") {
		return true
	}
	switch v := parseInterval(text); {
	case v.rounded:
		return false
	case t.LeastField == dialect.Years:
		return v.months%12 == 0 && v.days == 0 && v.micros == 0
	case t.LeastField == dialect.Months:
		return v.days == 0 && v.micros == 0
	case t.LeastField == dialect.Days:
		return v.micros == 0
	case t.LeastField == dialect.Hours:
		return v.micros%hour == 0
	case t.LeastField == dialect.Minutes:
		return v.micros%minute == 0
	default:
		return v.micros%fractionUnit(t.Scale).Microseconds() == 0
	}
}

// An amount is a number as it was written.
type amount struct {
	negative        bool
	whole, fraction string
}

func cutAmount(text string) (a amount, rest string) {
	if a.whole, rest = cutDigits(text); strings.HasPrefix(rest, ".") {
		a.fraction, rest = cutDigits(rest[1:])
	}
	return a, rest
}

// parseInterval reads PostgreSQL's spellings, SQL's and ISO 8601's. What it makes of text that is none does not matter.
func parseInterval(text string) (v interval) {
	iso, afterT, negative := strings.HasPrefix(text, "P"), false, false
	for text != "" {
		if c := text[0]; c != '.' && (c < '0' || c > '9') {
			afterT, negative, text = afterT || c == 'T', c == '-' || negative && c == ' ', text[1:]
			continue
		}
		// A run such as 4:05:06.5 or 1-2 has one sign, and its places give the units.
		var run [3]amount
		count, separator := 0, byte(0)
		for {
			run[count], text = cutAmount(text)
			run[count].negative = negative
			if count++; count == len(run) || text == "" || text[0] != ':' && text[0] != '-' {
				break
			}
			separator, text = text[0], text[1:]
		}
		negative = false
		units := [...]int64{hour, minute, second}
		switch {
		case separator == '-':
			units = [...]int64{year, month, day}
		case count == 2 && run[1].fraction != "" && !iso:
			units = [...]int64{minute, second, 0}
		case count > 1:
		case iso:
			units[0] = isoUnit(text, afterT)
		default:
			units[0] = namedUnit(text)
		}
		for i, a := range run[:count] {
			v.add(a, units[i])
		}
	}
	return v
}

func isoUnit(rest string, afterT bool) int64 {
	letters, units := "YMWD", [...]int64{year, month, 7 * day, day}
	if afterT {
		letters, units = "HMS", [4]int64{hour, minute, second}
	}
	if rest == "" {
		return units[0]
	}
	return units[max(strings.IndexByte(letters, rest[0]), 0)]
}

// namedUnit reads the word after a number. Without one, the number counts days before a time, and otherwise seconds.
func namedUnit(rest string) int64 {
	rest = strings.TrimLeft(rest, " \t\n")
	if _, after := cutDigits(strings.TrimLeft(rest, "+- ")); strings.HasPrefix(after, ":") {
		return day
	}
	for _, unit := range [...]struct {
		prefix string
		micros int64
	}{
		{"millis", 1000}, {"ms", 1000}, {"mic", 1}, {"us", 1}, {"mil", 1000 * year}, {"mo", month}, {"m", minute},
		{"dec", 10 * year}, {"d", day}, {"c", 100 * year}, {"y", year}, {"w", 7 * day}, {"h", hour},
	} {
		if len(rest) >= len(unit.prefix) && strings.EqualFold(rest[:len(unit.prefix)], unit.prefix) {
			return unit.micros
		}
	}
	return second
}

// add hands a fraction down to the smaller parts, as PostgreSQL does. That of a year goes no further than months.
func (v *interval) add(a amount, unit int64) {
	sign := int64(1)
	if a.negative {
		sign = -1
	}
	var whole int64
	if a.whole != "" {
		whole, _ = strconv.ParseInt(a.whole, 10, 64)
	}
	part, exact := fractionOf(unit, strings.TrimRight(a.fraction, "0"))
	switch {
	case unit >= year:
		v.months += sign * (whole*(unit/month) + part/month)
		exact, part = exact && part%month == 0, 0
	case unit == month:
		v.months += sign * whole
	case unit >= day:
		v.days += sign * whole * (unit / day)
	default:
		v.micros += sign * whole * unit
	}
	v.days += sign * (part / day)
	v.micros += sign * (part % day)
	v.rounded = v.rounded || !exact
}

// fractionOf multiplies a unit by the digits after a point.
func fractionOf(unit int64, digits string) (part int64, exact bool) {
	const mostDigits = 19
	if digits == "" || len(digits) > mostDigits {
		return 0, digits == ""
	}
	numerator, denominator := uint64(0), uint64(1)
	for _, digit := range []byte(digits) {
		numerator, denominator = numerator*10+uint64(digit-'0'), denominator*10
	}
	high, low := bits.Mul64(uint64(unit), numerator)
	quotient, remainder := bits.Div64(high, low, denominator)
	return int64(quotient), remainder == 0
}
