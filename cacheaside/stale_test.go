package cacheaside_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/redistest"
)

// expiry is when a value expires that was stored at noon by a cache from openAtNoon.
var expiry = noon.Add(time.Hour)

// openAtNoon returns a cache without jitter that holds 1 for "amy".
func openAtNoon(t *testing.T, env *redistest.Env, cfg config) *cache {
	t.Helper()
	env.SetTime(noon)
	cfg.Jitter = time.Nanosecond
	c := open(t, env.Client(t), cfg)
	get(t, c, "amy", 1)
	return c
}

func TestRefreshAheadReplacesAValueBeforeItExpires(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := openAtNoon(t, env, config{RefreshAhead: time.Minute})
		env.SetTime(expiry.Add(-time.Minute - time.Millisecond))
		assert.Equal(t, 1, get(t, c, "amy", 2))
		assert.Equal(t, -1, c.Waiting("amy"), "it is too early for a refresh")

		env.SetTime(expiry.Add(-time.Minute))
		paused, hit := startHeld(t, c, "amy", returns(3))
		expect(t, 1, hit)
		other := open(t, env.Client(t), config{RefreshAhead: time.Minute})
		assert.Equal(t, 1, get(t, c, "amy", 4))
		assert.Equal(t, 1, get(t, other, "amy", 4))
		paused.open()
		awaitFlightEnd(t, c, "amy")
		awaitFlightEnd(t, other, "amy")
		assert.Equal(t, 3, get(t, c, "amy", 5))
		assert.Equal(t, cacheaside.Stats{Hits: 4, Misses: 1, Loads: 2}, c.Stats())
		assert.Zero(t, other.Stats().Loads)
	})
}

func TestStaleWhileRevalidateKeepsToItsBound(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := openAtNoon(t, env, config{StaleWhileRevalidate: time.Minute, StaleIfError: time.Hour})
		get(t, c, "bob", 1)
		env.SetTime(expiry.Add(time.Minute - time.Millisecond))
		assert.Equal(t, 1, get(t, c, "amy", 2))
		awaitFlightEnd(t, c, "amy")
		assert.Equal(t, 2, get(t, c, "amy", 3))

		env.SetTime(expiry.Add(time.Minute))
		assert.Equal(t, 2, get(t, c, "bob", 2))
		assert.EqualValues(t, 1, c.Stats().Stale)
	})
}

func TestStaleIfErrorKeepsToItsBound(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		openAtNoon(t, env, config{StaleIfError: time.Hour})
		c := open(t, env.Client(t), config{StaleIfError: time.Minute})
		env.SetTime(expiry.Add(time.Minute - time.Millisecond))
		expect(t, 1, start(t.Context(), c, "amy", fails(errSource)))
		assert.Equal(t, cacheaside.Stats{Stale: 1, Loads: 1, LoadErrors: 1}, c.Stats())

		paused, slow := startHeld(t, c, "amy", fails(errSource))
		env.SetTime(expiry.Add(time.Minute))
		paused.open()
		require.ErrorIs(t, redistest.Receive(t, slow).err, errSource, "the bound passed during the load")
	})
}

func TestALoaderWhoseOwnClientIsClosedFailsLikeAnyOther(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c, closed := openAtNoon(t, env, config{StaleIfError: time.Hour}), env.Client(t)
		source := open(t, closed, config{})
		require.NoError(t, closed.Close())
		env.SetTime(expiry)
		expect(t, 1, start(t.Context(), c, "amy", func(ctx context.Context) (int, error) {
			return source.Get(ctx, "bob", returns(2))
		}))
		assert.EqualValues(t, 1, c.Stats().LoadErrors)
	})
}

func TestAProcessThatAllowsNothingStaleGetsNothingStale(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		openAtNoon(t, env, config{StaleWhileRevalidate: time.Hour})
		strict := open(t, env.Client(t), config{})
		assert.Equal(t, 1, get(t, strict, "amy", 2))
		env.SetTime(expiry)
		_, err := strict.Get(t.Context(), "amy", fails(errSource))
		require.ErrorIs(t, err, errSource)
	})
}

func TestAnInvalidatedValueIsNeverServedStale(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := openAtNoon(t, env, config{StaleIfError: time.Hour})
		env.SetTime(expiry)
		paused, slow := startHeld(t, c, "amy", fails(errSource))
		require.NoError(t, c.Invalidate(t.Context(), "amy"))
		paused.open()
		require.ErrorIs(t, redistest.Receive(t, slow).err, errSource)
	})
}

func TestARefreshCannotUndoAnInvalidation(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := openAtNoon(t, env, config{StaleWhileRevalidate: time.Hour})
		env.SetTime(expiry)
		paused, stale := startHeld(t, c, "amy", returns(100))
		expect(t, 1, stale)
		require.NoError(t, open(t, env.Client(t), config{}).Invalidate(t.Context(), "amy"))
		paused.open()
		awaitFlightEnd(t, c, "amy")
		assert.Equal(t, 50, get(t, c, "amy", 50))
	})
}

func TestARefreshThatFailsKeepsTheValueAndOneThatFindsNothingDoesNot(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := openAtNoon(t, env, config{StaleWhileRevalidate: time.Hour})
		env.SetTime(expiry)
		expect(t, 1, start(t.Context(), c, "amy", fails(errSource)))
		awaitFlightEnd(t, c, "amy")
		expect(t, 1, start(t.Context(), c, "amy", fails(cacheaside.ErrNotFound)))
		redistest.Eventually(t, "the second refresh has been made", func() bool {
			_, err := c.Get(t.Context(), "amy", fails(cacheaside.ErrNotFound))
			return err != nil
		})
		_, err := c.Get(t.Context(), "amy", returns(2))
		require.ErrorIs(t, err, cacheaside.ErrNotFound)
	})
}

func TestRefreshesAreCapped(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c := openAtNoon(t, env, config{StaleWhileRevalidate: time.Hour, MaxLoads: 1})
		get(t, c, "bob", 1)
		env.SetTime(expiry)
		paused, _ := startHeld(t, c, "amy", returns(2))
		assert.Equal(t, 1, get(t, c, "bob", 2))
		assert.Equal(t, -1, c.Waiting("bob"))
		paused.open()
		redistest.Eventually(t, "a later hit refreshes it", func() bool { return get(t, c, "bob", 3) == 3 })
	})
}
