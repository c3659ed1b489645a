package feed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestALostReplyNeverAppendsTwice(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		f := newFeed(t, client, feed.Config{})

		fault := proxy.DropReply(faultproxy.Script("append.lua"))
		cursor, err := f.Append(t.Context(), channel, feed.Message{ID: "1", Data: "with ID"})
		require.NoError(t, err)
		fault.Wait(t)
		assert.Equal(t, head(t, f), cursor)

		proxy.DropReply(faultproxy.Script("append.lua"))
		_, err = f.Append(t.Context(), channel, feed.Message{Data: "without"})
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		assert.Equal(t, []string{"without", "with ID"}, window(t, newFeed(t, env.Client(t), feed.Config{})))
	})
}

func TestALateCopyOfAnAppendAddsNothing(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		f := newFeed(t, client, feed.Config{MaxSize: 2})
		late := proxy.HoldRequest(faultproxy.Script("append.lua"))
		done := make(chan error)
		go func() { done <- errorOf(f.Append(t.Context(), channel, feed.Message{ID: "1", Data: "1"})) }()
		late.CutClient(t)
		require.NoError(t, redistest.Receive(t, done))

		add(t, f, "2", "3")
		late.Release(t)
		assert.Equal(t, []string{"3", "2"}, window(t, f))
	})
}

func TestALiveFollowerRidesOutAnOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		cfg := feed.Config{MaxSize: 3}
		f, writer := newFeed(t, client, cfg), newFeed(t, env.Client(t), cfg)
		r := follow(t, f, head(t, f))
		goLive(t, f, r)

		proxy.Refuse()
		add(t, writer, "1", "2", "3")
		proxy.Accept()
		r.expect("1", "2", "3")

		proxy.Refuse()
		add(t, writer, "4", "5", "6", "7")
		proxy.Accept()
		r.expect(gap, "5", "6", "7")
	})
}

func TestAnOutageEndsAReplayButNotALiveFollower(t *testing.T) {
	inBubble(t, feed.Config{}, func(t *testing.T, server *inmemory.Server, f *feed.Feed) {
		live := follow(t, f, head(t, f))
		goLive(t, f, live)

		server.SetAvailable(false)
		_, err := follow(t, f, "").end()
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		time.Sleep(25 * time.Second) // long enough for re-checks to fail
		server.SetAvailable(true)

		add(t, f, "after")
		live.expect("after")
	})
}

func TestALiveFollowerGetsABurstThatOverflowsTheWindow(t *testing.T) {
	redistest.RunOn(t, standalone[:1], func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		cfg := feed.Config{MaxSize: 2}
		f, writer := newFeed(t, client, cfg), newFeed(t, env.Client(t), cfg)
		r := follow(t, f, head(t, f))
		goLive(t, f, r)
		redistest.Eventually(t, "it has subscribed", func() bool { return subscribers(t, env) == 1 })

		// The burst comes while a read is under way, which then finds its cursor gone.
		read := proxy.HoldRequest(faultproxy.Script("read.lua"))
		require.NoError(t, env.Admin.Publish(t.Context(), env.Keys.Key(keys.FeedNews, name, channel), "").Err())
		read.Wait(t)
		add(t, writer, numbers(1, 9)...)
		redistest.Eventually(t, "the news has come", func() bool { return f.NewsEndsWith(channel, "9") })
		read.Release(t)
		r.expect(numbers(1, 9)...)
	})
}

func TestARestartIsReportedAsAGap(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		f := newFeed(t, env.Client(t), feed.Config{})
		r := follow(t, f, head(t, f))
		goLive(t, f, r)
		require.NoError(t, server.Restart())
		r.expect(gap)
		require.NoError(t, errorOf(f.Append(t.Context(), channel, feed.Message{ID: "1", Data: "after"})))
		r.expect("after")
	})
}

func TestAFullServerRefusesAppendsAndStillServesReads(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 2})
		add(t, f, "1", "2")
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		require.ErrorIs(t, errorOf(f.Append(t.Context(), channel, feed.Message{ID: "3"})), redrally.ErrUnavailable)
		assert.Equal(t, []string{"2", "1"}, window(t, f))
		follow(t, f, "").expect("1", "2")
	})
}

func TestALiveFollowerRidesOutAnOverload(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		f, writer := newFeed(t, client, feed.Config{}), newFeed(t, env.Client(t), feed.Config{})
		r := follow(t, f, head(t, f))
		goLive(t, f, r)

		refuse.Store(true)
		require.ErrorIs(t, errorOf(f.Append(t.Context(), channel, feed.Message{})), redrally.ErrOverloaded)
		large := strings.Repeat("x", 5000) // it must be read from the window
		add(t, writer, large)
		refuse.Store(false)
		r.expect(large)
	})
}
