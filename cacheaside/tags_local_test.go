package cacheaside_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// openTagged returns a view with the tag "guild", whose local tier is already listening.
func openTagged(tb testing.TB, client *redrally.Client) *cache {
	tb.Helper()
	c := openLocal(tb, client, config{LocalSize: 100}).WithTags("guild")
	redistest.Eventually(tb, "the local tier hears of tags", c.LocalTierHearsTags)
	return c
}

// keepLocally leaves a value in the local tier.
func keepLocally(tb testing.TB, c *cache, key string, value int) {
	tb.Helper()
	before := c.Stats().LocalHits
	require.Equal(tb, []int{value, value}, []int{get(tb, c, key, value), get(tb, c, key, value)})
	require.Greater(tb, c.Stats().LocalHits, before)
}

func TestATagReachesItsOwnClientsLocalTiersAtOnceAndOthersSoon(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		own, other := openTagged(t, client), openTagged(t, env.Client(t))
		keepLocally(t, other, "bob", 1)
		env.Evict(t, keys.CacheTag) // which must not keep the invalidation from being heard
		for i := range 100 {
			require.Equal(t, []int{i, i}, []int{get(t, own, "amy", i), get(t, own, "amy", i)})
			invalidateTags(t, client, "guild")
		}
		redistest.Eventually(t, "the invalidation arrives", func() bool { return get(t, other, "bob", 2) == 2 })
	})
}

func TestTheOwnClientNeedsNoMessage(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		client := env.Client(t)
		c, sibling := openTagged(t, client.WithPrefix("eu")), openTagged(t, client)
		keepLocally(t, c, "amy", 1)
		keepLocally(t, sibling, "amy", 1)
		require.NoError(t, env.Admin.Do(t.Context(), "ACL", "SETUSER", "default", "-publish").Err())

		invalidateTags(t, client.WithPrefix("eu"), "guild")
		assert.Equal(t, []int{2, 1}, []int{get(t, c, "amy", 2), get(t, sibling, "amy", 2)})
	})
}

func TestACacheNamedTagsDoesNotTakeATagForAKey(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	c, err := cacheaside.New[int](env.Client(t), config{Name: "tags", TTL: time.Hour, LocalSize: 100})
	require.NoError(t, err)
	guild := c.WithTags("guild")
	get(t, c, "starts the subscription", 0)
	redistest.Eventually(t, "the tier is listening", func() bool { return c.LocalTierIsLive() && c.LocalTierHearsTags() })
	keepLocally(t, c, "guild", 1)
	keepLocally(t, guild, "amy", 1)

	invalidateTags(t, env.Client(t), "guild")
	redistest.Eventually(t, "the invalidation arrives", func() bool { return get(t, guild, "amy", 2) == 2 })
	before := c.Stats().LocalHits
	assert.Equal(t, 1, get(t, c, "guild", 2))
	assert.Equal(t, before+1, c.Stats().LocalHits)
}

func TestALocalCopyKeepsItsTagsWhicheverViewReadsIt(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	client := env.Client(t)
	c := openLocal(t, client, config{LocalSize: 100})
	get(t, open(t, client, config{}).WithTags("guild"), "amy", 1)
	redistest.Eventually(t, "the value is kept locally", func() bool { return get(t, c, "amy", 0) == 1 && c.Stats().LocalHits > 0 })
	invalidateTags(t, env.Client(t), "guild")
	redistest.Eventually(t, "the invalidation arrives", func() bool { return get(t, c, "amy", 2) == 2 })

	keepLocally(t, c, "amy", 2)
	assert.Equal(t, 3, get(t, c.WithTags("guild"), "amy", 3))
	keepLocally(t, c, "amy", 3)
	assert.Equal(t, 4, get(t, c.WithTags("season"), "amy", 4))
}

func TestATaggedLocalHitDoesNotAllocate(t *testing.T) {
	c := openTagged(t, redistest.NewEnv(t, redistest.All[0]).Client(t))
	keepLocally(t, c, "amy", 1)
	ctx, load := t.Context(), returns(2)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { _, _ = c.Get(ctx, "amy", load) }))
}

func TestASlowReplyDoesNotBringATaggedValueIntoTheLocalTier(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		get(t, open(t, client, config{}).WithTags("guild"), "amy", 1)
		c := openTagged(t, client)
		reply := proxy.HoldReply(faultproxy.Command("GET"))
		slow := start(t.Context(), c, "amy", returns(0))
		reply.Wait(t)
		invalidateTags(t, client, "guild")
		reply.Release(t)
		expect(t, 1, slow)
		assert.Equal(t, 2, get(t, c, "amy", 2))
	})
}

// The tags' channel is subscribed to later than the cache's own, so only one may be heard.
func TestACopyReadBeforeTheTagsChannelWasHeardIsNotServed(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	c := openTagged(t, env.Client(t))
	c.SetLocalTierHearsTags(false)
	get(t, c, "amy", 1)
	get(t, c, "bob", 1)
	env.Evict(t, keys.CacheTag) // as an invalidation does whose message is missed
	assert.Equal(t, 2, get(t, c, "amy", 2))
	c.SetLocalTierHearsTags(true)
	assert.Equal(t, 2, get(t, c, "bob", 2))
}

func TestATagInvalidatedWhileTheChannelWasDownIsNotServed(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := openTagged(t, client)
		keepLocally(t, c, "amy", 1)
		proxy.Refuse()
		redistest.Eventually(t, "the loss is noticed", func() bool { return !c.LocalTierHearsTags() })
		invalidateTags(t, env.Client(t), "guild")
		proxy.Accept()
		redistest.Eventually(t, "the tier is back", func() bool { return c.LocalTierIsLive() && c.LocalTierHearsTags() })
		assert.Equal(t, 2, get(t, c, "amy", 2))
	})
}
