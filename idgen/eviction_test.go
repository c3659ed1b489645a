package idgen_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAFullServerRenewsAndReleasesButGrantsNothingNew(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		cfg, client := steady(t, env, 1), env.Client(t)
		holder, err := idgen.NewClaimant(client, cfg, 0)
		require.NoError(t, err)
		_, floor, before, err := holder.Claim(t.Context())
		require.NoError(t, err)
		sequence := newSequence(t, client, 1, 10)
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

		env.SetTime(origin.Add(time.Second))
		_, _, after, err := holder.Claim(t.Context())
		require.NoError(t, err)
		assert.Equal(t, before+1000, after)
		require.NoError(t, holder.Release(t.Context(), floor))
		_, err = idgen.LeaseSnowflake(t.Context(), client, cfg)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		_, err = sequence.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrUnavailable)

		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "0").Err())
		assert.Equal(t, []int64{1}, draw(t, sequence, 1))
		lease(t, client, cfg)
		lease(t, client, cfg)
	})
}

func TestAMovingSlotRepeatsNoNumberAndLeasesNoNodeTwice(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		cfg, client := steady(t, env, 3), env.Client(t)
		sequence := newSequence(t, client, 1, 2)
		var numbers []int64
		move(env.Keys.Key(keys.IDGenSequence, "guild"), func() { numbers = append(numbers, draw(t, sequence, 5)...) })
		assert.IsIncreasing(t, numbers)

		var nodes []int64
		move(env.Keys.Key(keys.IDGenNodes, cfg.Name), func() {
			claimant, err := idgen.NewClaimant(client, cfg, 0)
			require.NoError(t, err)
			node, _, _, err := claimant.Claim(t.Context())
			require.NoError(t, err)
			nodes = append(nodes, node)
		})
		assert.Equal(t, []int64{0, 1, 2, 3, 4}, nodes)
	})
}
