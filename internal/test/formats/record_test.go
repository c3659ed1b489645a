package formats_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/record"
)

type hero struct {
	Nick   string         `redis:"nick"`
	Level  int64          `redis:"level"`
	Rating float64        `redis:"rating"`
	Online bool           `redis:"online"`
	Seen   time.Time      `redis:"seen"`
	Icon   []byte         `redis:"icon"`
	Guilds []string       `redis:"guilds"`
	Bag    map[string]int `redis:"bag"`
}

var heroIndexes = []record.Index{
	{Name: "nick", Fields: []string{"nick"}, Unique: true},
	{Name: odd, Fields: []string{"guilds", "level"}},
	{Name: "rest", Fields: []string{"online", "rating", "seen", "icon"}},
}

func heroes(t *testing.T, f *fixture, cfg record.Config) *record.Store[hero] {
	t.Helper()
	return of(record.New[hero](f.client, cfg)).must(t)
}

func storeRecords(t *testing.T, f *fixture) {
	ctx := t.Context()
	for _, cfg := range []record.Config{{Name: "heroes", Indexes: heroIndexes}, {Name: "sharded", Shards: 3, TTL: day}} {
		s := heroes(t, f, cfg)
		full := hero{odd, -1 << 62, -1.5, true, epoch, []byte{0, 255}, []string{"red", odd}, map[string]int{"sword": 1}}
		require.NoError(t, s.Put(ctx, odd, full, 7))
		require.NoError(t, s.Put(ctx, "amy", hero{Nick: "Amy", Rating: 1e30, Guilds: []string{"red"}}, 1))
		require.NoError(t, s.Delete(ctx, "bob", 4))
		of(s.Add(ctx, "amy", record.Increment{ID: odd, Field: "level", By: 10})).must(t)
	}
	// An index that has yet to be filled in.
	late := heroes(t, f, record.Config{Name: "sharded", Shards: 3, Indexes: heroIndexes[1:2]})
	require.ErrorIs(t, of(late.Find(ctx, record.Query{Index: odd})).err, record.ErrNotReady)
}

func useRecords(t *testing.T, f *fixture) {
	ctx, s := t.Context(), heroes(t, f, record.Config{Name: "heroes", Indexes: heroIndexes})
	of(s.Get(ctx, odd)).expect(f, "every kind of field")
	first := of(s.Find(ctx, record.Query{Index: odd, Equal: []any{"red"}, Limit: 1})).expect(f, "first page")
	of(s.Find(ctx, record.Query{Index: odd, Equal: []any{"red"}, After: first.Next})).expect(f, "second page")
	of(s.Find(ctx, record.Query{Index: "rest", Equal: []any{true, -1.5, epoch, []byte{0, 255}}})).expect(f, "by four fields")
	of(s.Add(ctx, "amy", record.Increment{ID: odd, Field: "level", By: 10})).expect(f, "a repeated increment")
	require.ErrorIs(t, s.Put(ctx, "cy", hero{Nick: odd}, 1), record.ErrTaken)
	require.NoError(t, s.Put(ctx, "bob", hero{}, 3))
	require.ErrorIs(t, of(s.Get(ctx, "bob")).err, record.ErrNotFound)
	of(s.Update(ctx, odd, func(h *hero) error { h.Level = 11; return nil })).expect(f, "an update")
	of(s.Check(ctx)).expect(f, "check")

	require.ErrorIs(t, heroes(t, f, record.Config{Name: "sharded"}).Put(ctx, "cy", hero{}, 1), redrally.ErrInvalid)
	sharded := heroes(t, f, record.Config{Name: "sharded", Shards: 3, Indexes: heroIndexes[1:2]})
	require.ErrorIs(t, of(sharded.Find(ctx, record.Query{Index: odd})).err, record.ErrNotReady)
	require.NoError(t, sharded.Backfill(ctx))
	of(sharded.Find(ctx, record.Query{Index: odd})).expect(f, "across shards")
	f.at(2 * day)
	of(sharded.Prune(ctx)).expect(f, "expired")
}
