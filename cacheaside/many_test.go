package cacheaside_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/redistest"
)

// batchSource knows the keys that are numbers, and reports each call it gets.
type batchSource chan []string

func newBatchSource() batchSource { return make(batchSource, 100) }

func (s batchSource) load(_ context.Context, keys []string) (map[string]int, error) {
	s <- keys
	return valuesOf(keys), nil
}

func valuesOf(keys []string) map[string]int {
	values := map[string]int{}
	for _, key := range keys {
		if n, err := strconv.Atoi(key); err == nil {
			values[key] = n
		}
	}
	return values
}

func numbers(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	return keys
}

func getMany(tb testing.TB, c *cache, keys []string, source batchSource) map[string]int {
	tb.Helper()
	values, err := c.GetMany(tb.Context(), keys, source.load)
	assert.NoError(tb, err)
	return values
}

func TestGetManyLoadsItsMissesInOneCall(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c, source, keys := open(t, env.Client(t), config{}), newBatchSource(), numbers(100)
		getMany(t, c, keys[:70], source)
		assert.Equal(t, keys[:70], redistest.Receive(t, source))
		for range 2 {
			assert.Equal(t, valuesOf(keys), getMany(t, c, keys, source))
		}
		assert.Equal(t, keys[70:], redistest.Receive(t, source))
		assert.Equal(t, cacheaside.Stats{Hits: 170, Misses: 100, Loads: 2}, c.Stats())

		require.NoError(t, c.Invalidate(t.Context(), keys...))
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestGetManyAtItsLimit(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		c, source, keys := open(t, env.Client(t), config{}), newBatchSource(), numbers(10_000)
		assert.Equal(t, valuesOf(keys), getMany(t, c, keys, source))
		assert.Len(t, source, 1)
		assert.Len(t, env.AllKeys(t), len(keys))
		require.NoError(t, c.Invalidate(t.Context(), keys...))
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestGetManySkipsRepeatsAndRemembersWhatIsAbsent(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c, source := open(t, env.Client(t), config{}), newBatchSource()
		assert.Empty(t, getMany(t, c, nil, source))
		assert.Equal(t, map[string]int{"0": 0}, getMany(t, c, []string{"0", "ghost", "0"}, source))
		assert.Equal(t, []string{"0", "ghost"}, redistest.Receive(t, source))
		_, err := c.Get(t.Context(), "ghost", returns(1))
		require.ErrorIs(t, err, cacheaside.ErrNotFound)
	})
}

func TestGetManyReturnsWhatItHasWithTheError(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		get(t, c, "0", 5)
		for failure, want := range map[error]error{errSource: errSource, cacheaside.ErrNotFound: redrally.ErrInvalid} {
			values, err := c.GetMany(t.Context(), numbers(3), func(context.Context, []string) (map[string]int, error) {
				return map[string]int{"1": 1}, failure
			})
			require.ErrorIs(t, err, want)
			require.NotErrorIs(t, err, cacheaside.ErrNotFound)
			assert.Equal(t, map[string]int{"0": 5}, values)
			assert.Len(t, env.AllKeys(t), 1)
		}
	})
}

func TestGetManyLeavesOthersTheirLoads(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c, other, source := open(t, env.Client(t), config{}), open(t, env.Client(t), config{}), newBatchSource()
		here, _ := startHeld(t, c, "0", returns(10))
		elsewhere, _ := startHeld(t, other, "1", returns(11))
		doomed, _ := startHeld(t, other, "2", fails(errSource))

		done := make(chan map[string]int, 1)
		go func() { done <- getMany(t, c, numbers(5), source) }()
		assert.Equal(t, []string{"3", "4"}, redistest.Receive(t, source))
		doomed.open()
		assert.Equal(t, []string{"2"}, redistest.Receive(t, source))
		here.open()
		elsewhere.open()
		assert.Equal(t, map[string]int{"0": 10, "1": 11, "2": 2, "3": 3, "4": 4}, redistest.Receive(t, done))
	})
}

func TestAnInvalidationDuringABatchSpoilsOnlyItsKey(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		_, err := c.GetMany(t.Context(), numbers(2), func(ctx context.Context, keys []string) (map[string]int, error) {
			return valuesOf(keys), c.Invalidate(ctx, "0")
		})
		require.NoError(t, err)
		assert.Equal(t, 50, get(t, c, "0", 50))
		assert.Equal(t, 1, get(t, c, "1", 50))
	})
}

func TestGetManyRefreshesInOneCall(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c, source := openAtNoon(t, env, config{StaleWhileRevalidate: time.Hour}), newBatchSource()
		get(t, c, "7", 1)
		env.SetTime(expiry)
		assert.Equal(t, map[string]int{"amy": 1, "7": 1}, getMany(t, c, []string{"amy", "7"}, source))
		assert.Equal(t, []string{"amy", "7"}, redistest.Receive(t, source))
		awaitFlightEnd(t, c, "7")
		assert.Equal(t, map[string]int{"7": 7}, getMany(t, c, []string{"amy", "7"}, source))
	})
}
