package lock

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

// manager is what a Locker and a Semaphore both are: it hands out leases on keys that
// each admit a limited number of holders.
type manager struct {
	h        *pattern.Handle
	store    *store
	registry *registry
	ttl      time.Duration
	fixed    bool

	progress progress
	retries  releaseRetries
}

func newManager(c *redrally.Client, cfg Config, limit int) (*manager, error) {
	h, err := pattern.Open(c, "lock", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(limit); err != nil {
		return nil, h.Wrap(err)
	}
	store := newStore(h, cfg, limit)
	return &manager{h: h, store: store, registry: newRegistry(h, store.inbox), ttl: cfg.TTL, fixed: cfg.FixedLease}, nil
}

// begin guards the Observer on the caller's goroutine too. If it could end that
// goroutine, a lease would be left that is renewed for ever.
func (m *manager) begin(ctx context.Context, action string) (context.Context, pattern.Span) {
	return m.h.Begin(run.Background(ctx), action)
}

func (m *manager) acquire(ctx context.Context, key string, how mode) (*Lease, error) {
	return m.lease(ctx, key, how, !m.fixed)
}

func (m *manager) lease(ctx context.Context, key string, how mode, renewing bool) (_ *Lease, err error) {
	hold := newHoldContext(ctx) // before begin: work under the lock is no part of the span
	ctx, span := m.begin(ctx, how.action())
	defer finish(&span, &err)
	if err := checkKey(key); err != nil {
		return nil, err
	}
	c, err := m.claim(ctx, hold, key, how, renewing)
	if errors.Is(err, errInterrupted) {
		err = errs.ErrAfterClose
	}
	if err != nil {
		return nil, forKey(key, err)
	}
	return &Lease{c}, nil
}

// claim returns a claim that holds its lock, or ends hold.
func (m *manager) claim(ctx context.Context, hold *holdContext, key string, how mode, renewing bool) (*claim, error) {
	c := &claim{ticket: m.store.newTicket(key), manager: m, hold: hold, renewing: renewing}
	if how == wait {
		c.handOvers = make(chan handOver, 1)
	}
	err := errNotReentrant
	if how == try || !m.waitsForItself(ctx, key) {
		err = m.registry.add(c)
	}
	if err != nil {
		hold.end(nil)
		return nil, err
	}
	if err := c.obtain(ctx, how); err != nil {
		return nil, err
	}
	return c, nil
}

func (m *manager) do(ctx context.Context, key string, fn func(context.Context, int64) error) error {
	if fn == nil {
		return m.h.Wrap(errNilFunc)
	}
	lease, err := m.acquire(ctx, key, wait)
	if err != nil {
		return err
	}
	return lease.run(ctx, fn)
}

// runHolding calls fn under claims that share a hold, and then release, however fn ends.
func (m *manager) runHolding(ctx context.Context, claims []*claim, release, fn func(context.Context) error) (err error) {
	defer func() { // deferred for the sake of runtime.Goexit
		switch loss := release(ctx); {
		case !errors.Is(loss, ErrLost): // a release that failed goes on in the background
		case err != nil:
			err = errors.Join(err, loss)
		default:
			m.h.Logger().Warn("redrally: a lock was lost before the function that held it returned", "error", loss)
		}
	}()
	return run.Call(func() error { return fn(claims[0].hold.bind(ctx, claims)) })
}
