package driver_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// realWait is for tests whose waits must run out by themselves, and so use up most of the timeout.
var realWait = redistest.Timeout(10 * time.Second)

// replicated is a command that waits for one replica. Its key needs a hash tag.
func replicated(kind transport.Kind, args ...string) transport.Request {
	return transport.Command(kind, args[1], args...).Replicated(1, args[1])
}

func TestAConfirmedWriteSurvivesAFailover(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := open(t, env.Client(t))
		key := s.key("{n}")
		pair.Lag(t)
		waiting := s.start(t.Context(), replicated(transport.Once, "INCR", key))
		redistest.Eventually(t, "the primary has the write, and other calls go on", func() bool {
			return !s.must(t, "GET", key).IsNil()
		})
		require.Empty(t, waiting)
		pair.CatchUp(t)
		require.NoError(t, redistest.Receive(t, waiting))

		pair.Lag(t)
		s.must(t, "INCR", key)
		pair.Failover(t)
		assert.Equal(t, "1", s.must(t, "GET", key).Text, "only the write that waited is left")
		assert.Equal(t, []string{key}, env.AllKeys(t))
	})
}

func TestAnUnconfirmedWriteSaysWhetherItCanBeRepeated(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := open(t, env.Client(t, realWait))
		pair.Lag(t)
		results := s.DoAll(t.Context(), []transport.Request{
			replicated(transport.Once, "INCR", s.key("{once}")),
			replicated(transport.Repeatable, "SET", s.key("{again}"), "1"),
		})
		for i, class := range []error{redrally.ErrOutcomeUnknown, redrally.ErrUnavailable} {
			require.ErrorIs(t, results[i].Err, class)
			require.ErrorIs(t, results[i].Err, redrally.ErrNotReplicated)
			require.ErrorContains(t, results[i].Err, "0 of 1")
		}
		assert.Equal(t, "1", s.must(t, "GET", s.key("{once}")).Text)
	})
}

// The first copy came by another connection, and this one writes nothing.
func TestARepeatWaitsForItsFirstCopy(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := open(t, env.Client(t))
		key := s.key("{k}")
		require.NoError(t, pair.Replica.Admin.Do(t.Context(), "CLIENT", "PAUSE", 60_000, "WRITE").Err())
		require.NoError(t, env.Admin.Set(t.Context(), key, "1", 0).Err())
		env.CutWaits()
		_, err := s.Do(t.Context(), replicated(transport.Repeatable, "SET", key, "1", "NX"))
		require.ErrorIs(t, err, redrally.ErrNotReplicated)
	})
}

func TestALostConfirmationIsAskedForAgainOnlyIfThatIsSafe(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Pair) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client)
		lost := proxy.DropReply(faultproxy.Command("WAIT"))
		_, err := s.Do(t.Context(), replicated(transport.Repeatable, "SET", s.key("{k}"), "1"))
		require.NoError(t, err)
		assert.EqualValues(t, 1, lost.Hits())

		proxy.DropReply(faultproxy.Command("WAIT"))
		_, err = s.Do(t.Context(), replicated(transport.Once, "INCR", s.key("{n}")))
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		assert.Equal(t, "1", s.must(t, "GET", s.key("{n}")).Text)
	})
}

func TestARemovalIsConfirmedOnAFullServer(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := open(t, env.Client(t))
		s.must(t, "SET", s.key("{k}"), "1")
		require.NoError(t, pair.Primary.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		reply, err := s.Do(t.Context(), replicated(transport.Repeatable, "DEL", s.key("{k}")))
		require.NoError(t, err)
		assert.EqualValues(t, 1, reply.Int)
	})
}

func TestWaitingWritesRunOnceOnEachNodeOfACluster(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t))
		env.CutWaits()
		var writes []transport.Request
		for i := range 20 {
			key := s.key("{" + strconv.Itoa(i) + "}")
			s.warm(t, key)
			writes = append(writes, replicated(transport.Once, "INCR", key+"n"))
		}
		for i, result := range s.DoAll(t.Context(), writes) {
			require.ErrorIs(t, result.Err, redrally.ErrOutcomeUnknown, "this Cluster has no replicas")
			assert.Equal(t, "1", s.must(t, "GET", s.key("{"+strconv.Itoa(i)+"}n")).Text)
		}
	})
}

// The write that comes before a WAIT is refused in a slot that is moving.
func TestAMovingSlotDoesNotFailTheWaitingCallsOfAnother(t *testing.T) {
	t.Parallel()
	cluster := redisproc.NewReplicatedCluster(t)
	from, to := cluster.Shards[0].Primary, cluster.Shards[1].Primary
	const slotOfB = 3300 // on the first node, as is that of {f}
	toID := to.Admin.ClusterMyID(t.Context()).Val()
	require.NoError(t, from.Admin.Do(t.Context(), "CLUSTER", "SETSLOT", slotOfB, "MIGRATING", toID).Err())
	for _, target := range redistest.Clusters {
		t.Run(target.String(), func(t *testing.T) {
			t.Parallel()
			s := open(t, redistest.At(t, target, cluster.Addrs()...).Client(t))
			moving, still := s.key("{b}"), s.key("{f}")
			s.warm(t, still)
			for round := range int64(5) {
				results := s.DoAll(t.Context(), []transport.Request{
					replicated(transport.Repeatable, "DEL", moving), replicated(transport.Repeatable, "INCR", still),
				})
				require.ErrorIs(t, results[0].Err, redrally.ErrUnavailable)
				require.NoError(t, results[1].Err)
				require.Equal(t, round+1, results[1].Reply.Int, "it was confirmed at the first attempt")
			}
		})
	}
}

func TestTheInMemoryServerConfirmsEveryWrite(t *testing.T) {
	t.Parallel()
	server, err := inmemory.Start()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	client, err := server.Client(patient)
	require.NoError(t, err)
	reply, err := open(t, client).Do(t.Context(), replicated(transport.Once, "INCR", "{n}"))
	require.NoError(t, err)
	assert.EqualValues(t, 1, reply.Int)
}

func TestAScriptThatRedisHasNotSeenRunsBeforeTheWait(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := open(t, env.Client(t, realWait))
		pair.Lag(t)
		key := s.key("{n}")
		incr := transport.Eval(transport.Once, wire.NewScript("incr.lua", `return redis.call('INCR', KEYS[1])`), []string{key})
		for _, result := range s.DoAll(t.Context(), []transport.Request{incr.Replicated(1, key), incr.Replicated(1, key)}) {
			require.ErrorIs(t, result.Err, redrally.ErrNotReplicated)
		}
		assert.Equal(t, "2", s.must(t, "GET", key).Text)
	})
}
