package script_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func TestAFailoverLosesACallTogetherWithItsReceipt(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		spend := openSource(t, env.Client(t), spendSource)
		doInt(t, spend, amy("kept", "5"))
		pair.Lag(t)
		doInt(t, spend, amy("lost", "5"))
		pair.Failover(t)

		spend = openSource(t, env.Client(t), spendSource)
		assert.EqualValues(t, 25, stored(t, env, "amy"))
		assert.EqualValues(t, 25, doInt(t, spend, amy("kept", "5")))
		assert.EqualValues(t, 20, doInt(t, spend, amy("lost", "5")))
		assert.EqualValues(t, 20, stored(t, env, "amy"))
	})
}

func TestWithWaitReplicasAFailoverLosesNoAnsweredCall(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		cfg := script.Config{Source: spendSource, WaitReplicas: 1}
		s := open(t, env.Client(t), cfg)
		doInt(t, s, amy("a", "5"))
		pair.Lag(t)
		env.CutWaits()
		for range 2 { // the repeat writes nothing, and must wait all the same
			err := errorOf(t, s, amy("b", "5"))
			require.ErrorIs(t, err, redrally.ErrNotReplicated)
			require.ErrorIs(t, err, redrally.ErrUnavailable)
		}
		pair.Failover(t)
		assert.EqualValues(t, 25, stored(t, env, "amy"))
	})
}

func TestACallToADemotedPrimaryRunsOnTheNewOne(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		// Each has a client of its own, whose connection stays with the old primary.
		old, next := pair.Primary, pair.Replica
		calls := map[*script.Script]script.Call{}
		for _, id := range []string{"a", ""} {
			client, proxy := env.FaultyClient(t)
			spend := openSource(t, client, spendSource)
			doInt(t, spend, amy("first", "1"))
			proxy.Move(pair.Addr, next.Addr)
			calls[spend] = amy(id, "5")
		}
		pair.Switch(t)
		for spend, call := range calls {
			doInt(t, spend, call)
		}
		assert.Equal(t, "19", next.Admin.Get(t.Context(), keyOf(env, "amy")).Val())
		assert.Contains(t, old.Admin.Info(t.Context(), "errorstats").Val(), "errorstat_READONLY")
	})
}
