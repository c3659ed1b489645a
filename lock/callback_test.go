package lock_test

import (
	"context"
	"net/url"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestAFunctionThatAsksForItsOwnLockIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locker := newLocker(t, newMemory(t).client(t), lock.Config{})
		var successor <-chan attempt
		require.NoError(t, locker.Do(t.Context(), "amy", func(ctx context.Context, _ int64) error {
			successor = queue(context.WithoutCancel(ctx), t, locker, "amy")
			return locker.Do(ctx, "bob", func(ctx context.Context, _ int64) error {
				for _, err := range []error{locker.Do(ctx, "bob", nothing), errorOf(locker.AcquireAll(ctx, "al", "amy"))} {
					assert.ErrorIs(t, err, redrally.ErrInvalid)
					assert.ErrorContains(t, err, "not re-entrant")
				}
				assert.ErrorIs(t, errorOf(locker.TryAcquire(ctx, "amy")), lock.ErrHeld)
				return locker.Do(ctx, "al", nothing)
			})
		}))
		granted(t, successor) // its context outlasts the hold, so it may wait
	})
}

func TestANilErrorOfAPointerTypeIsAContainedFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locker := newLocker(t, newMemory(t).client(t), lock.Config{})
		err := locker.Lead(t.Context(), "amy", func(context.Context, int64) error { return (*url.Error)(nil) })
		require.ErrorAs(t, err, new(*redrally.PanicError))
		take(t, locker, "amy")
	})
}

func TestAnObserverThatEndsItsGoroutineLeaksAndLosesNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker := newLocker(t, server.client(t, redistest.Observe(redrally.Observer{
			Start: func(context.Context, redrally.Operation) context.Context { runtime.Goexit(); return nil },
			End:   func(context.Context, redrally.Operation, redrally.Outcome) { runtime.Goexit() },
			Gauge: func(context.Context, redrally.Gauge) { runtime.Goexit() },
		})), lock.Config{TTL: ttl})
		require.NoError(t, redistest.Receive(t, async(func() error {
			return locker.Do(t.Context(), "amy", func(ctx context.Context, _ int64) error {
				time.Sleep(2 * ttl)
				return ctx.Err()
			})
		})))
		take(t, newLocker(t, server.client(t), lock.Config{}), "amy")
	})
}

func TestTheGaugesEndAtZeroWhenTheClientIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := newRecorder()
		client := newMemory(t).client(t, seen.option())
		locker := newLocker(t, client, lock.Config{})
		take(t, locker, "amy")
		queue(t.Context(), t, locker, "amy")
		time.Sleep(ttl)
		require.NoError(t, client.Close())
		assert.Equal(t, map[string]float64{"holding": 0, "waiting": 0}, seen.gauges)
	})
}
