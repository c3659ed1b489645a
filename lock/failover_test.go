package lock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// newGranter returns a Locker for a limit of one, and otherwise a Semaphore.
func newGranter(tb testing.TB, client *redrally.Client, limit int, cfg lock.Config) granter {
	tb.Helper()
	if limit == 1 {
		return newLocker(tb, client, cfg)
	}
	semaphore, err := lock.NewSemaphore(client, lock.SemaphoreConfig{
		Name: name, Limit: limit, TTL: long, FixedLease: cfg.FixedLease, WaitReplicas: cfg.WaitReplicas,
	})
	require.NoError(tb, err)
	return semaphore
}

// forEachLimit runs a failover test on a Locker and on a Semaphore.
func forEachLimit(t *testing.T, test func(t *testing.T, env *redistest.Env, pair *redisproc.Pair, limit int)) {
	t.Helper()
	for kind, limit := range map[string]int{"locker": 1, "semaphore": 2} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) { test(t, env, pair, limit) })
		})
	}
}

func TestAFailoverMakesTwoHoldersThatFencesTellApart(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		pair.Lag(t)
		first := take(t, process(t, env), "amy")
		pair.Failover(t)
		second := take(t, process(t, env), "amy")
		require.NoError(t, first.Context().Err())
		assert.Greater(t, second.Fence(), first.Fence())
		require.ErrorIs(t, first.Extend(t.Context(), long), lock.ErrLost)
	})
}

func TestOnlyConfirmedGrantsAreMadeAndTheySurviveAFailover(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	forEachLimit(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair, limit int) {
		g := newGranter(t, env.Client(t), limit, lock.Config{WaitReplicas: 1})
		var lease *lock.Lease
		for range limit {
			lease = take(t, g, "amy")
		}

		pair.Lag(t)
		restore := env.CutWaits()
		_, err := g.TryAcquire(t.Context(), "bob")
		require.ErrorIs(t, err, redrally.ErrNotReplicated)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
		awaitStatus(t, g, "bob", 0, 0)

		restore()
		pair.Failover(t)
		requireHeld(t, newGranter(t, env.Client(t), limit, lock.Config{}), "amy")
		release(t, lease)
	})
}

func TestAnUnconfirmedRenewalDoesNotCount(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	forEachLimit(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair, limit int) {
		g := newGranter(t, env.Client(t), limit, lock.Config{FixedLease: true, WaitReplicas: 1})
		lease := take(t, g, "amy")
		require.NoError(t, lease.Extend(t.Context(), 2*long))
		pair.Lag(t)
		env.CutWaits()
		require.ErrorIs(t, lease.Extend(t.Context(), 4*long), redrally.ErrNotReplicated)
		pair.Failover(t)
		assert.InDelta(t, 2*long, inspect(t, g, "amy").Holders[0].TimeLeft, float64(long/2))
	})
}

func TestALeaseRunsOutWhileNoReplicaConfirmsItsRenewals(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		client := env.Client(t, redistest.Timeout(4*time.Second))
		lease := take(t, newLocker(t, client, lock.Config{TTL: 2 * time.Second, WaitReplicas: 1}), "amy")
		pair.Lag(t)
		redistest.Receive(t, lease.Context().Done())
		require.ErrorIs(t, context.Cause(lease.Context()), lock.ErrLost)
	})
}

func TestAHandOverIsNotUsedUntilItIsConfirmed(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		// Under a longer lease the waiter would ask again in any case.
		waiter := newLocker(t, env.Client(t), lock.Config{TTL: placeLife, WaitReplicas: 1})
		holder := take(t, process(t, env), "amy")
		waiting := queue(t.Context(), t, waiter, "amy")
		blocked := func() bool {
			return pair.Primary.Admin.InfoMap(t.Context(), "clients").Val()["Clients"]["blocked_clients"] != "0"
		}
		redistest.Eventually(t, "the waiter listens, and has no request under way", func() bool {
			return len(pair.Primary.Admin.PubSubChannels(t.Context(), "*grants*").Val()) > 0 && !blocked()
		})

		pair.Lag(t)
		release(t, holder)
		redistest.Eventually(t, "the waiter waits for the replica", blocked)
		require.Empty(t, waiting)
		pair.CatchUp(t)
		lease := granted(t, waiting)
		pair.Failover(t)
		requireHeld(t, process(t, env), "amy")
		release(t, lease)
	})
}
