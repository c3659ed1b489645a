package lock_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestAcquireAllHasAFenceForEachKey(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		env.SetTime(epoch)
		release(t, take(t, locker, "bob"))

		players := []string{"zed", "amy", "bob", "amy"}
		lease, err := locker.AcquireAll(t.Context(), players...)
		require.NoError(t, err)
		assert.Equal(t, []string{"zed", "amy", "bob", "amy"}, players, "the caller's slice")
		first := epoch.UnixMicro()
		assert.Equal(t, map[string]int64{"amy": first, "bob": first + 1, "zed": first}, lease.Fences())
		require.NoError(t, lease.Extend(t.Context(), 2*long))
		for _, player := range players {
			assert.Equal(t, 2*long, inspect(t, locker, player).Holders[0].TimeLeft)
		}

		require.NoError(t, lease.Release(t.Context()))
		assert.Equal(t, context.Canceled, context.Cause(lease.Context()))
		for player := range lease.Fences() {
			take(t, locker, player)
		}
	})
}

func TestAcquireAllGetsAllOrNone(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		env.SetTime(epoch)
		take(t, locker, "bob")

		_, err := locker.TryAcquireAll(t.Context(), "amy", "bob", "zed")
		require.ErrorIs(t, err, lock.ErrHeld)
		require.ErrorContains(t, err, `"bob"`)
		awaitStatus(t, locker, "amy", 0, 0)

		ctx, cancel := context.WithCancel(t.Context())
		result := async(func() error { return errorOf(locker.AcquireAll(ctx, "bob", "amy")) })
		awaitStatus(t, locker, "bob", 1, 1)
		requireHeld(t, locker, "amy")
		cancel()
		require.ErrorIs(t, redistest.Receive(t, result), context.Canceled)
		awaitStatus(t, locker, "amy", 0, 0)
		awaitStatus(t, locker, "bob", 1, 0)
	})
}

func TestTradesInEveryOrderNeitherDeadlockNorOverlap(t *testing.T) {
	players := []string{"amy", "bob", "cat", "dan"}
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		lockers := []*lock.Locker{process(t, env), process(t, env)}
		lastFence := map[string]*atomic.Int64{}
		for _, player := range players {
			lastFence[player] = new(atomic.Int64)
		}
		var traders sync.WaitGroup
		for trader := range 6 {
			traders.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(trader)))
				for range 20 {
					order := random.Perm(len(players))
					pair := []string{players[order[0]], players[order[1]]}
					assert.NoError(t, lockers[trader%2].DoAll(t.Context(), pair, func(_ context.Context, fences map[string]int64) error {
						for _, player := range pair {
							assert.Less(t, lastFence[player].Swap(fences[player]), fences[player])
						}
						time.Sleep(time.Millisecond)
						for _, player := range pair {
							assert.Equal(t, fences[player], lastFence[player].Load())
						}
						return nil
					}))
				}
			})
		}
		require.NoError(t, redistest.Receive(t, async(func() error { traders.Wait(); return nil })), "a deadlock")
	})
}

func TestLosingOneOfSeveralEndsTheirContext(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		lease, err := locker.AcquireAll(t.Context(), "amy", "bob")
		require.NoError(t, err)
		require.NoError(t, env.Admin.Del(t.Context(), redisKey(env, keys.LockState, "bob")).Err())

		require.ErrorIs(t, lease.Extend(t.Context(), long), lock.ErrLost)
		assert.Equal(t, lock.ErrLost, context.Cause(lease.Context()))
		requireHeld(t, locker, "amy")
		require.ErrorIs(t, lease.Release(t.Context()), lock.ErrLost)
		take(t, locker, "amy")
	})
}

func TestAcquireAllStartsOverIfItLosesAKeyWhileWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker := newLocker(t, server.client(t), lock.Config{TTL: ttl})
		blocker := take(t, newLocker(t, server.client(t), lock.Config{}), "bob")
		var lease *lock.MultiLease
		result := async(func() (err error) {
			lease, err = locker.AcquireAll(t.Context(), "amy", "bob")
			return err
		})
		synctest.Wait()
		server.Advance(ttl + time.Second) // past the lease on amy, but not the long one on bob
		require.Zero(t, inspect(t, locker, "amy").Holding)
		time.Sleep(ttl)

		release(t, blocker)
		require.NoError(t, <-result)
		require.NoError(t, lease.Context().Err())
		requireHeld(t, locker, "amy")
		require.NoError(t, lease.Release(t.Context()))
	})
}

func TestFixedLeasesOnSeveralKeysStartTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newMemory(t).client(t)
		blocker := take(t, newLocker(t, client, lock.Config{}), "bob")
		locker := newLocker(t, client, lock.Config{TTL: ttl, FixedLease: true})
		result := async(func() error {
			return locker.DoAll(t.Context(), []string{"amy", "bob"}, func(ctx context.Context, _ map[string]int64) error {
				start := time.Now()
				<-ctx.Done()
				assert.Equal(t, ttl-margin, time.Since(start))
				return ctx.Err()
			})
		})
		time.Sleep(10 * ttl)
		release(t, blocker)
		require.ErrorIs(t, <-result, lock.ErrLost)
	})
}
