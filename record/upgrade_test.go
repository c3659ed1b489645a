package record_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

func TestANewIndexRefusesOnlyWritesThatChangeItsFields(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		ctx, older, newer := t.Context(), open(t, env.Client(t), record.Config{}), open(t, env.Client(t), standard)
		long := strings.Repeat("x", 1025)
		nicks := map[string]string{"a": "Amy", "b": "Amy", "c": long}
		for id, nick := range nicks {
			require.NoError(t, older.Put(ctx, id, profile{Nick: nick}, 1))
		}
		writeAll := func(version int64) {
			for id, nick := range nicks {
				require.NoError(t, older.Put(ctx, id, profile{Nick: nick, Level: version}, version))
				require.NoError(t, only(older.Add(ctx, id, record.Increment{Field: "level", By: 1})))
				require.NoError(t, only(newer.Update(ctx, id, earn)))
			}
		}
		require.ErrorIs(t, only(newer.Find(ctx, equal("nick"))), record.ErrNotReady)
		writeAll(10)
		require.Error(t, newer.Backfill(ctx))
		writeAll(20)
		assert.Equal(t, []string{"a", "b", "c"}, find(t, newer, equal("level", 21)))
		require.ErrorIs(t, only(newer.Find(ctx, equal("nick"))), record.ErrNotReady)

		require.ErrorIs(t, older.Put(ctx, "d", profile{Nick: "Amy"}, 1), record.ErrTaken)
		require.ErrorIs(t, older.Put(ctx, "c", profile{Nick: "Amy"}, 30), record.ErrTaken)
		require.ErrorIs(t, older.Put(ctx, "a", profile{Nick: long}, 30), redrally.ErrInvalid)

		require.NoError(t, older.Put(ctx, "b", profile{Nick: "Bob"}, 30))
		require.NoError(t, older.Put(ctx, "c", profile{Nick: "Cy"}, 30))
		require.NoError(t, newer.Backfill(ctx))
		assertSound(t, newer, 3)
	})
}

func TestAnIndexThatAWriteLeftARecordOutOfStaysUnready(t *testing.T) {
	t.Parallel()
	type lists struct {
		Friends []string `redis:"friends"`
		Items   []string `redis:"items"`
	}
	indexes := []record.Index{{Name: "friends", Fields: []string{"friends"}}, {Name: "items", Fields: []string{"items"}}}
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		ctx, older := t.Context(), openAs[lists](t, env.Client(t), record.Config{Indexes: indexes[:1]})
		var many []string
		for n := range 600 {
			many = append(many, player(n))
		}
		require.NoError(t, older.Put(ctx, "a", lists{Items: many}, 1))
		for _, id := range many[:100] {
			require.NoError(t, older.Put(ctx, id, lists{}, 1))
		}
		client, proxy := env.FaultyClient(t)
		newer, result := openAs[lists](t, client, record.Config{Indexes: indexes}), make(chan error, 1)
		held := proxy.HoldRequest(func(args []string) bool { return slices.Contains(args, key(env, keys.RecordHash, many[99])) })
		go func() { result <- newer.Backfill(ctx) }()
		held.Wait(t)

		// The backfill has passed this record, whose items now no longer fit beside its friends.
		require.NoError(t, older.Put(ctx, "a", lists{Friends: many, Items: many}, 2))
		held.Release(t)
		require.ErrorIs(t, redistest.Receive(t, result), redrally.ErrInvalid)
		require.ErrorIs(t, only(newer.Find(ctx, equal("items"))), record.ErrNotReady)
	})
}

func TestAnIndexThatCannotBeFilledDoesNotFailProgramsWithoutIt(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, older := t.Context(), open(t, env.Client(t), record.Config{Indexes: []record.Index{byLevel}})
		for _, id := range []string{"a", "b"} {
			require.NoError(t, older.Put(ctx, id, profile{Nick: "Amy"}, 1))
		}
		newer := open(t, env.Client(t), record.Config{Indexes: []record.Index{byNick, byGuild}})
		require.ErrorIs(t, newer.Backfill(ctx), record.ErrTaken)

		before := env.Snapshot(t)
		require.NoError(t, older.Backfill(ctx))
		assert.Equal(t, before, env.Snapshot(t), "it has nothing to do")
		require.NoError(t, older.Repair(ctx))
		require.NoError(t, older.DropIndex(ctx, "by guild"))
		require.NoError(t, newer.DropIndex(ctx, "level"))
		require.ErrorIs(t, newer.Backfill(ctx), record.ErrTaken)
	})
}
