package activity

import (
	"context"
	"slices"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/calendar"
	"github.com/redrally/redrally/internal/kit/errs"
)

// MarkRepaired ends [redrally.ErrDataLost] for the counts that depend only on the visits
// from one day to another, both included, which may span 1,100 days. Call it once you have
// recorded those visits again, or to accept counts that are too low.
func (l *Log) MarkRepaired(ctx context.Context, from, to time.Time) (err error) {
	ctx, span := l.handle.Begin(ctx, "mark_repaired")
	defer span.Finish(&err)
	first, last, err := l.spanOf(from, to)
	if err != nil {
		return err
	}
	for d := first; d <= last; d++ {
		var keys []string
		for _, c := range l.countersFrom(d) {
			if c.to <= last {
				keys = append(keys, c.key)
			}
		}
		// Once, because a late copy could hide a loss that came after it.
		if _, err := l.handle.Do(ctx, l.request(transport.Once, repairedScript, keys)); err != nil {
			return l.explain(err, d)
		}
	}
	return nil
}

// countersFrom returns the counters whose visits begin on a day.
func (l *Log) countersFrom(d calendar.Day) []counter {
	counters := []counter{l.dayCounter(d), l.cohortCounter(d, 0)}
	if d == d.Month(0) {
		counters = append(counters, l.monthCounter(d))
	}
	for n := range maxTracked + 1 {
		if tracked(n) {
			counters = append(counters, l.cohortCounter(d-calendar.Day(n), n))
		}
	}
	return counters
}

// explainCount is explain for a script that read these counters.
func (l *Log) explainCount(err error, d calendar.Day, counters []counter) error {
	code, key := wire.Reason(err)
	i := slices.IndexFunc(counters, func(c counter) bool { return c.key == key })
	if code != "LOST" || i < 0 {
		return l.explain(err, d)
	}
	return errs.DataLostf("a count of the visits from %s to %s is gone, as by eviction; "+
		"record them again, and then call MarkRepaired for those days", counters[i].from, counters[i].to)
}
