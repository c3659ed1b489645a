package cacheaside_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAFailoverUndoesAnInvalidationThatDidNotWait(t *testing.T) {
	slowTest(t)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		c := open(t, env.Client(t), config{})
		get(t, c, "amy", 1)
		pair.Lag(t)
		require.NoError(t, c.Invalidate(t.Context(), "amy"))
		pair.Failover(t)
		assert.Equal(t, 1, get(t, open(t, env.Client(t), config{}), "amy", 2))
	})
}

func TestOnlyConfirmedWritesSucceedAndTheySurviveAFailover(t *testing.T) {
	slowTest(t)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		c := open(t, env.Client(t), config{WaitReplicas: 1})
		writes := map[string]func(key string) error{
			"invalidate": func(key string) error { return c.Invalidate(t.Context(), key) },
			"set":        func(key string) error { return c.Set(t.Context(), key, 2) },
			"versioned":  func(key string) error { return c.SetVersioned(t.Context(), key, 2, 7) },
		}
		for key, write := range writes {
			get(t, c, key, 1)
			require.NoError(t, write(key))
		}

		pair.Lag(t)
		env.CutWaits()
		assert.Equal(t, 3, get(t, c, "loaded", 3), "loads do not wait")
		var unconfirmed sync.WaitGroup
		for key, write := range writes {
			unconfirmed.Go(func() { assert.ErrorIs(t, write(key+" again"), redrally.ErrNotReplicated, key) })
		}
		unconfirmed.Wait()

		pair.Failover(t)
		reader := open(t, env.Client(t), config{})
		for key := range writes {
			assert.Equal(t, 2, get(t, reader, key, 2), key)
		}
	})
}

func TestAnUnconfirmedInvalidationOfManyKeysStillRemovesThemAllFromThePrimary(t *testing.T) {
	slowTest(t)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		// Each round's wait uses up most of a timeout, so the rounds cannot share one.
		c := open(t, env.Client(t, redistest.Timeout(8*time.Second)), config{WaitReplicas: 1})
		keys := make([]string, 1500) // more than one round
		for i := range keys {
			keys[i] = strconv.Itoa(i)
		}
		last := keys[len(keys)-1]
		get(t, c, last, 1)
		pair.Lag(t)
		require.ErrorIs(t, c.Invalidate(t.Context(), keys...), redrally.ErrNotReplicated)
		assert.Equal(t, 2, get(t, c, last, 2))
	})
}
