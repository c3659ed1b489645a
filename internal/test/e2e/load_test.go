package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/ratelimit"
)

// In these tests the link sets the capacity, so that it is the same on every machine.
// benchmarks/network loads Redis's processor instead, and measures the times.

// bothDrivers is one server, since its link is the subject.
var bothDrivers = []redistest.Target{
	{Server: redistest.Standalone, Driver: redistest.GoRedis}, {Server: redistest.Standalone, Driver: redistest.Rueidis},
}

var defaultTimeout = redistest.Timeout(2 * time.Second)

// offer starts calls at a steady rate, whatever becomes of them, and waits for them all.
func offer(perSecond int, length time.Duration, call func(n int)) {
	var calls sync.WaitGroup
	start := time.Now()
	for n := range perSecond * int(length/time.Second) {
		time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
		calls.Go(func() { call(n) })
	}
	calls.Wait()
}

func hold(t *testing.T, client *redrally.Client, cfg lock.Config, count int) (leases []*lock.Lease) {
	t.Helper()
	locker, err := lock.New(client, cfg)
	require.NoError(t, err)
	for n := range count {
		lease, err := locker.TryAcquire(t.Context(), strconv.Itoa(n))
		require.NoError(t, err)
		leases = append(leases, lease)
	}
	return leases
}

// filledCache has count keys, and a loader that counts its calls.
type filledCache struct {
	*cacheaside.Cache[string]
	keys  []string
	loads atomic.Int64
}

func openCache(t *testing.T, client *redrally.Client, count int) *filledCache {
	t.Helper()
	cache, err := cacheaside.New[string](client, cacheaside.Config{Name: "values", TTL: time.Hour})
	require.NoError(t, err)
	c := &filledCache{Cache: cache}
	for n := range count {
		c.keys = append(c.keys, strconv.Itoa(n))
	}
	return c
}

func fillCache(t *testing.T, client *redrally.Client, count, size int) *filledCache {
	t.Helper()
	c := openCache(t, client, count)
	for _, key := range c.keys {
		require.NoError(t, c.Set(t.Context(), key, strings.Repeat("x", size)))
	}
	return c
}

func (c *filledCache) load(context.Context) (string, error) {
	c.loads.Add(1)
	return "", nil
}

func (c *filledCache) getAll(ctx context.Context) (map[string]string, error) {
	return c.GetMany(ctx, c.keys, func(context.Context, []string) (map[string]string, error) {
		c.loads.Add(1)
		return map[string]string{}, nil
	})
}

func TestAFloodOfMatchesIsShedAndCostsNoLock(t *testing.T) {
	redistest.Slow(t)
	redistest.RunOn(t, bothDrivers, func(t *testing.T, env *redistest.Env) {
		var queued, refusals atomic.Int64
		client, proxy := env.FaultyClient(t, defaultTimeout, redistest.Observe(redrally.Observer{
			End: func(_ context.Context, _ redrally.Operation, outcome redrally.Outcome) {
				if queued.Add(int64(outcome.Queued)); outcome.Status == "overloaded" {
					refusals.Add(1)
				}
			},
		}))
		board, err := leaderboard.New(client, leaderboard.Config{Name: "season"})
		require.NoError(t, err)
		results := make([]leaderboard.Result, 100)
		for i := range results {
			results[i] = leaderboard.Result{Player: fmt.Sprintf("%040d", i), Score: 1}
		}
		_, err = board.Submit(t.Context(), leaderboard.Match{ID: "loads the script", Results: results[1:]})
		require.NoError(t, err)
		lease := hold(t, client, lock.Config{Name: "season", TTL: 3 * time.Second}, 1)[0]
		proxy.Limit(200_000) // about 20 of these matches a second

		const rate, seconds = 80, 6
		var counted [seconds]atomic.Int64
		var refused, total atomic.Int64
		offer(rate, seconds*time.Second, func(n int) {
			_, err := board.Submit(t.Context(), leaderboard.Match{ID: strconv.Itoa(n), Results: results})
			if errors.Is(err, redrally.ErrOverloaded) {
				refused.Add(1)
			} else if assert.NoError(t, err) {
				counted[n/rate].Add(1)
				total.Add(1)
			}
		})

		require.NoError(t, lease.Context().Err())
		assert.Positive(t, counted[seconds-1].Load(), "successes go on to the end")
		assert.Greater(t, refused.Load(), int64(rate*seconds/3))
		assert.Equal(t, refused.Load(), refusals.Load())
		assert.Positive(t, queued.Load())
		entry, err := board.Get(t.Context(), results[0].Player)
		require.NoError(t, err)
		assert.EqualValues(t, total.Load(), entry.Score, "what was refused was not sent")
	})
}

func TestAFloodOfReadsReachesNeitherTheSourceNorPastALimiter(t *testing.T) {
	redistest.Slow(t)
	redistest.RunOn(t, bothDrivers, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, proxy := env.FaultyClient(t, defaultTimeout, log.Attach)
		cache := fillCache(t, client, 100, 1000)
		const quota = 20
		limiter, err := ratelimit.New(client, ratelimit.Config{
			Name: "api", Limits: []ratelimit.Limit{ratelimit.SlidingLog(quota, time.Hour)}, OnOutage: ratelimit.FailOpen,
		})
		require.NoError(t, err)
		proxy.Limit(100_000) // about 90 values a second

		var allowed, refused atomic.Int64
		offer(300, 4*time.Second, func(n int) {
			if _, err := cache.Get(t.Context(), cache.keys[n%len(cache.keys)], cache.load); err != nil {
				assert.ErrorIs(t, err, redrally.ErrOverloaded)
				refused.Add(1)
			}
			if decision, _ := limiter.Allow(t.Context(), "bot"); decision.Allowed {
				allowed.Add(1)
			}
		})
		assert.Positive(t, refused.Load())
		assert.Zero(t, cache.loads.Load())
		assert.LessOrEqual(t, allowed.Load(), int64(quota))
		assert.NotContains(t, log.String(), "Redis is failing", "the breaker stays closed")
	})
}

func TestAFloodOfMissesIsShedAndCostsNoLock(t *testing.T) {
	redistest.Slow(t)
	redistest.RunOn(t, bothDrivers, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, proxy := env.FaultyClient(t, defaultTimeout, log.Attach)
		cache := openCache(t, client, 0)
		lease := hold(t, client, lock.Config{Name: "season", TTL: 3 * time.Second}, 1)[0]
		proxy.Limit(200_000) // about 27 values a second

		const rate, seconds = 100, 6
		var loads atomic.Int64
		offer(rate, seconds*time.Second, func(n int) {
			_, err := cache.Get(t.Context(), strconv.Itoa(n), func(context.Context) (string, error) {
				loads.Add(1)
				return strings.Repeat("x", 7000), nil
			})
			if err != nil {
				assert.ErrorIs(t, err, redrally.ErrOverloaded)
			}
		})
		require.NoError(t, lease.Context().Err())
		assert.Less(t, loads.Load(), int64(rate*seconds*2/3))
		assert.NotContains(t, log.String(), "Redis is failing", "the breaker stays closed")
	})
}

func TestALongLinkIsNoOutage(t *testing.T) {
	redistest.Slow(t)
	redistest.RunOn(t, bothDrivers, func(t *testing.T, env *redistest.Env) {
		fillCache(t, env.Client(t), 100, 10)
		client, proxy := env.FaultyClient(t, redistest.Timeout(5*time.Second))
		proxy.Delay(250 * time.Millisecond)
		cache := openCache(t, client, 100)
		const rate, seconds = 32, 5 // 800 keys in each round trip
		offer(rate, seconds*time.Second, func(int) {
			// Under the race detector this can be more than the process itself can do.
			if values, err := cache.getAll(t.Context()); !errors.Is(err, redrally.ErrOverloaded) {
				assert.NoError(t, err)
				assert.Len(t, values, len(cache.keys))
			}
		})
		assert.Greater(t, cache.Stats().Hits, int64(rate*seconds*len(cache.keys)/2))
		assert.Zero(t, cache.Stats().Degraded)
		assert.Zero(t, cache.loads.Load())
	})
}

func TestManyLargeValuesAllComeFromTheCache(t *testing.T) {
	redistest.Slow(t)
	redistest.RunOn(t, bothDrivers, func(t *testing.T, env *redistest.Env) {
		const count, size = 300, 64 << 10
		fillCache(t, env.Client(t), count, size)
		client, proxy := env.FaultyClient(t, defaultTimeout)
		proxy.Limit(6 << 20) // they take over three seconds
		cache := openCache(t, client, count)
		_, err := cache.Get(t.Context(), "small", func(context.Context) (string, error) { return "", nil })
		require.NoError(t, err)
		values, err := cache.getAll(t.Context())
		require.NoError(t, err)
		assert.Equal(t, count, len(values)) //nolint:testifylint // Len would print them
		assert.Zero(t, cache.loads.Load())
	})
}

func TestLargeValuesHoldUpNoSmallCall(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		env.AwaitSlotMap(t, client)
		cache := fillCache(t, client, 40, 100<<10)
		limiter, err := ratelimit.New(client, ratelimit.Config{
			Name: "api", Limits: []ratelimit.Limit{ratelimit.FixedWindow(100, time.Hour)}, OnOutage: ratelimit.FailClosed,
		})
		require.NoError(t, err)

		// No value arrives until the limiter has answered.
		var held []*faultproxy.Fault
		var readers sync.WaitGroup
		defer func() {
			for _, fault := range held {
				fault.LetGo()
			}
			readers.Wait()
			assert.Zero(t, cache.loads.Load())
		}()
		for _, key := range cache.keys {
			held = append(held, proxy.HoldReply(faultproxy.Command("HMGET")))
			readers.Go(func() {
				_, err := cache.Get(t.Context(), key, cache.load)
				assert.NoError(t, err)
			})
		}
		held[0].Wait(t)
		for n := range 20 {
			decision, err := limiter.Allow(t.Context(), strconv.Itoa(n))
			require.NoError(t, err)
			require.True(t, decision.Allowed)
		}
	})
}
