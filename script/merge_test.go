package script_test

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
	"github.com/redrally/redrally/script"
)

const together = 100

// doTogether makes that many calls over a slow link, so that they wait together and share runs.
func doTogether(t *testing.T, env *redistest.Env, cfg script.Config, call func(i int) script.Call) ([]int64, []error) {
	t.Helper()
	client, proxy := env.FaultyClient(t)
	proxy.Delay(10 * time.Millisecond)
	s := open(t, client, cfg)
	numbers, failures := make([]int64, together), make([]error, together)
	var calls sync.WaitGroup
	for i := range together {
		calls.Go(func() { numbers[i], failures[i] = tryInt(t, s, call(i)) })
	}
	calls.Wait()
	return numbers, failures
}

func ownID(i int) script.Call { return amy(strconv.Itoa(i), strconv.Itoa(i)) }

func TestTheProtocolThatACallChoosesEndsWithIt(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const source = `
			local missing = redis.call('GET', KEYS[1])
			redis.setresp(3)
			return missing == false and 2 or 3`
		withID, _ := doTogether(t, env, script.Config{Source: source}, ownID)
		readOnly, _ := doTogether(t, env, script.Config{Source: source, ReadOnly: true}, func(int) script.Call { return amy("") })
		for _, protocol := range append(withID, readOnly...) {
			require.EqualValues(t, 2, protocol)
		}
	})
}

func TestACallThatStopsReplicationCostsNoReceiptAndNoOtherCall(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		cfg := script.Config{Source: countLine + "redis.set_repl(redis.REPL_NONE) return runs", WaitReplicas: 1}
		first, _ := doTogether(t, env, cfg, ownID)
		pair.Failover(t)
		assert.EqualValues(t, together, stored(t, env, "amy"))
		cfg.WaitReplicas = 0
		again, _ := doTogether(t, env, cfg, ownID)
		assert.Equal(t, first, again)
		assert.EqualValues(t, together, stored(t, env, "amy"))
	})
}

func TestACallThatLeavesItsDatabaseFailsAlone(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		cfg := script.Config{Source: countLine + "if ARGV[1] % 10 == 0 then redis.call('SELECT', 1) end return runs"}
		for range 2 {
			_, failures := doTogether(t, env, cfg, ownID)
			for i, err := range failures {
				if i%10 == 0 {
					require.ErrorContains(t, err, "SELECT")
				} else {
					require.NoError(t, err)
				}
			}
			assert.EqualValues(t, together, stored(t, env, "amy"))
		}
		assert.NotContains(t, env.Admin.Info(t.Context(), "keyspace").Val(), "db1")
	})
}

func TestOnAFullServerAnUnreadableReceiptFailsOnlyItsOwnCall(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		cfg := script.Config{Source: "return 7"}
		doInt(t, open(t, env.Client(t), cfg), ownID(0))
		spoilt := env.AllKeys(t)[0]
		doInt(t, open(t, env.Client(t), cfg), ownID(1))
		require.NoError(t, env.Admin.Del(t.Context(), spoilt).Err())
		require.NoError(t, env.Admin.LPush(t.Context(), spoilt, "x").Err())
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

		_, failures := doTogether(t, env, cfg, func(i int) script.Call { return ownID(i % 2) })
		for i, err := range failures {
			if i%2 == 0 {
				require.ErrorIs(t, err, redrally.ErrUnreadable)
			} else {
				require.NoError(t, err)
			}
		}
	})
}
