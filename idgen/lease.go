package idgen

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

// renewalsPerReserve makes a lease outlast an outage of five sixths of its reserve.
const renewalsPerReserve = 6

// LeaseSnowflake returns a generator whose node number is leased from Redis, and
// renewed in the background until it or the Client is closed. ctx limits only this
// call. IDs are stamped with Redis's time, so the host's clock does not matter.
//
// When Redis has no record of the Name, at first use or after losing its data, the
// call waits out [Config.Reserve], because generators that Redis has forgotten may
// mint for that long. Otherwise it takes one round trip. If every number is taken it
// fails with [ErrNoFreeNode].
func LeaseSnowflake(ctx context.Context, c *redrally.Client, cfg Config) (_ *Snowflake, err error) {
	h, err := pattern.Open(c, "idgen", cfg.Name)
	if err != nil {
		return nil, err
	}
	// An Observer that ended this goroutine would leave the lease to be renewed for ever.
	ctx, span := h.Begin(run.Background(ctx), "lease")
	defer span.Finish(&err)
	if cfg, err = cfg.resolve(); err != nil {
		return nil, err
	}

	l := &lease{h: h, registry: newRegistry(h, cfg), reserve: cfg.Reserve}
	l.s = newSnowflake(cfg, l.clock.now)
	if err := l.claim(ctx); err != nil {
		return nil, err
	}
	if err := l.start(); err != nil {
		return nil, err
	}
	if err := l.awaitFloor(ctx); err != nil {
		// The caller is not kept for the release, which the Client's Close waits for.
		l.cancel()
		return nil, err
	}
	return l.s, nil
}

// lease keeps a Snowflake supplied with grants.
type lease struct {
	h        *pattern.Handle
	s        *Snowflake
	registry *registry
	reserve  time.Duration
	cancel   context.CancelFunc // ends the renewals, and so the lease
	clock    redisClock
}

func (l *lease) interval() time.Duration { return l.reserve / renewalsPerReserve }

// start runs the lease in the background.
func (l *lease) start() error {
	ctx, cancel := context.WithCancel(l.h.Life())
	released := make(chan error, 1)
	l.cancel = cancel
	l.s.release = sync.OnceValue(func() error {
		cancel()
		return <-released
	})
	return l.h.Go(func(context.Context) {
		l.keep(ctx)
		released <- l.release(ctx)
	})
}

// awaitFloor returns once the first grant can be used.
func (l *lease) awaitFloor(ctx context.Context) error {
	for {
		wait, err := l.untilFloor()
		if err != nil || wait <= 0 {
			return err
		}
		// Any renewal may correct the clock, so look again as often as they come.
		if err := run.Sleep(ctx, min(wait, l.interval())); err != nil {
			return fmt.Errorf("a new ID space is usable only after Config.Reserve, %v: %w", l.reserve, err)
		}
	}
}

func (l *lease) untilFloor() (time.Duration, error) {
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := untilAfter(s.pending.floor, s.now())
	if wait > l.reserve+time.Millisecond+s.maxWait {
		return 0, fmt.Errorf("%w: Redis's has gone back, and this ID space starts after %s", ErrClock, formatTime(s.pending.floor))
	}
	return wait, s.closed
}

// keep renews the lease until ctx ends.
func (l *lease) keep(ctx context.Context) {
	_ = run.Lease{ // only ctx ends it: a number that is lost is replaced by another
		Every: l.interval(), Renew: l.renew, Lost: run.Never,
		Failing: func(err error) {
			l.h.Logger().Warn("redrally: cannot renew the node number; IDs stop when its reserve is spent", "error", err)
		},
		Recovered: func() { l.h.Logger().Info("redrally: a node number is leased again") },
	}.Keep(ctx)
}

func (l *lease) renew(ctx context.Context) (err error) {
	ctx, span := l.h.Begin(ctx, "renew")
	defer span.Finish(&err)
	before := l.registry.node
	if err = l.claim(ctx); l.registry.node != before {
		span.Status = "moved"
	}
	l.h.Gauge(ctx, "", "reserve", l.remaining().Seconds())
	return err
}

// claim asks Redis for a grant, and passes the outcome on to the generator.
func (l *lease) claim(ctx context.Context) error {
	sent := time.Now()
	g, reading, err := l.registry.claim(ctx)
	received := time.Now()

	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lapse = err; err != nil {
		return err
	}
	l.clock.correct(reading, sent, received)
	if g.node == s.grant.node && g.floor == s.grant.floor {
		s.grant.ceiling, s.pending = g.ceiling, nil
	} else {
		// The old grant stays good meanwhile, which bridges most of a new registry's wait.
		s.pending = &g
	}
	return nil
}

// remaining returns how long the newest grant lasts with no further renewal.
func (l *lease) remaining() time.Duration {
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	ceiling := s.grant.ceiling
	if s.pending != nil {
		ceiling = s.pending.ceiling
	}
	return max(untilAfter(ceiling, s.now()), 0)
}

// release stops the generator first: once the ceiling is lowered, the time above it
// belongs to the next owner.
func (l *lease) release(ctx context.Context) (err error) {
	last := l.s.stop(errs.ErrAfterClose)
	l.h.Gauge(ctx, "", "reserve", 0)
	ctx, span := l.h.Begin(ctx, "release")
	defer span.Finish(&err)
	return l.registry.release(ctx, last)
}
