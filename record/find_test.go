package record_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

// assertOrdered stores ascending values under descending IDs, and finds each and all of them.
func assertOrdered[V any](t *testing.T, env *redistest.Env, name string, values ...V) {
	t.Helper()
	type one struct {
		Value V `redis:"value"`
	}
	s := openAs[one](t, env.Client(t), record.Config{Name: name, Indexes: []record.Index{{Name: "v", Fields: []string{"value"}}}})
	var ids []string
	for i, value := range values {
		ids = append(ids, player(len(values)-i))
		require.NoError(t, s.Put(t.Context(), ids[i], one{value}, 1))
	}
	for i, value := range values {
		assert.Equal(t, ids[i:i+1], find(t, s, equal("v", value)), "%s equal to %v", name, value)
	}
	assert.Equal(t, ids, find(t, s, equal("v")), name)
	assert.Equal(t, ids[1:], find(t, s, record.Query{Index: "v", From: values[1], To: values[len(values)-1], Limit: 3}), name)
}

func TestEveryKindOfValueIsInItsOwnOrder(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		assertOrdered[int64](t, env, "ints", math.MinInt64, -10, -9, -5, 0, 2, 10, 1<<62, 1<<62+1, math.MaxInt64)
		assertOrdered(t, env, "floats", math.Inf(-1), -1e300, -1e26, -1e24, -1.55, -1.5, -1, -5e-324, math.Copysign(0, -1),
			0.1, 1, 1.5, 15, 1e24, 1e25, 1e300, math.Inf(1))
		assertOrdered(t, env, "texts", "", "\x00", "a", "a\x00", "a\n", "a ", "a b", "a!", "a!`", "a:b", "ab", "é", "\xff")
		assertOrdered(t, env, "times", time.Time{}, noon.In(time.FixedZone("", 9*3600)), noon.Add(1), noon.Add(time.Second))
		assertOrdered(t, env, "bools", false, true)
	})
}

func TestChangesBetweenPagesSkipAndRepeatNobodyElse(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), open(t, env.Client(t), standard)
		ids := fill(t, s, 8)
		q := record.Query{Index: "level", To: 10, Limit: 3}
		first, err := s.Find(ctx, q)
		require.NoError(t, err)
		require.NoError(t, s.Delete(ctx, ids[0], 2))
		require.NoError(t, s.Delete(ctx, ids[2], 2))
		require.NoError(t, s.Put(ctx, ids[4], profile{Level: 99}, 2))
		q.After = first.Next
		assert.Equal(t, []string{ids[3], ids[5], ids[6], ids[7]}, find(t, s, q))

		assert.Equal(t, ids[6:7], find(t, s, record.Query{Index: "level", Equal: []any{6}, After: first.Next}),
			"another query's cursor does not widen this one")
	})
}

func TestARecordThatLeavesDuringAQueryIsNotReturned(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		slow, s := open(t, client, standard), open(t, env.Client(t), standard)
		ids := fill(t, s, 6)
		held := proxy.HoldRequest(faultproxy.Script("fetch.lua"))
		pages := make(chan record.Page[profile], 1)
		go func() {
			page, err := slow.Find(t.Context(), record.Query{Index: "level", To: 10, Limit: 2})
			assert.NoError(t, err)
			pages <- page
		}()
		held.Wait(t)
		require.NoError(t, s.Put(t.Context(), ids[0], profile{Level: 99}, 2))
		require.NoError(t, s.Delete(t.Context(), ids[1], 2))
		held.Release(t)
		page := redistest.Receive(t, pages)
		assert.Equal(t, []record.Record[profile]{get(t, s, ids[2]), get(t, s, ids[3])}, page.Records)
		assert.NotEmpty(t, page.Next)
	})
}

func TestExpiredRecordsLeaveNothingInAnIndex(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		lasting := open(t, client, standard)
		brief := open(t, client, record.Config{Indexes: standard.Indexes, TTL: time.Millisecond})
		expire := func(count int) {
			// While the scripts' clock stands still nothing is pruned, but the hashes still go.
			start := time.Now()
			env.SetTime(start)
			for _, id := range slices.Backward(fill(t, brief, count)) {
				redistest.Eventually(t, "the hash expires", func() bool { return only(lasting.Get(ctx, id)) != nil })
			}
			env.SetTime(start.Add(time.Millisecond))
		}

		expire(250)
		require.NoError(t, lasting.Put(ctx, "heir", profile{Nick: player(249), Level: 999}, 1), "the nickname is free")
		pruned, err := lasting.Prune(ctx)
		require.NoError(t, err)
		assert.Equal(t, 247, pruned, "the write removed the former holder and two more")
		require.NoError(t, lasting.Remove(ctx, "heir"))
		assertNothingIndexed(t, env)

		expire(30)
		require.NoError(t, lasting.Put(ctx, player(29), profile{Level: 999}, 1))
		page, err := lasting.Find(ctx, record.Query{Index: "level", Limit: 1})
		require.NoError(t, err)
		assert.Equal(t, record.Page[profile]{Records: []record.Record[profile]{get(t, lasting, player(29))}}, page)
		assertSound(t, lasting, 1)
	})
}
