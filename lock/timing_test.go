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

// The tests in this file run on synctest's clock, so they can state exact times.

const (
	ttl    = 10 * time.Second // the default
	margin = time.Second
)

// recorder counts operations by "action status", and keeps the last gauges.
type recorder struct {
	mu       sync.Mutex
	outcomes map[string]int
	instants map[time.Time]bool // at which renewals ended
	gauges   map[string]float64
}

func newRecorder() *recorder {
	return &recorder{outcomes: map[string]int{}, instants: map[time.Time]bool{}, gauges: map[string]float64{}}
}

func (r *recorder) option() redistest.Option {
	return redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.outcomes[op.Action+" "+outcome.Status]++
			if op.Action == "renew" {
				r.instants[time.Now()] = true
			}
		},
		Gauge: func(_ context.Context, gauge redrally.Gauge) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.gauges[gauge.Metric] = gauge.Value
		},
	})
}

func (r *recorder) count(outcome string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outcomes[outcome]
}

func TestALeaseIsRenewedUntilItCannotBe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker, err := lock.New(server.client(t), lock.Config{Name: name})
		require.NoError(t, err)
		lease := take(t, locker, "amy")
		assert.Equal(t, ttl, inspect(t, locker, "amy").Holders[0].TimeLeft)

		for i := range 16 { // outages that begin at every point between two renewals
			time.Sleep(ttl + time.Duration(i)*ttl/16)
			server.SetAvailable(false)
			time.Sleep(ttl / 3)
			server.SetAvailable(true)
			require.NoError(t, lease.Context().Err())
		}

		synctest.Wait()
		redisEnd := time.Now().Add(inspect(t, locker, "amy").Holders[0].TimeLeft)
		server.SetAvailable(false)
		<-lease.Context().Done()
		assert.Equal(t, lock.ErrLost, context.Cause(lease.Context()))
		assert.InDelta(t, margin, time.Until(redisEnd), float64(time.Microsecond))
	})
}

func TestAFixedLeaseEndsUnlessExtended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locker := newLocker(t, newMemory(t).client(t), lock.Config{TTL: ttl, FixedLease: true})
		start := time.Now()
		lease := take(t, locker, "amy")
		waiter := queue(t.Context(), t, locker, "amy")
		time.Sleep(time.Until(start.Add(ttl / 2)))
		require.NoError(t, lease.Extend(t.Context(), ttl))

		<-lease.Context().Done()
		assert.Equal(t, ttl/2+ttl-margin, time.Since(start))
		require.ErrorIs(t, lease.Extend(t.Context(), ttl), lock.ErrLost)

		next := granted(t, waiter)
		assert.WithinRange(t, time.Now(), start.Add(ttl/2+ttl), start.Add(ttl/2+ttl+time.Millisecond+time.Microsecond),
			"the waiter wakes when the lease runs out, by a clock that counts microseconds")
		start = time.Now()
		<-next.Context().Done()
		assert.Equal(t, ttl-margin, time.Since(start), "and gets a whole term")
	})
}

func TestDoCancelsItsFunctionOnALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker := newLocker(t, server.client(t), lock.Config{TTL: ttl})
		err := locker.Do(t.Context(), "amy", func(ctx context.Context, _ int64) error {
			start := time.Now()
			server.LoseData()
			<-ctx.Done()
			assert.Equal(t, lock.ErrLost, context.Cause(ctx))
			assert.LessOrEqual(t, time.Since(start), ttl/2)
			return ctx.Err()
		})
		require.ErrorIs(t, err, lock.ErrLost)
	})
}

func TestAReleaseWakesTheWaiterAtOnce(t *testing.T) {
	for _, lease := range []time.Duration{ttl, long} {
		synctest.Test(t, func(t *testing.T) {
			server := newMemory(t)
			holder, waiter := newLocker(t, server.client(t), lock.Config{}), newLocker(t, server.client(t), lock.Config{TTL: lease})
			for range 2 { // the second time, the waiter's registry has gone idle and must start again
				held := take(t, holder, "amy")
				result := queue(t.Context(), t, waiter, "amy")
				time.Sleep(3*ttl + time.Second)
				start := time.Now()
				release(t, held)
				next := granted(t, result)
				assert.Zero(t, time.Since(start))

				time.Sleep(2 * ttl)
				release(t, next)
				time.Sleep(2 * ttl)
			}
		})
	}
}

func TestAWaiterRidesOutAnOutageForAsLongAsItsPlaceLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker := newLocker(t, server.client(t), lock.Config{})
		take(t, locker, "amy")
		waiter := queue(t.Context(), t, locker, "amy")
		server.SetAvailable(false)
		time.Sleep(placeLife / 2)
		server.SetAvailable(true)
		time.Sleep(2 * placeLife)
		require.Empty(t, waiter)
		assert.Equal(t, 1, inspect(t, locker, "amy").Waiting)

		start := time.Now()
		server.SetAvailable(false)
		require.ErrorIs(t, (<-waiter).err, redrally.ErrUnavailable)
		assert.Less(t, time.Since(start), placeLife+time.Second)
	})
}

func TestAReleaseThatFailsGoesOnInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		locker := newLocker(t, server.client(t), lock.Config{})
		lease := take(t, locker, "amy")
		server.SetAvailable(false)
		require.ErrorIs(t, lease.Release(t.Context()), redrally.ErrUnavailable)
		require.Error(t, lease.Context().Err())
		time.Sleep(5 * time.Minute)
		server.SetAvailable(true)
		time.Sleep(2 * time.Second)

		assert.Zero(t, inspect(t, locker, "amy").Holding)
		release(t, lease)
	})
}

func TestReleaseWorksUnderAContextThatHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locker := newLocker(t, newMemory(t).client(t), lock.Config{})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, take(t, locker, "amy").Release(ctx))
		require.ErrorIs(t, errorOf(locker.Acquire(ctx, "amy")), context.Canceled)
		take(t, locker, "amy")
	})
}

func TestLeasesTakenAtDifferentTimesAreRenewedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := newRecorder()
		locker := newLocker(t, newMemory(t).client(t, seen.option()), lock.Config{TTL: ttl})
		for i := range 40 {
			take(t, locker, strconv.Itoa(i))
			time.Sleep(ttl / 40)
		}
		time.Sleep(ttl)
		assert.GreaterOrEqual(t, seen.count("renew ok"), 80)
		seen.mu.Lock()
		defer seen.mu.Unlock()
		assert.LessOrEqual(t, len(seen.instants), 16, "eight ticks in each lease's length")
	})
}

func TestTheObserverHearsOfEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := newRecorder()
		locker := newLocker(t, newMemory(t).client(t, seen.option()), lock.Config{TTL: ttl, FixedLease: true})
		first := take(t, locker, "amy")
		requireHeld(t, locker, "amy")
		require.NoError(t, first.Extend(t.Context(), ttl))
		waiter := acquireAsync(t.Context(), locker, "amy")
		time.Sleep(ttl - 2*margin)
		seen.mu.Lock()
		assert.Equal(t, map[string]float64{"holding": 1, "waiting": 1}, seen.gauges)
		seen.mu.Unlock()

		release(t, granted(t, waiter))
		require.Error(t, first.Release(t.Context()))
		inspect(t, locker, "amy")
		time.Sleep(ttl)
		seen.mu.Lock()
		defer seen.mu.Unlock()
		assert.Equal(t, map[string]float64{"holding": 0, "waiting": 0}, seen.gauges)
		assert.Equal(t, map[string]int{
			"try_acquire ok": 1, "try_acquire held": 1, "acquire ok": 1, "extend ok": 1, "lose lost": 1,
			"release ok": 1, "release lost": 1, "status ok": 1,
		}, seen.outcomes)
	})
}

func TestAReleaseRacingAWaitersArrivalIsHeardAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		holder := newLocker(t, server.client(t), lock.Config{})
		lease := take(t, holder, "amy")
		// Asking again is the only way to hear of a hand-over that preceded the subscription.
		for range 30 {
			start := time.Now()
			waiter := acquireAsync(t.Context(), newLocker(t, server.client(t), lock.Config{TTL: ttl}), "amy")
			for inspect(t, holder, "amy").Waiting == 0 {
				runtime.Gosched()
			}
			release(t, lease)
			lease = granted(t, waiter)
			require.Zero(t, time.Since(start))
		}
	})
}
