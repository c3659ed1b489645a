package cacheaside_test

import (
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestALateRequestCannotBringBackATagsVersion(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := open(t, client, config{}).WithTags("guild")
		late := proxy.HoldRequest(faultproxy.Script("tag_version.lua"))
		first := start(t.Context(), c, "amy", returns(1))
		late.CutClient(t)
		expect(t, 1, first)
		require.Equal(t, 1, get(t, c, "amy", 0), "the load took another version, and was stored")

		lost := proxy.DropReply(faultproxy.Script("tag_invalidate.lua"))
		invalidateTags(t, client, "guild")
		assert.EqualValues(t, 1, lost.Hits())
		late.Release(t)
		assert.Equal(t, 2, get(t, c, "amy", 2))
	})
}

func TestAWriteWhoseTagGoesUnansweredInvalidatesAndIsSafeToRepeat(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(4*time.Second))
		direct := open(t, env.Client(t), config{}).WithTags("guild")
		get(t, direct, "amy", 1)
		held := proxy.HoldRequest(faultproxy.Script("tag_version.lua"))
		err := open(t, client, config{}).WithTags("guild").SetVersioned(t.Context(), "amy", 2, 1)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
		held.Release(t)
		assert.Equal(t, 3, get(t, direct, "amy", 3))
	})
}

func TestACallerWhoJoinsDuringTheStoreGetsNoInvalidatedValue(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := open(t, client, config{}).WithTags("guild")
		paused, first := startHeld(t, c, "amy", returns(1))
		invalidateTags(t, client, "guild")
		renewal := proxy.HoldRequest(faultproxy.Script("renew.lua")) // which would end the flight first
		second := start(t.Context(), c, "amy", returns(2))
		renewal.Wait(t)
		paused.open()
		expect(t, 1, first)
		expect(t, 2, second)
		renewal.Release(t)
	})
}

func TestATagOnANodeThatIsDownSendsItsValuesToTheSource(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(3*time.Second))
		env.AwaitSlotMap(t, client)
		nodeOf := func(key string) string {
			node, err := env.Admin.(*redis.ClusterClient).MasterForKey(t.Context(), key)
			require.NoError(t, err)
			return node.Options().Addr
		}
		tags := numbers(100)
		tag := tags[slices.IndexFunc(tags, func(tag string) bool { return nodeOf(tagKeyOf(env, tag)) != nodeOf(entryOf(env, "amy")) })]
		c := open(t, client, config{}).WithTags(tag)
		get(t, open(t, env.Client(t), config{}).WithTags(tag), "amy", 1)

		proxy.Freeze(nodeOf(tagKeyOf(env, tag)))
		assert.Equal(t, 2, get(t, c, "amy", 2))
		require.Error(t, c.Set(t.Context(), "amy", 3))
		assert.Zero(t, env.Admin.Exists(t.Context(), entryOf(env, "amy")).Val(), "the Set still invalidates")
		assert.Equal(t, 4, get(t, c, "amy", 4))
		assert.Zero(t, env.Admin.Exists(t.Context(), entryOf(env, "amy")).Val(), "neither a value nor a lease is left")
		assert.EqualValues(t, 2, c.Stats().Degraded)
	})
}

func TestAFullRedisStillInvalidatesTags(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		client := env.Client(t)
		c := open(t, client, config{}).WithTags("guild")
		get(t, c, "amy", 1)
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		assert.Equal(t, 1, get(t, c, "amy", 2))
		invalidateTags(t, client, "guild")
		assert.Equal(t, 2, get(t, c, "amy", 2))
		require.ErrorIs(t, c.Set(t.Context(), "amy", 3), redrally.ErrUnavailable)
		assert.Empty(t, env.AllKeys(t))
	}, "--maxmemory-policy", "noeviction")
}

func TestTagsUnderOverload(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		c := open(t, client, config{}).WithTags("guild")
		get(t, c, "amy", 1)
		refuse.Store(true)
		_, err := c.Get(t.Context(), "amy", returns(2))
		require.ErrorIs(t, err, redrally.ErrOverloaded)
		require.ErrorIs(t, cacheaside.InvalidateTags(t.Context(), client, "guild"), redrally.ErrOverloaded)
		refuse.Store(false)
		assert.Equal(t, 1, get(t, c, "amy", 2))
	})
}

func TestACachesInvalidateTagsWaitsForItsReplicas(t *testing.T) {
	slowTest(t)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		c := open(t, env.Client(t), config{WaitReplicas: 1})
		get(t, c.WithTags("waited"), "amy", 1)
		get(t, c.WithTags("hurried"), "bob", 1)
		pair.Lag(t)
		done := make(chan error, 1)
		go func() { done <- c.InvalidateTags(t.Context(), "waited") }()
		redistest.Eventually(t, "the primary has it", func() bool {
			return !slices.Contains(env.AllKeys(t), env.Keys.Key(keys.CacheTag, "waited"))
		})
		require.Empty(t, done)
		pair.CatchUp(t)
		require.NoError(t, redistest.Receive(t, done))

		pair.Lag(t)
		invalidateTags(t, env.Client(t), "hurried")
		pair.Failover(t)
		c = open(t, env.Client(t), config{})
		assert.Equal(t, []int{2, 1}, []int{get(t, c, "amy", 2), get(t, c, "bob", 2)})
	})
}
