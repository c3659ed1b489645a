package ratelimit_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/ratelimit"
)

func TestTheLocalLimiterKeepsTheSamePromises(t *testing.T) {
	inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
		guilds := open(t, client, ratelimit.Config{LocalShare: 0.1}, ratelimit.TokenBucket(100, time.Hour, 100))
		perPlayer := ratelimit.TokenBucket(60, time.Hour, 50)
		server.SetAvailable(false)
		admitted(t, guilds, "opens the breaker", 3)

		a := guilds.WithMember("A", perPlayer)
		assert.Equal(t, 5, peek(t, a, "guild").Remaining)
		assert.Equal(t, 5, admitted(t, a, "guild", 8))
		assert.Equal(t, 5, admitted(t, guilds.WithMember("B", perPlayer), "guild", 5))
		assert.Equal(t, 10*time.Minute, take(t, a, "guild", 1).RetryAfter)
		time.Sleep(10*time.Minute - time.Millisecond)
		assert.Zero(t, admitted(t, a, "guild", 1))
		time.Sleep(time.Millisecond)
		assert.Equal(t, 1, admitted(t, a, "guild", 2))

		require.ErrorIs(t, a.Reset(t.Context(), "guild"), redrally.ErrUnavailable)
		assert.True(t, take(t, a, "guild", 20).Allowed, "a cost above the share passes a full bucket")
		assert.Equal(t, 160*time.Minute, take(t, a, "guild", 1).RetryAfter, "and is paid off in full")
	})
}

func TestTheLocalLimiterIsBounded(t *testing.T) {
	const capacity, keys = 50, 2000
	inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
		l := open(t, client, ratelimit.Config{LocalSize: capacity}, ratelimit.TokenBucket(1, year, 1))
		server.SetAvailable(false)
		for key := range keys {
			take(t, l, strconv.Itoa(key), 1)
		}
		synctest.Wait() // for the evictions
		remembered := 0
		for key := range keys {
			remembered += 1 - peek(t, l, strconv.Itoa(key)).Remaining
		}
		assert.Equal(t, capacity, remembered)
	})
}

// inOutage runs a test on each kind of window, with a share of 10 an hour.
func inOutage(t *testing.T, test func(t *testing.T, l *ratelimit.Limiter)) {
	t.Helper()
	for _, limit := range algorithms(40, time.Hour)[1:] {
		inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
			l := open(t, client, ratelimit.Config{LocalShare: 0.25, MaxWait: 2 * time.Hour}, limit)
			server.SetAvailable(false)
			admitted(t, l, "opens the breaker", 3)
			test(t, l)
		})
	}
}

func TestALocalWindowGivesNothingBackEarly(t *testing.T) {
	inOutage(t, func(t *testing.T, l *ratelimit.Limiter) {
		assert.Equal(t, 4, admitted(t, l, "amy", 4))
		time.Sleep(20 * time.Minute)
		assert.Equal(t, 6, admitted(t, l, "amy", 9))
		assert.Equal(t,
			ratelimit.Decision{Degraded: true, RetryAfter: 40 * time.Minute, Limit: l.Limits()[0], ResetAfter: time.Hour},
			take(t, l, "amy", 1))
		time.Sleep(40*time.Minute - time.Nanosecond)
		assert.Zero(t, admitted(t, l, "amy", 1))
		time.Sleep(time.Nanosecond)
		assert.Equal(t, 4, peek(t, l, "amy").Remaining)
		assert.Equal(t, 4, admitted(t, l, "amy", 9))

		assert.True(t, take(t, l, "bob", 25).Allowed, "a cost above the share passes an empty window")
		assert.Equal(t, 150*time.Minute, take(t, l, "bob", 1).RetryAfter, "and is paid off in full")
	})
}

func TestALocalWindowQueuesItsWaiters(t *testing.T) {
	inOutage(t, func(t *testing.T, l *ratelimit.Limiter) {
		admitted(t, l, "amy", 9)
		result := make(chan error)
		go func() { result <- l.WaitN(t.Context(), "amy", 2) }()
		synctest.Wait()
		d := take(t, l, "amy", 1)
		assert.Equal(t, time.Hour, d.RetryAfter, "Allow does not overtake")
		assert.Zero(t, d.Remaining)

		times := releases(t, l, 20)
		require.Len(t, times, 18)
		assert.Equal(t, []time.Duration{time.Hour, time.Hour, 2 * time.Hour, 2 * time.Hour},
			[]time.Duration{times[0], times[7], times[8], times[17]})
		require.NoError(t, <-result)
	})
}

func TestALocalWindowKeepsToItsShareOnRandomTimelines(t *testing.T) {
	const share, window, grain = 10, time.Hour, time.Hour / 8
	random := rand.New(rand.NewPCG(1, 0))
	inOutage(t, func(t *testing.T, l *ratelimit.Limiter) {
		var passed []time.Time // a time for each unit of cost
		inLast := func(span time.Duration) (n int) {
			for n < len(passed) && time.Since(passed[len(passed)-1-n]) < span {
				n++
			}
			return n
		}
		for range 150 {
			cost := 1 + random.IntN(3)
			if d := take(t, l, "amy", cost); !d.Allowed {
				require.Greater(t, inLast(window+grain)+cost, share, "refused with room to spare")
				time.Sleep(d.RetryAfter)
				require.True(t, take(t, l, "amy", cost).Allowed, "waiting RetryAfter is enough")
			}
			for range cost {
				passed = append(passed, time.Now())
			}
			require.LessOrEqual(t, inLast(window), share)
			time.Sleep(time.Duration(random.Int64N(int64(2 * grain))))
		}
	})
}
