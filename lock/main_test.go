package lock_test

import (
	"cmp"
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"hold": holdInChild})
	redistest.Main(m)
}

const (
	name = "trade"
	// long is a lease that is neither renewed nor runs out unless a test moves the clock.
	long = time.Hour
	// placeLife is how long a waiter's place lasts under a long lease.
	placeLife = 10 * time.Second
)

// epoch is where a controlled clock starts.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// newLocker defaults to a long lease.
func newLocker(tb testing.TB, client *redrally.Client, cfg lock.Config) *lock.Locker {
	tb.Helper()
	cfg.Name, cfg.TTL = cmp.Or(cfg.Name, name), cmp.Or(cfg.TTL, long)
	locker, err := lock.New(client, cfg)
	require.NoError(tb, err)
	return locker
}

// process returns a Locker on a client of its own, as another process would have.
func process(tb testing.TB, env *redistest.Env) *lock.Locker {
	tb.Helper()
	return newLocker(tb, env.Client(tb), lock.Config{})
}

func newSemaphore(tb testing.TB, client *redrally.Client, limit int) *lock.Semaphore {
	tb.Helper()
	semaphore, err := lock.NewSemaphore(client, lock.SemaphoreConfig{Name: name, Limit: limit, TTL: long})
	require.NoError(tb, err)
	return semaphore
}

// granter is a Locker or a Semaphore.
type granter interface {
	Acquire(ctx context.Context, key string) (*lock.Lease, error)
	TryAcquire(ctx context.Context, key string) (*lock.Lease, error)
	Do(ctx context.Context, key string, fn func(context.Context, int64) error) error
	Status(ctx context.Context, key string) (lock.Status, error)
}

// take acquires a key that must be free.
func take(tb testing.TB, g granter, key string) *lock.Lease {
	tb.Helper()
	lease, err := g.TryAcquire(tb.Context(), key)
	require.NoError(tb, err)
	return lease
}

func release(tb testing.TB, lease *lock.Lease) {
	tb.Helper()
	require.NoError(tb, lease.Release(tb.Context()))
}

func requireHeld(tb testing.TB, g granter, key string) {
	tb.Helper()
	_, err := g.TryAcquire(tb.Context(), key)
	require.ErrorIs(tb, err, lock.ErrHeld)
}

func inspect(tb testing.TB, g granter, key string) lock.Status {
	tb.Helper()
	status, err := g.Status(tb.Context(), key)
	require.NoError(tb, err)
	return status
}

func awaitStatus(tb testing.TB, g granter, key string, held, waiters int) {
	tb.Helper()
	redistest.Eventually(tb, "the lock has the expected holders and waiters", func() bool {
		status := inspect(tb, g, key)
		return status.Holding == held && status.Waiting == waiters
	})
}

// attempt is the result of an Acquire.
type attempt struct {
	lease *lock.Lease
	err   error
}

func acquireAsync(ctx context.Context, g granter, key string) <-chan attempt {
	result := make(chan attempt, 1)
	go func() {
		lease, err := g.Acquire(ctx, key)
		result <- attempt{lease, err}
	}()
	return result
}

// queue starts an Acquire, and returns once it has its place.
func queue(ctx context.Context, tb testing.TB, g granter, key string) <-chan attempt {
	tb.Helper()
	before := inspect(tb, g, key)
	result := acquireAsync(ctx, g, key)
	awaitStatus(tb, g, key, before.Holding, before.Waiting+1)
	return result
}

func granted(tb testing.TB, result <-chan attempt) *lock.Lease {
	tb.Helper()
	got := redistest.Receive(tb, result)
	require.NoError(tb, got.err)
	return got.lease
}

func async(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}

func redisKey(env *redistest.Env, family *keys.Family, key string) string {
	return env.Keys.Key(family, name, key)
}

// memory is a stand-in for Redis. Under synctest it makes every timer exact.
type memory struct{ *inmemory.Server }

func newMemory(tb testing.TB) memory {
	tb.Helper()
	server, err := inmemory.Start()
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, server.Close()) })
	return memory{server}
}

func (m memory) client(tb testing.TB, options ...redistest.Option) *redrally.Client {
	tb.Helper()
	cfg := redrally.Config{Logger: slog.New(slog.DiscardHandler)}
	for _, option := range options {
		option(&cfg)
	}
	client, err := m.Client(cfg)
	require.NoError(tb, err)
	return client
}
