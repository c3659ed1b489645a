package lock_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// alternate makes 15 calls that may give up at any point, each followed by a patient one.
func alternate(ctx context.Context, g granter, random *rand.Rand, work func(context.Context, int64) error) error {
	for range 15 {
		hasty, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(5000))*time.Microsecond)
		err := g.Do(hasty, "amy", work)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err := g.Do(ctx, "amy", work); err != nil {
			return err
		}
	}
	return nil
}

func TestHoldersNeverExceedTheLimitAmidCancellations(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	for _, limit := range []int{1, 3} {
		t.Run("limit="+strconv.Itoa(limit), func(t *testing.T) {
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				var inside, served atomic.Int64
				var fences sync.Map
				work := func(_ context.Context, fence int64) error {
					assert.LessOrEqual(t, inside.Add(1), int64(limit))
					defer inside.Add(-1)
					_, repeated := fences.LoadOrStore(fence, true)
					assert.False(t, repeated, "fence %d", fence)
					served.Add(1)
					time.Sleep(200 * time.Microsecond)
					return nil
				}
				var callers errgroup.Group
				var semaphore *lock.Semaphore
				for caller := range 16 {
					if caller%4 == 0 {
						semaphore = newSemaphore(t, env.Client(t), limit)
					}
					semaphore, random := semaphore, rand.New(rand.NewPCG(2, uint64(caller)))
					callers.Go(func() error { return alternate(t.Context(), semaphore, random, work) })
				}
				require.NoError(t, redistest.Receive(t, async(callers.Wait)))
				assert.GreaterOrEqual(t, served.Load(), int64(16*15))
				awaitStatus(t, semaphore, "amy", 0, 0)
			})
		})
	}
}

func TestALeaseMayBeReleasedFromManyGoroutines(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		for range 20 {
			lease := take(t, locker, "amy")
			var callers errgroup.Group
			for range 4 {
				callers.Go(func() error { return lease.Release(t.Context()) })
				callers.Go(func() error {
					assert.NotErrorIs(t, lease.Extend(t.Context(), long), lock.ErrLost)
					return nil
				})
			}
			require.NoError(t, callers.Wait())
		}
	})
}

func TestCloseAmidAcquiresLeavesNothingHeld(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(epoch)
		client := env.Client(t)
		locker := newLocker(t, client, lock.Config{})
		var served atomic.Int64
		var callers sync.WaitGroup
		for caller := range 32 {
			callers.Go(func() {
				var err error
				for err == nil {
					err = locker.Do(t.Context(), strconv.Itoa(caller/2), nothing)
					served.Add(1)
				}
				assert.ErrorIs(t, err, redrally.ErrClosed)
			})
		}
		redistest.Eventually(t, "work is under way", func() bool { return served.Load() > 100 })
		require.NoError(t, client.Close())
		callers.Wait()
		other := process(t, env)
		for key := range 16 {
			assert.Equal(t, lock.Status{}, inspect(t, other, strconv.Itoa(key)))
		}
	})
}

// forEach makes a call for each lease, many at once.
func forEach(t *testing.T, leases []*lock.Lease, do func(i int) error) {
	t.Helper()
	var calls errgroup.Group
	calls.SetLimit(256)
	for i := range leases {
		calls.Go(func() error { return do(i) })
	}
	require.NoError(t, calls.Wait())
}

func TestTenThousandLocksAreRenewedWithoutLoss(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		locker := newLocker(t, env.Client(t), lock.Config{TTL: ttl})
		leases := make([]*lock.Lease, 10_000)
		forEach(t, leases, func(i int) (err error) {
			leases[i], err = locker.TryAcquire(t.Context(), strconv.Itoa(i))
			return err
		})
		env.Elapse(ttl)
		forEach(t, leases, func(i int) error { return leases[i].Release(t.Context()) })
	})
}
