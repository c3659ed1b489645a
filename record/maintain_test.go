package record_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

func TestAnIndexIsFilledInWhileAnOlderProgramWrites(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, older := t.Context(), open(t, env.Client(t), record.Config{Shards: 2})
		ids := fill(t, older, 450)
		newer := open(t, env.Client(t), record.Config{Shards: 2, Indexes: []record.Index{byLevel}})
		require.ErrorIs(t, only(newer.Find(ctx, equal("level"))), record.ErrNotReady)

		var work sync.WaitGroup
		for n := 0; n < len(ids); n += 5 {
			work.Go(func() { assert.NoError(t, only(older.Add(ctx, ids[n], record.Increment{Field: "level", By: 1000}))) })
		}
		for range 2 {
			work.Go(func() { assert.NoError(t, newer.Backfill(ctx)) })
		}
		work.Wait()
		assert.ElementsMatch(t, ids, find(t, newer, equal("level")))
		assert.Len(t, find(t, newer, record.Query{Index: "level", From: 1000}), 90)
		assertSound(t, newer, 450)

		require.NoError(t, older.DropIndex(ctx, "level"))
		assert.Zero(t, env.Admin.ZLexCount(ctx, key(env, keys.RecordIndex), "[level", "+").Val())
		assertSound(t, older, 450)
	})
}

func TestAnInterruptedBackfillCarriesOn(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		ids := fill(t, open(t, env.Client(t), record.Config{}), 250)
		stepWith := func(id string) faultproxy.Match {
			return func(args []string) bool { return slices.Contains(args, key(env, keys.RecordHash, id)) }
		}
		dying, proxy := env.FaultyClient(t)
		ctx, kill := context.WithCancel(t.Context())
		held, result := proxy.HoldRequest(stepWith(ids[249])), make(chan error, 1)
		first := open(t, dying, standard)
		go func() { result <- first.Backfill(ctx) }()
		held.Wait(t)
		kill()
		require.ErrorIs(t, redistest.Receive(t, result), context.Canceled)

		client, proxy := env.FaultyClient(t)
		s, repeated := open(t, client, standard), proxy.DropReply(stepWith(ids[0]))
		require.ErrorIs(t, only(s.Find(t.Context(), equal("level"))), record.ErrNotReady)
		require.NoError(t, s.Backfill(t.Context()))
		assert.Zero(t, repeated.Hits())
		proxy.Disarm()
		assert.Equal(t, ids, find(t, s, equal("level")))
	})
}

func TestDuplicatesKeepOnlyTheUniqueIndexUnready(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		ctx, older, s := t.Context(), open(t, env.Client(t), record.Config{}), open(t, env.Client(t), standard)
		for _, id := range []string{"a", "b"} {
			require.NoError(t, older.Put(ctx, id, profile{Nick: "Amy"}, 1))
		}
		require.ErrorIs(t, s.Backfill(ctx), record.ErrTaken)
		require.ErrorIs(t, s.Backfill(ctx), record.ErrTaken)
		require.ErrorIs(t, only(s.Find(ctx, equal("nick"))), record.ErrNotReady)
		assert.Len(t, find(t, s, equal("level")), 2)
		report, err := s.Check(ctx)
		require.NoError(t, err)
		assert.Len(t, report.Problems, 2)

		require.NoError(t, older.Put(ctx, "b", profile{Nick: "Bob"}, 2))
		require.NoError(t, s.Backfill(ctx))
		assert.Equal(t, []string{"a"}, find(t, s, equal("nick", "Amy")))
	})
}

func TestTheLossOfAnyOneKeyIsNoticedAndRepaired(t *testing.T) {
	t.Parallel()
	redistest.RunEvictions(t, "record", func(t *testing.T, env *redistest.Env, lost *keys.Family) {
		ctx, s := t.Context(), open(t, env.Client(t), record.Config{Indexes: standard.Indexes, TTL: time.Hour})
		ids := fill(t, s, 140)
		env.Evict(t, lost)
		require.ErrorIs(t, only(s.Find(ctx, equal("level"))), redrally.ErrDataLost)
		require.ErrorIs(t, s.Put(ctx, "amy", profile{Nick: ids[0]}, 1), redrally.ErrDataLost)
		require.ErrorIs(t, s.Backfill(ctx), redrally.ErrDataLost)
		assert.EqualValues(t, 7, get(t, s, ids[7]).Value.Level)

		require.NoError(t, s.Repair(ctx))
		assert.Equal(t, ids, find(t, s, equal("level")))
		assertSound(t, s, len(ids))
	}, keys.RecordHash, keys.RecordReceipt)
}

func TestAReplayIndexesRecordsThatNoListNames(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), standard)
		fill(t, s, 3)
		env.Evict(t, keys.RecordIndex)
		env.Evict(t, keys.RecordLedger)
		require.NoError(t, s.Repair(t.Context()))
		ids := fill(t, s, 3)
		assert.Equal(t, ids, find(t, s, equal("level")))
	})
}

func TestCheckFindsAndRepairMendsEachKindOfDamage(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		ctx, s, index := t.Context(), open(t, env.Client(t), standard), key(env, keys.RecordIndex)
		ids := fill(t, s, 6)
		env.Admin.HSet(ctx, key(env, keys.RecordHash, ids[0]), "level", 99)
		env.Admin.Del(ctx, key(env, keys.RecordHash, ids[1]))
		env.Admin.ZRem(ctx, index, "level a2 "+ids[2], " "+ids[5])
		env.Admin.ZAdd(ctx, index, redis.Z{Member: "level a7 " + ids[3]})
		env.Admin.Expire(ctx, key(env, keys.RecordHash, ids[4]), time.Hour)

		report, err := s.Check(ctx)
		require.NoError(t, err)
		var found [][2]string
		for _, p := range report.Problems {
			found = append(found, [2]string{p.ID, p.Index})
		}
		assert.ElementsMatch(t, [][2]string{{ids[0], "level"}, {ids[1]}, {ids[2], "level"}, {ids[3], "level"}, {ids[4]}, {}}, found)

		require.NoError(t, s.Repair(ctx))
		assertSound(t, s, 5)
		assert.Equal(t, append(ids[2:], ids[0]), find(t, s, equal("level")))
	})
}
