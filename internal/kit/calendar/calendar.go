// Package calendar divides time into the days, ISO weeks and months of a time zone.
package calendar

import (
	"fmt"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// Day is a date, as the number of days since 1970-01-01. It has no zone, so
// counting with it is not disturbed by daylight saving.
type Day int64

// DayOf returns the date that t falls on in zone.
func DayOf(t time.Time, zone *time.Location) Day {
	return Date(t.In(zone).Date())
}

// Date returns the given date, normalised as by [time.Date].
func Date(year int, month time.Month, day int) Day {
	return Day(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// UTC returns the date's midnight in UTC, from which its fields can be read.
func (d Day) UTC() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Start returns the date's first instant in zone. That is not always 00:00: some
// zones skip or repeat midnight when their clocks change.
func (d Day) Start(zone *time.Location) time.Time {
	// Walk through the zone's offsets from well before the date. The first under
	// which the local time reaches midnight gives the answer.
	midnight := d.UTC()
	for at := midnight.Add(-24 * time.Hour).In(zone); ; {
		_, offset := at.Zone()
		start := midnight.Add(-time.Duration(offset) * time.Second).In(zone)
		if start.Before(at) {
			return at
		}
		_, end := at.ZoneBounds()
		if !end.After(at) || start.Before(end) {
			return start
		}
		at = end
	}
}

// Monday returns the first day of d's ISO week.
func (d Day) Monday() Day { return d - Day((d.UTC().Weekday()+6)%7) }

// Month returns the first day of the month that is n months after d's.
func (d Day) Month(n int) Day {
	year, month, _ := d.UTC().Date()
	return Date(year, month+time.Month(n), 1)
}

// String returns the date as 2025-01-31.
func (d Day) String() string { return d.UTC().Format(time.DateOnly) }

// WeekName returns d's ISO week as 2025-W05.
func (d Day) WeekName() string {
	year, week := d.UTC().ISOWeek()
	return fmt.Sprintf("%04d-W%02d", year, week)
}

// MonthName returns d's month as 2025-01.
func (d Day) MonthName() string { return d.UTC().Format("2006-01") }
