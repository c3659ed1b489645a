package formats_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/feed"
)

func inbox(t *testing.T, f *fixture) *feed.Feed {
	t.Helper()
	return of(feed.New(f.client, feed.Config{Name: "inbox", MaxSize: 3})).must(t)
}

func storeFeed(t *testing.T, f *fixture) {
	ctx, events := t.Context(), inbox(t, f)
	for _, m := range []feed.Message{
		{ID: "trimmed", Data: "1"}, {Data: "2"}, {ID: odd, Type: "invite", Data: odd + "\n\x00"}, {},
	} {
		f.notes["cursor of "+m.Data] = string(of(events.Append(ctx, odd, m)).must(t))
	}
	f.notes["head of a quiet channel"] = string(of(events.Head(ctx, "quiet")).must(t))
}

func useFeed(t *testing.T, f *fixture) {
	ctx, events := t.Context(), inbox(t, f)
	page := of(events.Recent(ctx, odd, "", 2)).expect(f, "newest page")
	of(events.Recent(ctx, odd, page.Next, 2)).expect(f, "older page")
	of(events.Head(ctx, odd)).expect(f, "head")
	assert.EqualValues(t, f.note("cursor of 1"), of(events.Append(ctx, odd, feed.Message{ID: "trimmed"})).must(t))

	f.at(time.Hour)
	for channel, after := range map[string]feed.Cursor{
		odd: page.Events[0].Cursor, "quiet": feed.Cursor(f.note("head of a quiet channel")),
	} {
		cursor := of(events.Append(ctx, channel, feed.Message{ID: "trimmed", Data: "again"})).must(t)
		require.NotEqualValues(t, f.note("cursor of 1"), cursor, "the ID has been forgotten")
		for event, err := range events.Follow(ctx, channel, after) {
			require.NoError(t, err)
			assert.Equal(t, cursor, event.Cursor)
			break
		}
	}
	assert.Len(t, of(events.Recent(ctx, odd, "", 10)).must(t).Events, 3)
}
