package lock_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestLeasesAreKeptAndWaitersWaitWhileTheirSlotMoves(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		for key, limit := range map[string]int{"lock": 1, "semaphore": 2} {
			g := newGranter(t, env.Client(t), limit, lock.Config{})
			var leases []*lock.Lease
			for range limit {
				leases = append(leases, take(t, g, key))
			}
			var waiters []<-chan error
			steps := 0
			move(redisKey(env, keys.LockState, key), func() {
				if steps++; steps > 1 { // so that there is no queue when the keys begin to move
					waiters = append(waiters, async(func() error {
						return g.Do(t.Context(), key, func(context.Context, int64) error { return nil })
					}))
				}
				require.NoError(t, leases[0].Extend(t.Context(), long), key)
				for range 2 { // which outlasts the waiter's first request
					if _, err := g.TryAcquire(t.Context(), key); !errors.Is(err, lock.ErrHeld) {
						require.ErrorIs(t, err, redrally.ErrUnavailable, key)
					}
				}
			})
			for _, lease := range leases {
				release(t, lease)
			}
			for _, waiter := range waiters {
				require.NoError(t, redistest.Receive(t, waiter), key)
			}
		}
	})
}

func TestAnUncontendedLockWorksWhileItsSlotMoves(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		locker := process(t, env)
		var fences []int64
		move(redisKey(env, keys.LockState, "amy"), func() {
			lease := take(t, locker, "amy")
			fences = append(fences, lease.Fence())
			release(t, lease)
		})
		assert.IsIncreasing(t, fences)
	})
}

func TestContendersNeitherFailNorOverlapWhileTheirSlotMoves(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		var (
			inside, fence atomic.Int64
			stop          atomic.Bool
			contenders    sync.WaitGroup
		)
		defer contenders.Wait()
		defer stop.Store(true)
		turn := func(_ context.Context, granted int64) error {
			defer inside.Add(-1)
			assert.EqualValues(t, 1, inside.Add(1), "holders")
			assert.Less(t, fence.Swap(granted), granted)
			return nil
		}
		for range 4 {
			locker := process(t, env)
			contenders.Go(func() {
				for !stop.Load() && assert.NoError(t, locker.Do(t.Context(), "amy", turn)) {
					continue
				}
			})
		}
		onlooker := process(t, env)
		for range 2 {
			move(redisKey(env, keys.LockState, "amy"), func() {
				for range 3 { // each lasts as long as its retries, if it is refused
					if _, err := onlooker.Status(t.Context(), "amy"); err != nil {
						require.ErrorIs(t, err, redrally.ErrUnavailable)
					}
				}
			})
			before := fence.Load()
			redistest.Eventually(t, "the lock changes hands again", func() bool { return fence.Load() > before })
		}
	})
}
