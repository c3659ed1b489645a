package cacheaside_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

// openLocal returns a cache whose local tier is already listening.
func openLocal(tb testing.TB, client *redrally.Client, cfg config) *cache {
	tb.Helper()
	cfg.LocalSize = max(cfg.LocalSize, 1)
	c := open(tb, client, cfg)
	get(tb, c, "the first Get subscribes", 0)
	redistest.Eventually(tb, "the local tier is live", c.LocalTierIsLive)
	return c
}

// changeUnheard changes a stored value behind the local tiers' backs.
func changeUnheard(t *testing.T, env *redistest.Env, key, value string) {
	t.Helper()
	require.NoError(t, env.Admin.HSet(t.Context(), entryOf(env, key), "v0", "="+value).Err())
}

func TestLocalHitsNeitherAskRedisNorAllocate(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	c := openLocal(t, env.Client(t), config{LocalSize: 100})
	get(t, c, "1", 1)
	changeUnheard(t, env, "1", "2")
	assert.Equal(t, map[string]int{"1": 1}, getMany(t, c, []string{"1"}, newBatchSource()))

	ctx, load, sum := t.Context(), returns(3), 0
	assert.Zero(t, testing.AllocsPerRun(10_000, func() {
		value, _ := c.Get(ctx, "1", load)
		sum += value
	}))
	assert.Equal(t, 10_001, sum)
	assert.EqualValues(t, 10_002, c.Stats().LocalHits)
}

func TestWritesReachEveryLocalTier(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const key = "amy {\x00\xff"
		c, writer := openLocal(t, env.Client(t), config{LocalSize: 100}), open(t, env.Client(t), config{Schema: 1})
		get(t, c, key, 1)
		get(t, c, key, 1)
		require.EqualValues(t, 1, c.Stats().LocalHits)

		require.NoError(t, writer.Invalidate(t.Context(), key))
		redistest.Eventually(t, "the invalidation arrives", func() bool { return get(t, c, key, 2) == 2 })
		require.NoError(t, writer.Set(t.Context(), key, 0))
		redistest.Eventually(t, "the Set arrives", func() bool { return get(t, c, key, 3) == 3 })
	})
}

func TestACacheSeesItsOwnWritesAtOnce(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c := openLocal(t, env.Client(t), config{LocalSize: 100})
		for i := range 200 {
			if i%2 == 0 {
				require.NoError(t, c.Invalidate(t.Context(), "amy"))
			} else {
				require.NoError(t, c.Set(t.Context(), "amy", i))
			}
			require.Equal(t, i, get(t, c, "amy", i))
		}
	})
}

func TestASlowReplyDoesNotFillTheLocalTier(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		get(t, open(t, client, config{}), "amy", 100)
		c := openLocal(t, client, config{LocalSize: 100})
		get(t, c, "bob", 1)
		reply := proxy.HoldReply(faultproxy.Script("read.lua"))
		slow := start(t.Context(), c, "amy", returns(0))
		reply.Wait(t)

		// Messages keep their order, so bob's shows that amy's has arrived.
		writer := open(t, env.Client(t), config{})
		require.NoError(t, writer.Invalidate(t.Context(), "amy"))
		require.NoError(t, writer.Invalidate(t.Context(), "bob"))
		redistest.Eventually(t, "the invalidations arrive", func() bool { return get(t, c, "bob", 2) == 2 })
		reply.Release(t)
		expect(t, 100, slow)
		assert.Equal(t, 50, get(t, c, "amy", 50))
	})
}

func TestALocalCopyNeverOutlivesItsBounds(t *testing.T) {
	const brief = 30 * time.Millisecond
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		for name, c := range map[string]struct {
			cfg  config
			read time.Time
		}{
			"the entry's expiry": {config{}, expiry.Add(-brief)},
			"the refresh":        {config{RefreshAhead: time.Minute}, expiry.Add(-time.Minute - brief)},
			"LocalTTL":           {config{LocalTTL: brief}, noon},
		} {
			get(t, openAtNoon(t, env, config{}), name, 1)
			env.SetTime(c.read)
			c.cfg.LocalSize = 100
			local := openLocal(t, env.Client(t), c.cfg)
			require.Equal(t, 1, get(t, local, name, 0))
			changeUnheard(t, env, name, "2")
			time.Sleep(brief)
			assert.Equal(t, 2, get(t, local, name, 0), name)
		}
	})
}

func TestTheLocalTierIsBounded(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		c, source, keys := openLocal(t, env.Client(t), config{LocalSize: 10}), newBatchSource(), numbers(100)
		getMany(t, c, keys, source)
		redistest.Eventually(t, "otter has evicted the excess", func() bool {
			before := c.Stats().LocalHits
			getMany(t, c, keys, source)
			hits := c.Stats().LocalHits - before
			return hits > 0 && hits <= 10
		})
	})
}

func TestTheLocalTierIsEmptiedAndBypassedWhileItsChannelIsDown(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := openLocal(t, client, config{LocalSize: 100})
		get(t, c, "amy", 1)
		get(t, c, "bob", 1)

		proxy.Refuse()
		redistest.Eventually(t, "the loss is noticed", func() bool { return !c.LocalTierIsLive() })
		require.NoError(t, open(t, env.Client(t), config{}).Set(t.Context(), "amy", 9))
		assert.Equal(t, 2, get(t, c, "bob", 2))
		assert.Equal(t, 3, get(t, c, "bob", 3))

		proxy.Accept()
		redistest.Eventually(t, "the tier is back in use", func() bool {
			value := get(t, c, "amy", 9)
			require.Equal(t, 9, value)
			return c.Stats().LocalHits > 0
		})
	})
}
