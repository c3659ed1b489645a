package ratelimit

import (
	"context"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/redrally/redrally/internal/kit/errs"
)

// tokenCaches holds the tokens that a [Hybrid] has taken from Redis.
type tokenCaches struct {
	Hybrid
	epoch time.Time
	byKey *otter.Cache[cacheKey, *tokenCache]
}

type cacheKey struct{ key, limits, members string }

// tokenCache is one process's tokens for one key and plan.
type tokenCache struct {
	mu       sync.Mutex
	tokens   int
	block    int           // how many were asked for last
	asked    time.Duration // when; tokens age from here
	answered time.Duration // when last came; its waits run from here
	last     verdict
	// refused is a cost that Redis had no more room for when it gave last, or zero.
	refused int
	refill  *refill // nil unless one is under way
}

// refill is one round trip for a block, which other callers wait for.
type refill struct {
	done chan struct{}
	// err is set if Redis failed, but not if the caller who asked merely gave up.
	err error

	// The rest is guarded by the tokenCache's mutex.
	wanted   int64 // by those who wait
	setAside int   // for them, or newcomers would use the block up before they woke
	answer   verdict
	refused  int // as in tokenCache
}

func newTokenCaches(cfg Config) *tokenCaches {
	if cfg.Hybrid.BlockSize == 0 {
		return nil
	}
	byKey := otter.Must(&otter.Options[cacheKey, *tokenCache]{MaximumSize: cfg.LocalSize})
	return &tokenCaches{Hybrid: cfg.Hybrid, epoch: time.Now(), byKey: byKey}
}

// now reads only the monotonic clock, at half the cost of time.Now.
func (s *tokenCaches) now() time.Duration { return time.Since(s.epoch) }

func (p *plan) cacheKey(key string) cacheKey {
	return cacheKey{key: key, limits: p.text, members: p.members}
}

func (s *tokenCaches) get(p *plan, key string) *tokenCache {
	found, ok := s.byKey.GetIfPresent(p.cacheKey(key))
	if !ok {
		found, _ = s.byKey.SetIfAbsent(p.cacheKey(key), &tokenCache{})
	}
	return found
}

func (s *tokenCaches) forget(p *plan, key string) {
	if s != nil {
		s.byKey.Invalidate(p.cacheKey(key))
	}
}

func (s *tokenCaches) forgetRefusal(p *plan, key string) {
	if s == nil {
		return
	}
	if found, ok := s.byKey.GetIfPresent(p.cacheKey(key)); ok {
		found.mu.Lock()
		defer found.mu.Unlock()
		found.refused = 0
	}
}

// takeCached takes cost from the key's cached tokens, refilling it if need be. A caller
// waits for one refill at most, so no call takes more than two round trips.
func (l *Limiter) takeCached(ctx context.Context, key string, cost int) (verdict, error) {
	if l.handle.Life().Err() != nil {
		return verdict{}, errs.ErrAfterClose
	}
	s, now := l.hybrid.get(l.plan, key), l.hybrid.now()
	s.mu.Lock()
	if v, ok := s.serve(cost, now, l.hybrid.MaxAge); ok {
		s.mu.Unlock()
		return v, nil
	}
	pending := s.refill
	if pending == nil {
		s.refill = &refill{done: make(chan struct{})}
		block := s.nextBlock(cost, now, l.hybrid.Hybrid)
		s.mu.Unlock()
		return l.refill(ctx, key, s, demand{cost: cost, upTo: block})
	}
	pending.wanted += int64(cost)
	s.mu.Unlock()

	if v, ok, err := s.await(ctx, pending, cost, l.hybrid.BlockSize); ok || err != nil {
		return v, err
	}
	return l.askRedis(ctx, key, demand{cost: cost})
}

// refill serves the caller's own cost from a new block, sets aside what those who
// wait for it want, and keeps the rest.
func (l *Limiter) refill(ctx context.Context, key string, s *tokenCache, d demand) (verdict, error) {
	asked := l.hybrid.now()
	v, err := l.askRedis(ctx, key, d)

	s.mu.Lock()
	defer s.mu.Unlock()
	pending := s.refill
	s.refill = nil
	defer close(pending.done)
	if err != nil {
		if ctx.Err() == nil {
			pending.err = err
		}
		return verdict{}, err
	}
	s.block, s.asked, s.answered, s.last, s.refused = d.upTo, asked, l.hybrid.now(), v, 0
	if v.wait > 0 {
		s.refused = d.cost
	}
	if v.allowed {
		s.tokens += v.charged - d.cost
		pending.setAside = int(min(pending.wanted, int64(s.tokens)))
		s.tokens -= pending.setAside
		v.remaining += s.tokens
	}
	pending.refused, pending.answer = s.refused, v
	if v.allowed {
		v.wait = 0 // that was the wait for more, not for this call's slot
	}
	return v, nil
}

// serve answers from memory if it can.
func (s *tokenCache) serve(cost int, now, maxAge time.Duration) (verdict, bool) {
	if now-s.asked >= maxAge {
		s.tokens = 0
	}
	v, age := s.last, max(now-s.answered, 0)
	switch {
	case s.tokens >= cost:
		s.tokens -= cost
		v.allowed, v.wait, v.remaining = true, 0, v.remaining+s.tokens
	case s.refused == cost && age < min(v.wait, maxAge):
		v.allowed, v.wait = false, v.wait-age
	default:
		return verdict{}, false
	}
	v.reset = max(v.reset-age, 0)
	return v, true
}

// await waits for another caller's refill, and reports whether that decided cost.
func (s *tokenCache) await(ctx context.Context, r *refill, cost, maxBlock int) (v verdict, decided bool, err error) {
	select {
	case <-r.done:
		err = r.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v = r.answer
	if v.allowed = err == nil && r.setAside >= cost; v.allowed {
		r.setAside -= cost
		v.wait = 0
	}
	// What no waiter is left to use is cached, and stays under one block.
	r.wanted -= int64(cost)
	if spare := int(max(int64(r.setAside)-r.wanted, 0)); spare > 0 {
		r.setAside -= spare
		s.tokens = min(s.tokens+spare, maxBlock-1)
	}
	return v, v.allowed || r.refused == cost, err
}

// nextBlock sizes a block to last under half of MaxAge, so that a steady key wastes
// nothing and a quiet one is charged only for what it uses.
func (s *tokenCache) nextBlock(cost int, now time.Duration, h Hybrid) int {
	switch age := now - s.asked; {
	case age >= h.MaxAge:
		return cost
	case age < h.MaxAge/4:
		return max(cost, s.block+min(s.block, h.BlockSize-s.block))
	default:
		return max(cost, s.block)
	}
}
