package lock

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// MultiLease is the hold on several locks at once. It must be released, also after a
// loss. It is safe for concurrent use.
type MultiLease struct {
	manager *manager
	hold    *holdContext
	claims  []*claim
}

// AcquireAll is [Locker.Acquire] for 1 to 256 keys, which may lie on different Cluster
// nodes. A key that is named twice is locked once. It gets all of them or none.
//
// Every caller takes its keys in the same order, one round trip each, so calls cannot
// deadlock one another. It holds the earlier keys while it waits for a later one.
func (l *Locker) AcquireAll(ctx context.Context, keys ...string) (*MultiLease, error) {
	return l.manager.acquireAll(ctx, keys, wait)
}

// TryAcquireAll is AcquireAll without the wait: it returns [ErrHeld] if any of the
// locks is taken.
func (l *Locker) TryAcquireAll(ctx context.Context, keys ...string) (*MultiLease, error) {
	return l.manager.acquireAll(ctx, keys, try)
}

// DoAll is [Locker.Do] under [Locker.AcquireAll]. fn is given each key's fence, and its
// context ends if any of the locks is lost.
func (l *Locker) DoAll(ctx context.Context, keys []string, fn func(ctx context.Context, fences map[string]int64) error) error {
	if fn == nil {
		return l.manager.h.Wrap(errNilFunc)
	}
	lease, err := l.AcquireAll(ctx, keys...)
	if err != nil {
		return err
	}
	return l.manager.runHolding(ctx, lease.claims, lease.Release, func(ctx context.Context) error {
		return fn(ctx, lease.Fences())
	})
}

// Fences returns a new map of each key's fence. See [Lease.Fence].
func (m *MultiLease) Fences() map[string]int64 {
	fences := make(map[string]int64, len(m.claims))
	for _, c := range m.claims {
		fences[c.key] = c.fence
	}
	return fences
}

// Context is [Lease.Context] for all the locks: it ends when the first is lost. The
// others are then no longer renewed.
func (m *MultiLease) Context() context.Context {
	for _, c := range m.claims {
		c.checkExpiry()
	}
	return m.hold.ctx
}

// Extend is [Lease.Extend] for all the locks.
func (m *MultiLease) Extend(ctx context.Context, d time.Duration) (err error) {
	ctx, span := m.manager.h.Begin(ctx, "extend")
	defer finish(&span, &err)
	if err := checkTTL("the extension", d); err != nil {
		return err
	}
	return m.each(func(c *claim) error { return c.extendOnRequest(ctx, d) })
}

// Release is [Lease.Release] for all the locks.
func (m *MultiLease) Release(ctx context.Context) (err error) {
	ctx, span := m.manager.begin(ctx, "release")
	defer finish(&span, &err)
	return m.release(ctx)
}

func (m *MultiLease) release(ctx context.Context) error {
	return m.each(func(c *claim) error { return c.release(ctx) })
}

// each calls do for all the claims at once, so that they share round trips.
func (m *MultiLease) each(do func(*claim) error) error {
	failures := make([]error, len(m.claims))
	var calls sync.WaitGroup
	for i, c := range m.claims {
		calls.Go(func() { failures[i] = forKey(c.key, do(c)) })
	}
	calls.Wait()
	return errors.Join(failures...)
}

func (m *manager) acquireAll(ctx context.Context, keys []string, how mode) (_ *MultiLease, err error) {
	spanCtx, span := m.begin(ctx, how.action())
	defer finish(&span, &err)
	if keys, err = lockingOrder(keys); err != nil {
		return nil, err
	}
	for range maxLateGrants {
		lease := &MultiLease{manager: m, hold: newHoldContext(ctx)}
		err := lease.gather(spanCtx, keys, how)
		if err == nil {
			return lease, nil
		}
		lease.abandon(spanCtx)
		if !errors.Is(err, errInterrupted) && !errors.Is(err, ErrLost) {
			return nil, err
		}
	}
	return nil, errTooSlow
}

// gather fails with errInterrupted or ErrLost if a lock is lost before all are held.
func (m *MultiLease) gather(ctx context.Context, keys []string, how mode) error {
	for _, key := range keys {
		// Even a fixed lease is renewed for now: its term starts when all are held.
		c, err := m.manager.claim(ctx, m.hold, key, how, true)
		if err != nil {
			return forKey(key, err)
		}
		m.claims = append(m.claims, c)
	}
	if m.manager.fixed {
		return m.each(func(c *claim) error {
			c.stopRenewing()
			return c.extendOnRequest(ctx, m.manager.ttl)
		})
	}
	if m.Context().Err() != nil {
		return errInterrupted
	}
	return nil
}

// abandon gives back what gather got, without making the caller wait out an outage.
func (m *MultiLease) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, run.Brief)
	defer cancel()
	_ = m.release(ctx) // what fails goes on in the background, and nobody relied on these locks
}

// lockingOrder returns the distinct keys in the order in which everybody takes them.
func lockingOrder(keys []string) ([]string, error) {
	if err := errs.CheckRange("the number of keys", len(keys), 1, maxKeys); err != nil {
		return nil, err
	}
	for _, key := range keys {
		if err := checkKey(key); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys))), nil
}
