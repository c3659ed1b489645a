package redistest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/internal/engine/core"
	"github.com/redrally/redrally/internal/engine/memredis"
	"github.com/redrally/redrally/internal/engine/transport"
)

// Bubble is a Redis in memory for a test under testing/synctest, where a slow link takes
// an exact time and no real one.
type Bubble struct{ server *memredis.Server }

// NewBubble must be called inside the test's bubble.
func NewBubble(tb testing.TB) Bubble {
	tb.Helper()
	b := Bubble{memredis.New()}
	tb.Cleanup(b.server.Close)
	return b
}

// Client returns a new Client, and the link that all its connections use.
func (b Bubble) Client(tb testing.TB, options ...Option) (*redrally.Client, *BubbleLink) {
	tb.Helper()
	link := &BubbleLink{}
	rdb := redis.NewClient(&redis.Options{
		Addr: "127.0.0.1:0", Protocol: 2, DisableIdentity: true, PoolSize: 1024,
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			conn, err := b.server.Dial()
			if err != nil {
				return nil, err
			}
			return &bubbleConn{Conn: conn, link: link}, nil
		},
	})
	client, err := goredisdriver.New(rdb, config("", options))
	require.NoError(tb, err)
	tb.Cleanup(func() {
		link.Freeze(false)
		link.DelayReplies(0, "")
		assert.NoError(tb, client.Close())
		assert.NoError(tb, rdb.Close())
		time.Sleep(time.Minute) // for the replies that are still delayed
	})
	return client, link
}

// BubbleLink is the network between one Client and a [Bubble].
type BubbleLink struct {
	mu      sync.Mutex
	frozen  bool
	delay   time.Duration
	delayed []byte
	sent    []byte
}

// Freeze loses every request from now on, or ends that.
func (l *BubbleLink) Freeze(frozen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frozen = frozen
}

// DelayReplies lets the requests that contain text run at once, and holds their replies for d.
func (l *BubbleLink) DelayReplies(d time.Duration, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay, l.delayed = d, []byte(text)
}

// Jam fills the client's lane for small requests with ones that are answered after d, which
// must be under a minute. Unlike [Env.Jam], it may overlap urgent requests.
func (l *BubbleLink) Jam(client *redrally.Client, d time.Duration) {
	l.DelayReplies(d, "jam")
	t := (*core.Client[redrally.Observer])(client).Engine().Transport
	for range 2 * t.MaxBatches() {
		go func() {
			_, _ = t.Do(context.Background(), transport.Command(transport.Repeatable, "jam", "EXISTS", "jam"))
		}()
		time.Sleep(10 * time.Millisecond)
	}
}

// Count returns how often text has occurred in the requests that reached Redis.
func (l *BubbleLink) Count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Count(l.sent, []byte(text))
}

type bubbleConn struct {
	net.Conn
	link  *BubbleLink
	delay atomic.Int64 // of the next reply
}

func (c *bubbleConn) Write(request []byte) (int, error) {
	l := c.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.frozen {
		return len(request), nil
	}
	l.sent = append(l.sent, request...)
	if bytes.Contains(request, l.delayed) {
		c.delay.Store(int64(l.delay))
	}
	return c.Conn.Write(request)
}

func (c *bubbleConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	time.Sleep(time.Duration(c.delay.Swap(0)))
	return n, err
}
