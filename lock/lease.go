package lock

import (
	"context"
	"time"
)

// Lease is the hold on one lock, or on one of a semaphore's permits. It must be
// released. It is safe for concurrent use.
type Lease struct{ claim *claim }

// Fence returns a positive number that is higher than that of every earlier grant of
// the key. Have the protected store refuse a write whose fence is lower than one it
// has seen: that stops a holder who does not know yet that its lock is lost.
func (l *Lease) Fence() int64 { return l.claim.fence }

// Context returns a context that ends on release, or on loss with cause [ErrLost]. It
// has the values of the context given to Acquire, but does not end with it.
//
// A lease that was not renewed in time counts as lost a little before Redis would
// grant the lock to another: by a tenth of its length, or about a second if that is less.
func (l *Lease) Context() context.Context {
	l.claim.checkExpiry()
	return l.claim.hold.ctx
}

// Extend makes the lease last at least d from now, which must be from 10ms to 30 days.
// It never shortens a lease, and never revives one: after a loss it returns [ErrLost].
// Only a lease under [Config.FixedLease] needs it.
func (l *Lease) Extend(ctx context.Context, d time.Duration) (err error) {
	ctx, span := l.claim.manager.h.Begin(ctx, "extend")
	defer finish(&span, &err)
	if err := checkTTL("the extension", d); err != nil {
		return err
	}
	return forKey(l.claim.key, l.claim.extendOnRequest(ctx, d))
}

// Release ends the lease's context and gives the lock to the next waiter. It returns
// [ErrLost] if the lock had been lost, and never disturbs a later holder. Releasing
// again is harmless.
//
// If ctx has ended or Redis is unavailable, the release goes on in the background, so
// `defer lease.Release(ctx)` is enough whatever becomes of ctx.
func (l *Lease) Release(ctx context.Context) (err error) {
	ctx, span := l.claim.manager.begin(ctx, "release")
	defer finish(&span, &err)
	return forKey(l.claim.key, l.claim.release(ctx))
}

// run calls fn under the lease, and releases it.
func (l *Lease) run(ctx context.Context, fn func(context.Context, int64) error) error {
	return l.claim.manager.runHolding(ctx, []*claim{l.claim}, l.Release, func(ctx context.Context) error {
		return fn(ctx, l.Fence())
	})
}
