package lock

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

var leadRetry = run.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}

// Lead runs fn on one server at a time. Call it on every server with the same key: one
// runs fn while the others queue to take over.
//
// fn is called as by [Locker.Do], and should return soon after its context ends. If the
// lock was lost by then, Lead queues again and calls fn anew once it has the lock. It
// also keeps trying through an outage. Its lease is renewed whatever
// [Config.FixedLease] says.
//
// Lead returns nil when ctx ends. If fn returns while it still leads, Lead steps down
// and returns fn's result. Otherwise it fails only for a bad argument or a closed client.
func (l *Locker) Lead(ctx context.Context, key string, fn func(ctx context.Context, fence int64) error) error {
	if fn == nil {
		return l.manager.h.Wrap(errNilFunc)
	}
	for {
		lease, err := l.awaitLeadership(ctx, key)
		if err != nil {
			return unlessStopped(ctx, err)
		}
		if lost, err := l.runAsLeader(ctx, lease, fn); !lost {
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

// awaitLeadership is Acquire that outlasts outages and a full queue.
func (l *Locker) awaitLeadership(ctx context.Context, key string) (lease *Lease, err error) {
	err = run.Loop{
		Retry: leadRetry,
		Wake:  l.manager.h.Life().Done(), // the next attempt says that the client is closed
		Fatal: func(err error) bool { return run.Lasting(err) && !errors.Is(err, ErrHeld) },
		Failing: func(err error) {
			l.manager.h.Logger().Warn("redrally: cannot queue for the leader's lock; trying until that works", "error", err)
		},
	}.Until(ctx, func(ctx context.Context) (err error) {
		lease, err = l.manager.lease(ctx, key, wait, true)
		return err
	})
	return lease, err
}

// runAsLeader calls fn, and reports whether the loss of the lock is what ended it.
func (l *Locker) runAsLeader(ctx context.Context, lease *Lease, fn func(context.Context, int64) error) (lost bool, _ error) {
	err := lease.run(ctx, fn)
	// A store may refuse the fence, and so fail fn, before a renewal finds the loss.
	_, loss := lease.claim.status()
	lost = lease.claim.hold.lost() || err != nil && loss != nil
	if lost && err != nil {
		l.manager.h.Logger().Warn("redrally: the leader lost its lock, and queues for it again", "error", err)
	}
	return lost, err
}
