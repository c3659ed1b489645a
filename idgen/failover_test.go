package idgen_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAFailoverCanLeaseOneNumberTwice(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		cfg := steady(t, env, 0)
		pair.Lag(t)
		first := lease(t, env.Client(t), cfg)
		pair.Failover(t)
		second := lease(t, env.Client(t), cfg)
		pin(first)(time.Minute)
		pin(second)(time.Minute)
		one, _ := mint(t, first)
		other, _ := mint(t, second)
		assert.Equal(t, one, other)
	})
}

func TestOnlyConfirmedLeasesAreUsedAndTheySurviveAFailover(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		cfg := steady(t, env, 1)
		careful, client := cfg, env.Client(t)
		careful.WaitReplicas = 1
		_, confirmed := mint(t, lease(t, client, careful))

		pair.Lag(t)
		env.CutWaits()
		_, err := idgen.LeaseSnowflake(t.Context(), client, careful)
		require.ErrorIs(t, err, redrally.ErrNotReplicated)

		pair.Failover(t)
		_, later := mint(t, lease(t, env.Client(t), cfg))
		assert.NotEqual(t, confirmed.Node, later.Node)
		_, err = idgen.LeaseSnowflake(t.Context(), env.Client(t), cfg)
		require.ErrorIs(t, err, idgen.ErrNoFreeNode)
	})
}

func TestAGeneratorStopsAtItsLastConfirmedCeiling(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		cfg := brisk(0)
		cfg.WaitReplicas = 1
		s := lease(t, env.Client(t), cfg)
		pair.Lag(t)
		restore := env.CutWaits()
		redistest.Eventually(t, "the lease has lapsed for want of a replica", func() bool {
			_, err := s.Next()
			return errors.Is(err, redrally.ErrNotReplicated)
		})
		restore()
		pair.CatchUp(t)
		mint(t, s)
	})
}

func TestAFailoverRepeatsOnlyBlocksThatDidNotWait(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		require.NoError(t, idgen.CreateSequence(t.Context(), env.Client(t), "guild", 1))
		first := func(replicas int) (int64, error) {
			s, err := idgen.NewSequence(env.Client(t), idgen.SequenceConfig{Name: "guild", WaitReplicas: replicas})
			require.NoError(t, err)
			return s.Next(t.Context())
		}
		expect := func(want int64, replicas int) {
			n, err := first(replicas)
			require.NoError(t, err)
			assert.Equal(t, want, n)
		}
		expect(1, 1)

		pair.Lag(t)
		env.CutWaits()
		expect(101, 0)
		_, err := first(1)
		require.ErrorIs(t, err, redrally.ErrNotReplicated)

		pair.Failover(t)
		expect(101, 0)
	})
}
