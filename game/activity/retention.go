package activity

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// Retention says how many of one day's new players came back on a later day. Both counts
// are estimates with a standard error of 0.81%.
type Retention struct {
	Joined   int64 // players with a visit whose [Visit.Joined] is on the first day
	Returned int64 // those of them who were active on the later day; never above Joined
}

// Rate returns the share who came back, from 0 to 1. It is 0 if nobody joined.
func (r Retention) Rate() float64 {
	if r.Joined == 0 {
		return 0
	}
	return float64(r.Returned) / float64(r.Joined)
}

const maxTracked = 360

// tracked reports whether returns on day n are counted. Each such n costs a key a day.
func tracked(n int) bool { return n >= 1 && (n <= 30 || n <= maxTracked && n%30 == 0) }

// Retention estimates how many of the players who joined on a day were active exactly n
// days later, where n is from 1 to 30 or a multiple of 30 up to 360. Until that later day
// is over, the result is partial. It is kept for [Config.KeepDays] after the first, so n
// must be less than that.
//
// Those who return are counted directly, not by intersecting two days' counts, so the
// error is as small for a few new players among millions of others.
func (l *Log) Retention(ctx context.Context, joined time.Time, n int) (_ Retention, err error) {
	ctx, span := l.handle.Begin(ctx, "retention")
	defer span.Finish(&err)
	day, err := l.dayOf("the day of joining", joined)
	switch {
	case err != nil:
		return Retention{}, err
	case !tracked(n):
		return Retention{}, errs.Invalidf("day %d is not tracked; use 1 to 30, or a multiple of 30 up to 360", n)
	case n >= int(l.keepDays): // the cohort would expire by the time that day is over
		return Retention{}, errs.Invalidf("day %d needs a Config.KeepDays above %d, and it is %d", n, n, l.keepDays)
	}
	counters := []counter{l.cohortCounter(day, 0), l.cohortCounter(day, n)}
	r := l.read(ctx, retentionScript, []string{counters[0].key, counters[1].key}, l.expiry(day)).List()
	cohort, returned := r.Int(), r.Int()
	if err := r.Err(); err != nil {
		return Retention{}, l.explainCount(err, day, counters)
	}
	return Retention{Joined: cohort, Returned: min(cohort, returned)}, nil
}
