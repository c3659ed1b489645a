package feed_test

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

const (
	name    = "inbox"
	channel = "amy"
	gap     = "(gap)"
)

func newFeed(tb testing.TB, client *redrally.Client, cfg feed.Config) *feed.Feed {
	tb.Helper()
	cfg.Name = name
	f, err := feed.New(client, cfg)
	require.NoError(tb, err)
	return f
}

// add appends an event for each text, and returns the last one's cursor.
func add(tb testing.TB, f *feed.Feed, texts ...string) (last feed.Cursor) {
	tb.Helper()
	for _, text := range texts {
		var err error
		last, err = f.Append(tb.Context(), channel, feed.Message{Data: text})
		require.NoError(tb, err)
	}
	return last
}

func head(tb testing.TB, f *feed.Feed) feed.Cursor {
	tb.Helper()
	cursor, err := f.Head(tb.Context(), channel)
	require.NoError(tb, err)
	return cursor
}

// window returns the data of the channel's events, newest first.
func window(tb testing.TB, f *feed.Feed) []string {
	tb.Helper()
	page, err := f.Recent(tb.Context(), channel, "", 1000)
	require.NoError(tb, err)
	return dataOf(page.Events)
}

func dataOf(events []feed.Event) []string {
	data := []string{}
	for _, event := range events {
		data = append(data, event.Data)
	}
	return data
}

func numbers(from, to int) (texts []string) {
	for n := from; n <= to; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// reader is a follower that moves only when the test asks it to.
type reader struct {
	tb     testing.TB
	next   func() (feed.Event, error, bool)
	stop   func()
	cursor feed.Cursor
}

func follow(tb testing.TB, f *feed.Feed, after feed.Cursor) *reader {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), proc.Patience)
	r := &reader{tb: tb}
	r.next, r.stop = iter.Pull2(f.Follow(ctx, channel, after))
	tb.Cleanup(func() {
		cancel()
		r.stop()
	})
	return r
}

// expect takes as many items as are given: each an event's data, or gap.
func (r *reader) expect(want ...string) {
	r.tb.Helper()
	for i, text := range want {
		event, err, ok := r.next()
		require.True(r.tb, ok, "the follower has ended")
		if errors.Is(err, feed.ErrGap) {
			event.Data, err = gap, nil
		}
		require.NoError(r.tb, err)
		require.Equal(r.tb, text, event.Data, "item %d", i)
		r.cursor = event.Cursor
	}
}

// end returns the error that ends the follower, and the events before it.
func (r *reader) end() (data []string, err error) {
	r.tb.Helper()
	for {
		event, err, ok := r.next()
		require.True(r.tb, ok, "the follower ended without an error")
		if err != nil {
			_, _, ok = r.next()
			require.False(r.tb, ok, "the follower went on after %v", err)
			return data, err
		}
		data, r.cursor = append(data, event.Data), event.Cursor
	}
}

// subscribers returns how many connections to a standalone server listen for the channel.
func subscribers(tb testing.TB, env *redistest.Env) int64 {
	tb.Helper()
	news := env.Keys.Key(keys.FeedNews, name, channel)
	counts, err := env.Admin.PubSubNumSub(tb.Context(), news).Result()
	require.NoError(tb, err)
	return counts[news]
}

// standalone is each driver on a single server.
var standalone = []redistest.Target{
	{Server: redistest.Standalone, Driver: redistest.GoRedis},
	{Server: redistest.Standalone, Driver: redistest.Rueidis},
}
