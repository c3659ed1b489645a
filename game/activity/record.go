package activity

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/kit/calendar"
	"github.com/redrally/redrally/internal/kit/errs"
)

// Visit is a sign that a player was active, such as a login.
type Visit struct {
	// Player is the player's ID: any text of up to 256 bytes. Required.
	Player string
	// At is when it happened, mostly [time.Now]. Required.
	At time.Time
	// Joined is when the player's account was made. It puts the player in that day's
	// cohort for [Log.Retention], so give it with all of their visits or with none.
	Joined time.Time
}

// Record notes a visit. Visits may be repeated and may come in any order, and concurrent
// calls share round trips. One older than [Config.KeepDays] is refused with [ErrExpired],
// and one more than 24 hours in the future with [redrally.ErrInvalid].
func (l *Log) Record(ctx context.Context, visit Visit) (err error) {
	ctx, span := l.handle.Begin(ctx, "record")
	defer span.Finish(&err)
	day, err := l.dayOf("Visit.At", visit.At)
	if err := cmp.Or(checkPlayer(visit.Player), err); err != nil {
		return err
	}
	counters := []counter{l.dayCounter(day), l.monthCounter(day)}
	if !visit.Joined.IsZero() {
		joined, err := l.joinedOn(visit, day)
		if err != nil {
			return err
		}
		counters = append(counters, l.cohortCounter(joined, 0))
		if n := int(day - joined); tracked(n) {
			counters = append(counters, l.cohortCounter(joined, n))
		}
	}

	keys := []string{l.players.Key(visit.Player)}
	args := []string{visit.Player, strconv.Itoa(int(day)), millis(visit.At), strconv.Itoa(len(counters))}
	for _, c := range counters {
		keys, args = append(keys, c.key), append(args, l.expiry(c.last))
	}
	_, err = l.handle.Do(ctx, l.records.Call(1, keys, args...))
	return l.explain(err, day)
}

// maxSkew is how far a database's clock, which stamps new accounts, may be ahead of ours.
const maxSkew = time.Hour

func (l *Log) joinedOn(visit Visit, day calendar.Day) (calendar.Day, error) {
	joined, err := l.dayOf("Visit.Joined", visit.Joined)
	if err == nil && joined > day && visit.Joined.Sub(visit.At) > maxSkew {
		err = errs.Invalidf("Visit.Joined is on %s, after Visit.At on %s", joined, day)
	}
	return joined, err
}
