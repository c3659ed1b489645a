package lock

import (
	"context"

	"github.com/redrally/redrally"
)

// Locker hands out the locks of one kind, one for each key. Most callers want
// [Locker.Do], which cannot forget to release.
//
// A key is any text of 1 to 1024 bytes. Locks are not re-entrant: a holder that asks
// for its own lock waits for itself, unless it asks with the context that [Locker.Do]
// gave it, and so gets [redrally.ErrInvalid] at once.
//
// A Locker is safe for concurrent use. Make one and share it, since calls through one
// Locker share runs of a script.
type Locker struct{ manager *manager }

// New returns a Locker. It does no I/O.
func New(c *redrally.Client, cfg Config) (*Locker, error) {
	m, err := newManager(c, cfg, 1)
	if err != nil {
		return nil, err
	}
	return &Locker{m}, nil
}

// Acquire waits its turn for the lock on key. ctx bounds the wait, not the hold: the
// lease lasts until it is released or lost.
//
// A waiter rides out an outage for as long as its place in the queue lasts, and the
// move of a Cluster slot for a minute; otherwise an outage is [redrally.ErrUnavailable].
// If 10,000 are waiting for the key already, the error is [ErrHeld].
//
// A call that fails withdraws its request, in the background if need be. The exception is
// a request that Redis never answered while 1,024 releases are waiting to be retried: if it
// does reach Redis, it blocks the key for one TTL.
func (l *Locker) Acquire(ctx context.Context, key string) (*Lease, error) {
	return l.manager.acquire(ctx, key, wait)
}

// TryAcquire is Acquire without the wait: it returns [ErrHeld] if the lock is taken.
// It never overtakes a waiter.
func (l *Locker) TryAcquire(ctx context.Context, key string) (*Lease, error) {
	return l.manager.acquire(ctx, key, try)
}

// Do acquires the lock on key, calls fn, and releases the lock when fn returns or
// panics. A panic is returned as an error that holds its stack.
//
// fn's context ends when ctx does, and with cause [ErrLost] if the lock is lost. The
// end of ctx does not release the lock: only fn's return does.
//
// If fn returns nil so does Do, even after a loss, because an error after a commit
// would invite the caller to do the work twice. If fn fails, Do returns its error,
// joined with ErrLost if the lock was lost.
func (l *Locker) Do(ctx context.Context, key string, fn func(ctx context.Context, fence int64) error) error {
	return l.manager.do(ctx, key, fn)
}
