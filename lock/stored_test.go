package lock_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestStoredLimitTellsLocksFromSemaphores(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		locker, err := lock.New(client, lock.Config{Name: "n"})
		require.NoError(t, err)
		semaphore, err := lock.NewSemaphore(client, lock.SemaphoreConfig{Name: "n", Limit: 7})
		require.NoError(t, err)
		take(t, locker, "sole")
		take(t, semaphore, "shared")
		for key, want := range map[string]int{"sole": 1, "shared": 7, "unused": 0} {
			limit, err := lock.StoredLimit(ctx, client, "n", key)
			require.NoError(t, err)
			assert.Equal(t, want, limit, key)
		}
	})
}
