package ratelimit_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

func TestALostReplyChargesAndRefundsOnce(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		client, proxy := env.FaultyClient(t)
		for _, limit := range algorithms(10, day) {
			l := open(t, client, ratelimit.Config{}, limit)
			left := func() int {
				d := peek(t, l, "amy")
				require.False(t, d.Degraded)
				return d.Remaining
			}
			proxy.DropReply(faultproxy.Any)
			assert.True(t, take(t, l, "amy", 4).Degraded)
			assert.Equal(t, 6, left(), limit)

			proxy.DropReply(faultproxy.Any)
			require.ErrorIs(t, l.Refund(t.Context(), "amy", 1), redrally.ErrOutcomeUnknown)
			assert.Equal(t, 7, left(), limit)

			proxy.DropReply(faultproxy.Any)
			assert.Equal(t, 7, left(), "a peek is safe to re-send")

			proxy.DropReply(faultproxy.Any)
			require.ErrorIs(t, l.Reset(t.Context(), "amy"), redrally.ErrOutcomeUnknown)
			assert.Equal(t, 10, left(), limit)
		}
	})
}

func TestEachPolicyAnswersAnOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		limit := ratelimit.SlidingLog(20, year)
		local := open(t, client, ratelimit.Config{LocalShare: 0.25}, limit)
		lax := open(t, client, ratelimit.Config{OnOutage: ratelimit.FailOpen}, limit)
		closed := open(t, client, strict, limit)
		take(t, closed, "amy", 1)
		env.AwaitSlotMap(t, client)
		proxy.DropReplies(faultproxy.Any)

		assert.Equal(t, 5, admitted(t, local, "amy", 30))
		assert.True(t, peek(t, local, "amy").Degraded)
		assert.Equal(t, 30, admitted(t, lax, "amy", 30))
		assert.Equal(t, ratelimit.Decision{Allowed: true, Degraded: true, Remaining: 20, Limit: limit}, take(t, lax, "amy", 1))
		d, err := closed.Allow(t.Context(), "amy")
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		assert.Equal(t, ratelimit.Decision{Degraded: true}, d)
		require.ErrorIs(t, closed.Wait(t.Context(), "amy"), redrally.ErrUnavailable)
		require.ErrorIs(t, lax.Refund(t.Context(), "amy", 1), redrally.ErrUnavailable)

		proxy.Disarm()
		redistest.Eventually(t, "Redis decides again", func() bool { return !peek(t, local, "amy").Degraded })
		assert.GreaterOrEqual(t, peek(t, local, "amy").Remaining, 20-1-3, "only the calls that opened the breaker were sent")
	})
}

func TestAFrozenRedisIsLeftAlone(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(300*time.Millisecond))
		limit := ratelimit.TokenBucket(1, day, 1000)
		l := open(t, client, strict, limit)
		proxy.Freeze()
		for range 3 {
			_, err := l.Allow(t.Context(), "amy")
			require.Error(t, err)
		}
		for range 200 {
			_, err := l.Allow(t.Context(), "amy")
			require.ErrorContains(t, err, "it is not being asked")
		}
		proxy.Thaw()
		local := open(t, client, ratelimit.Config{}, limit)
		redistest.Eventually(t, "Redis decides again", func() bool { return !take(t, local, "amy", 1).Degraded })
	})
}

func TestGivingUpOrClosingIsNoOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		l := open(t, client, ratelimit.Config{OnOutage: ratelimit.FailOpen}, ratelimit.TokenBucket(1, day, 9))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		held, result := proxy.HoldReply(faultproxy.Script("take.lua")), make(chan error)
		go func() {
			_, err := l.Allow(ctx, "amy")
			result <- err
		}()
		held.Wait(t)
		cancel()
		err := redistest.Receive(t, result)
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		held.Release(t)

		require.NoError(t, client.Close())
		for range 5 { // enough to open the breaker
			_, err = l.Allow(t.Context(), "amy")
			require.ErrorIs(t, err, redrally.ErrClosed)
		}
	})
}

func TestAFullRedisChargesNoLimitAndARestartStartsAfresh(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		l := open(t, env.Client(t), ratelimit.Config{}, algorithms(10, 50*year)...)
		take(t, l, "amy", 4)
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		assert.True(t, take(t, l, "amy", 1).Degraded)
		for _, limit := range l.Limits() {
			d := peek(t, l.WithLimits(limit), "amy")
			assert.False(t, d.Degraded)
			assert.Equal(t, 6, d.Remaining, limit)
		}

		require.NoError(t, server.Restart())
		redistest.Eventually(t, "Redis decides again", func() bool { return !peek(t, l, "amy").Degraded })
		assert.Equal(t, 10, peek(t, l, "amy").Remaining)
	})
}

func TestAClosedClientSaysSoOnEveryCall(t *testing.T) {
	inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
		l := open(t, client, ratelimit.Config{}, ratelimit.TokenBucket(1, day, 9))
		server.SetAvailable(false)
		admitted(t, l, "opens the breaker", 3)
		require.NoError(t, client.Close())

		ctx := t.Context()
		_, allow := l.Allow(ctx, "amy")
		_, peek := l.Peek(ctx, "amy")
		for _, err := range []error{allow, peek, l.Wait(ctx, "amy"), l.Refund(ctx, "amy", 1), l.Reset(ctx, "amy")} {
			require.ErrorIs(t, err, redrally.ErrClosed)
		}
	})
}

func TestNoPolicyAdmitsWhatIsRefusedForOverload(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		for _, policy := range []ratelimit.OutagePolicy{ratelimit.FailLocal, ratelimit.FailOpen, ratelimit.FailClosed} {
			for _, hybrid := range []ratelimit.Hybrid{{}, {BlockSize: 10, MaxAge: day}} {
				l := open(t, client, ratelimit.Config{OnOutage: policy, Hybrid: hybrid}, ratelimit.TokenBucket(1, day, 100))
				refuse.Store(true)
				for range 5 { // more than would open the breaker
					d, err := l.Allow(t.Context(), "amy")
					require.ErrorIs(t, err, redrally.ErrOverloaded)
					require.Zero(t, d)
					require.ErrorIs(t, l.Wait(t.Context(), "amy"), redrally.ErrOverloaded)
				}
				refuse.Store(false)
				assert.False(t, take(t, l, "amy", 1).Degraded)
			}
		}
	})
}

func TestADemotedPrimaryIsReportedAsReadOnly(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		pair.Switch(t)
		for _, limit := range algorithms(10, day) {
			_, err := open(t, env.Client(t), strict, limit).Allow(t.Context(), "amy")
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			require.ErrorContains(t, err, "READONLY")
		}
	})
}
