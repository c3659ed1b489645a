package ratelimit_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// releases has callers wait together, and returns when each that got a slot went on.
func releases(t *testing.T, l *ratelimit.Limiter, callers int) (times []time.Duration) {
	t.Helper()
	var mu sync.Mutex
	var waiters sync.WaitGroup
	start := time.Now()
	for range callers {
		waiters.Go(func() {
			if err := l.Wait(t.Context(), "amy"); err != nil {
				assert.ErrorIs(t, err, ratelimit.ErrWaitTooLong)
				assert.NotErrorIs(t, err, context.DeadlineExceeded)
				assert.Zero(t, time.Since(start), "a full queue is reported at once")
				return
			}
			mu.Lock()
			defer mu.Unlock()
			times = append(times, time.Since(start))
		})
	}
	waiters.Wait()
	slices.Sort(times)
	return times
}

func TestWaitersGoOnAtTheirSlots(t *testing.T) {
	const s, us = time.Second, time.Microsecond
	for _, test := range []struct {
		limits  []ratelimit.Limit
		maxWait time.Duration
		want    []time.Duration
	}{
		{[]ratelimit.Limit{ratelimit.LeakyBucket(3, s, 4)}, 0, []time.Duration{0, 333_334 * us, 666_667 * us, s, 1_333_334 * us}},
		{[]ratelimit.Limit{ratelimit.LeakyBucket(1, day, 1)}, 0, []time.Duration{0, day}},
		{[]ratelimit.Limit{ratelimit.LeakyBucket(1, s, 0)}, 0, []time.Duration{0}},
		{[]ratelimit.Limit{ratelimit.LeakyBucket(1, s, 9)}, s, []time.Duration{0, s}},
		{[]ratelimit.Limit{ratelimit.TokenBucket(1, 30*s, 2)}, 0, []time.Duration{0, 0, 30 * s, 60 * s}},
		{[]ratelimit.Limit{ratelimit.FixedWindow(2, s)}, 2 * s, []time.Duration{0, 0, s, s, 2 * s, 2 * s}},
		{[]ratelimit.Limit{ratelimit.SlidingLog(2, s)}, 2 * s, []time.Duration{0, 0, s, s, 2 * s, 2 * s}},
		{[]ratelimit.Limit{ratelimit.SlidingWindow(2, 2*s)}, 6 * s, []time.Duration{0, 0, 3 * s, 4 * s, 6 * s}},
		{
			[]ratelimit.Limit{ratelimit.TokenBucket(1, s, 1), ratelimit.FixedWindow(2, 10*s)},
			15 * s, []time.Duration{0, s, 10 * s, 11 * s},
		},
	} {
		inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
			l := open(t, client, ratelimit.Config{OnOutage: ratelimit.FailClosed, MaxWait: test.maxWait}, test.limits...)
			assert.Equal(t, test.want, releases(t, l, 8), test.limits)
		})
	}
}

func TestWaitersArePacedInAnOutageToo(t *testing.T) {
	inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
		l := open(t, client, ratelimit.Config{LocalShare: 0.5}, ratelimit.LeakyBucket(1, time.Second, 4))
		server.SetAvailable(false)
		admitted(t, l, "opens the breaker", 3)
		assert.Equal(t, []time.Duration{0, 2 * time.Second, 4 * time.Second}, releases(t, l, 8))
	})
}

func TestASlotPastTheDeadlineIsNotReserved(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		l := stopped(t, env, ratelimit.LeakyBucket(1, day, 10))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.NoError(t, l.Wait(ctx, "amy"))
		err := l.Wait(ctx, "amy")
		require.ErrorIs(t, err, ratelimit.ErrWaitTooLong)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, day, peek(t, l, "amy").RetryAfter)
	})
}

func TestTheQueueIsSharedBoundedAndNeverPolled(t *testing.T) {
	const queue, callers = 5, 12
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		limit := ratelimit.LeakyBucket(1, day, queue)
		client, proxy := env.FaultyClient(t)
		runs := countScripts(proxy)
		limiters := []*ratelimit.Limiter{open(t, client, strict, limit), open(t, env.Client(t), strict, limit)}
		require.NoError(t, limiters[1].Wait(t.Context(), "amy"))

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		results := make(chan error)
		for n := range callers {
			go func() { results <- limiters[n%2].Wait(ctx, "amy") }()
		}
		for range callers - queue {
			require.ErrorIs(t, redistest.Receive(t, results), ratelimit.ErrWaitTooLong)
		}
		assert.Equal(t, (queue+1)*day, peek(t, limiters[1], "amy").RetryAfter)
		assert.LessOrEqual(t, runs.Load(), int64(callers/2))
		cancel()
		for range queue {
			require.ErrorIs(t, redistest.Receive(t, results), context.Canceled)
		}
	})
}

func TestWaitPacesByTheServersOwnClock(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		l := open(t, env.Client(t), strict, ratelimit.LeakyBucket(50, time.Second, 20))
		times := releases(t, l, 11)
		require.Len(t, times, 11)
		assert.GreaterOrEqual(t, times[10], 200*time.Millisecond)
	})
}

func TestCloseWakesASleepingWaiter(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		l := open(t, client, strict, ratelimit.LeakyBucket(1, day, 1))
		require.NoError(t, l.Wait(t.Context(), "amy"))
		result := make(chan error)
		go func() { result <- l.Wait(t.Context(), "amy") }()
		synctest.Wait()
		require.NoError(t, client.Close())
		require.ErrorIs(t, <-result, redrally.ErrClosed)
	})
}

func TestAWaiterServedFromAShortBlockDoesNotSleep(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		l := open(t, client, blocksOf(10), ratelimit.LeakyBucket(1, time.Second, 0))
		for range 3 {
			assert.Equal(t, []time.Duration{0}, releases(t, l, 1))
			time.Sleep(time.Second)
		}
	})
}
