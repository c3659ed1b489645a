package cacheaside_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"stampede": stampedeRole, "hang": hangRole})
	redistest.Main(m)
}

type (
	config = cacheaside.Config
	cache  = cacheaside.Cache[int]
	loader = func(context.Context) (int, error)
)

var (
	errSource = errors.New("the source is down")
	noon      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

// patient fills in a name, and times that a busy machine cannot use up.
func patient(cfg config) config {
	cfg.Name = "scores"
	for _, d := range []*time.Duration{&cfg.TTL, &cfg.NotFoundTTL, &cfg.Lease, &cfg.LoadTimeout, &cfg.LocalTTL} {
		if *d == 0 {
			*d = time.Hour
		}
	}
	return cfg
}

func openOf[V any](tb testing.TB, client *redrally.Client, cfg config) *cacheaside.Cache[V] {
	tb.Helper()
	c, err := cacheaside.New[V](client, patient(cfg))
	require.NoError(tb, err)
	return c
}

func open(tb testing.TB, client *redrally.Client, cfg config) *cache {
	tb.Helper()
	return openOf[int](tb, client, cfg)
}

func entryOf(env *redistest.Env, key string) string {
	return env.Keys.Key(keys.CacheEntry, "scores", key)
}

func returns[V any](value V) func(context.Context) (V, error) {
	return func(context.Context) (V, error) { return value, nil }
}

func fails(err error) loader {
	return func(context.Context) (int, error) { return 0, err }
}

// get returns what the cache has for key, or else loads ifMissing.
func get(tb testing.TB, c *cache, key string, ifMissing int) int {
	tb.Helper()
	value, err := c.Get(tb.Context(), key, returns(ifMissing))
	require.NoError(tb, err)
	return value
}

type result struct {
	value int
	err   error
}

func start(ctx context.Context, c *cache, key string, load loader) <-chan result {
	done := make(chan result, 1)
	go func() {
		value, err := c.Get(ctx, key, load)
		done <- result{value, err}
	}()
	return done
}

func expect(tb testing.TB, want int, from <-chan result) {
	tb.Helper()
	assert.Equal(tb, result{value: want}, redistest.Receive(tb, from))
}

// gate holds loaders in mid-load.
type gate struct {
	entered chan struct{}
	opened  chan struct{}
	open    func()
	calls   atomic.Int64
}

func newGate(tb testing.TB) *gate {
	tb.Helper()
	g := &gate{entered: make(chan struct{}, 1024), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	tb.Cleanup(g.open)
	return g
}

// before returns a loader that waits at the gate, deaf to its context, and then runs load.
func (g *gate) before(load loader) loader {
	return func(ctx context.Context) (int, error) {
		g.calls.Add(1)
		g.entered <- struct{}{}
		<-g.opened
		return load(ctx)
	}
}

// beforeAll is before for a loader of several keys, which gives each the same value.
func (g *gate) beforeAll(value int) func(context.Context, []string) (map[string]int, error) {
	return func(ctx context.Context, keys []string) (map[string]int, error) {
		loaded, err := g.before(returns(value))(ctx)
		values := map[string]int{}
		for _, key := range keys {
			values[key] = loaded
		}
		return values, err
	}
}

// startHeld starts a Get and returns once its loader is waiting at the gate.
func startHeld(tb testing.TB, c *cache, key string, load loader) (*gate, <-chan result) {
	tb.Helper()
	g := newGate(tb)
	done := start(tb.Context(), c, key, g.before(load))
	redistest.Receive(tb, g.entered)
	return g, done
}

func awaitCallers(tb testing.TB, c *cache, key string, n int) {
	tb.Helper()
	redistest.Eventually(tb, "the callers have joined the flight", func() bool { return c.Waiting(key) == n })
}

func awaitFlightEnd(tb testing.TB, c *cache, key string) {
	tb.Helper()
	redistest.Eventually(tb, "the flight has ended", func() bool { return c.Waiting(key) < 0 })
}

// awaitSubscriber returns once some process is listening for the end of key's lease.
func awaitSubscriber(tb testing.TB, env *redistest.Env, key string) {
	tb.Helper()
	channel := env.Keys.Key(keys.CacheWake, "scores", key)
	var listeners atomic.Int64
	count := func(ctx context.Context, node *redis.Client) error {
		counts, err := node.PubSubNumSub(ctx, channel).Result()
		listeners.Add(counts[channel])
		return err
	}
	redistest.Eventually(tb, "a waiter has subscribed", func() bool {
		switch admin := env.Admin.(type) {
		case *redis.ClusterClient:
			require.NoError(tb, admin.ForEachMaster(tb.Context(), count))
		case *redis.Client:
			require.NoError(tb, count(tb.Context(), admin))
		}
		return listeners.Load() > 0
	})
}

// slowTest marks a test that takes seconds: it runs beside the others, and not under -short.
func slowTest(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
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
