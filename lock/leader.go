package lock

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

var campaignDelay = run.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}

// Lead runs fn on one server at a time. Call it on every server with the same key: one
// runs fn while the others queue to take over.
//
// fn is called as by [Locker.Do], and should return soon after its context ends. If the
// lock was lost by then, Lead stands again and calls fn anew once it is re-elected. It
// also keeps standing through an outage. Its lease is renewed whatever
// [Config.FixedLease] says.
//
// Lead returns nil when ctx ends. If fn returns while it still leads, Lead steps down
// and returns fn's result. Otherwise it fails only for a bad argument or a closed client.
func (l *Locker) Lead(ctx context.Context, key string, fn func(ctx context.Context, fence int64) error) error {
	if fn == nil {
		return l.desk.h.Wrap(errNilFunc)
	}
	for {
		lease, err := l.campaign(ctx, key)
		if lease == nil {
			return unlessStopped(ctx, err)
		}
		if deposed, err := l.serveTerm(ctx, lease, fn); !deposed {
			return unlessStopped(ctx, err)
		}
	}
}

// unlessStopped drops an error that only echoes a shutdown which ctx has asked for.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	if errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)) || errors.Is(err, errs.ErrClosed) {
		return nil
	}
	return err
}

// campaign is Acquire that outlasts outages.
func (l *Locker) campaign(ctx context.Context, key string) (*Lease, error) {
	for failures := 1; ; failures++ {
		lease, err := l.desk.lease(ctx, key, wait, true)
		if passing := errs.IsOutage(err) || errors.Is(err, ErrHeld); !passing || errors.Is(err, errs.ErrClosed) {
			return lease, err
		}
		if failures == 1 {
			l.desk.h.Logger().Warn("redrally: cannot stand for leader; trying until that works", "error", err)
		}
		select {
		case <-time.After(campaignDelay.Delay(failures)):
		case <-l.desk.h.Life().Done(): // the next attempt says so
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// serveTerm calls fn, and reports whether a loss is what ended it.
func (l *Locker) serveTerm(ctx context.Context, lease *Lease, fn func(context.Context, int64) error) (deposed bool, _ error) {
	t := lease.claim.tenure
	err := l.desk.runHolding(ctx, t, lease.Release, func(ctx context.Context) error { return fn(ctx, lease.Fence()) })
	// A store may refuse the fence, and so fail fn, before a renewal finds the loss.
	_, loss := lease.claim.status()
	deposed = t.lost() || err != nil && loss != nil
	if deposed && err != nil {
		l.desk.h.Logger().Warn("redrally: the leader lost its lock, and stands again", "error", err)
	}
	return deposed, err
}
