package lock

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

const (
	// maxLateGrants in a row show that a round trip takes longer than the lease.
	maxLateGrants = 3
	// deafPoll is how often a waiter asks while it cannot hear of a hand-over.
	deafPoll = 500 * time.Millisecond
	// maxSlotMove is how long a waiter waits for a move, which may have been abandoned.
	maxSlotMove = time.Minute
)

// errInterrupted means that the tenure ended before the lock was granted: the client
// was closed, or another of the tenure's locks was lost.
var errInterrupted = errors.New("interrupted")

// asker is the state of a claim until it is granted.
type asker struct {
	*claim
	mode        mode
	movingSince time.Time // zero unless its slot was found moving since it last had an answer

	place    standing  // the latest; zero until the claim has queued
	placedAt time.Time // when the request that got it was sent
	late     int       // grants in a row that came too late
	known    bool      // Redis has recorded the claim
}

// obtain returns once the claim holds its lock. If it fails it leaves nothing behind.
func (c *claim) obtain(ctx context.Context, m mode) error {
	a := asker{claim: c, mode: m}
	fence, end, err := a.run(ctx)
	if err == nil && c.hold(fence, end) {
		return nil
	}
	if err == nil || c.tenure.over() {
		err = errInterrupted
	}
	c.retire(nil)
	switch {
	case !a.known && !c.stray.Load():
		c.desk.keeper.forget(c)
	case errs.IsOutage(err):
		c.cleanUp()
	default:
		awaitBriefly(c.cleanUp())
	}
	return err
}

func (a *asker) run(ctx context.Context) (fence int64, end time.Time, _ error) {
	ttl := a.desk.ttl
	for !a.tenure.over() {
		sent := time.Now()
		got, stray, err := a.desk.store.acquire(ctx, a.ticket, a.mode)
		a.known = a.known || err == nil
		if stray {
			a.stray.Store(true)
		}

		pause := placeLife(ttl) / 3
		switch {
		case err != nil && !a.ridesOut(err):
			return 0, end, err
		case err != nil:
			pause = min(pause, deafPoll)
		case got.fence == 0:
			a.place, a.placedAt, a.late, a.movingSince = got, sent, 0, time.Time{}
			pause = min(pause, got.vacancy+time.Millisecond)
		case time.Until(safeEnd(sent, ttl)) > 0:
			return got.fence, safeEnd(sent, ttl), nil
		default:
			if a.late++; a.late == maxLateGrants {
				return 0, end, errTooSlow
			}
			continue
		}

		news, err := a.await(ctx, pause)
		if err != nil {
			return 0, end, err
		}
		if end, ok := a.accepts(news); ok {
			return news.fence, end, nil
		}
	}
	return 0, end, errInterrupted
}

// ridesOut reports whether err is an outage that the claim's place has outlasted so far.
// A move of its slot is waited out whether or not it has a place.
func (a *asker) ridesOut(err error) bool {
	if slotMoving(err) && a.mode == wait {
		a.movingSince = cmp.Or(a.movingSince, time.Now())
		return time.Since(a.movingSince) < maxSlotMove
	}
	return errs.IsOutage(err) && a.place.placeEnd != 0 && time.Since(a.placedAt) < placeLife(a.desk.ttl)
}

// await returns a hand-over, or the zero value when it is time to ask again.
func (a *asker) await(ctx context.Context, pause time.Duration) (news handOver, _ error) {
	if !a.desk.keeper.listen() {
		pause = min(pause, deafPoll)
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case news = <-a.news:
	case <-timer.C:
	case <-a.tenure.ctx.Done():
	case <-ctx.Done():
		return news, ctx.Err()
	}
	return news, nil
}

// accepts reports whether a hand-over can be used without another round trip.
//
// The lease it grants ends when the place would have, so it is timed from the request
// that got the place. News of an earlier place proves nothing: that lease may be over.
// Only asking again gives a fixed lease its whole term, or gets replicas to confirm.
func (a *asker) accepts(news handOver) (end time.Time, ok bool) {
	ttl := a.desk.ttl
	end = safeEnd(a.placedAt, placeLife(ttl))
	mustAsk := a.desk.fixed || a.desk.store.replicas > 0
	return end, !mustAsk && news.placeEnd == a.place.placeEnd && time.Until(end) > ttl/2
}
