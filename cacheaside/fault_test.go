package cacheaside_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestALostReplyCostsNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		for key, match := range map[string]faultproxy.Match{
			"read":  faultproxy.Command("HMGET"),
			"claim": faultproxy.Script("claim.lua"), // its lease would stand for an hour
			"store": faultproxy.Script("store.lua"),
		} {
			client, proxy := env.FaultyClient(t)
			c, lost := open(t, client, config{}), proxy.DropReply(match)
			expect(t, 1, start(t.Context(), c, key, returns(1)))
			lost.Wait(t)
			assert.Equal(t, 1, get(t, c, key, 2))
			assert.Equal(t, cacheaside.Stats{Hits: 1, Misses: 1, Loads: 1}, c.Stats(), key)

			lost = proxy.DropReply(faultproxy.Script("invalidate.lua"))
			require.NoError(t, c.Invalidate(t.Context(), key))
			lost.Wait(t)
		}
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestADelayedClaimCannotBringBackARevokedLease(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c, paused := open(t, client, config{}), newGate(t)
		delayed := proxy.HoldRequest(faultproxy.Script("claim.lua"))
		slow := start(t.Context(), c, "amy", paused.before(returns(100)))
		delayed.CutClient(t)
		redistest.Receive(t, paused.entered)

		other := open(t, env.Client(t), config{})
		require.NoError(t, other.Invalidate(t.Context(), "amy"))
		delayed.Release(t)
		paused.open()
		expect(t, 100, slow)
		assert.False(t, env.Admin.HExists(t.Context(), entryOf(env, "amy"), "v0").Val())

		env.SetTime(time.Now().Add(2 * time.Hour)) // past the lease that nobody holds
		assert.Equal(t, 50, get(t, other, "amy", 50))
	})
}

func TestADelayedStoreOrVersionedSetCannotUndoAnInvalidation(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := open(t, client, config{})
		for script, write := range map[string]func(key string) error{
			"store.lua": func(key string) error { return (<-start(t.Context(), c, key, returns(100))).err },
			"set.lua":   func(key string) error { return c.SetVersioned(t.Context(), key, 100, 1) },
		} {
			delayed, done := proxy.HoldRequest(faultproxy.Script(script)), make(chan error, 1)
			go func() { done <- write(script) }()
			delayed.CutClient(t)
			require.NoError(t, redistest.Receive(t, done))
			require.NoError(t, c.Invalidate(t.Context(), script))
			delayed.Release(t)
			assert.Equal(t, 50, get(t, c, script, 50), script)
		}
	})
}

func TestAPlainSetIsNotSentTwice(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		proxy.DropReply(faultproxy.Script("set.lua"))
		require.ErrorIs(t, open(t, client, config{}).Set(t.Context(), "amy", 1), redrally.ErrOutcomeUnknown)
	})
}

func TestAFrozenRedisIsSoonLeftAlone(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(300*time.Millisecond))
		c := open(t, client, config{Lease: time.Second})
		redistest.Eventually(t, "it is stored", func() bool { return get(t, c, "amy", 0) == 0 && c.Stats().Hits > 0 })
		before := c.Stats().Degraded

		// At one timeout each, these calls would outlast the test's patience.
		const calls = 1000
		proxy.Freeze()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for i := range calls {
			value, err := c.Get(ctx, "amy", returns(i+1))
			require.NoError(t, err)
			require.Equal(t, i+1, value)
		}
		assert.EqualValues(t, calls, c.Stats().Degraded-before)

		proxy.Thaw()
		redistest.Eventually(t, "hits resume", func() bool { return get(t, c, "amy", -1) == 0 })
		proxy.Freeze()
		require.ErrorIs(t, c.Invalidate(t.Context(), "amy"), redrally.ErrUnavailable)
	})
}

// openWithoutRedis returns a cache whose Redis refuses connections.
func openWithoutRedis(t *testing.T, env *redistest.Env, cfg config) *cache {
	t.Helper()
	client, proxy := env.FaultyClient(t, redistest.Timeout(200*time.Millisecond))
	proxy.Refuse()
	return open(t, client, cfg)
}

func TestWithoutRedisFlightsAreSharedButNotWithLateCallers(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c := openWithoutRedis(t, env, config{})
		paused, early := startHeld(t, c, "amy", returns(100))
		late := make([]<-chan result, 50)
		for i := range late {
			late[i] = start(t.Context(), c, "amy", func(context.Context) (int, error) {
				poll(func() bool { return c.Waiting("amy") == len(late) })
				return 50, nil
			})
		}
		awaitCallers(t, c, "amy", 1+len(late))
		paused.open()
		expect(t, 100, early)
		for _, done := range late {
			expect(t, 50, done)
		}
		assert.Equal(t, cacheaside.Stats{Misses: 51, Degraded: 51, Loads: 2}, c.Stats())
	})
}

func TestWithoutRedisLoadsAreCapped(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c := openWithoutRedis(t, env, config{MaxLoads: 1})
		paused, first := startHeld(t, c, "amy", returns(1))
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		gone, queued := start(ctx, c, "bob", returns(2)), start(t.Context(), c, "cat", returns(3))
		awaitCallers(t, c, "bob", 1)
		awaitCallers(t, c, "cat", 1)
		leave()
		require.ErrorIs(t, redistest.Receive(t, gone).err, context.Canceled)
		assert.EqualValues(t, 1, c.Stats().Loads)

		paused.open()
		expect(t, 1, first)
		expect(t, 3, queued)
		awaitFlightEnd(t, c, "bob")
		assert.EqualValues(t, 2, c.Stats().Loads, "nobody wants bob any more")
	})
}

func TestAHungLoaderKeepsItsPlaceUnderTheCap(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c := openWithoutRedis(t, env, config{MaxLoads: 1, LoadTimeout: time.Second})
		_, hung := startHeld(t, c, "amy", returns(1))
		require.ErrorIs(t, redistest.Receive(t, hung).err, context.DeadlineExceeded)
		_, err := c.Get(t.Context(), "bob", returns(2))
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.ErrorContains(t, err, "Config.MaxLoads")
	})
}

func TestWithoutRedisGetManyStillMakesOneCall(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c, source, keys := openWithoutRedis(t, env, config{}), newBatchSource(), numbers(100)
		assert.Equal(t, valuesOf(keys), getMany(t, c, keys, source))
		assert.Len(t, source, 1)
	})
}

func TestAFullRedisStillInvalidates(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		ctx, c := t.Context(), open(t, env.Client(t), config{})
		get(t, c, "hit", 1)
		get(t, c, "set", 1)
		require.NoError(t, c.SetVersioned(ctx, "invalidated", 1, 1))
		paused, loading := startHeld(t, c, "loading", returns(1))
		require.NoError(t, env.Admin.ConfigSet(ctx, "maxmemory", "1").Err())

		paused.open()
		expect(t, 1, loading)
		assert.Equal(t, 1, get(t, c, "hit", 2))
		require.NoError(t, c.Invalidate(ctx, "invalidated"))
		require.ErrorIs(t, c.Set(ctx, "set", 2), redrally.ErrUnavailable)
		for _, key := range []string{"invalidated", "set", "loading", "new"} {
			expect(t, 3, start(ctx, c, key, returns(3)))
		}
		assert.EqualValues(t, 5, c.Stats().Degraded)
		assert.Equal(t, []string{entryOf(env, "hit"), entryOf(env, "invalidated")}, env.AllKeys(t))
	}, "--maxmemory-policy", "noeviction")
}

func TestALoadIsNotStoredAcrossALossOfData(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		paused, slow := startHeld(t, c, "amy", returns(100))
		env.LoseData(t)
		paused.open()
		expect(t, 100, slow)
		assert.Equal(t, 50, get(t, c, "amy", 50))
	})
}
