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
	// pollInterval is how often a waiter asks while it is not subscribed to hand-overs.
	pollInterval = 500 * time.Millisecond
	// maxSlotMove is how long a waiter waits for a move, which may have been abandoned.
	maxSlotMove = time.Minute
)

// errInterrupted means that the hold ended before the lock was granted: the client
// was closed, or another of the hold's locks was lost.
var errInterrupted = errors.New("interrupted")

// acquirer is the state of a claim until it is granted.
type acquirer struct {
	*claim
	mode        mode
	movingSince time.Time // zero unless its slot was found moving since it last had an answer

	place    position  // the latest; zero until the claim has queued
	placedAt time.Time // when the request that got it was sent
	late     int       // grants in a row that came too late
}

// obtain returns once the claim holds its lock. If it fails it withdraws the claim.
func (c *claim) obtain(ctx context.Context, m mode) error {
	a := acquirer{claim: c, mode: m}
	fence, end, err := a.run(ctx)
	if err == nil && c.startLease(fence, end) {
		return nil
	}
	if err == nil || c.hold.over() {
		err = errInterrupted
	}
	c.retire(nil)
	if c.recorded || c.maybeInFlight.Load() {
		c.cleanUp(err)
	} else {
		c.manager.registry.remove(c)
	}
	return err
}

func (a *acquirer) run(ctx context.Context) (fence int64, end time.Time, _ error) {
	ttl := a.manager.ttl
	for !a.hold.over() {
		sent := time.Now()
		got, maybeInFlight, err := a.manager.store.acquire(ctx, a.ticket, a.mode, a.recorded)
		a.recorded = a.recorded || err == nil
		if maybeInFlight {
			a.maybeInFlight.Store(true)
		}

		pause := placeLife(ttl) / 3
		switch {
		case err != nil && !a.keepsWaiting(err):
			return 0, end, err
		case err != nil:
			pause = min(pause, pollInterval)
		case got.fence == 0:
			a.place, a.placedAt, a.late, a.movingSince = got, sent, 0, time.Time{}
			pause = min(pause, got.untilFree+time.Millisecond)
		case time.Until(safeEnd(sent, ttl)) > 0:
			return got.fence, safeEnd(sent, ttl), nil
		default:
			if a.late++; a.late == maxLateGrants {
				return 0, end, errTooSlow
			}
			continue
		}

		grant, err := a.await(ctx, pause)
		if err != nil {
			return 0, end, err
		}
		if end, ok := a.accepts(grant); ok {
			return grant.fence, end, nil
		}
	}
	return 0, end, errInterrupted
}

// keepsWaiting reports whether err is an outage that the claim's place has outlasted so far.
// A move of its slot is waited out whether or not it has a place.
func (a *acquirer) keepsWaiting(err error) bool {
	if slotMoving(err) && a.mode == wait {
		a.movingSince = cmp.Or(a.movingSince, time.Now())
		return time.Since(a.movingSince) < maxSlotMove
	}
	return errs.IsOutage(err) && a.place.placeEnd != 0 && time.Since(a.placedAt) < placeLife(a.manager.ttl)
}

// await returns a hand-over, or the zero value when it is time to ask again.
func (a *acquirer) await(ctx context.Context, pause time.Duration) (grant handOver, _ error) {
	if !a.manager.registry.listen() {
		pause = min(pause, pollInterval)
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case grant = <-a.handOvers:
	case <-timer.C:
	case <-a.hold.ctx.Done():
	case <-ctx.Done():
		return grant, ctx.Err()
	}
	return grant, nil
}

// accepts reports whether a hand-over can be used without another round trip.
//
// The lease it grants ends when the place would have, so it is timed from the request
// that got the place. A hand-over of an earlier place proves nothing: that lease may be over.
// Only asking again gives a fixed lease its whole term, or gets replicas to confirm.
func (a *acquirer) accepts(grant handOver) (end time.Time, ok bool) {
	ttl := a.manager.ttl
	end = safeEnd(a.placedAt, placeLife(ttl))
	mustAsk := a.manager.fixed || a.manager.store.replicas > 0
	return end, !mustAsk && grant.placeEnd == a.place.placeEnd && time.Until(end) > ttl/2
}
