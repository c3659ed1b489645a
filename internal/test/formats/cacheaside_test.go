package formats_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/redistest"
)

var errSourceDown = errors.New("the source is down")

func down[V any](context.Context) (zero V, _ error) { return zero, errSourceDown }

func cache[V any](t *testing.T, f *fixture, cfg cacheaside.Config) *cacheaside.Cache[V] {
	t.Helper()
	cfg.TTL, cfg.NotFoundTTL, cfg.Lease, cfg.LoadTimeout = time.Hour, time.Hour, time.Minute, time.Hour
	return of(cacheaside.New[V](f.client, cfg)).must(t)
}

// caches are two schemas of one cache, and one that keeps expired values.
type caches struct {
	profiles *cacheaside.Cache[profile]
	blobs    *cacheaside.Cache[[]byte]
	lasting  *cacheaside.Cache[string]
}

func openCaches(t *testing.T, f *fixture) caches {
	t.Helper()
	return caches{
		profiles: cache[profile](t, f, cacheaside.Config{Name: "profiles"}),
		blobs:    cache[[]byte](t, f, cacheaside.Config{Name: "profiles", Schema: 2}),
		lasting:  cache[string](t, f, cacheaside.Config{Name: "motd", StaleIfError: day}),
	}
}

func storeCaches(t *testing.T, f *fixture) {
	ctx, c := t.Context(), openCaches(t, f)
	of(c.profiles.Get(ctx, odd, func(context.Context) (profile, error) { return profile{odd, 7}, nil })).must(t)
	of(c.blobs.Get(ctx, odd, func(context.Context) ([]byte, error) { return []byte{0, 0xff, '-'}, nil })).must(t)
	_, err := c.profiles.Get(ctx, "nobody", func(context.Context) (profile, error) { return profile{}, cacheaside.ErrNotFound })
	require.ErrorIs(t, err, cacheaside.ErrNotFound)
	require.NoError(t, c.profiles.SetVersioned(ctx, "versioned", profile{Coins: 1}, 1<<60+5))
	require.NoError(t, c.lasting.Set(ctx, "today", odd))

	loading := make(chan struct{})
	background(t, func(test context.Context) {
		_, _ = c.profiles.Get(test, "leased", func(context.Context) (profile, error) {
			close(loading)
			<-test.Done()
			return profile{}, errSourceDown
		})
	})
	redistest.Receive(t, loading)
}

func useCaches(t *testing.T, f *fixture) {
	ctx, c := t.Context(), openCaches(t, f)
	of(c.profiles.Get(ctx, odd, down)).expect(f, "a struct")
	of(c.blobs.Get(ctx, odd, down)).expect(f, "bytes of another schema")
	of(c.lasting.Get(ctx, "today", down)).expect(f, "a string")
	require.ErrorIs(t, of(c.profiles.Get(ctx, "nobody", down)).err, cacheaside.ErrNotFound)

	require.NoError(t, c.profiles.SetVersioned(ctx, "versioned", profile{Coins: 2}, 1<<60+4))
	of(c.profiles.Get(ctx, "versioned", down)).expect(f, "after an older version")
	require.NoError(t, c.profiles.SetVersioned(ctx, "versioned", profile{Coins: 3}, 1<<60+6))
	of(c.profiles.Get(ctx, "versioned", down)).expect(f, "after a newer version")
	require.NoError(t, c.profiles.Invalidate(ctx, odd))
	require.ErrorIs(t, of(c.blobs.Get(ctx, odd, down)).err, errSourceDown)

	brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, of(c.profiles.Get(brief, "leased", down)).err, context.DeadlineExceeded, "it waits for the stored lease")
	f.at(2 * time.Hour)
	require.ErrorIs(t, of(c.profiles.Get(ctx, "leased", down)).err, errSourceDown)
	of(c.lasting.Get(ctx, "today", down)).expect(f, "an expired string")
	of(c.lasting.Get(ctx, "today", func(context.Context) (string, error) { return "new", nil })).expect(f, "loaded again")
}
