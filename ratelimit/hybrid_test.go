package ratelimit_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// blocksOf returns a strict hybrid whose blocks outlast any test on the real clock.
func blocksOf(size int) ratelimit.Config {
	return ratelimit.Config{OnOutage: ratelimit.FailClosed, Hybrid: ratelimit.Hybrid{BlockSize: size, MaxAge: time.Hour}}
}

func TestAHybridServesAndRefusesFromMemory(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		client, proxy := env.FaultyClient(t)
		runs := countScripts(proxy)
		for _, limit := range algorithms(1000, 1000*day) {
			l, before := open(t, client, blocksOf(100), limit), runs.Load()
			for left := 999; left >= 0; left-- {
				d := take(t, l, "hot", 1)
				require.True(t, d.Allowed, limit)
				require.Equal(t, left, d.Remaining, limit)
			}
			assert.Zero(t, admitted(t, l, "hot", 500), limit)
			// Blocks of 1, 2, 4 ... 64, then of 100.
			assert.EqualValues(t, 7+9, runs.Load()-before, limit)

			require.NoError(t, l.Refund(t.Context(), "hot", 3))
			assert.Equal(t, 3, admitted(t, l, "hot", 5), limit)
			require.NoError(t, l.Reset(t.Context(), "hot"))
			assert.Equal(t, 999, take(t, l, "hot", 1).Remaining, limit)
		}
	})
}

func TestAHybridKeepsPlansAndMembersApart(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		l := open(t, env.Client(t), blocksOf(100), ratelimit.TokenBucket(1, day, 1000))
		admitted(t, l, "tenant", 4) // leaves 3 cached
		for _, member := range []string{"amy", "bob"} {
			assert.Equal(t, 5, admitted(t, l.WithMember(member, ratelimit.FixedWindow(5, day)), "tenant", 9))
		}
		assert.Equal(t, 1000-7-10, peek(t, l, "tenant").Remaining)
	})
}

func TestHybridProcessesStayWithinTheirBound(t *testing.T) {
	const processes, block, quota = 4, 20, 1000
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		limiters := fleet(t, env, processes, blocksOf(block), ratelimit.TokenBucket(1, day, quota))
		allow := func(l *ratelimit.Limiter, _ int) (ratelimit.Decision, error) { return l.Allow(t.Context(), "hot") }
		passed := len(stampede(t, limiters, 400, allow))
		assert.Greater(t, passed, quota-processes*block)
		for _, l := range limiters {
			passed += admitted(t, l, "hot", block)
		}
		assert.Equal(t, quota, passed)
	})
}

func TestAHybridKeepsItsBoundOnRandomTimelines(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	const processes, block, rate, burst = 3, 8, 50, 40
	for seed := range uint64(3) {
		inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
			random, start := rand.New(rand.NewPCG(seed, 0)), time.Now()
			var limiters [processes]*ratelimit.Limiter
			for i := range limiters {
				cfg := ratelimit.Config{OnOutage: ratelimit.FailClosed, Hybrid: ratelimit.Hybrid{BlockSize: block}}
				limiters[i] = open(t, client, cfg, ratelimit.TokenBucket(rate, time.Second, burst))
			}
			var passed []time.Duration // a time for each token
			for range 250 {
				l, cost := limiters[random.IntN(processes)], 1+random.IntN(2)
				d := take(t, l, "hot", cost)
				if !d.Allowed && random.IntN(8) == 0 {
					time.Sleep(d.RetryAfter)
					d = take(t, l, "hot", cost)
					require.True(t, d.Allowed, "seed %d: waiting RetryAfter is enough", seed)
				}
				for ; d.Allowed && cost > 0; cost-- {
					passed = append(passed, time.Since(start))
				}
				if random.IntN(30) == 0 {
					time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
				}
			}
			inTotal, inAnySpan := excess(passed, rate, burst)
			assert.Zero(t, inTotal, "seed %d", seed)
			assert.Less(t, inAnySpan, processes*block, "seed %d", seed)
		})
	}
}

// excess returns the most by which tokens that passed at the given times ran ahead
// of a bucket: counted from the start, and over any span.
func excess(passed []time.Duration, perSecond, burst int) (inTotal, inAnySpan int) {
	granted := func(span time.Duration) int { return burst + int(span.Nanoseconds()*int64(perSecond)/1e9) }
	for last := range passed {
		inTotal = max(inTotal, last+1-granted(passed[last]))
		for first := range last {
			inAnySpan = max(inAnySpan, last-first+1-granted(passed[last]-passed[first]))
		}
	}
	return inTotal, inAnySpan
}

func TestAHybridKeepsItsBoundWithMixedCosts(t *testing.T) {
	const quota, callers = 10_000, 300
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		limiters := fleet(t, env, 1, blocksOf(50), ratelimit.TokenBucket(1, day, quota))
		admitted(t, limiters[0], "hot", 63) // uses up blocks of 1 to 32
		allowed := stampede(t, limiters, callers, func(l *ratelimit.Limiter, n int) (ratelimit.Decision, error) {
			return l.AllowN(t.Context(), "hot", 3+n%2*4)
		})
		require.Len(t, allowed, callers)
		inRedis := func() int { return peek(t, limiters[0], "hot").Remaining }
		left, held := inRedis(), 0
		for take(t, limiters[0], "hot", 1); inRedis() == left; held++ {
			take(t, limiters[0], "hot", 1)
		}
		assert.Less(t, held, 50)
		assert.InDelta(t, quota-63-callers*5, left+held, 49)
	})
}

func TestAQuietKeyWastesNothingAndOldTokensLapse(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		l := open(t, client, ratelimit.Config{Hybrid: ratelimit.Hybrid{BlockSize: 100}}, ratelimit.TokenBucket(1, year, 50))
		for range 10 {
			take(t, l, "amy", 1)
			time.Sleep(time.Second / 2)
		}
		assert.Equal(t, 40, peek(t, l, "amy").Remaining)

		admitted(t, l, "amy", 4) // takes 1, 2 and 4
		assert.Equal(t, 33, peek(t, l, "amy").Remaining)
		time.Sleep(time.Second)
		assert.Equal(t, 32, take(t, l, "amy", 1).Remaining)
	})
}

func TestCallersBehindAnAbandonedRefillGoOn(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		l := open(t, client, blocksOf(10), ratelimit.TokenBucket(1, day, 100))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		held, first, rest := proxy.HoldReply(faultproxy.Script("decide.lua")), make(chan error), make(chan error)
		allow := func(ctx context.Context, result chan<- error) {
			_, err := l.Allow(ctx, "hot")
			result <- err
		}
		go allow(ctx, first)
		held.Wait(t)
		for range 5 {
			go allow(t.Context(), rest)
		}
		cancel()
		require.ErrorIs(t, redistest.Receive(t, first), context.Canceled)
		held.Release(t)
		for range 5 {
			require.NoError(t, redistest.Receive(t, rest))
		}
	})
}

func TestAHybridSpendsItsCachedTokensAndThenDegrades(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		cfg := blocksOf(10)
		cfg.OnOutage = ratelimit.FailLocal
		l := open(t, client, cfg, ratelimit.TokenBucket(1, day, 20))
		admitted(t, l, "hot", 2) // leaves 1 cached
		proxy.DropReplies(faultproxy.Any)
		assert.False(t, take(t, l, "hot", 1).Degraded)
		allowed := stampede(t, []*ratelimit.Limiter{l}, 50, func(l *ratelimit.Limiter, _ int) (ratelimit.Decision, error) {
			d, err := l.Allow(t.Context(), "hot")
			assert.True(t, d.Degraded)
			return d, err
		})
		assert.Len(t, allowed, 20)
	})
}

func TestASlowReplyDoesNotLengthenABlocksLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, link := redistest.NewBubble(t).Client(t)
		l := open(t, client, ratelimit.Config{Hybrid: ratelimit.Hybrid{BlockSize: 100}}, ratelimit.TokenBucket(1, year, 50))
		admitted(t, l, "amy", 3) // takes 1 and 2
		link.DelayReplies(time.Second/2, "amy")
		take(t, l, "amy", 1) // takes 4
		link.DelayReplies(0, "")
		time.Sleep(time.Second / 2)
		take(t, l, "amy", 1)
		assert.Equal(t, 42, peek(t, l, "amy").Remaining, "the three that were left are as old as their request")
	})
}
