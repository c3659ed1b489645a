package formats_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// gate is what a Locker and a Semaphore have in common.
type gate interface {
	Acquire(ctx context.Context, key string) (*lock.Lease, error)
	TryAcquire(ctx context.Context, key string) (*lock.Lease, error)
	Status(ctx context.Context, key string) (lock.Status, error)
}

// gates returns a lock and a semaphore, by their limits.
func gates(t *testing.T, f *fixture, label string) map[int]gate {
	t.Helper()
	return map[int]gate{
		1: of(lock.New(f.client, lock.Config{Name: "trades", TTL: time.Hour, Label: label})).must(t),
		2: of(lock.NewSemaphore(f.client, lock.SemaphoreConfig{Name: "slots", Limit: 2, TTL: time.Hour, Label: label})).must(t),
	}
}

// leaseLeft makes the stored leases end before the stored places in the queue do.
const leaseLeft = 5 * time.Second

func awaitWaiters(t *testing.T, g gate, n int) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprint(n, " wait"), func() bool { return of(g.Status(t.Context(), odd)).must(t).Waiting == n })
}

func storeLocks(t *testing.T, f *fixture) {
	ctx := t.Context()
	for limit, g := range gates(t, f, odd) {
		f.at(0)
		require.NoError(t, of(g.Acquire(ctx, "released")).must(t).Release(ctx))
		f.at(leaseLeft - time.Hour)
		for range limit {
			of(g.Acquire(ctx, "held")).must(t)
			of(g.Acquire(ctx, odd)).must(t)
		}
		f.at(0)
		for i, label := range []string{"first", "second", "third"} {
			waiter := gates(t, f, label)[limit]
			background(t, func(ctx context.Context) { _, _ = waiter.Acquire(ctx, odd) })
			awaitWaiters(t, g, i+1)
		}
	}
}

func useLocks(t *testing.T, f *fixture) {
	ctx := t.Context()
	for limit, g := range gates(t, f, "successor") {
		f.at(0)
		// The clock stands where it stood, so only the stored fence can raise this one.
		of(of(g.TryAcquire(ctx, "released")).must(t).Fence(), nil).expect(f, fmt.Sprint("next fence of limit ", limit))
		for _, key := range []string{"held", odd} {
			of(g.Status(ctx, key)).expect(f, fmt.Sprint(key, " of limit ", limit))
			require.ErrorIs(t, of(g.TryAcquire(ctx, key)).err, lock.ErrHeld)
		}
		stop := background(t, func(ctx context.Context) { _, _ = g.Acquire(ctx, odd) })
		awaitWaiters(t, g, 4)
		stop()
		awaitWaiters(t, g, 3)

		f.at(leaseLeft)
		require.ErrorIs(t, of(g.TryAcquire(ctx, odd)).err, lock.ErrHeld, "it goes to the stored waiters")
		of(g.Status(ctx, odd)).expect(f, fmt.Sprint(odd, " of limit ", limit, " handed over"))

		f.at(3 * time.Hour)
		for _, key := range []string{"held", odd} {
			lease := of(g.TryAcquire(ctx, key)).must(t)
			of(g.Status(ctx, key)).expect(f, fmt.Sprint(key, " of limit ", limit, " taken over"))
			require.NoError(t, lease.Release(ctx))
		}
	}
}
