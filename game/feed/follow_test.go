package feed_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestFollowReplaysAndGoesLive(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		writer, f := newFeed(t, env.Client(t), feed.Config{}), newFeed(t, env.Client(t), feed.Config{})
		empty := head(t, f)
		first := add(t, writer, "1")
		add(t, writer, "2")

		all, fromEmpty, fromFirst, live := follow(t, f, ""), follow(t, f, empty), follow(t, f, first), follow(t, f, head(t, f))
		all.expect("1", "2")
		fromEmpty.expect("1", "2")
		fromFirst.expect("2")
		large := strings.Repeat("x", 5000) // not carried by Pub/Sub
		add(t, writer, "3", large, "5")
		for _, r := range []*reader{all, fromEmpty, fromFirst, live} {
			r.expect("3", large, "5")
		}
	})
}

func TestACursorThatIsTooOldGivesAGap(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 3})
		tooOld, justInTime := add(t, f, "1"), add(t, f, "2")
		add(t, f, "3", "4", "5")

		follow(t, f, justInTime).expect("3", "4", "5")
		follow(t, f, "").expect("3", "4", "5")
		r := follow(t, f, tooOld)
		r.expect(gap)
		assert.Equal(t, justInTime, r.cursor, "a gap carries the cursor to resume from")
		r.expect("3", "4", "5")
		add(t, f, "6")
		r.expect("6")
	})
}

func TestACursorFromBeforeALossGivesAGap(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		f := newFeed(t, client, feed.Config{})
		cursors := []feed.Cursor{head(t, f), add(t, f, "old 1", "old 2")}

		// Fewer events than before, then as many, then more.
		for count := range 4 {
			env.LoseData(t)
			add(t, f, numbers(1, count)...)
			for _, cursor := range cursors {
				r := follow(t, newFeed(t, client, feed.Config{}), cursor)
				r.expect(gap)
				r.expect(numbers(1, count)...)
				r.stop()
			}
		}
	})
}

func TestAnUndoneAppendGivesAGap(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{})
		kept := add(t, f, "kept")
		key := env.Keys.Key(keys.FeedWindow, name, channel)
		replica, err := env.Admin.Dump(t.Context(), key).Result()
		require.NoError(t, err)
		live := follow(t, f, kept)
		lost := add(t, f, "lost")
		live.expect("lost")

		require.NoError(t, env.Admin.RestoreReplace(t.Context(), key, time.Hour, replica).Err())
		add(t, f, "new")

		live.expect(gap, "kept", "new")
		follow(t, f, lost).expect(gap, "kept", "new")
		follow(t, f, kept).expect("new")
	})
}

func TestASlowFollowerIsDroppedAndCanResume(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxBacklog: 4})
		start := head(t, f)
		slow, quick := follow(t, f, start), follow(t, f, start)
		goLive(t, f, slow, quick)

		for _, text := range numbers(1, 10) {
			add(t, f, text)
			quick.expect(text)
		}
		before, err := slow.end()
		require.ErrorIs(t, err, feed.ErrSlow)
		assert.Empty(t, before)
		follow(t, f, slow.cursor).expect(numbers(1, 10)...)
	})
}

// goLive returns once the readers, which must be at the head, take events from the shared
// tail. Until then they would read Redis for themselves, and be none the worse for a pause.
func goLive(t *testing.T, f *feed.Feed, readers ...*reader) {
	t.Helper()
	redistest.Eventually(t, "the followers are live", func() bool {
		add(t, f, "warm-up")
		for _, r := range readers {
			r.expect("warm-up")
		}
		return f.LiveFollowers(channel) == len(readers)
	})
}

func TestAReplayingFollowerIsNotDroppedForNewEvents(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 1000, MaxBacklog: 4})
		add(t, f, numbers(1, 300)...)
		replaying, quick := follow(t, f, ""), follow(t, f, head(t, f))
		replaying.expect("1")
		for _, text := range numbers(301, 310) {
			add(t, f, text)
			quick.expect(text)
		}
		replaying.expect(numbers(2, 310)...)
	})
}

func TestFollowEndsWithItsContextOrItsClient(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		f := newFeed(t, client, feed.Config{})
		add(t, f, "1")

		ctx, cancel := context.WithCancel(t.Context())
		var errs []error
		for _, err := range f.Follow(ctx, channel, "") {
			cancel()
			errs = append(errs, err)
		}
		cancel()
		require.Len(t, errs, 2)
		require.NoError(t, errs[0])
		require.ErrorIs(t, errs[1], context.Canceled)

		running := follow(t, f, "")
		running.expect("1")
		require.NoError(t, client.Close())
		for _, r := range []*reader{running, follow(t, f, "")} {
			_, err := r.end()
			require.ErrorIs(t, err, redrally.ErrClosed)
		}
	})
}

// inBubble runs a test on a stand-in server whose time, and the client's, is synctest's.
func inBubble(t *testing.T, cfg feed.Config, test func(*testing.T, *inmemory.Server, *feed.Feed)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := inmemory.Start()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		client, err := server.Client(redrally.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		test(t, server, newFeed(t, client, cfg))
	})
}

func TestAChannelExpiresOnlyOnceNobodyFollows(t *testing.T) {
	inBubble(t, feed.Config{TTL: time.Minute}, func(t *testing.T, _ *inmemory.Server, f *feed.Feed) {
		add(t, f, "1")
		for _, err := range f.Follow(t.Context(), channel, "") {
			require.NoError(t, err)
			time.Sleep(3 * time.Minute)
			break
		}
		assert.Equal(t, []string{"1"}, window(t, f))
		time.Sleep(61 * time.Second)
		assert.Empty(t, window(t, f))
	})
}

func TestAnUnannouncedLossIsFoundByTheRecheck(t *testing.T) {
	inBubble(t, feed.Config{}, func(t *testing.T, server *inmemory.Server, f *feed.Feed) {
		add(t, f, "1")
		r := follow(t, f, "")
		r.expect("1")
		synctest.Wait()
		server.Advance(25 * time.Hour) // the window expires, and the subscription stays up
		r.expect(gap)
	})
}
