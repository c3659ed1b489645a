package record_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

func TestALostReplyAppliesEachWriteOnce(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		ctx, s := t.Context(), open(t, client, standard)
		require.NoError(t, s.Backfill(ctx))
		losing := func(script string, write func() error) error {
			fault := proxy.DropReply(faultproxy.Script(script))
			err := write()
			require.EqualValues(t, 1, fault.Hits())
			return err
		}
		add := func(id string) func() error {
			return func() error { return only(s.Add(ctx, "amy", record.Increment{ID: id, Field: "coins", By: 10})) }
		}
		require.NoError(t, losing("put.lua", func() error { return s.Put(ctx, "amy", profile{Nick: "Amy"}, 1) }))
		require.NoError(t, losing("update.lua", func() error { return only(s.Update(ctx, "amy", earn)) }))
		require.NoError(t, losing("add.lua", add("match")))
		require.NoError(t, losing("add.lua", add("")))
		assert.Equal(t, record.Record[profile]{ID: "amy", Value: profile{Nick: "Amy", Coins: 21}, Version: 4}, get(t, s, "amy"))

		proxy.DropReplies(faultproxy.Script("update.lua"))
		err := only(s.Update(ctx, "amy", earn))
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		require.NotErrorIs(t, err, redrally.ErrUnavailable)
		proxy.Disarm()
		assert.EqualValues(t, 22, get(t, s, "amy").Value.Coins)
		require.ErrorIs(t, losing("delete.lua", func() error { return s.Remove(ctx, "amy") }), redrally.ErrOutcomeUnknown)
		assertNothingIndexed(t, env)
	})
}

func TestALateCopyChangesNothing(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		ctx, slow, s := t.Context(), open(t, client, standard), open(t, env.Client(t), standard)
		fill(t, s, 2)
		// late holds a write's first copy back until the second is answered and then has run.
		late := func(script string, write func() error, want error, then func() error) {
			held, result := proxy.HoldRequest(faultproxy.Script(script)), make(chan error, 1)
			go func() { result <- write() }()
			held.CutClient(t)
			require.ErrorIs(t, redistest.Receive(t, result), want)
			require.NoError(t, then())
			before := env.Snapshot(t)
			held.Release(t)
			assert.Equal(t, before, env.Snapshot(t), script)
		}
		late("put.lua", func() error { return slow.Put(ctx, "amy", profile{}, 1) }, nil,
			func() error { return s.Delete(ctx, "amy", 2) })
		late("delete.lua", func() error { return slow.Delete(ctx, "amy", 3) }, nil,
			func() error { return s.Put(ctx, "amy", profile{}, 4) })
		late("add.lua", func() error {
			return only(slow.Add(ctx, "amy", record.Increment{ID: "buy", Field: "coins", By: -1, Min: new(int64(0))}))
		}, record.ErrOutOfRange, func() error { return only(s.Update(ctx, "amy", earn)) })
		late("update.lua", func() error {
			return only(slow.Update(ctx, "amy", func(p *profile) error { p.Nick = player(0); return nil }))
		}, record.ErrTaken, func() error { return s.Remove(ctx, player(0)) })
	})
}

func TestAnOutageOrAnOverloadIsNeverAnEmptyAnswer(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		overloaded, refuse := env.OverloadedClient(t)
		cut, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
		refuse.Store(true)
		proxy.Refuse()
		for client, want := range map[*redrally.Client]error{overloaded: redrally.ErrOverloaded, cut: redrally.ErrUnavailable} {
			ctx, s := t.Context(), open(t, client, standard)
			assert.ErrorIs(t, only(s.Get(ctx, "amy")), want)
			assert.ErrorIs(t, only(s.Find(ctx, equal("level"))), want)
			assert.ErrorIs(t, s.Put(ctx, "amy", profile{}, 1), want)
			assert.ErrorIs(t, only(s.Update(ctx, "amy", earn)), want)
		}
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestAFullServerRefusesWritesWholeButReadsAndDeletes(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		ctx, s := t.Context(), open(t, env.Client(t), standard)
		ids := fill(t, s, 2)
		before := env.Snapshot(t)
		require.NoError(t, env.Admin.ConfigSet(ctx, "maxmemory", "1").Err())
		require.ErrorIs(t, s.Put(ctx, ids[0], profile{Level: 9}, 2), redrally.ErrUnavailable)
		require.ErrorIs(t, only(s.Update(ctx, ids[0], earn)), redrally.ErrUnavailable)
		require.ErrorIs(t, only(s.Add(ctx, ids[0], record.Increment{Field: "level", By: 1})), redrally.ErrUnavailable)
		assert.Equal(t, before, env.Snapshot(t))
		assert.Equal(t, ids, find(t, s, equal("level")))
		require.NoError(t, s.Delete(ctx, ids[0], 2))
		require.NoError(t, s.Remove(ctx, ids[1]))
		assertNothingIndexed(t, env)
	})
}

func TestAfterALossOfAllDataTheStoreStartsEmptyWithItsIndexes(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), standard)
		fill(t, s, 3)
		env.LoseData(t)
		ids := fill(t, s, 2)
		assert.Equal(t, ids, find(t, s, equal("level")))
		require.ErrorIs(t, s.Put(t.Context(), "amy", profile{Nick: ids[0]}, 1), record.ErrTaken)
	})
}

func TestAFailoverUndoesWholeWritesThatNoReplicaConfirmed(t *testing.T) {
	t.Parallel()
	redistest.Slow(t)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		ctx, careful := t.Context(), record.Config{Indexes: standard.Indexes, WaitReplicas: 1}
		ids := fill(t, open(t, env.Client(t), careful), 2)
		pair.Lag(t)
		require.NoError(t, open(t, env.Client(t), standard).Put(ctx, ids[0], profile{Level: 9}, 2))
		env.CutWaits()
		require.ErrorIs(t, open(t, env.Client(t), careful).Delete(ctx, ids[1], 2), redrally.ErrNotReplicated)
		pair.Failover(t)
		s := open(t, env.Client(t), standard)
		assert.Equal(t, ids, find(t, s, equal("level")))
		assertSound(t, s, 2)
	})
}

func TestALateCopyOfAnUpdateThatLostARaceChangesNothing(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		ctx, slow, s := t.Context(), open(t, client, standard), open(t, env.Client(t), standard)
		require.NoError(t, s.Backfill(ctx))
		held, result, exists := proxy.HoldRequest(faultproxy.Script("update.lua")), make(chan error, 1), errors.New("it exists")
		go func() {
			result <- only(slow.Update(ctx, "amy", func(p *profile) error {
				if p.Coins > 0 {
					return exists
				}
				return earn(p)
			}))
		}()
		held.Wait(t)
		require.NoError(t, only(s.Update(ctx, "amy", earn)))
		held.CutClient(t)
		require.ErrorIs(t, redistest.Receive(t, result), exists)

		env.Evict(t, keys.RecordHash) // as expiry does, so the record is again as the copy read it
		held.Release(t)
		require.ErrorIs(t, only(s.Get(ctx, "amy")), record.ErrNotFound)
	})
}

func TestRemoveFreesTheValuesOfALostRecord(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), standard)
		ids := fill(t, s, 1)
		env.Evict(t, keys.RecordHash)
		require.NoError(t, s.Remove(t.Context(), ids[0]))
		assertNothingIndexed(t, env)
	})
}
