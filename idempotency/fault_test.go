package idempotency_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestALostReplyCostsARoundTrip(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, proxy := env.FaultyClient(t, log.Attach)
		s := open(t, client, config{})
		for _, script := range []string{"claim.lua", "finish.lua", "release.lua"} {
			lost, r := proxy.DropReply(faultproxy.Script(script)), request{Key: script}
			_, err := s.Do(t.Context(), r, fails)
			require.ErrorIs(t, err, errShop)
			assert.Equal(t, []int{1, 1}, []int{do(t, s, r, 1), do(t, s, r, 2)})
			assert.EqualValues(t, 1, lost.Hits())
		}
		assert.False(t, log.Has("twice"))
	})
}

func TestALateRequestChangesNothing(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, other := open(t, client, config{}), open(t, env.Client(t), config{})
		// delayed makes a call whose first copy of a script is still on its way afterwards.
		delayed := func(script string, r request, fn function) *faultproxy.Fault {
			late := proxy.HoldRequest(faultproxy.Script(script))
			done := start(t.Context(), s, r, fn)
			late.CutClient(t)
			redistest.Receive(t, done)
			return late
		}

		r := request{Key: "a claim, after its call and another have failed"}
		late := delayed("claim.lua", r, fails)
		_, err := other.Do(t.Context(), r, fails)
		require.ErrorIs(t, err, errShop)
		late.Release(t)
		assert.Equal(t, 2, do(t, other, r, 2))

		r = request{Key: "a claim, after the answer"}
		delayed("claim.lua", r, returns(1)).Release(t)
		assert.Equal(t, 1, do(t, other, r, 2))

		r = request{Key: "a release, during the next call"}
		late = delayed("release.lua", r, fails)
		next := pause(t.Context(), t, other, r, returns(2))
		late.Release(t)
		refused(t, other, r, idempotency.ErrInFlight)
		next.finish(t)

		r = request{Key: "an answer, after a loss and another answer"}
		late = delayed("finish.lua", r, returns(1))
		other.Forget(t.Context(), r)
		do(t, other, r, 2)
		late.Release(t)
		assert.Equal(t, 2, do(t, other, r, 3))
	})
}

func TestACallerWhoLeavesDuringItsClaimLeavesNoLease(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, other := open(t, client, config{}), open(t, env.Client(t), config{})
		for key, hold := range map[string]func(faultproxy.Match) *faultproxy.Fault{
			"request": proxy.HoldRequest, "reply": proxy.HoldReply,
		} {
			r, held := request{Key: key}, hold(faultproxy.Script("claim.lua"))
			ctx, leave := context.WithCancel(t.Context())
			done := start(ctx, s, r, never(t))
			held.Wait(t)
			leave()
			require.ErrorIs(t, redistest.Receive(t, done).err, context.Canceled)
			redistest.Eventually(t, "the release has arrived", func() bool {
				return env.Admin.HExists(t.Context(), recordOf(env, r), "ended").Val()
			})
			held.Release(t)
			assert.Equal(t, 2, do(t, other, r, 2))
		}
	})
}

func TestAnOutageRunsNothingAndLosesNoAnswer(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*faultproxy.Proxy) }{
		"down":   {(*faultproxy.Proxy).Refuse, (*faultproxy.Proxy).Accept},
		"frozen": {func(p *faultproxy.Proxy) { p.Freeze() }, (*faultproxy.Proxy).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				client, proxy := env.FaultyClient(t, redistest.Timeout(5*time.Second))
				s := open(t, client, config{})
				running := pause(t.Context(), t, s, order, returns(1))
				outage.begin(proxy)
				running.resume()
				refused(t, s, request{Key: "new"}, redrally.ErrUnavailable)

				got := running.finish(t)
				assert.Equal(t, 1, got.value)
				require.ErrorIs(t, got.err, idempotency.ErrNotStored)
				require.ErrorIs(t, got.err, redrally.ErrOutcomeUnknown)
				require.NotErrorIs(t, got.err, redrally.ErrUnavailable)
				outage.end(proxy)
				assert.Equal(t, 1, awaitAnswer(t, open(t, env.Client(t), config{}), order))
			})
		})
	}
}

func TestCloseTriesOnceMoreToStoreAnAnswer(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, r rivals) {
		running := pause(t.Context(), t, open(t, r.client, config{}), order, returns(1))
		r.link.Freeze(true)
		running.resume()
		require.ErrorIs(t, (<-running.done).err, idempotency.ErrNotStored)
		r.link.Freeze(false)
		require.NoError(t, r.client.Close())
		assert.Equal(t, 1, do(t, r.other, order, 2))
	})
}

func TestOverloadRefusesNewCallsAndFinishesTheOthers(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		refuse.Store(true)
		refused(t, open(t, client, config{}), order, redrally.ErrOverloaded)

		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Hour))
		s, failed, large := open(t, client, config{}), request{Key: "failed"}, strings.Repeat("x", 1<<20)
		finishing, failing := pause(t.Context(), t, s, order, returns(1)), pause(t.Context(), t, s, failed, fails)
		texts, jammed := openOf[string](t, client, config{}), make(chan struct{})
		entered, stored := make(chan struct{}), make(chan error, 1)
		go func() {
			_, err := texts.Do(t.Context(), request{Key: "large"}, func(context.Context) (string, error) {
				close(entered)
				<-jammed
				return large, nil
			})
			stored <- err
		}()
		redistest.Receive(t, entered)
		env.Jam(t, client, proxy)
		close(jammed)

		require.NoError(t, redistest.Receive(t, stored))
		assert.Equal(t, result{value: 1}, finishing.finish(t))
		require.ErrorIs(t, failing.finish(t).err, errShop)
		other := open(t, env.Client(t), config{})
		assert.Equal(t, []int{1, 2}, []int{do(t, other, order, 2), do(t, other, failed, 2)})
	})
}

func TestAFullRedisRefusesNewCallsAndFinishesTheOthers(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		ctx, client, failed := t.Context(), env.Client(t), request{Key: "failed"}
		s := open(t, client, config{})
		finishing, failing := pause(ctx, t, open(t, client, config{Lease: lease}), order, returns(1)), pause(ctx, t, s, failed, fails)
		require.NoError(t, env.Admin.ConfigSet(ctx, "maxmemory", "1").Err())

		refused(t, s, request{Key: "new"}, redrally.ErrUnavailable)
		until := func() string { return env.Admin.HGet(ctx, recordOf(env, order), "until").Val() }
		before := until()
		redistest.Eventually(t, "the lease is renewed", func() bool { return until() > before })
		assert.Equal(t, result{value: 1}, finishing.finish(t))
		assert.Equal(t, 1, do(t, s, order, 2))
		require.ErrorIs(t, failing.finish(t).err, errShop)
		assert.ElementsMatch(t, []string{recordOf(env, order), recordOf(env, failed)}, env.AllKeys(t))

		require.NoError(t, env.Admin.ConfigSet(ctx, "maxmemory", "0").Err())
		assert.Equal(t, 2, do(t, s, failed, 2))
	}, "--maxmemory-policy", "noeviction")
}

func TestALostAnswerRunsItsFunctionAgain(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s, running := open(t, env.Client(t), config{}), request{Key: "running"}
		do(t, s, order, 1)
		p := pause(t.Context(), t, s, running, returns(1))
		env.LoseData(t)
		assert.Equal(t, result{value: 1}, p.finish(t))
		assert.Equal(t, []int{2, 1}, []int{do(t, s, order, 2), do(t, s, running, 2)})
	})
}

func TestAFailoverForgetsAnAnswerThatDidNotWait(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		pair.Lag(t)
		do(t, open(t, env.Client(t), config{}), order, 1)
		pair.Failover(t)
		assert.Equal(t, 2, do(t, open(t, env.Client(t), config{}), order, 2))
	})
}

func TestWithWaitReplicasAFailoverForgetsNothing(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		waiting := func() *store { return open(t, env.Client(t), config{WaitReplicas: 1}) }
		running := request{Key: "running"}
		unconfirmed := pause(t.Context(), t, waiting(), order, returns(1))
		pause(t.Context(), t, waiting(), running, fails)

		pair.Lag(t)
		restore := env.CutWaits()
		fresh := start(t.Context(), waiting(), request{Key: "new"}, never(t))
		got := unconfirmed.finish(t)
		assert.Equal(t, 1, got.value)
		require.ErrorIs(t, got.err, idempotency.ErrNotStored)
		require.ErrorIs(t, got.err, redrally.ErrNotReplicated)
		require.ErrorIs(t, redistest.Receive(t, fresh).err, redrally.ErrNotReplicated)
		refused(t, waiting(), order, redrally.ErrNotReplicated) // nor is it replayed

		restore()
		pair.CatchUp(t)
		assert.Equal(t, 1, do(t, waiting(), order, 2))
		pair.Failover(t)
		after := open(t, env.Client(t), config{})
		assert.Equal(t, 1, do(t, after, order, 2))
		refused(t, after, running, idempotency.ErrInFlight)
	})
}
