package ratelimit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// roundingSlack keeps a whole number that floating point missed by a hair whole.
	roundingSlack = 1e-9
	// windowGrains is how many parts a window is remembered in.
	windowGrains = 8
)

// localLimiter is the limiter of [FailLocal].
type localLimiter struct {
	share float64
	epoch time.Time

	mu       sync.Mutex // makes a plan's counts pass or fail together
	capacity int
	counts   *otter.Cache[string, localCount] // by Redis key; nil until the first outage
}

// localCount is a key's usage under one rule. Times run from the limiter's epoch. It
// never changes, so that a reservation can be undone by putting an earlier one back.
//
// A cost above the share passes when nothing is in use, and is then paid off in full.
type localCount interface {
	wait(r localRule, now time.Duration, cost float64) time.Duration
	take(r localRule, now, wait time.Duration, cost float64) localCount
	status(r localRule, now time.Duration) (remaining int, reset time.Duration)
}

// localRule is this process's share of a rule.
type localRule struct {
	quota    float64
	interval float64       // nanoseconds in which a token is earned
	window   time.Duration // zero for a bucket
}

func newLocalLimiter(cfg Config) *localLimiter {
	return &localLimiter{share: cfg.LocalShare, epoch: time.Now(), capacity: cfg.LocalSize}
}

func (l *localLimiter) scale(r *rule) localRule {
	quota := max(math.Floor(float64(r.quota)*l.share+roundingSlack), 1)
	if r.isBucket() {
		return localRule{quota: quota, interval: float64(r.period) / (float64(r.count) * l.share)}
	}
	return localRule{quota: quota, interval: float64(r.period) / quota, window: r.period}
}

// timeFor returns the time in which tokens are earned.
func (r localRule) timeFor(tokens float64) time.Duration {
	if tokens <= roundingSlack {
		return 0
	}
	return time.Duration(min(math.Ceil(tokens*r.interval), float64(2*maxSpan)))
}

func (l *localLimiter) decide(p *plan, key string, d demand) verdict {
	names := p.keys(key)
	counts := make([]localCount, len(names))
	v := verdict{degraded: true}

	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Since(l.epoch)
	for i, name := range names {
		counts[i] = l.load(name, &p.rules[i])
		v.wait = max(v.wait, counts[i].wait(l.scale(&p.rules[i]), now, float64(d.cost)))
	}
	v.allowed = v.wait <= d.maxWait
	for i, count := range counts {
		r := l.scale(&p.rules[i])
		if v.allowed && !d.peek {
			count = count.take(r, now, v.wait, float64(d.cost))
			l.counts.Set(names[i], count)
		}
		remaining, reset := count.status(r, now)
		if i == 0 || remaining < v.remaining || remaining == v.remaining && reset > v.reset {
			v.tightest, v.remaining, v.reset = i, remaining, reset
		}
	}
	if v.allowed && !d.peek && v.wait > 0 {
		v.reservation = l.reserved(names, counts)
	}
	return v
}

// reserved returns the reservation that has just replaced the counts before. l.mu is held.
func (l *localLimiter) reserved(names []string, before []localCount) *reservation {
	state := func() string {
		counts := make([]localCount, len(names))
		for i, name := range names {
			counts[i], _ = l.counts.GetIfPresent(name)
		}
		return fmt.Sprint(names, counts)
	}
	after := state()
	return &reservation{before: fmt.Sprint(names, before), after: after, undo: func(context.Context) (bool, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if state() != after {
			return false, nil
		}
		for i, name := range names {
			l.counts.Set(name, before[i])
		}
		return true, nil
	}}
}

func (l *localLimiter) load(name string, r *rule) localCount {
	if l.counts == nil {
		l.counts = otter.Must(&otter.Options[string, localCount]{MaximumSize: l.capacity})
	}
	if count, ok := l.counts.GetIfPresent(name); ok {
		return count
	}
	if r.isBucket() {
		return localBucket{}
	}
	return localWindow{}
}

func (l *localLimiter) forget(names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		return
	}
	for _, name := range names {
		l.counts.Invalidate(name)
	}
}

// localBucket had so many tokens in use at a time.
type localBucket struct {
	used float64
	at   time.Duration
}

func (b localBucket) usedAt(r localRule, now time.Duration) float64 {
	return max(b.used-float64(now-b.at)/r.interval, 0)
}

func (b localBucket) wait(r localRule, now time.Duration, cost float64) time.Duration {
	return r.timeFor(b.usedAt(r, now) + min(cost, r.quota) - r.quota)
}

func (b localBucket) take(r localRule, now, wait time.Duration, cost float64) localCount {
	// What is earned before the slot cannot fill the bucket past its capacity.
	return localBucket{used: max(b.usedAt(r, now), float64(wait)/r.interval) + cost, at: now}
}

func (b localBucket) status(r localRule, now time.Duration) (remaining int, reset time.Duration) {
	used := b.usedAt(r, now)
	return int(max(r.quota-used+roundingSlack, 0)), r.timeFor(used)
}

// localWindow is a sliding log that stays small by merging the charges of each grain,
// which then all count for as long as the last of them.
type localWindow struct {
	charges []localCharge // in the order in which they lapse
	slot    time.Duration // of the latest charge; nothing passes before it
}

type localCharge struct {
	cost  float64
	until time.Duration
}

func (w localWindow) wait(r localRule, now time.Duration, cost float64) time.Duration {
	at, room := max(w.slot, now), r.quota-min(cost, r.quota)
	for _, c := range slices.Backward(w.charges) {
		if room -= c.cost; room < 0 {
			return max(at, c.until) - now
		}
	}
	return at - now
}

func (w localWindow) take(r localRule, now, wait time.Duration, cost float64) localCount {
	w.slot = now + wait
	w.charges = slices.DeleteFunc(slices.Clone(w.charges), func(c localCharge) bool { return c.until <= w.slot })
	next, grain := localCharge{cost: cost, until: w.slot + r.window}, r.window/windowGrains
	if cost > r.quota {
		next.until = w.slot + r.timeFor(cost)
	}
	if n := len(w.charges); n > 0 && w.charges[n-1].until/grain >= next.until/grain {
		last := &w.charges[n-1]
		last.cost, last.until = last.cost+cost, max(last.until, next.until)
	} else {
		w.charges = append(w.charges, next)
	}
	return w
}

func (w localWindow) status(r localRule, now time.Duration) (remaining int, reset time.Duration) {
	left := r.quota
	for _, c := range w.charges {
		if c.until > now {
			left, reset = left-c.cost, c.until-now
		}
	}
	if w.slot > now {
		return 0, reset
	}
	return int(max(left, 0)), reset
}
