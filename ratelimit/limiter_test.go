package ratelimit_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

func TestADrainedBucketEarnsATokenOnTime(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		limit := ratelimit.TokenBucket(6, time.Minute, 6)
		l := stopped(t, env, limit)
		assert.Equal(t, 6, admitted(t, l, "amy", 7))

		env.SetTime(origin.Add(9999 * time.Millisecond))
		assert.Equal(t,
			ratelimit.Decision{RetryAfter: time.Millisecond, Limit: limit, ResetAfter: 50_001 * time.Millisecond},
			take(t, l, "amy", 1))
		env.SetTime(origin.Add(10 * time.Second))
		assert.Equal(t, ratelimit.Decision{Allowed: true, Limit: limit, ResetAfter: time.Minute}, take(t, l, "amy", 1))
	})
}

func TestACostThatCanNeverFitHasItsOwnError(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		for _, limit := range algorithms(300, day) {
			l := base.WithLimits(limit)
			_, err := l.AllowN(t.Context(), "amy", 301)
			require.ErrorIs(t, err, ratelimit.ErrNeverFits)
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, limit.String())
			require.ErrorIs(t, l.WaitN(t.Context(), "amy", 301), ratelimit.ErrNeverFits)

			d := take(t, l, "amy", 1)
			assert.True(t, d.Allowed)
			assert.Equal(t, 299, d.Remaining, limit)
		}
	})
}

func TestASlidingLogIsExactOverAnyWindow(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		l := stopped(t, env, ratelimit.SlidingLog(17, 30*time.Second))
		var passed []time.Duration
		for at := time.Duration(0); at < 90*time.Second; at += 500 * time.Millisecond {
			env.SetTime(origin.Add(at))
			if take(t, l, "amy", 1).Allowed {
				passed = append(passed, at)
			}
		}
		require.Len(t, passed, 3*17)
		for i := 17; i < len(passed); i++ {
			assert.Equal(t, 30*time.Second, passed[i]-passed[i-17])
		}
		assert.EqualValues(t, 17, env.Admin.LLen(t.Context(), env.AllKeys(t)[0]).Val(), "old entries are dropped")
	})
}

func TestARefusedMemberCostsItsScopeNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		for i, perGuild := range algorithms(10, time.Minute) {
			guilds, perPlayer := base.WithLimits(perGuild), algorithms(5, time.Minute)[i]
			a, c := guilds.WithMember("A", perPlayer), guilds.WithMember("C", perPlayer)
			assert.Equal(t, 5, admitted(t, a, "guild", 8), perGuild)
			assert.Equal(t, "A", peek(t, a, "guild").Member)
			assert.Equal(t, 5, admitted(t, guilds.WithMember("B", perPlayer), "guild", 5), perGuild)

			d := take(t, c, "guild", 1)
			assert.False(t, d.Allowed)
			assert.Equal(t, perGuild, d.Limit)
			assert.Equal(t, 5, peek(t, c.WithLimits(), "guild").Remaining, "the scope's refusal costs the member nothing")
			assert.Equal(t, 5, peek(t, a, "another guild").Remaining)

			require.NoError(t, a.WithLimits().Reset(t.Context(), "guild"))
			assert.Equal(t, 5, peek(t, a.WithLimits(), "guild").Remaining)
			assert.Zero(t, peek(t, guilds, "guild").Remaining)
		}
		env.AssertKeysDeclared(t)
	})
}

func TestARefundNeverRaisesALimit(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		for _, limit := range algorithms(10, day) {
			l := base.WithLimits(limit)
			take(t, l, "amy", 3)
			for _, step := range []struct{ refund, left int }{{0, 7}, {1, 8}, {5, 10}, {math.MaxInt, 10}} {
				require.NoError(t, l.Refund(t.Context(), "amy", step.refund))
				assert.Equal(t, step.left, peek(t, l, "amy").Remaining, limit)
			}
			assert.Equal(t, 10, admitted(t, l, "amy", 12), limit)
		}
	})
}

func TestAClockThatStepsBackGrantsNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		for _, limit := range algorithms(100, 100*time.Second) {
			l, passed := base.WithLimits(limit), 0
			for _, step := range []struct {
				at   time.Duration
				cost int
			}{{time.Second, 90}, {-4 * time.Second, 4}, {-4 * time.Second, 20}, {time.Second, 1}} {
				env.SetTime(origin.Add(step.at)) // back over a window's boundary, and forward again
				if take(t, l, "amy", step.cost).Allowed {
					passed += step.cost
				}
			}
			assert.Equal(t, 100, passed+admitted(t, l, "amy", 15), limit)
		}
	})
}

func TestExtremeRatesAreExact(t *testing.T) {
	tests := []struct {
		limit ratelimit.Limit
		cost  int
		earn  time.Duration // how long the cost takes, rounded up to a microsecond
	}{
		{ratelimit.TokenBucket(1, year, 1), 1, year},
		{ratelimit.TokenBucket(10_000_000, time.Second, 2_000_000_000), 10, time.Microsecond},
		{ratelimit.TokenBucket(10_000_000, time.Second, 2_000_000_000), 10_000_001, time.Second + time.Microsecond},
		{ratelimit.TokenBucket(3, time.Second, 3000), 3000, 1000 * time.Second},
		{ratelimit.TokenBucket(999_999_937, year, 999_999_937), 999_999_937, year},
		{ratelimit.SlidingWindow(1_000_000_000, 2*day), 500_000_000, 3 * day},
	}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		start := origin.Add(day) // an even number of days from the epoch
		for i, test := range tests {
			l, key := base.WithLimits(test.limit), string(rune('a'+i))
			env.SetTime(start)
			require.True(t, take(t, l, key, test.limit.Quota()).Allowed, test.limit)
			assert.Equal(t, test.earn, take(t, l, key, test.cost).RetryAfter, test.limit)
			env.SetTime(start.Add(test.earn - time.Microsecond))
			assert.False(t, take(t, l, key, test.cost).Allowed, test.limit)
			env.SetTime(start.Add(test.earn))
			assert.True(t, take(t, l, key, test.cost).Allowed, test.limit)
		}
	})
}

func TestADebtTooLargeForADoubleIsStillExact(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const rate = 999_999_937
		l := stopped(t, env, ratelimit.TokenBucket(rate, year, rate))
		take(t, l, "amy", rate)
		d := take(t, l.WithLimits(ratelimit.TokenBucket(rate, year, 1)), "amy", 1)
		assert.Equal(t, year, d.RetryAfter)
	})
}

func TestAPlanChangeKeepsUsageOnTheSameTimeScale(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		for _, plans := range [][3]ratelimit.Limit{
			{ratelimit.TokenBucket(24, day, 10), ratelimit.TokenBucket(1, time.Hour, 50), ratelimit.TokenBucket(2, day, 10)},
			{ratelimit.SlidingWindow(10, day), ratelimit.SlidingWindow(50, day), ratelimit.SlidingWindow(10, time.Hour)},
			{ratelimit.SlidingLog(10, day), ratelimit.SlidingLog(50, day), ratelimit.SlidingLog(10, time.Hour)},
			{ratelimit.FixedWindow(10, day), ratelimit.FixedWindow(50, day), ratelimit.FixedWindow(10, time.Hour)},
		} {
			free, paid, other := base.WithLimits(plans[0]), base.WithLimits(plans[1]), base.WithLimits(plans[2])
			take(t, free, "acme", 8)
			assert.Equal(t, 22, take(t, paid, "acme", 20).Remaining, plans)
			assert.Equal(t, 9, take(t, other, "acme", 1).Remaining, plans)
			d := take(t, free, "acme", 1)
			assert.False(t, d.Allowed, plans)
			assert.Zero(t, d.Remaining, plans)
		}
	})
}

func TestPeekingAndRefusalsWriteNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		l := stopped(t, env, algorithms(2, day)...)
		assert.True(t, peek(t, l, "amy").Allowed)
		assert.Equal(t, 2, take(t, l, "amy", 0).Remaining)
		require.NoError(t, l.WaitN(t.Context(), "amy", 0))
		assert.Empty(t, env.AllKeys(t))

		take(t, l, "amy", 2)
		keys := env.AllKeys(t)
		for _, key := range keys {
			require.NoError(t, env.Admin.Expire(t.Context(), key, year).Err()) // any write would replace this
		}
		assert.False(t, peek(t, l, "amy").Allowed)
		assert.False(t, take(t, l, "amy", 1).Allowed)
		assert.False(t, take(t, l.WithLimits(l.Limits()[0]), "amy", 1).Allowed)
		assert.True(t, take(t, l, "amy", 0).Allowed)
		for _, key := range keys {
			assert.Greater(t, env.Admin.TTL(t.Context(), key).Val(), year-day, key)
		}

		require.NoError(t, l.Reset(t.Context(), "amy"))
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestIdleKeysExpire(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		l := open(t, env.Client(t), strict, algorithms(5, 20*time.Millisecond)...)
		require.True(t, take(t, l, "amy", 1).Allowed)
		require.True(t, take(t, l.WithLimits(l.Limits()[0]), "bob", 1).Allowed)
		redistest.Eventually(t, "the keys are gone", func() bool { return len(env.AllKeys(t)) == 0 })
	})
}

func TestAKeyLivesAsLongAsItsUsage(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		base := stopped(t, env, ratelimit.FixedWindow(1, day))
		for _, limit := range algorithms(10, year) {
			env.LoseData(t)
			reset := take(t, base.WithLimits(limit), "amy", 3).ResetAfter
			ttl := env.Admin.PTTL(t.Context(), env.AllKeys(t)[0]).Val()
			assert.LessOrEqual(t, ttl, reset+2*time.Second, limit)
			assert.Greater(t, ttl, reset-time.Minute, limit)
		}
	})
}

func TestKeysAreReadableAndNeverCollide(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		limit := ratelimit.TokenBucket(7, time.Hour, 1)
		l := stopped(t, env, limit)
		take(t, l.WithMember("amy", ratelimit.SlidingLog(1, day)), "guild:7", 1)
		assert.Equal(t, []string{
			env.Keys.Prefix() + "ratelimit:{test:guild:7}:amy:l24h",
			env.Keys.Prefix() + "ratelimit:{test:guild:7}:b1h/7",
		}, env.AllKeys(t))

		for _, key := range []string{"a", "a}:m", "a:m", "{a}", "}", "a%7D:m", "\x00\n", strings.Repeat("k", 1024)} {
			assert.True(t, take(t, l.WithMember("m", limit).WithMember("m:b1h/7", limit), key, 1).Allowed, key)
		}
		assert.True(t, take(t, open(t, env.Client(t).WithPrefix("tenant"), strict, limit), "a", 1).Allowed)
		env.AssertKeysDeclared(t)
	})
}

func TestTheObserverHearsEachOutcome(t *testing.T) {
	inBubble(t, func(t *testing.T, server *inmemory.Server, _ *redrally.Client) {
		var heard []string
		client, err := server.Client(redrally.Config{Observer: redrally.Observer{
			End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
				heard = append(heard, op.Action+" "+outcome.Status)
			},
		}})
		require.NoError(t, err)
		l := open(t, client, ratelimit.Config{}, ratelimit.TokenBucket(1, day, 1))
		admitted(t, l, "amy", 2)
		peek(t, l, "amy")
		require.Error(t, l.Wait(t.Context(), "amy"))
		require.NoError(t, l.Refund(t.Context(), "amy", 1))
		require.NoError(t, l.Reset(t.Context(), "amy"))
		server.SetAvailable(false)
		admitted(t, l, "amy", 2)
		assert.Equal(t, []string{
			"allow allowed", "allow refused", "peek refused", "wait refused", "refund ok", "reset ok",
			"allow degraded_allowed", "allow degraded_refused",
		}, heard)
	})
}
