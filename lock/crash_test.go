package lock_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// realLease runs out in real time, yet outlasts a busy machine's stalls.
const realLease = 4 * time.Second

// holdInChild takes amy's lock, prints the fence, and holds on until it is lost.
func holdInChild(ctx context.Context, args []string) error {
	client, err := redistest.Connect(args[0])
	if err != nil {
		return err
	}
	locker, err := lock.New(client, lock.Config{Name: name, TTL: realLease, Label: "child"})
	if err != nil {
		return err
	}
	return locker.Do(ctx, "amy", func(ctx context.Context, fence int64) error {
		fmt.Println(fence)
		<-ctx.Done()
		return ctx.Err()
	})
}

func TestAKilledHoldersLockPassesOnWithItsLease(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		child := proc.StartChild(t, "hold", env.Address())
		fence, err := strconv.ParseInt(child.Line(t), 10, 64)
		require.NoError(t, err)
		locker := process(t, env)
		waiter := queue(t.Context(), t, locker, "amy")
		child.Kill()

		for _, holder := range inspect(t, locker, "amy").Holders {
			if holder.Label == "child" {
				assert.LessOrEqual(t, holder.TimeLeft, realLease)
			}
		}
		// A fence is Redis's clock at the grant. That the waiter then wakes without
		// delay is shown on an exact clock, by TestAFixedLeaseEndsUnlessExtended.
		assert.GreaterOrEqual(t, granted(t, waiter).Fence(), fence+realLease.Microseconds())
	})
}

func TestAKilledWaiterDelaysOthersOnlyUntilItsPlaceLapses(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		held := take(t, locker, "amy")
		child := proc.StartChild(t, "hold", env.Address())
		awaitStatus(t, locker, "amy", 1, 1)
		waiter := acquireAsync(t.Context(), locker, "amy")
		redistest.Eventually(t, "both wait", func() bool {
			return env.Admin.ZCard(t.Context(), redisKey(env, keys.LockQueue, "amy")).Val() == 2
		})
		child.Kill()

		release(t, held)
		for _, holder := range inspect(t, locker, "amy").Holders {
			if holder.Label == "child" {
				assert.LessOrEqual(t, holder.TimeLeft, realLease)
			}
		}
		release(t, granted(t, waiter))
		assert.Equal(t, lock.Status{}, inspect(t, locker, "amy"))
	})
}

func TestFencesGoOnRisingAfterAnEmptyRestart(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		locker := process(t, env)
		for range 50 {
			release(t, take(t, locker, "amy"))
		}
		before := take(t, locker, "amy")
		waiter := queue(t.Context(), t, locker, "amy")
		require.NoError(t, server.Restart())

		assert.Greater(t, granted(t, waiter).Fence(), before.Fence())
		require.ErrorIs(t, before.Extend(t.Context(), long), lock.ErrLost)
		requireHeld(t, locker, "amy")
	})
}

func TestAFullServerStillRenewsReleasesAndHandsOver(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		locker := process(t, env)
		lease := take(t, locker, "amy")
		waiter := queue(t.Context(), t, locker, "amy")
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

		require.ErrorIs(t, errorOf(locker.TryAcquire(t.Context(), "bob")), redrally.ErrUnavailable)
		require.NoError(t, lease.Extend(t.Context(), long))
		release(t, lease)
		release(t, granted(t, waiter))
		assert.Equal(t, lock.Status{}, inspect(t, locker, "amy"))
	})
}
