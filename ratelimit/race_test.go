package ratelimit_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// fleet returns limiters that stand for as many processes.
func fleet(t *testing.T, env *redistest.Env, size int, cfg ratelimit.Config, limits ...ratelimit.Limit) []*ratelimit.Limiter {
	t.Helper()
	limiters := make([]*ratelimit.Limiter, size)
	for i := range limiters {
		limiters[i] = open(t, env.Client(t), cfg, limits...)
	}
	return limiters
}

// stampede runs call on so many goroutines for each limiter, all at once, and
// returns the decisions that allowed.
func stampede(
	t *testing.T, limiters []*ratelimit.Limiter, goroutines int,
	call func(l *ratelimit.Limiter, n int) (ratelimit.Decision, error),
) []ratelimit.Decision {
	t.Helper()
	decisions := make([]ratelimit.Decision, len(limiters)*goroutines)
	start := make(chan struct{})
	var callers sync.WaitGroup
	for n := range decisions {
		callers.Go(func() {
			<-start
			var err error
			decisions[n], err = call(limiters[n%len(limiters)], n)
			assert.NoError(t, err)
		})
	}
	close(start)
	callers.Wait()
	return slices.DeleteFunc(decisions, func(d ratelimit.Decision) bool { return !d.Allowed })
}

func TestACrowdIsAdmittedExactlyTheLimit(t *testing.T) {
	const quota = 333
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		limiters := fleet(t, env, 8, strict, ratelimit.FixedWindow(1, day))
		// The server's own clock runs, but earns nothing in the time of a test.
		for _, limit := range algorithms(quota, 50*year) {
			allowed := stampede(t, limiters, 100, func(l *ratelimit.Limiter, _ int) (ratelimit.Decision, error) {
				return l.WithLimits(limit).Allow(t.Context(), "hot")
			})
			require.Len(t, allowed, quota, limit)
			slices.SortFunc(allowed, func(a, b ratelimit.Decision) int { return a.Remaining - b.Remaining })
			for i, d := range allowed {
				require.Equal(t, i, d.Remaining, "each caller is told its own place under %v", limit)
			}
		}
	})
}

func TestAScopeAndItsMembersAreChargedTogether(t *testing.T) {
	const members, perMember, perScope = 20, 10, 150
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		limiters := fleet(t, env, 4, strict, ratelimit.TokenBucket(1, day, perScope))
		member := func(l *ratelimit.Limiter, n int) *ratelimit.Limiter {
			return l.WithMember(strconv.Itoa(n), algorithms(perMember, day)[n%4])
		}
		allowed := stampede(t, limiters, 100, func(l *ratelimit.Limiter, n int) (ratelimit.Decision, error) {
			return member(l, n/len(limiters)%members).Allow(t.Context(), "guild")
		})
		require.Len(t, allowed, perScope)
		charged := 0
		for n := range members {
			charged += perMember - peek(t, member(limiters[0].WithLimits(), n), "guild").Remaining
		}
		assert.Equal(t, perScope, charged)
	})
}

func TestMergedCallsKeepToTheirOwnKeysAndPlans(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	const keys = 40
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		l := stopped(t, env, ratelimit.FixedWindow(1, day))
		plan := func(key int) *ratelimit.Limiter { return l.WithLimits(algorithms(100+key, day)[:1+key%4]...) }
		stampede(t, []*ratelimit.Limiter{l}, 5*keys, func(_ *ratelimit.Limiter, n int) (ratelimit.Decision, error) {
			l, key := plan(n%keys), strconv.Itoa(n%keys)
			d, err := l.AllowN(t.Context(), key, 3)
			if err != nil {
				return d, err
			}
			return d, l.Refund(t.Context(), key, 1)
		})
		for key := range keys {
			for _, limit := range plan(key).Limits() {
				assert.Equal(t, 100+key-5*2, peek(t, l.WithLimits(limit), strconv.Itoa(key)).Remaining, limit)
			}
		}
	})
}

func TestAForeignKeyFailsOnlyItsOwnCalls(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		base, ctx := stopped(t, env, ratelimit.FixedWindow(1, day)), t.Context()
		for _, limit := range algorithms(1000, day) {
			l := base.WithLimits(limit)
			env.LoseData(t)
			take(t, l, "hash", 1)
			take(t, l, "text", 1)
			names := env.AllKeys(t)
			env.LoseData(t)
			require.NoError(t, env.Admin.HSet(ctx, names[0], "a", "b").Err())
			require.NoError(t, env.Admin.Set(ctx, names[1], "not a count", 0).Err())

			allowed := stampede(t, []*ratelimit.Limiter{l}, 90, func(l *ratelimit.Limiter, n int) (ratelimit.Decision, error) {
				d, err := l.Allow(ctx, []string{"good", "hash", "text"}[n%3])
				if n%3 > 0 {
					assert.ErrorIs(t, err, redrally.ErrInvalid, limit)
					return d, nil
				}
				return d, err
			})
			assert.Len(t, allowed, 30)
			assert.Equal(t, 970, peek(t, l, "good").Remaining)
			assert.Equal(t, "b", env.Admin.HGet(ctx, names[0], "a").Val())
			assert.Equal(t, "not a count", env.Admin.Get(ctx, names[1]).Val())
		}
	})
}
