package cacheaside_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func invalidateTags(tb testing.TB, client *redrally.Client, tags ...string) {
	tb.Helper()
	require.NoError(tb, cacheaside.InvalidateTags(tb.Context(), client, tags...))
}

func tagKeyOf(env *redistest.Env, tag string) string { return env.Keys.Key(keys.CacheTag, tag) }

func TestATagInvalidatesItsValuesInEveryCacheAndNoOthers(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const guild = "guild:{7} \x00*"
		ctx, client := t.Context(), env.Client(t)
		c, tenant := open(t, client, config{}), open(t, client.WithPrefix("eu"), config{}).WithTags(guild)
		ranks, err := cacheaside.New[int](client, config{Name: "ranks", TTL: time.Hour, StaleWhileRevalidate: time.Hour})
		require.NoError(t, err)

		members := c.WithTags(guild).WithTags("season", guild)
		get(t, members, "loaded", 1)
		get(t, ranks.WithTags(guild), "elsewhere", 1)
		require.NoError(t, members.Set(ctx, "set", 1))
		require.NoError(t, members.SetVersioned(ctx, "versioned", 1, 1))
		_, err = members.Get(ctx, "absent", fails(cacheaside.ErrNotFound))
		require.ErrorIs(t, err, cacheaside.ErrNotFound)
		get(t, c, "untagged", 1)
		get(t, c.WithTags("season"), "another tag", 1)
		get(t, tenant, "loaded", 1)
		env.AssertKeysDeclared(t)

		check := func(want int) {
			t.Helper()
			got := []int{get(t, members, "loaded", 2), get(t, c, "set", 2), get(t, c, "versioned", 2), get(t, ranks, "elsewhere", 2)}
			assert.Equal(t, []int{want, want, want, want}, got)
			assert.Equal(t, []int{1, 1, 1}, []int{get(t, c, "untagged", 2), get(t, c, "another tag", 2), get(t, tenant, "loaded", 2)})
		}
		check(1)
		_, err = c.Get(ctx, "absent", returns(2))
		require.ErrorIs(t, err, cacheaside.ErrNotFound)

		invalidateTags(t, env.Client(t), "unused", guild)
		check(2)
		assert.Equal(t, 2, get(t, c, "absent", 2))
		assert.Equal(t, 2, get(t, members, "loaded", 3))
		require.NoError(t, c.Invalidate(ctx, "loaded"))
		assert.Equal(t, 3, get(t, members, "loaded", 3))
		assert.Zero(t, c.Stats().Undecodable)
	})
}

func TestGetManyJudgesEachValueByItsOwnTags(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, all := env.Client(t), numbers(40)
		c, want := open(t, client, config{}), map[string]int{}
		for i, key := range all {
			get(t, c.WithTags("player "+key, "all"), key, 1)
			if want[key] = 1 + i%2; i%2 == 1 {
				invalidateTags(t, client, "player "+key)
			}
		}
		loads := newGate(t)
		loads.open()
		for _, view := range []*cache{c.WithTags("all"), c} {
			got, err := view.GetMany(t.Context(), all, loads.beforeAll(2))
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		assert.EqualValues(t, 1, loads.calls.Load())

		invalidateTags(t, client, "all")
		assert.Equal(t, []int{3, 3}, []int{get(t, c, all[0], 3), get(t, c, all[1], 3)})
	})
}

func TestAViewReloadsAValueThatLacksItsTagsAndKeepsTheOthers(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		c := open(t, client, config{})
		guild, season := c.WithTags("guild"), c.WithTags("season")
		for _, tag := range []string{"guild", "season"} {
			assert.Equal(t, []int{1, 2, 3}, []int{get(t, c, tag, 1), get(t, guild, tag, 2), get(t, season, tag, 3)})
			assert.Equal(t, []int{3, 3, 3}, []int{get(t, c, tag, 4), get(t, guild, tag, 4), get(t, season, tag, 4)})
			invalidateTags(t, client, tag)
			assert.Equal(t, 5, get(t, c, tag, 5))
		}

		most := c.WithTags(numbers(32)...)
		assert.Equal(t, []int{1, 2, 2}, []int{get(t, most, "amy", 1), get(t, guild, "amy", 2), get(t, guild, "amy", 3)})
	})
}

func TestATagsInvalidationReachesALoadInFlight(t *testing.T) {
	t.Parallel()
	for name, revoke := range map[string]func(*testing.T, *redistest.Env){
		"invalidated": func(t *testing.T, env *redistest.Env) { invalidateTags(t, env.Client(t), "guild") },
		"evicted":     func(t *testing.T, env *redistest.Env) { env.Evict(t, keys.CacheTag) },
	} {
		t.Run(name, func(t *testing.T) {
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				c := openTagged(t, env.Client(t))
				storing, stored := startHeld(t, c, "stored", returns(1))
				joined, first := startHeld(t, c, "joined", returns(1))
				revoke(t, env)
				get(t, c, "gives the tag a new version", 0)

				storing.open()
				expect(t, 1, stored)
				assert.Equal(t, 2, get(t, c, "stored", 2))

				expect(t, 2, start(t.Context(), c, "joined", returns(2))) // without waiting for the old load
				joined.open()
				expect(t, 1, first)
				assert.Equal(t, 2, get(t, open(t, env.Client(t), config{}), "joined", 3))
			})
		})
	}
}

func TestACallerDoesNotTakeAnOlderLoadThatLacksItsTags(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		c := open(t, client, config{})
		untagged, first := startHeld(t, c, "amy", returns(1))
		invalidateTags(t, client, "guild")
		second := start(t.Context(), c.WithTags("guild"), "amy", returns(2))
		awaitCallers(t, c, "amy", 2)
		untagged.open()
		expect(t, 1, first)
		expect(t, 2, second)
	})
}

func TestAStampedeOnAnInvalidatedValueLoadsOnce(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, paused := env.Client(t), newGate(t)
		get(t, open(t, client, config{}).WithTags("guild"), "amy", 1)
		invalidateTags(t, client, "guild")
		var callers []<-chan result
		for range 3 {
			c := open(t, env.Client(t), config{})
			for range 10 {
				callers = append(callers, start(t.Context(), c.WithTags("guild"), "amy", paused.before(returns(2))))
			}
			awaitCallers(t, c, "amy", 10)
		}
		paused.open()
		for _, caller := range callers {
			expect(t, 2, caller)
		}
		assert.EqualValues(t, 1, paused.calls.Load())
	})
}

func TestARefreshKeepsTheTagsAndCannotUndoTheirInvalidation(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, c := env.Client(t), openAtNoon(t, env, config{RefreshAhead: time.Minute})
		get(t, c.WithTags("guild"), "before", 1)
		get(t, c.WithTags("guild"), "during", 1)
		env.SetTime(expiry.Add(-time.Second))
		assert.Equal(t, 1, get(t, c, "before", 2))
		awaitFlightEnd(t, c, "before")
		assert.Equal(t, 2, get(t, c, "before", 0))

		refresh, hit := startHeld(t, c, "during", returns(2))
		expect(t, 1, hit)
		invalidateTags(t, client, "guild")
		refresh.open()
		awaitFlightEnd(t, c, "during")
		assert.Equal(t, []int{3, 3}, []int{get(t, c, "before", 3), get(t, c, "during", 3)})
	})
}

func TestAnInvalidatedTagsValueIsNeverServedStale(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		c := openAtNoon(t, env, config{StaleWhileRevalidate: time.Minute, StaleIfError: time.Hour})
		guild := c.WithTags("guild")
		for _, key := range []string{"kept", "during", "after"} {
			get(t, guild, key, 1)
		}
		get(t, c.WithTags("season"), "revalidated", 1)
		env.SetTime(expiry)
		invalidateTags(t, client, "season")
		assert.Equal(t, 2, get(t, c, "revalidated", 2))

		env.SetTime(expiry.Add(time.Minute))
		expect(t, 1, start(t.Context(), guild, "kept", fails(errSource)))
		failing, during := startHeld(t, c, "during", fails(errSource))
		invalidateTags(t, client, "guild")
		failing.open()
		for _, done := range []<-chan result{
			during, start(t.Context(), c, "after", fails(errSource)),
			start(t.Context(), guild, "amy", fails(errSource)), // which has no tags
		} {
			require.ErrorIs(t, redistest.Receive(t, done).err, errSource)
		}
	})
}

func TestATagsKeyOutlastsItsValuesAndThenExpires(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	opened := func(ttl time.Duration) *cache {
		cfg := config{TTL: ttl, Jitter: 1, NotFoundTTL: time.Second, LoadTimeout: time.Minute, Lease: time.Minute}
		return open(t, env.Client(t), cfg).WithTags("guild")
	}
	brief, long := opened(time.Minute), opened(time.Hour)
	get(t, brief, "first", 1)
	get(t, long, "amy", 1)
	get(t, brief, "last", 1)
	env.Elapse(59 * time.Minute)
	assert.Equal(t, 1, get(t, long, "amy", 2))
	env.Elapse(4 * time.Minute)
	assert.Empty(t, env.AllKeys(t))
}

// The releases without tags serve a text only if it is "-" or begins with "=". They replace
// any other with a value of their own, which has no tags.
func TestTheStoredFormsSuitAReleaseWithoutTags(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, c := t.Context(), open(t, env.Client(t), config{})
		guild := c.WithTags("guild")
		stored := func(key string) string { return env.Admin.HGet(ctx, entryOf(env, key), "v0").Val() }
		get(t, c.WithTags(), "untagged", 1)
		assert.Equal(t, "=1", stored("untagged"))
		assert.Equal(t, []string{entryOf(env, "untagged")}, env.AllKeys(t))

		get(t, guild, "amy", 1)
		_, _ = guild.Get(ctx, "absent", fails(cacheaside.ErrNotFound))
		stamp := "#1:15:guild22:" + env.Admin.Get(ctx, tagKeyOf(env, "guild")).Val()
		assert.Equal(t, []string{stamp + "2:=1", stamp + "1:-"}, []string{stored("amy"), stored("absent")})

		for i, text := range []string{"=7", "#", "#1:15:guild", "#2:99" + strings.Repeat("0:", 200)} {
			require.NoError(t, env.Admin.HSet(ctx, entryOf(env, "amy"), "v0", text).Err())
			assert.Equal(t, i, get(t, guild, "amy", i), text)
		}
		require.NoError(t, env.Admin.Del(ctx, tagKeyOf(env, "guild")).Err())
		require.NoError(t, env.Admin.HSet(ctx, tagKeyOf(env, "guild"), "another", "type").Err())
		assert.Equal(t, []int{8, 8}, []int{get(t, guild, "amy", 8), get(t, guild, "amy", 9)})
	})
}

func TestWhatTagsCostInCommands(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := open(t, client, config{})
		guild := c.WithTags("guild")
		get(t, c, "untagged", 1)
		getMany(t, guild, numbers(200), newBatchSource())
		// The fewest of several, since a new connection or an unknown script costs more.
		commands := func(call func()) int64 {
			fewest := int64(1 << 30)
			for range 5 {
				before := proxy.Requests()
				call()
				fewest = min(fewest, proxy.Requests()-before)
			}
			return fewest
		}
		assert.EqualValues(t, 1, commands(func() { get(t, c, "untagged", 0) }))
		assert.EqualValues(t, 2, commands(func() { get(t, guild, "1", 0) }))
		assert.EqualValues(t, 2, commands(func() { get(t, c, "1", 0) }))
		assert.EqualValues(t, 1, commands(func() { invalidateTags(t, client, "guild") }))
	})
}

func TestBadTagsAreRefused(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	ctx, client := t.Context(), env.Client(t)
	c := open(t, client, config{})
	for cause, view := range map[string]*cache{
		"tags[1]: the tag is empty": c.WithTags("a", "").WithTags("b"),
		"257 bytes":                 c.WithTags(strings.Repeat("t", 257)),
		"33 tags":                   c.WithTags(numbers(32)...).WithTags("one more"),
	} {
		_, getErr := view.Get(ctx, "amy", returns(1))
		_, manyErr := view.GetMany(ctx, []string{"amy"}, newBatchSource().load)
		for _, err := range []error{getErr, manyErr, view.Set(ctx, "amy", 1)} {
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, cause)
		}
	}
	require.ErrorIs(t, cacheaside.InvalidateTags(ctx, client, "a", ""), redrally.ErrInvalid)
	require.ErrorIs(t, cacheaside.InvalidateTags(ctx, nil, "a"), redrally.ErrInvalid)
	require.NoError(t, cacheaside.InvalidateTags(ctx, client))
	assert.Empty(t, env.AllKeys(t))
}
