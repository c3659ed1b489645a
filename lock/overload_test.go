package lock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestRenewalsAndReleasesPassOtherWork(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		for key, limit := range map[string]int{"lock": 1, "semaphore": 2} {
			client, proxy := env.FaultyClient(t, redistest.Timeout(long))
			g, other := newGranter(t, client, limit, lock.Config{}), newGranter(t, env.Client(t), limit, lock.Config{})
			lease := take(t, g, key)
			unjam := env.Jam(t, client, proxy)
			newcomer := acquireAsync(t.Context(), g, "new "+key)
			require.NoError(t, lease.Extend(t.Context(), long))
			release(t, lease)
			assert.Zero(t, inspect(t, other, "new "+key).Holding, "new work waits its turn")
			unjam()
			granted(t, newcomer)
		}
	})
}

func TestAHolderAndAWaiterOutlastAJam(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := redistest.NewBubble(t)
		client, link := server.Client(t, redistest.Timeout(time.Minute))
		locker := newLocker(t, client, lock.Config{TTL: ttl})
		other, _ := linked(t, server)
		lease := take(t, locker, "amy")
		first := queue(t.Context(), t, locker, "amy")
		second := queue(t.Context(), t, other, "amy")
		link.Jam(client, 3*ttl)
		time.Sleep(2 * ttl)
		release(t, lease)
		synctest.Wait()
		require.Empty(t, second)
		release(t, granted(t, first))
		granted(t, second)
	})
}

func TestAnAcquireThatWasSentOnceIsNotReportedAsOverloaded(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy, refuse := env.FaultyOverloadedClient(t)
		locker, other := newLocker(t, client, lock.Config{TTL: long}), newLocker(t, env.Client(t), lock.Config{})
		reply := proxy.HoldReply(anAcquire)
		failure := make(chan error, 1)
		go func() { failure <- errorOf(locker.TryAcquire(t.Context(), "amy")) }()
		reply.Wait(t)
		refuse.Store(true)
		reply.CutClient(t)

		err := redistest.Receive(t, failure)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, redrally.ErrOverloaded)
		refuse.Store(false)
		redistest.Eventually(t, "it is withdrawn", func() bool { return inspect(t, other, "amy").Holding == 0 })
	})
}

func TestAnAcquireRefusedForOverloadLeavesNothingToCleanUp(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		locker := newLocker(t, client, lock.Config{})
		refuse.Store(true)
		require.ErrorIs(t, errorOf(locker.Acquire(t.Context(), "amy")), redrally.ErrOverloaded)
		assert.Zero(t, locker.Claims())
	})
}

func TestADemotedPrimaryIsReportedAsReadOnly(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	forEachLimit(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair, limit int) {
		g := newGranter(t, env.Client(t), limit, lock.Config{})
		lease := take(t, g, "amy")
		pair.Switch(t)
		for _, err := range []error{
			errorOf(g.TryAcquire(t.Context(), "bob")), lease.Extend(t.Context(), long), lease.Release(t.Context()),
		} {
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			require.ErrorContains(t, err, "READONLY")
		}
	})
}
