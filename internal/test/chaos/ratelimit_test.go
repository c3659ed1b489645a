//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/ratelimit"
)

var limitWorkload = workload.Workload{
	Name: "ratelimit", Run: limitRun, Check: limitCheck,
	Sabotages: []workload.Sabotage{
		{Name: "count each process apart", Want: "the limit allows"},
		{Name: "charge twice", Want: "was charged 2"},
		{Name: "charge one limit", Want: "charged unequally"},
		{Name: "refund", Want: "was admitted and not charged"},
		{Name: "use the quota up", Want: "was refused"},
	},
}

const (
	limitQuota  = 2
	limitPeriod = time.Second
	limitBlock  = 2
)

// limitRule is an algorithm, and the most that it may admit within a span.
type limitRule struct {
	limit  ratelimit.Limit
	hybrid bool
	most   func(workload.Span) int
}

// limitRules each have one key, named for the rule, which all processes ask too often.
var limitRules = map[string]limitRule{
	"bucket": {limit: ratelimit.TokenBucket(limitQuota, limitPeriod, limitQuota), most: limitEarned},
	"hybrid": {limit: ratelimit.TokenBucket(limitQuota, limitPeriod, limitQuota), most: limitEarned, hybrid: true},
	"fixed":  {limit: ratelimit.FixedWindow(limitQuota, limitPeriod), most: limitPerWindow},
	"window": {limit: ratelimit.SlidingWindow(limitQuota, limitPeriod), most: limitPerWindow},
	"log": {limit: ratelimit.SlidingLog(limitQuota, limitPeriod), most: func(s workload.Span) int {
		return limitQuota * int(1+s.End.Sub(s.Start)/limitPeriod)
	}},
}

func limitEarned(s workload.Span) int {
	return limitQuota + int(limitQuota*s.End.Sub(s.Start)/limitPeriod)
}

func limitPerWindow(s workload.Span) int {
	return limitQuota * int(1+s.End.Truncate(limitPeriod).Sub(s.Start.Truncate(limitPeriod))/limitPeriod)
}

// limitMeters never give anything back within a run, so what remains tells what was charged.
var limitMeters = []ratelimit.Limit{
	ratelimit.TokenBucket(1, 24*time.Hour, limitQuota), ratelimit.SlidingLog(limitQuota, 24*time.Hour),
}

var (
	limitContend = workload.Op[string, bool]("contend") // on a rule's key
	limitCharge  = workload.Op[string, bool]("charge")  // on a key that no other call uses
)

func limitOpen(env *workload.Env, name string, block int, limits ...ratelimit.Limit) (*ratelimit.Limiter, error) {
	return ratelimit.New(env.Client, ratelimit.Config{
		Name: name, Limits: limits, OnOutage: ratelimit.FailClosed, Hybrid: ratelimit.Hybrid{BlockSize: block},
	})
}

func limitRun(ctx context.Context, env *workload.Env) error {
	group, ctx := errgroup.WithContext(ctx)
	for name, rule := range limitRules {
		group.Go(func() error { return limitContendFor(ctx, env, name, rule) })
	}
	group.Go(func() error { return limitChargeOnce(ctx, env) })
	return group.Wait()
}

func limitContendFor(ctx context.Context, env *workload.Env, name string, rule limitRule) error {
	block, key := 0, name
	if rule.hybrid {
		block = limitBlock
	}
	if env.Sabotage == "count each process apart" {
		key += fmt.Sprint(env.Process)
	}
	limiter, err := limitOpen(env, name, block, rule.limit)
	for random := env.Rand(int(name[0])); err == nil && workload.Pace(ctx, random, 150*time.Millisecond); {
		_, err = limitContend.Do(env, name, func() (bool, error) {
			d, err := limiter.Allow(ctx, key)
			return d.Allowed, err
		})
		err = inexcusable(ctx, err)
	}
	return err
}

func limitChargeOnce(ctx context.Context, env *workload.Env) error {
	limiter, err := limitOpen(env, "meter", 0, limitMeters...)
	for random, n := env.Rand(0), 0; err == nil && workload.Pace(ctx, random, 50*time.Millisecond); n++ {
		key := fmt.Sprint(env.Process, "-", n)
		_, err = limitCharge.Do(env, key, func() (bool, error) {
			d, err := limitAllow(ctx, env.Sabotage, limiter, key)
			return d.Allowed, err
		})
		if err == nil {
			env.Progressed()
		}
		err = inexcusable(ctx, err)
	}
	return err
}

// limitAllow is Allow, but for sabotage.
func limitAllow(ctx context.Context, sabotage string, limiter *ratelimit.Limiter, key string) (ratelimit.Decision, error) {
	switch sabotage {
	case "charge twice":
		return limiter.AllowN(ctx, key, 2)
	case "charge one limit":
		return limiter.WithLimits(limitMeters[0]).Allow(ctx, key)
	case "refund":
		d, err := limiter.Allow(ctx, key)
		return d, errors.Join(err, limiter.Refund(ctx, key, 1))
	case "use the quota up":
		if d, err := limiter.AllowN(ctx, key, limitQuota); err != nil {
			return d, err
		}
	}
	return limiter.Allow(ctx, key)
}

func limitCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	var found workload.Findings
	contended := groupCalls(limitContend.Calls(h), itself)
	for name := range limitRules {
		limitCheckRule(&found, h, name, contended[name])
	}
	meter, err := limitOpen(env, "meter", 0, limitMeters...)
	if err != nil {
		return err
	}
	for _, call := range limitCharge.Calls(h) {
		var charged [2]int
		for i, limit := range limitMeters {
			d, err := meter.WithLimits(limit).Peek(ctx, call.In)
			if err != nil {
				return err
			}
			charged[i] = limitQuota - d.Remaining
		}
		switch {
		case call.Err == nil && !call.Out:
			found.Addf("the only call of key %s was refused", call.In)
		case max(charged[0], charged[1]) > 1:
			found.Addf("key %s was charged %d for one call (%v)", call.In, max(charged[0], charged[1]), call.Err)
		case charged[0] != charged[1] && len(h.Of(workload.Eviction)) == 0:
			found.Addf("the limits of key %s were charged unequally: %v", call.In, charged)
		case call.Err == nil && min(charged[0], charged[1]) == 0 && !h.MayForget(call.Span, h.End):
			found.Addf("key %s was admitted and not charged", call.In)
		}
	}
	return found.Err()
}

// limitCheckRule tries every span from the start of one admitted call to the end of another.
func limitCheckRule(found *workload.Findings, h *workload.History, name string, calls []workload.Call[string, bool]) {
	rule := limitRules[name]
	processes := map[int]bool{}
	for _, call := range calls {
		processes[call.Process] = true
	}
	inHand := 0
	if rule.hybrid {
		inHand = len(processes)*limitBlock - 1
	}
	admitted := slices.DeleteFunc(calls, func(call workload.Call[string, bool]) bool { return !call.Out })
	if len(admitted) == 0 {
		found.Addf("%s admitted nothing", name)
	}
	for i, first := range admitted {
		span := first.Span
		for more, last := range admitted[i:] {
			if last.End.After(span.End) {
				span.End = last.End
			}
			if most := rule.most(span) + inHand; more+1 > most && !h.MayForget(span, span.End) {
				found.Addf("%s admitted %d from %v to %v, and the limit allows %d",
					name, more+1, span.Start.Sub(h.Start), span.End.Sub(h.Start), most)
				return
			}
		}
	}
}
