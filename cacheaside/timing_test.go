package cacheaside_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/redistest"
)

// The tests in this file run on synctest's clock, so they can state exact times.

func TestALeaseIsKeptThroughSlowRepliesAnOutageAndLateCallers(t *testing.T) {
	const lease = 3 * time.Second
	synctest.Test(t, func(t *testing.T) {
		server := redistest.NewBubble(t)
		client, link := server.Client(t, redistest.Timeout(lease/3))
		holder, source := open(t, client, config{Lease: lease}), newGate(t)
		go holder.GetMany(t.Context(), []string{"amy", "bob"}, source.beforeAll(1)) //nolint:errcheck // the waiter checks the result
		redistest.Receive(t, source.entered)
		other, _ := server.Client(t)
		waiter := start(t.Context(), open(t, other, config{}), "amy", returns(2))

		link.DelayReplies(lease/4, "amy")
		time.Sleep(2 * lease)
		link.DelayReplies(0, "")
		for range 20 { // each makes the holder check bob's lease, which must not put off amy's
			start(t.Context(), holder, "bob", returns(3))
			time.Sleep(lease / 14)
		}
		link.Freeze(true)
		time.Sleep(lease / 4)
		link.Freeze(false)
		time.Sleep(lease)
		source.open()
		expect(t, 1, waiter)
	})
}

func TestAWaiterDoesNotWaitForEver(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		startHeld(t, open(t, client, config{}), "amy", returns(1))
		c, began := open(t, client, config{LoadTimeout: 5 * time.Second, Lease: time.Second}), time.Now()
		expect(t, 2, start(t.Context(), c, "amy", returns(2)))
		assert.Equal(t, 6*time.Second, time.Since(began))
		assert.EqualValues(t, 1, c.Stats().Degraded)
	})
}

func TestASlowReplyDoesNotLengthenALocalCopysLife(t *testing.T) {
	const ttl = time.Minute
	for name, stored := range map[string]bool{"of a read": true, "of a store": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, link := redistest.NewBubble(t).Client(t)
				c := openLocal(t, client, config{TTL: ttl, Jitter: time.Nanosecond, LocalSize: 10})
				if stored {
					require.NoError(t, c.Set(t.Context(), "amy", 1))
					synctest.Wait()
					link.DelayReplies(time.Second, "amy")
				} else {
					link.DelayReplies(time.Second, "\r\n=1\r\n")
				}
				expires := time.Now().Add(ttl)
				assert.Equal(t, 1, get(t, c, "amy", 1))
				time.Sleep(time.Until(expires) - 2*time.Millisecond)
				assert.Equal(t, 1, get(t, c, "amy", 2))
				assert.EqualValues(t, 1, c.Stats().LocalHits)
				time.Sleep(2 * time.Millisecond)
				assert.Equal(t, 2, get(t, c, "amy", 2))
			})
		})
	}
}
