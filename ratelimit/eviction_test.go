package ratelimit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestEvictingAnyOneKeyRestoresOnlyItsOwnLimit(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		limits := algorithms(10, day)
		guilds := stopped(t, env, limits...)
		both := guilds.WithMember("amy", limits...)
		take(t, both, "guild", 4)
		names := env.AllKeys(t)
		require.Len(t, names, 2*len(limits))

		for _, name := range names {
			require.NoError(t, env.Admin.Del(t.Context(), name).Err())
			assert.Equal(t, 5, take(t, both, "guild", 1).Remaining, name)
			var remaining []int
			for _, limit := range limits {
				remaining = append(remaining,
					peek(t, guilds.WithLimits(limit), "guild").Remaining,
					peek(t, guilds.WithLimits().WithMember("amy", limit), "guild").Remaining)
			}
			assert.ElementsMatch(t, []int{9, 5, 5, 5, 5, 5, 5, 5}, remaining, name)
			require.NoError(t, both.Reset(t.Context(), "guild"))
			take(t, both, "guild", 4)
		}
	})
}

func TestAMovingSlotKeepsEveryCharge(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		limits := algorithms(100, day)
		bucket := stopped(t, env, limits[0])
		take(t, bucket, "amy", 1)
		charged, refused := 1, 0
		move(env.AllKeys(t)[0], func() {
			charged += admitted(t, bucket, "amy", 5)
			// One of these keys exists and one does not, which a migrating slot refuses.
			if _, err := bucket.WithMember("sword", limits[1]).Peek(t.Context(), "amy"); err != nil {
				require.ErrorIs(t, err, redrally.ErrUnavailable)
				refused++
			}
			assert.Equal(t, 100-charged, peek(t, bucket, "amy").Remaining)
		})
		assert.Equal(t, 26, charged)
		assert.Positive(t, refused)
	})
}
