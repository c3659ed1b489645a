//go:build soak

package soak_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/ratelimit"
)

// regulars is how many players a pattern gets if it is meant to keep them all.
const regulars = 100

// submissions gives new matches to a permanent board, and new players to short seasons.
func submissions(t *testing.T, a app) step {
	board, err := leaderboard.New(a.client, leaderboard.Config{Name: "all-time", DedupWindow: retention})
	require.NoError(t, err)
	seasons, err := leaderboard.NewSeasons(a.client, leaderboard.SeasonsConfig{
		Board:  leaderboard.Config{Name: "sprint"},
		Period: leaderboard.Every(2*time.Second, time.Unix(0, 0)), Grace: 2 * retention, Retention: time.Second,
	})
	require.NoError(t, err)
	background(t, func(ctx context.Context) error { return seasons.Run(ctx, nil) })
	return func(ctx context.Context, n turn) error {
		match := func(player turn) leaderboard.Match {
			return leaderboard.Match{ID: n.id(), At: time.Now(), Results: []leaderboard.Result{{Player: player.id(), Score: 1}}}
		}
		return errors.Join(
			errorOf(seasons.Submit(ctx, match(n))),
			errorOf(board.Submit(ctx, match(n%regulars))),
			errorOf(board.Around(ctx, (n%regulars).id(), 2)),
		)
	}
}

// cachedReads has two servers miss one key together, and then takes one of the other paths.
func cachedReads(t *testing.T, a app) step {
	cfg := cacheaside.Config{Name: "profiles", TTL: retention, LocalSize: 100}
	cache, err := cacheaside.New[string](a.client, cfg)
	require.NoError(t, err)
	peer, err := cacheaside.New[string](a.peer, cfg)
	require.NoError(t, err)
	return func(ctx context.Context, n turn) error {
		get := func(from *cacheaside.Cache[string]) error {
			value, err := from.Get(ctx, n.id(), func(context.Context) (string, error) {
				time.Sleep(5 * time.Millisecond) // so that the other has to wait
				return n.id(), nil
			})
			return errors.Join(err, expect("the value", value, n.id()))
		}
		other := make(chan error, 1)
		go func() { other <- get(peer) }()
		if err := errors.Join(get(cache), <-other); err != nil {
			return err
		}
		switch n % 3 {
		case 0:
			return cache.Invalidate(ctx, n.id())
		case 1:
			return cache.SetVersioned(ctx, n.id(), "new", 1)
		}
		return errorOf(cache.GetMany(ctx, []string{n.id(), n.id() + "-absent"},
			func(context.Context, []string) (map[string]string, error) { return nil, nil }))
	}
}

// decisions charges a new key under every algorithm, in Redis and through blocks.
func decisions(t *testing.T, a app) step {
	exact, err := ratelimit.New(a.client, ratelimit.Config{Name: "exact", Limits: []ratelimit.Limit{
		ratelimit.TokenBucket(5, time.Second, 5), ratelimit.FixedWindow(5, time.Second),
		ratelimit.SlidingWindow(5, time.Second), ratelimit.SlidingLog(5, time.Second),
	}})
	require.NoError(t, err)
	hybrid, err := ratelimit.New(a.client, ratelimit.Config{
		Name: "hybrid", Limits: []ratelimit.Limit{ratelimit.TokenBucket(50, time.Second, 50)},
		Hybrid: ratelimit.Hybrid{BlockSize: 10}, LocalSize: 100,
	})
	require.NoError(t, err)
	return func(ctx context.Context, n turn) error {
		return errors.Join(
			admit(ctx, exact.WithMember(n.id(), ratelimit.SlidingLog(1, time.Second)), n.id()),
			admit(ctx, hybrid, n.id()),
			exact.WithLimits(ratelimit.LeakyBucket(100, time.Second, 5)).Wait(ctx, n.id()),
		)
	}
}

func admit(ctx context.Context, limiter *ratelimit.Limiter, key string) error {
	d, err := limiter.Allow(ctx, key)
	return errors.Join(err, expect("Allowed", d.Allowed, true), expect("Degraded", d.Degraded, false))
}

// handOvers has a second server wait for a new lock, and be served or give up.
func handOvers(t *testing.T, a app) step {
	cfg := lock.Config{Name: "trade", TTL: 2 * retention}
	locker, err := lock.New(a.client, cfg)
	require.NoError(t, err)
	peer, err := lock.New(a.peer, cfg)
	require.NoError(t, err)
	permits, err := lock.NewSemaphore(a.client, lock.SemaphoreConfig{Name: "dungeon", Limit: 2, TTL: cfg.TTL})
	require.NoError(t, err)
	return func(ctx context.Context, n turn) error {
		lease, err := locker.AcquireAll(ctx, n.id(), n.id()+"-partner")
		if err != nil {
			return err
		}
		waiting, giveUp := context.WithCancel(ctx)
		defer giveUp()
		waited := make(chan error, 1)
		go func() { waited <- peer.Do(waiting, n.id(), nothing) }()
		time.Sleep(5 * time.Millisecond) // for the waiter to queue
		if n.every(4) {
			giveUp()
			if err := <-waited; !errors.Is(err, context.Canceled) {
				return errors.Join(errors.New("the waiter did not give up"), err)
			}
			return lease.Release(ctx)
		}
		return errors.Join(lease.Release(ctx), <-waited, permits.Do(ctx, n.id(), nothing))
	}
}

func nothing(context.Context, int64) error { return nil }

// mints leases a node number for each ID, and fetches a block for every other number.
func mints(t *testing.T, a app) step {
	require.NoError(t, idgen.CreateSequence(t.Context(), a.client, "guild", 1))
	sequence, err := idgen.NewSequence(a.client, idgen.SequenceConfig{Name: "guild", BlockSize: 2})
	require.NoError(t, err)
	return func(ctx context.Context, _ turn) error {
		generator, err := idgen.LeaseSnowflake(ctx, a.client, idgen.Config{Name: "match", Reserve: retention})
		if err != nil {
			return err
		}
		return errors.Join(errorOf(generator.Next()), generator.Close(), errorOf(sequence.Next(ctx)))
	}
}

// tenants makes patterns for a new tenant, uses them once and drops them.
func tenants(_ *testing.T, a app) step {
	return func(ctx context.Context, n turn) error {
		view := a.client.WithPrefix(n.id())
		cache, cacheErr := cacheaside.New[string](view, cacheaside.Config{Name: "profiles", TTL: retention})
		locker, lockErr := lock.New(view, lock.Config{Name: "trade", TTL: 2 * retention})
		limiter, limitErr := ratelimit.New(view, ratelimit.Config{
			Name: "api", Limits: []ratelimit.Limit{ratelimit.FixedWindow(5, time.Second)},
		})
		if err := errors.Join(cacheErr, lockErr, limitErr); err != nil {
			return fmt.Errorf("setting a tenant up: %w", err)
		}
		return errors.Join(
			errorOf(cache.Get(ctx, "key", func(context.Context) (string, error) { return "value", nil })),
			locker.Do(ctx, "key", nothing),
			admit(ctx, limiter, "key"),
		)
	}
}
