package cacheaside_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
)

func TestASlowReaderCannotUndoASet(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		paused, slow := startHeld(t, c, "amy", returns(100))
		require.NoError(t, c.Set(t.Context(), "amy", 50))
		paused.open()
		expect(t, 100, slow)
		assert.Equal(t, 50, get(t, c, "amy", 0))
	})
}

func TestVersionsAreComparedExactly(t *testing.T) {
	versions := []int64{math.MinInt64, -1 << 32, -2, -1, 0, 9, 10, 1<<32 - 1, 1 << 32, 1 << 53, 1<<53 + 1, math.MaxInt64}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		for i, version := range versions {
			require.NoError(t, c.SetVersioned(t.Context(), "amy", i, version))
			require.NoError(t, c.SetVersioned(t.Context(), "amy", -1, version))
			require.NoError(t, c.SetVersioned(t.Context(), "amy", -2, versions[max(i-1, 0)]))
			assert.Equal(t, i, get(t, c, "amy", -3), "version %d", version)
		}
	})
}

func TestAVersionOutlastsAnInvalidationAndAReload(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		require.NoError(t, c.SetVersioned(t.Context(), "amy", 50, 5))
		require.NoError(t, c.Invalidate(t.Context(), "amy"))
		env.AssertKeysDeclared(t)
		for range 2 {
			require.NoError(t, c.SetVersioned(t.Context(), "amy", 40, 4))
			assert.Equal(t, 51, get(t, c, "amy", 51))
		}
	})
}
