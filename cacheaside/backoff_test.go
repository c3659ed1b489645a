package cacheaside_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
)

func TestFailingRefreshesBackOffForTheirKeyAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		c := open(t, client, config{TTL: time.Minute, StaleWhileRevalidate: time.Hour})
		get(t, c, "amy", 1)
		get(t, c, "bob", 1)
		time.Sleep(2 * time.Minute)

		var loads atomic.Int64
		for range 100 {
			expect(t, 1, start(t.Context(), c, "amy", func(context.Context) (int, error) {
				loads.Add(1)
				return 0, errSource
			}))
			time.Sleep(50 * time.Millisecond)
		}
		// The pauses are 0.1 to 0.2 s, 0.2 to 0.4 s and so on, and these hits took 5 s.
		assert.Contains(t, []int64{5, 6}, loads.Load())

		refreshed := func(key string) bool {
			get(t, c, key, 2)
			synctest.Wait()
			return get(t, c, key, 2) == 2
		}
		assert.True(t, refreshed("bob"))
		time.Sleep(10 * time.Second)
		assert.True(t, refreshed("amy"))
	})
}

func TestALoadInTheForegroundEndsTheBackoff(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		c := open(t, client, config{TTL: time.Second, Jitter: time.Nanosecond, StaleWhileRevalidate: time.Hour})
		get(t, c, "amy", 1)
		for range 8 { // which reaches the longest pause
			time.Sleep(10 * time.Second)
			expect(t, 1, start(t.Context(), c, "amy", fails(errSource)))
			synctest.Wait()
		}
		require.NoError(t, c.Invalidate(t.Context(), "amy"))
		get(t, c, "amy", 2)
		time.Sleep(time.Second)
		get(t, c, "amy", 3)
		synctest.Wait()
		assert.Equal(t, 3, get(t, c, "amy", 4))
	})
}
