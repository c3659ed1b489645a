package feed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

// addOnce appends an event for each ID, with that as its data too.
func addOnce(t *testing.T, f *feed.Feed, ids ...string) {
	t.Helper()
	for _, id := range ids {
		require.NoError(t, errorOf(f.Append(t.Context(), channel, feed.Message{ID: id, Data: id})))
	}
}

func TestAnEvictionIsAGapAndNeitherDoublesNorSwallowsARepeat(t *testing.T) {
	redistest.RunEvictions(t, "feed", func(t *testing.T, env *redistest.Env, lost *keys.Family) {
		f := newFeed(t, env.Client(t), feed.Config{})
		addOnce(t, f, "1")
		before := head(t, f)
		env.Evict(t, lost)
		addOnce(t, f, "1", "1")
		assert.Equal(t, []string{"1"}, window(t, f))
		follow(t, f, before).expect(gap, "1")
	})
}

func TestAChannelForgetsIDsOnTimeAndInSteps(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		start := time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 3, DedupWindow: time.Minute})
		remembered := func() (fields int) {
			for _, field := range env.Admin.HKeys(t.Context(), env.Keys.Key(keys.FeedWindow, name, channel)).Val() {
				if strings.Contains(field, ":") {
					fields++
				}
			}
			return fields
		}
		env.SetTime(start)
		addOnce(t, f, numbers(1, 100)...)
		env.SetTime(start.Add(time.Minute - time.Microsecond))
		addOnce(t, f, "1", "100")
		assert.Equal(t, []string{"100", "99", "98"}, window(t, f))

		env.SetTime(start.Add(time.Minute))
		addOnce(t, f, "100") // forgotten, though its turn to be removed has not come
		assert.Greater(t, remembered(), 2)
		add(t, f, "no ID")
		assert.Equal(t, 2, remembered())
		addOnce(t, f, "100")
		assert.Equal(t, []string{"no ID", "100", "100"}, window(t, f))
	})
}
