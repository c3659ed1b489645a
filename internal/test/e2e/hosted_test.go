package e2e_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestSilentConnectionsCostNoLock(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, bothDrivers, func(t *testing.T, env *redistest.Env) {
		const ttl = 10 * time.Second
		client, proxy := env.FaultyClient(t, redistest.Timeout(ttl/5)) // as the defaults are to each other
		leases := hold(t, client, lock.Config{Name: "trades", TTL: ttl}, 10)
		proxy.Silence()
		env.Elapse(ttl + ttl/4)
		for _, lease := range leases {
			require.NoError(t, lease.Context().Err())
			require.NoError(t, lease.Release(t.Context()))
		}
	})
}

func TestAClientThatOnlyTakesLocksFollowsAMovingAddress(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		client, proxy := env.FaultyClient(t)
		before := hold(t, client, lock.Config{Name: "trades"}, 1)[0]
		pair.Switch(t)
		proxy.Move(pair.Addr, pair.Primary.Addr)

		after := hold(t, client, lock.Config{Name: "auctions"}, 1)[0]
		require.NoError(t, after.Release(t.Context()))
		require.NoError(t, before.Release(t.Context()))
	})
}

func TestAClientThatOnlyChecksSessionsFollowsAMovingAddress(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		client, proxy := env.FaultyClient(t)
		sessions, err := session.New[string](client, session.Config{Name: "players", IdleTimeout: time.Hour})
		require.NoError(t, err)
		now := time.Now()
		env.SetTime(now)
		grant, err := sessions.Create(t.Context(), session.Login[string]{Player: "amy"})
		require.NoError(t, err)
		pair.Switch(t)
		proxy.Move(pair.Addr, pair.Primary.Addr)

		for active := range 4 {
			env.SetTime(now.Add(time.Duration(active+1) * 40 * time.Minute))
			_, err := sessions.Check(t.Context(), grant.Token)
			require.NoError(t, err)
		}
	})
}

func TestALocalTierNoticesThatItsNodeHasLeftTheCluster(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	for _, target := range redistest.Clusters {
		t.Run(target.String(), func(t *testing.T) {
			t.Parallel()
			cluster := redisproc.NewReplicatedCluster(t)
			env := redistest.At(t, target, cluster.Addrs()...)
			var log redistest.Log
			open := func(client *redrally.Client) *cacheaside.Cache[int] {
				cache, err := cacheaside.New[int](client, cacheaside.Config{
					Name: "levels", TTL: time.Hour, LocalSize: 10, LocalTTL: time.Hour,
				})
				require.NoError(t, err)
				return cache
			}
			reader, level := open(env.Client(t, defaultTimeout, log.Attach)), 1
			readsLocally := func() bool {
				before := reader.Stats().LocalHits
				got, err := reader.Get(t.Context(), "amy", func(context.Context) (int, error) { return level, nil })
				return err == nil && got == level && reader.Stats().LocalHits > before
			}
			redistest.Eventually(t, "the local tier is in use", readsLocally)

			require.NoError(t, cluster.Remove(t.Context(), subscribedShard(t, cluster)))
			level++
			writer := open(env.Client(t))
			redistest.Eventually(t, "the key is invalidated", func() bool { return writer.Invalidate(t.Context(), "amy") == nil })
			redistest.Eventually(t, "the local tier has the new value", readsLocally)
			assert.True(t, log.Has("does not hear what is published"))
		})
	}
}

// subscribedShard returns the shard whose replica has the only subscription, and makes it so.
func subscribedShard(t *testing.T, cluster *redisproc.ReplicatedCluster) *redisproc.Shard {
	t.Helper()
	subscribed := func(node *redisproc.Server) bool { return len(node.Admin.PubSubChannels(t.Context(), "*").Val()) > 0 }
	for _, shard := range cluster.Shards {
		if subscribed(shard.Primary) {
			require.NoError(t, cluster.HandOver(t.Context(), shard))
		}
		if subscribed(shard.Replica) {
			return shard
		}
	}
	t.Fatal("no node has the subscription")
	return nil
}
