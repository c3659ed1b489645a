package lock_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// The tests in this file run on synctest's clock, over a link that delays or loses.

func linked(t *testing.T, server redistest.Bubble, options ...redistest.Option) (*lock.Locker, *redistest.BubbleLink) {
	t.Helper()
	client, link := server.Client(t, options...)
	return newLocker(t, client, lock.Config{TTL: ttl}), link
}

func TestAHolderIsToldFirstHoweverLateItsLastReplyCame(t *testing.T) {
	const delay = margin + margin/10
	// Each case returns a lease as soon as the reply that gave it its end has come.
	for late, obtain := range map[string]func(t *testing.T, locker, other *lock.Locker, link *redistest.BubbleLink) *lock.Lease{
		"grant": func(t *testing.T, locker, _ *lock.Locker, link *redistest.BubbleLink) *lock.Lease {
			release(t, take(t, locker, "loads the script"))
			link.DelayReplies(delay, "amy")
			return take(t, locker, "amy")
		},
		"renewal": func(t *testing.T, locker, _ *lock.Locker, link *redistest.BubbleLink) *lock.Lease {
			lease := take(t, locker, "amy")
			require.NoError(t, lease.Extend(t.Context(), ttl)) // loads the script
			link.DelayReplies(delay, "amy")
			for sent := link.Count("amy"); link.Count("amy") == sent; {
				time.Sleep(10 * time.Millisecond)
			}
			link.Freeze(true)
			time.Sleep(delay)
			return lease
		},
		"place in the queue": func(t *testing.T, locker, other *lock.Locker, link *redistest.BubbleLink) *lock.Lease {
			first := take(t, other, "amy")
			waiter := queue(t.Context(), t, locker, "amy")
			link.DelayReplies(delay, "amy")
			time.Sleep(placeLife/3 + delay + time.Second/10)
			release(t, first)
			return granted(t, waiter)
		},
	} {
		t.Run(late, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := redistest.NewBubble(t)
				locker, link := linked(t, server)
				other, _ := linked(t, server)
				lease := obtain(t, locker, other, link)
				link.Freeze(true)
				held, waiter := lease.Context(), acquireAsync(t.Context(), other, "amy")

				<-held.Done()
				told := time.Now()
				assert.Equal(t, lock.ErrLost, context.Cause(held))
				granted(t, waiter)
				assert.InDelta(t, margin, time.Since(told), float64(2*time.Millisecond))
			})
		})
	}
}

func TestWaitingCostsAlmostNoTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := redistest.NewBubble(t)
		locker, link := linked(t, server)
		client, _ := server.Client(t)
		lease := take(t, newLocker(t, client, lock.Config{}), "amy")
		waiter := queue(t.Context(), t, locker, "amy")
		time.Sleep(time.Second)
		before := link.Count("amy}:state")
		time.Sleep(3 * placeLife)
		release(t, lease)
		granted(t, waiter)
		assert.Equal(t, 9, link.Count("amy}:state")-before, "three requests in the life of a place, and none for the hand-over")
	})
}

func TestCleanUpStaysBoundedHoweverLongRedisIsFrozen(t *testing.T) {
	redistest.Slow(t) // it counts goroutines, so it runs alone
	const perSecond, batch = 1000, 100
	synctest.Test(t, func(t *testing.T) {
		locker, link := linked(t, redistest.NewBubble(t), redistest.Timeout(time.Second))
		release(t, take(t, locker, "connects"))
		link.Freeze(true)
		idle := runtime.NumGoroutine()
		var callers sync.WaitGroup
		for n := range 20 * perSecond {
			callers.Go(func() {
				// Half of the callers give up before Config.Timeout.
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+n%2*3)*time.Second/2)
				defer cancel()
				assert.Error(t, errorOf(locker.TryAcquire(ctx, strconv.Itoa(n))))
			})
			if n%batch == 0 {
				time.Sleep(time.Second * batch / perSecond)
				require.Less(t, runtime.NumGoroutine()-idle, 2*perSecond)
				require.Less(t, locker.Claims(), 3*perSecond)
			}
		}
		callers.Wait()
		link.Freeze(false)
		time.Sleep(10 * time.Second)
		assert.Zero(t, locker.Claims())
	})
}

func TestEveryHeldLockIsReleasedAfterAnOutage(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker := newLocker(t, server.client(t), lock.Config{})
		leases := make([]*lock.Lease, 1100) // more than are kept of acquires that failed
		forEach(t, leases, func(i int) (err error) {
			leases[i], err = locker.TryAcquire(t.Context(), strconv.Itoa(i))
			return err
		})
		server.SetAvailable(false)
		forEach(t, leases, func(i int) error {
			assert.ErrorIs(t, leases[i].Release(t.Context()), redrally.ErrUnavailable)
			return nil
		})
		server.SetAvailable(true)
		time.Sleep(2 * time.Second)
		forEach(t, leases, func(i int) error { return errorOf(locker.TryAcquire(t.Context(), strconv.Itoa(i))) })
	})
}
