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

// desk is what a Locker and a Semaphore both are: it hands out leases on keys that
// each admit a limited number of holders.
type desk struct {
	h      *pattern.Handle
	store  *store
	keeper *keeper
	ttl    time.Duration
	fixed  bool

	progress progress
}

func newDesk(c *redrally.Client, cfg Config, limit int) (*desk, error) {
	h, err := pattern.Open(c, "lock", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(limit); err != nil {
		return nil, h.Wrap(err)
	}
	store := newStore(h, cfg, limit)
	return &desk{h: h, store: store, keeper: newKeeper(h, store.inbox), ttl: cfg.TTL, fixed: cfg.FixedLease}, nil
}

func (m mode) action() string {
	if m == try {
		return "try_acquire"
	}
	return "acquire"
}

func (d *desk) acquire(ctx context.Context, key string, m mode) (*Lease, error) {
	return d.lease(ctx, key, m, !d.fixed)
}

func (d *desk) lease(ctx context.Context, key string, m mode, renewing bool) (_ *Lease, err error) {
	t := newTenure(ctx) // before Begin: work under the lock is no part of the span
	ctx, span := d.h.Begin(ctx, m.action())
	defer finish(&span, &err)
	if err := checkKey(key); err != nil {
		return nil, err
	}
	c, err := d.claim(ctx, t, key, m, renewing)
	if errors.Is(err, errInterrupted) {
		err = errs.ErrAfterClose
	}
	if err != nil {
		return nil, forKey(key, err)
	}
	return &Lease{c}, nil
}

// claim returns a claim that holds its lock, or ends the tenure.
func (d *desk) claim(ctx context.Context, t *tenure, key string, m mode, renewing bool) (*claim, error) {
	c := &claim{ticket: d.store.newTicket(key), desk: d, tenure: t, renewing: renewing}
	if m == wait {
		c.news = make(chan handOver, 1)
	}
	if err := d.keeper.admit(c); err != nil {
		t.end(nil)
		return nil, err
	}
	if err := c.obtain(ctx, m); err != nil {
		return nil, err
	}
	return c, nil
}

var errNilFunc = errs.Invalidf("the function is nil")

func (d *desk) do(ctx context.Context, key string, fn func(context.Context, int64) error) error {
	if fn == nil {
		return d.h.Wrap(errNilFunc)
	}
	lease, err := d.acquire(ctx, key, wait)
	if err != nil {
		return err
	}
	return d.runHolding(ctx, lease.claim.tenure, lease.Release, func(ctx context.Context) error {
		return fn(ctx, lease.Fence())
	})
}

// runHolding calls fn and then release, however fn ends.
func (d *desk) runHolding(ctx context.Context, t *tenure, release, fn func(context.Context) error) (err error) {
	defer func() { // deferred for the sake of runtime.Goexit
		switch loss := release(ctx); {
		case !errors.Is(loss, ErrLost): // a release that failed goes on in the background
		case err != nil:
			err = errors.Join(err, loss)
		default:
			d.h.Logger().Warn("redrally: a lock was lost before the function that held it returned", "error", loss)
		}
	}()
	return run.Call(func() error { return fn(t.bind(ctx)) })
}
