package activity

import (
	"context"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/kit/calendar"
)

// counter is a HyperLogLog of players.
type counter struct {
	key      string
	last     calendar.Day // from which its expiry is counted
	from, to calendar.Day // the days whose visits fill it
}

func (l *Log) dayCounter(d calendar.Day) counter { return counter{l.days.Key(d.String()), d, d, d} }

func (l *Log) monthCounter(d calendar.Day) counter {
	last := d.Month(1) - 1
	return counter{l.months.Key(d.MonthName()), last, d.Month(0), last}
}

func (l *Log) cohortCounter(joined calendar.Day, n int) counter {
	day := joined + calendar.Day(n)
	return counter{l.cohorts.Key(joined.String(), strconv.Itoa(n)), joined, day, day}
}

// Day estimates how many players were active on t's day. Like the other counts it has a
// standard error of 0.81%, and fails with [ErrExpired] if it needs a day that has expired.
// If Redis has evicted a count that it needs, the error matches [redrally.ErrDataLost].
func (l *Log) Day(ctx context.Context, t time.Time) (int64, error) {
	return l.period(ctx, "day", t, func(d calendar.Day) (_, _ calendar.Day) { return d, d })
}

// Week estimates how many players were active in t's ISO week, from Monday to Sunday.
func (l *Log) Week(ctx context.Context, t time.Time) (int64, error) {
	return l.period(ctx, "week", t, func(d calendar.Day) (_, _ calendar.Day) { return d.Monday(), d.Monday() + 6 })
}

// Month estimates how many players were active in t's calendar month.
func (l *Log) Month(ctx context.Context, t time.Time) (int64, error) {
	return l.period(ctx, "month", t, func(d calendar.Day) (_, _ calendar.Day) { return d.Month(0), d.Month(1) - 1 })
}

func (l *Log) period(
	ctx context.Context, action string, t time.Time, bounds func(calendar.Day) (first, last calendar.Day),
) (_ int64, err error) {
	ctx, span := l.handle.Begin(ctx, action)
	defer span.Finish(&err)
	day, err := l.dayOf("the time", t)
	if err != nil {
		return 0, err
	}
	first, last := bounds(day)
	return l.unique(ctx, first, last)
}

// Range estimates how many players were active from one day to another, both included. It
// may span 1,100 days.
func (l *Log) Range(ctx context.Context, from, to time.Time) (_ int64, err error) {
	ctx, span := l.handle.Begin(ctx, "range")
	defer span.Finish(&err)
	first, last, err := l.spanOf(from, to)
	if err != nil {
		return 0, err
	}
	return l.unique(ctx, first, last)
}

func (l *Log) unique(ctx context.Context, first, last calendar.Day) (int64, error) {
	// Taking whole months where they fit keeps any range under a hundred counters.
	var counters []counter
	for d := first; d <= last; d = counters[len(counters)-1].last + 1 {
		if d == d.Month(0) && d.Month(1)-1 <= last {
			counters = append(counters, l.monthCounter(d))
		} else {
			counters = append(counters, l.dayCounter(d))
		}
	}
	keys := []string{l.union}
	for _, c := range counters {
		keys = append(keys, c.key)
	}
	r := l.read(ctx, uniqueScript, keys, l.expiry(counters[0].last))
	return r.Int(), l.explainCount(r.Err(), first, counters)
}
