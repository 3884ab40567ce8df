package javatime

import "time"

// Parsed is a clock reading, with the zone or offset if the text had one.
type Parsed struct {
	// Wall is the reading as if in UTC.
	Wall time.Time
	// HasDate and HasTime report whether the text fixed a day, and an hour of the day.
	HasDate, HasTime bool
	// Adjusted reports that the text named a day or time that does not exist, such as
	// 30 February, and that Java's rule for the dialect picked another.
	Adjusted bool
	// Loose reports what else only a lenient SimpleDateFormat takes: an hour just off its clock, or the wrong weekday.
	Loose bool

	zone              *time.Location
	offset            int
	hasOffset, legacy bool
}

// HasZone reports whether the text had a zone or an offset.
func (p Parsed) HasZone() bool { return p.hasOffset || p.zone != nil }

// In returns the instant, taking the reading to be in loc unless the text said otherwise.
func (p Parsed) In(loc *time.Location) time.Time {
	switch {
	case p.hasOffset && p.offset == 0:
		return p.Wall
	case p.hasOffset:
		return p.Wall.Add(-time.Duration(p.offset) * time.Second).In(time.FixedZone("", p.offset))
	case p.zone != nil:
		loc = p.zone
	}
	return atWall(p.Wall, loc, p.legacy)
}

// AtWall returns the instant at which clocks in loc read what wall reads in UTC. As in java.time,
// a reading that occurs twice is the earlier one, and a skipped one moves on by the length of the gap.
func AtWall(wall time.Time, loc *time.Location) time.Time { return atWall(wall, loc, false) }

func atWall(wall time.Time, loc *time.Location, preferLater bool) time.Time {
	if loc == time.UTC {
		return wall
	}
	offsetAt := func(t time.Time) time.Duration {
		_, offset := t.In(loc).Zone()
		return time.Duration(offset) * time.Second
	}
	before, after := offsetAt(wall.Add(-24*time.Hour)), offsetAt(wall.Add(24*time.Hour))
	if before != after && offsetAt(wall.Add(-after)) == after && (preferLater || offsetAt(wall.Add(-before)) != before) {
		before = after
	}
	return wall.Add(-before).In(loc)
}

// limits holds the range that DateTimeFormatter allows each field, and what to call one outside it.
var limits = [...]struct {
	field    field
	min, max int64
	reason   string
}{
	{year, -999_999_999, 999_999_999, "no such year"},
	{yearOfEra, 1, 999_999_999, "no such year"},
	{weekYear, -999_999_999, 999_999_999, "no such year"},
	{month, 1, 12, "no such month"},
	{week, 1, 53, "no such week"},
	{dayOfYear, 1, 366, "no such day"},
	{day, 1, 31, "no such day"},
	{localWeekday, 1, 7, "no such weekday"},
	{julianDay, -1e9, 1e9, "no such day"},
	{hour, 0, 24, "no such hour"},
	{clockHour, 0, 24, "no such hour"},
	{halfDayHour, 0, 11, "no such hour on a 12-hour clock"},
	{halfDayClockHour, 0, 12, "no such hour on a 12-hour clock"},
	{minute, 0, 59, "no such minute"},
	{second, 0, 59, "no such second"},
	{nano, 0, 1e9 - 1, "no such nanosecond"},
	{milliOfDay, 0, secondsPerDay*1e3 - 1, "no such time of day"},
	{nanoOfDay, 0, secondsPerDay*1e9 - 1, "no such time of day"},
}

func (p *parser) or(f field, otherwise int) int {
	if p.seen.has(f) {
		return int(p.values[f])
	}
	return otherwise
}

// resolve turns fields into a time, or says why it cannot.
func (p *parser) resolve() (Parsed, string) {
	parsed := Parsed{zone: p.zone, offset: p.offset, hasOffset: p.hasOffset, legacy: p.legacy}
	for i := range limits {
		limit := &limits[i]
		if n := p.values[limit.field]; p.seen.has(limit.field) && (n < limit.min || n > limit.max) {
			if parsed.Adjusted = true; !p.legacy {
				return parsed, limit.reason
			}
		}
	}
	date := p.date(&parsed)
	if !p.legacy && parsed.HasDate && !p.agreesWith(date) {
		return parsed, "its date fields contradict each other"
	}
	parsed.Loose = p.legacy && (p.or(hour, 0) == 24 || p.or(clockHour, 1) == 0 || p.or(halfDayClockHour, 1) == 0 ||
		p.seen.has(weekday) && p.or(weekday, 0)%7 != int(date.Weekday()))
	seconds, nanos := p.timeOfDay(&parsed)
	if !p.legacy && seconds >= secondsPerDay && seconds+nanos != secondsPerDay {
		return parsed, "no such hour"
	}
	if !p.legacy && !parsed.HasDate {
		seconds %= secondsPerDay
	}
	parsed.Wall = time.Unix(date.Unix()+seconds, nanos).UTC()
	return parsed, ""
}

func civil(year, month, day int) time.Time {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
}

// DaysIn returns the length of a month.
func DaysIn(year int, month time.Month) int { return civil(year, int(month)+1, 0).Day() }

func (p *parser) date(parsed *Parsed) time.Time {
	has := p.seen.has
	y := p.or(year, p.or(yearOfEra, 1970))
	if has(yearOfEra) && p.or(era, 1) == 0 {
		y = 1 - y
	}
	hasYear := has(year) || has(yearOfEra)
	hasWeekday := has(weekday) || has(localWeekday)
	sinceSunday := p.or(localWeekday, p.or(weekday, 0)%7+1) - 1
	inWeek := func(first time.Time, week int) time.Time {
		return first.AddDate(0, 0, 7*(week-1)+sinceSunday-int(first.Weekday()))
	}
	m, d := p.or(month, 1), p.or(day, 1)

	parsed.HasDate = true
	switch {
	case has(julianDay):
		return civil(1970, 1, 1+p.or(julianDay, 0)-julianDayAt1970)
	case has(weekYear) && !hasYear && (p.legacy || has(week) && hasWeekday):
		return inWeek(civil(p.or(weekYear, 0), 1, 1), p.or(week, 1))
	case has(day) && (has(month) || !has(dayOfYear)):
	case has(dayOfYear) && (hasYear || p.legacy):
		return civil(y, 1, p.or(dayOfYear, 0))
	case has(week) && p.legacy:
		return inWeek(civil(y, 1, 1), p.or(week, 0))
	case has(weekOfMonth) && (hasWeekday || p.legacy):
		return inWeek(civil(y, m, 1), p.or(weekOfMonth, 0))
	case hasWeekday && (has(weekdayInMonth) || p.legacy):
		d += (sinceSunday+7-int(civil(y, m, 1).Weekday()))%7 + 7*(p.or(weekdayInMonth, 1)-1)
		return civil(y, m, d)
	}
	parsed.HasDate = hasYear && has(month) && has(day)
	if d > 28 {
		if last := DaysIn(y, time.Month(m)); d > last {
			if parsed.Adjusted = true; !p.legacy {
				d = last
			}
		}
	}
	return civil(y, m, d)
}

// agreesWith checks the fields that did not take part in choosing the date.
func (p *parser) agreesWith(date time.Time) bool {
	const usual = 1<<year | 1<<yearOfEra | 1<<month | 1<<day
	if p.seen&(1<<halfDay-1)&^usual == 0 {
		return true
	}
	m := momentOf(date)
	for f := era; f < halfDay; f++ {
		if f != day && p.seen.has(f) && m.get(f) != p.values[f] {
			return false
		}
	}
	return true
}

func (p *parser) timeOfDay(parsed *Parsed) (seconds, nanos int64) {
	has := p.seen.has
	if has(nanoOfDay) || has(milliOfDay) {
		parsed.HasTime = true
		nanos = max(p.values[nanoOfDay], p.values[milliOfDay]*1e6)
		return nanos / 1e9, nanos % 1e9
	}
	h := p.or(halfDayHour, 0)
	if n := p.or(halfDayClockHour, 12); n != 12 {
		h = n
	}
	period := p.or(dayPeriod, 0)
	if p.or(halfDay, 0) == 1 || period >= 2 && dayPeriodAt((h+12)*60+p.or(minute, 0)) == period {
		h += 12
	}
	if has(clockHour) {
		h = p.or(clockHour, 0) % 24
	}
	h = p.or(hour, h)
	parsed.HasTime = has(hour) || has(clockHour) ||
		(has(halfDayHour) || has(halfDayClockHour)) && (has(halfDay) || has(dayPeriod) || p.legacy)
	return int64(h)*3600 + p.values[minute]*60 + p.values[second], p.values[nano] + p.values[milli]*1e6
}
