package cacheaside

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// need is what a lookup still has to do after its read.
type need uint8

const (
	needNothing need = iota
	needRefresh      // it has an answer, which should be replaced in the background
	needFlight
)

// lookup is one caller's search for one key beyond the local tier.
type lookup[V any] struct {
	key, entry string
	arrived    moment
	permit     permit[V]

	need    need
	tags    []string // for a value that it loads
	from    origin
	answer  answer[V]
	expired record // what the read found, if that was too old to serve
	err     error
}

func (c *Cache[V]) newLookup(key string) lookup[V] {
	// The permit comes first, so that whatever the lookup accepts was read under it.
	permit := c.local.permit(key)
	return lookup[V]{key: key, entry: c.remote.entries.Key(key), permit: permit, arrived: c.flights.clock.now()}
}

// asOverload makes a refusal of a lookup that ran out of time under overload. It was sent,
// but its caller cannot tell: nothing was loaded or stored.
func asOverload(err error) error {
	if errors.Is(err, errs.ErrOwnLoad) {
		return errs.ErrOverloaded
	}
	return err
}

// consider decides what follows from a lookup's read. That fails the lookup only if
// Redis is up and refuses it, which falling back on the source would hide, or if the
// process is overloaded, when the source would be handed the flood.
func (c *Cache[V]) consider(l *lookup[V], found finding) {
	rec, err := found.record, found.err
	l.tags = replacing(rec, c.tags)
	switch {
	case errs.IsDown(err):
		l.need, l.from = needFlight, fromOutage
		return
	case err != nil:
		l.err = asOverload(err)
		return
	}

	l.need, l.from = needFlight, fromLoad
	if !rec.serves(c.tags) {
		return
	}
	if rec.expiredFor(c.cfg.StaleWhileRevalidate) || c.adopt(l, rec) != nil {
		l.expired = rec
		return // the flight also replaces what does not decode
	}
	switch {
	case rec.expiredFor(0):
		l.need, l.from = needRefresh, fromStale
	case l.answer.found && rec.expiredFor(-c.cfg.RefreshAhead):
		l.need, l.from = needRefresh, fromRedis
	default:
		l.need, l.from = needNothing, fromRedis
	}
}

// adopt decodes a record as the lookup's answer, and offers that to the local tier.
func (c *Cache[V]) adopt(l *lookup[V], rec record) (err error) {
	if l.answer, err = c.decode(rec.text); err == nil {
		c.local.put(l.permit, l.key, l.answer, rec)
	}
	return err
}

// resolve starts the refreshes that lookups need, and sees the others through as
// many flights as it takes. That is two at most, but for lost leases and views with other
// tags: the second begins after the caller has arrived.
func (c *Cache[V]) resolve(ctx context.Context, lookups []*lookup[V], load loader[V]) {
	var due, missing []*lookup[V]
	for _, l := range lookups {
		switch l.need {
		case needRefresh:
			if !c.backoff.pausing(l.key) {
				due = append(due, l)
			}
		case needFlight:
			missing = append(missing, l)
		case needNothing:
		}
	}
	c.refresh(ctx, due, load)

	for len(missing) > 0 {
		flights := c.joinFlights(ctx, missing, load)
		unanswered := missing[:0]
		for i, l := range missing {
			if flights[i] == nil {
				l.err = errLoadCycle
			} else if out, ok := flights[i].await(ctx, l.arrived, c.tags); ok {
				c.accept(l, out)
			} else {
				unanswered = append(unanswered, l)
			}
		}
		missing = unanswered
	}
}

// joinFlights joins a flight for each lookup, and starts those that it had to open. The
// flight is nil for a key that depends on itself.
func (c *Cache[V]) joinFlights(ctx context.Context, lookups []*lookup[V], load loader[V]) []*flight {
	batch, enclosing := c.newBatch(load, false), c.flights.enclosingCall(ctx)
	flights := make([]*flight, len(lookups))
	var opened []*flight
	for i, l := range lookups {
		if enclosing.loading(l.key) > 1 {
			continue
		}
		f, isNew := c.flights.join(l.key, l.entry, l.arrived, &batch.nesting, enclosing)
		if flights[i] = f; !isNew {
			continue
		}
		if l.from == fromOutage {
			f.stage = stageUnleased // asking again would cost a second timeout
		}
		f.tags = l.tags
		opened = append(opened, f)
	}
	batch.start(ctx, opened)
	return flights
}

// refresh loads in the background the keys that have no flight yet. Past the cap it
// does nothing, and a later hit tries again.
func (c *Cache[V]) refresh(ctx context.Context, lookups []*lookup[V], load loader[V]) {
	if len(lookups) == 0 || !c.refreshes.TryAcquire(1) {
		return
	}
	batch := c.newBatch(load, true)
	var opened []*flight
	for _, l := range lookups {
		if f := c.flights.openIfIdle(l.key, l.entry, &batch.nesting); f != nil {
			f.tags = l.tags
			opened = append(opened, f)
		}
	}
	batch.start(ctx, opened)
}

func (c *Cache[V]) accept(l *lookup[V], out outcome) {
	if out.refused && c.canFallBackOn(l.expired, time.Since(l.expired.asOf)) && c.adopt(l, l.expired) == nil {
		l.from = fromStale
		return
	}
	if out.from != fromNowhere {
		l.from = out.from
	}
	if l.err = out.err; l.err != nil {
		return
	}
	if err := c.adopt(l, out.record); err != nil {
		l.err = errs.Unreadablef("the codec cannot read what it wrote: %w", err)
	}
}

// canFallBackOn reports whether Config.StaleIfError lets rec stand in for a failure,
// when age has passed since it was read.
func (c *Cache[V]) canFallBackOn(rec record, age time.Duration) bool {
	return c.cfg.StaleIfError > 0 && rec.serves(c.tags) && !rec.expiredFor(c.cfg.StaleIfError-age)
}
