package lock_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestWaitersAreServedInOrderAcrossProcesses(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(epoch) // arrivals in one microsecond still have an order
		processes := []*lock.Locker{process(t, env), process(t, env), process(t, env)}
		lease := take(t, processes[0], "amy")
		ctx, giveUp := context.WithCancel(t.Context())
		var waiters []<-chan attempt
		for i := range 7 {
			if i%3 == 0 {
				queue(ctx, t, processes[0], "amy")
			}
			waiters = append(waiters, queue(t.Context(), t, processes[i%3], "amy"))
		}
		giveUp()
		awaitStatus(t, processes[0], "amy", 1, len(waiters))

		for _, waiter := range waiters {
			release(t, lease)
			requireHeld(t, processes[0], "amy") // nobody slips in between
			next := granted(t, waiter)
			assert.Equal(t, lease.Fence()+1, next.Fence())
			lease = next
		}
		release(t, lease)
		assert.Equal(t, lock.Status{}, inspect(t, processes[0], "amy"))
	})
}

func TestANewcomerDoesNotOvertakeWaitersWhenALeaseRunsOut(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		env.SetTime(epoch)
		take(t, locker, "amy")
		env.SetTime(epoch.Add(long - time.Second))
		waiter := queue(t.Context(), t, process(t, env), "amy")
		env.SetTime(epoch.Add(long))
		requireHeld(t, locker, "amy")
		granted(t, waiter)
	})
}

// plantWaiters queues count waiters that never ask again, behind the present ones.
func plantWaiters(t *testing.T, env *redistest.Env, key string, count int, lapse time.Time) {
	t.Helper()
	var places, deadlines []redis.Z
	for i := range count {
		id := fmt.Sprintf("%044d", i)
		places = append(places, redis.Z{Member: id, Score: float64(1000 + i)})
		deadlines = append(deadlines, redis.Z{Member: id, Score: float64(lapse.UnixMicro())})
	}
	require.NoError(t, env.Admin.ZAdd(t.Context(), redisKey(env, keys.LockQueue, key), places...).Err())
	require.NoError(t, env.Admin.ZAdd(t.Context(), redisKey(env, keys.LockDeadlines, key), deadlines...).Err())
}

func TestAFullQueueRefusesAndADeadOneClears(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		env.SetTime(epoch)
		lease := take(t, locker, "amy")
		first := queue(t.Context(), t, locker, "amy")
		plantWaiters(t, env, "amy", 9998, epoch.Add(time.Second))
		last := queue(t.Context(), t, locker, "amy")
		_, err := locker.Acquire(t.Context(), "amy")
		require.ErrorIs(t, err, lock.ErrHeld)
		require.ErrorContains(t, err, "queue is full")

		env.SetTime(epoch.Add(time.Second))
		assert.Equal(t, 2, inspect(t, locker, "amy").Waiting)
		release(t, lease)
		release(t, granted(t, first))
		granted(t, last)
		assert.Zero(t, env.Admin.ZCard(t.Context(), redisKey(env, keys.LockQueue, "amy")).Val())
	})
}

func TestSemaphoreAdmitsItsLimitInOrder(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		a, b := newSemaphore(t, env.Client(t), 3), newSemaphore(t, env.Client(t), 3)
		var leases []*lock.Lease
		for i, semaphore := range []*lock.Semaphore{a, b, a} {
			env.SetTime(epoch.Add(time.Duration(min(i, 1)) * time.Second))
			leases = append(leases, take(t, semaphore, "raid"))
		}
		requireHeld(t, b, "raid")
		status := inspect(t, a, "raid")
		require.Len(t, status.Holders, 3)
		assert.Equal(t, long-time.Second, status.Holders[0].TimeLeft)

		env.SetTime(epoch.Add(long - time.Second))
		first, second := queue(t.Context(), t, b, "raid"), queue(t.Context(), t, a, "raid")
		env.AssertKeysDeclared(t)
		release(t, leases[1])
		leases = append(leases, granted(t, first))
		awaitStatus(t, a, "raid", 3, 1)

		env.SetTime(epoch.Add(long))
		require.ErrorIs(t, leases[0].Extend(t.Context(), long), lock.ErrLost)
		requireHeld(t, b, "raid")
		leases = append(leases, granted(t, second))
		require.ErrorIs(t, leases[0].Release(t.Context()), lock.ErrLost)
		awaitStatus(t, a, "raid", 3, 0)
		for i, lease := range leases[1:] {
			assert.Greater(t, lease.Fence(), leases[i].Fence())
		}
	})
}

func TestAnotherLimitIsRefusedWhileTheKeyIsInUse(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		two, five, one := newSemaphore(t, client, 2), newSemaphore(t, client, 5), newLocker(t, client, lock.Config{})
		env.SetTime(epoch)
		lease := take(t, two, "raid")
		for _, other := range []granter{five, one} {
			for _, err := range []error{errorOf(other.Acquire(t.Context(), "raid")), errorOf(other.Status(t.Context(), "raid"))} {
				require.ErrorIs(t, err, redrally.ErrInvalid)
				require.ErrorContains(t, err, "Limit of 2")
			}
		}
		release(t, lease)
		stale := take(t, one, "raid")
		assert.Greater(t, stale.Fence(), lease.Fence())

		// With the holder gone, a larger limit must not admit a lock's waiters together.
		env.SetTime(epoch.Add(long - time.Second))
		waiter := queue(t.Context(), t, one, "raid")
		env.SetTime(epoch.Add(long))
		require.ErrorIs(t, errorOf(five.TryAcquire(t.Context(), "raid")), redrally.ErrInvalid)
		requireHeld(t, one, "raid")
		release(t, granted(t, waiter))

		take(t, five, "raid")
		require.ErrorIs(t, stale.Release(t.Context()), lock.ErrLost)
	})
}
