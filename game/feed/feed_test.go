package feed_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAFullWindowDropsItsOldestEvent(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 3})
		assert.Empty(t, window(t, f))
		add(t, f, "7", "8", "9")
		assert.Equal(t, []string{"9", "8", "7"}, window(t, f))
		add(t, f, "10")
		assert.Equal(t, []string{"10", "9", "8"}, window(t, f))

		stored, err := env.Admin.HLen(t.Context(), env.Keys.Key(keys.FeedWindow, name, channel)).Result()
		require.NoError(t, err)
		assert.EqualValues(t, 3+2, stored, "three events, the head and the oldest number")
	})
}

func TestALoweredSizeIsReachedInSteps(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		add(t, newFeed(t, client, feed.Config{}), numbers(1, 100)...)
		small := newFeed(t, client, feed.Config{MaxSize: 2})
		add(t, small, "101")
		assert.Len(t, window(t, small), 101-64)
		add(t, small, "102")
		assert.Equal(t, []string{"102", "101"}, window(t, small))
	})
}

func TestAnIDIsAppendedOnceEvenAfterItHasLeftTheWindow(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 2})
		gift := feed.Message{ID: "gift-1", Data: "gift"}
		first, err := f.Append(t.Context(), channel, gift)
		require.NoError(t, err)
		add(t, f, "a", "b")

		again, err := f.Append(t.Context(), channel, gift)
		require.NoError(t, err)
		assert.Equal(t, first, again)
		assert.Equal(t, []string{"b", "a"}, window(t, f))

		elsewhere, err := f.Append(t.Context(), "bob", gift)
		require.NoError(t, err)
		assert.NotEqual(t, first, elsewhere, "an ID belongs to one channel")
		env.AssertKeysDeclared(t)
	})
}

func TestTextComesBackUnchanged(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		now := time.UnixMicro(1_800_000_000_123_456)
		env.SetTime(now)
		f := newFeed(t, env.Client(t), feed.Config{})
		const odd = "{a}:* %s 3:\x00\xff\r\n"
		m := feed.Message{ID: odd, Type: "läuft: 1", Data: odd}
		cursor, err := f.Append(t.Context(), odd, m)
		require.NoError(t, err)

		page, err := f.Recent(t.Context(), odd, "", 10)
		require.NoError(t, err)
		assert.Equal(t, feed.Page{Events: []feed.Event{{Message: m, Cursor: cursor, At: now}}}, page)
		env.AssertKeysDeclared(t)
	})
}

func TestPagesAreStableWhileEventsArrive(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 5})
		add(t, f, numbers(1, 4)...)
		first, err := f.Recent(t.Context(), channel, "", 2)
		require.NoError(t, err)
		assert.Equal(t, []string{"4", "3"}, dataOf(first.Events))

		none, err := f.Recent(t.Context(), channel, "", 0)
		require.NoError(t, err)
		assert.Empty(t, none.Events)

		add(t, f, "5")
		last, err := f.Recent(t.Context(), channel, first.Next, 2)
		require.NoError(t, err)
		assert.Equal(t, []string{"2", "1"}, dataOf(last.Events))
		assert.Empty(t, last.Next)

		add(t, f, "6", "7", "8")
		_, err = f.Recent(t.Context(), channel, first.Next, 2)
		require.ErrorIs(t, err, feed.ErrGap)

		env.LoseData(t)
		add(t, f, numbers(1, 4)...)
		_, err = f.Recent(t.Context(), channel, first.Next, 2)
		require.ErrorIs(t, err, feed.ErrGap, "another event has the cursor's number")
	})
}

func TestLargeEventsComeInShortPages(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{})
		var large []string
		for _, letter := range "abcdefghijkl" {
			large = append(large, strings.Repeat(string(letter), 64<<10))
		}
		add(t, f, large...)

		first, err := f.Recent(t.Context(), channel, "", 100)
		require.NoError(t, err)
		assert.Len(t, first.Events, 8)
		rest, err := f.Recent(t.Context(), channel, first.Next, 100)
		require.NoError(t, err)
		assert.Len(t, rest.Events, 4)
		follow(t, f, "").expect(large...)
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	client, ctx, long := env.Client(t), t.Context(), strings.Repeat("x", 257)
	f := newFeed(t, client, feed.Config{})
	configure := func(cfg feed.Config) error { return errorOf(feed.New(client, cfg)) }
	send := func(m feed.Message) error { return errorOf(f.Append(ctx, channel, m)) }
	_, followErr := follow(t, f, "1.short").end()

	for want, err := range map[string]error{
		"Config.Name":              configure(feed.Config{}),
		"Config.MaxSize":           configure(feed.Config{Name: name, MaxSize: 10_001}),
		"Config.TTL":               configure(feed.Config{Name: name, TTL: time.Second}),
		"Config.DedupWindow":       configure(feed.Config{Name: name, DedupWindow: -1}),
		"Config.MaxBacklog":        configure(feed.Config{Name: name, MaxBacklog: -1}),
		"Message.ID":               send(feed.Message{ID: long}),
		"Message.Data":             send(feed.Message{Data: strings.Repeat("x", 64<<10+1)}),
		"control character":        send(feed.Message{Type: "a\ndata: forged"}),
		"reserved":                 send(feed.Message{Type: feed.GapType}),
		"the channel is empty":     errorOf(f.Append(ctx, "", feed.Message{})),
		"the channel is 257 bytes": errorOf(f.Head(ctx, long)),
		"page size":                errorOf(f.Recent(ctx, channel, "", -1)),
		`"head" is not`:            errorOf(f.Recent(ctx, channel, "head", 1)),
		`"1.short" is not`:         followErr,
		"HandlerConfig.Channel":    errorOf(f.Handler(feed.HandlerConfig{})),
		"HandlerConfig.KeepAlive":  errorOf(f.Handler(feed.HandlerConfig{Channel: theChannel, KeepAlive: -1})),
	} {
		require.ErrorIs(t, err, redrally.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, env.AllKeys(t))
}

func errorOf[T any](_ T, err error) error { return err }

func TestTheObserverSeesGapsAndFollowers(t *testing.T) {
	var mu sync.Mutex
	var operations []string
	var followers []float64
	env := redistest.NewEnv(t, redistest.All[0])
	f := newFeed(t, env.Client(t, redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
			mu.Lock()
			defer mu.Unlock()
			operations = append(operations, op.Action+" "+outcome.Status)
		},
		Gauge: func(_ context.Context, gauge redrally.Gauge) { followers = append(followers, gauge.Value) },
	})), feed.Config{MaxSize: 1})

	old := head(t, f)
	add(t, f, "a", "b")
	r := follow(t, f, old)
	r.expect(gap, "b")
	r.stop()
	require.ErrorIs(t, errorOf(f.Recent(t.Context(), channel, old, 1)), feed.ErrGap)

	assert.Equal(t, []string{"head ok", "append ok", "append ok", "gap ok", "follow ok", "recent gap"}, operations)
	assert.Equal(t, []float64{1, 0}, followers)
}

func TestAnObserversGaugeMayFollowTheFeed(t *testing.T) {
	var f *feed.Feed
	var followers []float64
	env := redistest.NewEnv(t, redistest.All[0])
	f = newFeed(t, env.Client(t, redistest.Observe(redrally.Observer{
		Gauge: func(ctx context.Context, gauge redrally.Gauge) {
			_, _, err := take(ctx, f, "", 1)
			assert.NoError(t, err)
			followers = append(followers, gauge.Value)
		},
	})), feed.Config{})
	add(t, f, "a")

	done := make(chan error)
	go func() {
		_, _, err := take(t.Context(), f, "", 1)
		done <- err
	}()
	require.NoError(t, redistest.Receive(t, done))
	assert.Equal(t, []float64{1, 0}, followers)
}

func TestAForeignRecordIsUnreadable(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{})
		add(t, f, "a")
		require.NoError(t, env.Admin.HSet(t.Context(), env.Keys.Key(keys.FeedWindow, name, channel), "1", "a b c").Err())
		require.ErrorIs(t, errorOf(f.Recent(t.Context(), channel, "", 1)), redrally.ErrUnreadable)
		_, err := follow(t, f, "").end()
		require.ErrorIs(t, err, redrally.ErrUnreadable)
	})
}
