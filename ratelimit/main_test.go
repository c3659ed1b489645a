package ratelimit_test

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

func TestMain(m *testing.M) { redistest.Main(m) }

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// origin is a midnight, so every window that divides a day starts there.
var origin = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// algorithms returns each algorithm that has a quota, with that quota in a window.
func algorithms(quota int, window time.Duration) []ratelimit.Limit {
	return []ratelimit.Limit{
		ratelimit.TokenBucket(quota, window, quota),
		ratelimit.SlidingWindow(quota, window),
		ratelimit.SlidingLog(quota, window),
		ratelimit.FixedWindow(quota, window),
	}
}

func open(tb testing.TB, client *redrally.Client, cfg ratelimit.Config, limits ...ratelimit.Limit) *ratelimit.Limiter {
	tb.Helper()
	cfg.Name, cfg.Limits = "test", limits
	limiter, err := ratelimit.New(client, cfg)
	require.NoError(tb, err)
	return limiter
}

// strict keeps the local limiter from standing in for Redis unnoticed.
var strict = ratelimit.Config{OnOutage: ratelimit.FailClosed}

// stopped returns a strict limiter on a new client, with the scripts' clock at origin.
func stopped(t *testing.T, env *redistest.Env, limits ...ratelimit.Limit) *ratelimit.Limiter {
	t.Helper()
	env.SetTime(origin)
	return open(t, env.Client(t), strict, limits...)
}

func take(t *testing.T, l *ratelimit.Limiter, key string, cost int) ratelimit.Decision {
	t.Helper()
	d, err := l.AllowN(t.Context(), key, cost)
	require.NoError(t, err)
	return d
}

func peek(t *testing.T, l *ratelimit.Limiter, key string) ratelimit.Decision {
	t.Helper()
	d, err := l.Peek(t.Context(), key)
	require.NoError(t, err)
	return d
}

// admitted makes calls one after another and returns how many passed.
func admitted(t *testing.T, l *ratelimit.Limiter, key string, calls int) (passed int) {
	t.Helper()
	for range calls {
		if take(t, l, key, 1).Allowed {
			passed++
		}
	}
	return passed
}

// countScripts counts the script runs that pass through a proxy from now on.
func countScripts(proxy *faultproxy.Proxy) *atomic.Int64 {
	var count atomic.Int64
	proxy.DropReply(func(args []string) bool { // never matches
		if args[0] == "EVAL" {
			count.Add(1)
		}
		return false
	})
	return &count
}

// inBubble runs a test in which the process's clock is as controlled as the server's.
func inBubble(t *testing.T, test func(t *testing.T, server *inmemory.Server, client *redrally.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := inmemory.Start()
		require.NoError(t, err)
		defer server.Close()
		client, err := server.Client(redrally.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		test(t, server, client)
	})
}
