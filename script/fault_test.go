package script_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func TestALostReplyNeverRunsAScriptTwice(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		spend := openSource(t, client, spendSource)
		dropped := proxy.DropReply(anyCall)
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")))
		dropped.Wait(t)
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")))

		proxy.DropReply(anyCall)
		assert.ErrorIs(t, errorOf(t, spend, amy("", "5")), redrally.ErrOutcomeUnknown)

		peek := open(t, client, script.Config{Source: "return redis.call('GET', KEYS[1])", ReadOnly: true})
		dropped = proxy.DropReply(anyCall)
		assert.EqualValues(t, 20, doInt(t, peek, amy("")))
		dropped.Wait(t)
	})
}

func TestALateCopyOfARefusedCallIsStillRefused(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		spend := openSource(t, client, spendSource)
		late := proxy.HoldRequest(anyCall)
		done := make(chan error, 1)
		go func() {
			_, err := spend.Do(t.Context(), amy("a", "50"))
			done <- err
		}()
		late.CutClient(t)
		require.ErrorContains(t, redistest.Receive(t, done), "too_little")

		assert.EqualValues(t, 100, doInt(t, spend, amy("refill", "-70")))
		late.Release(t)
		assert.EqualValues(t, 100, stored(t, env, "amy"))
		assert.Equal(t, "too_little", refusalOf(t, spend, amy("a", "50")))
	})
}

func TestACallThatTimedOutRunsOnceWhenRepeated(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
		proxy.Freeze()
		require.ErrorIs(t, errorOf(t, openSource(t, client, spendSource), amy("a", "5")), redrally.ErrUnavailable)
		proxy.Thaw()
		assert.EqualValues(t, 25, doInt(t, openSource(t, env.Client(t), spendSource), amy("a", "5")))
		assert.EqualValues(t, 25, stored(t, env, "amy"))
	})
}

func TestAFullServerLeavesNoEffectWithoutItsReceipt(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		client := env.Client(t)
		spend := openSource(t, client, spendSource)
		// A full server lets DEL through, and after it any other write.
		reset := open(t, client, script.Config{Name: "reset", Space: "game", Source: "return redis.call('DEL', KEYS[1])"})
		peek := open(t, client, script.Config{Source: "return redis.call('GET', KEYS[1])", ReadOnly: true})
		doInt(t, spend, amy("a", "5"))

		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		before := env.AllKeys(t)
		for _, err := range []error{errorOf(t, spend, amy("b", "5")), errorOf(t, spend, amy("", "5")), errorOf(t, reset, amy("c"))} {
			assert.ErrorIs(t, err, redrally.ErrUnavailable)
			assert.ErrorContains(t, err, "OOM")
		}
		assert.Equal(t, before, env.AllKeys(t))
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")), "a repeat is still answered")
		assert.EqualValues(t, 25, doInt(t, peek, amy("")))

		liar := openSource(t, client, "redis.call('DEL', KEYS[1])\n"+countLine+"error('OOM command not allowed', 0)")
		assert.Equal(t, 3, failureOf(t, liar, script.Call{Scope: "bob"}).Line, "it has written, so a repeat is not safe")

		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "0").Err())
		assert.EqualValues(t, 20, doInt(t, spend, amy("b", "5")))
	})
}

func TestAServerThatRefusesWritesIsAnOutageAndUsesUpNoID(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		spend := openSource(t, env.Client(t), spendSource)
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
		for _, id := range []string{"a", ""} {
			err := errorOf(t, spend, amy(id, "5"))
			assert.ErrorIs(t, err, redrally.ErrUnavailable)
			assert.ErrorContains(t, err, "NOREPLICAS")
		}
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "min-replicas-to-write", "0").Err())
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")))
	})
}

func TestEvictingAKeyLosesOnlyWhatItHeld(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		spend := openSource(t, env.Client(t), spendSource)
		doInt(t, spend, amy("a", "5"))
		env.Evict(t, keys.ScriptReceipt)
		assert.EqualValues(t, 20, doInt(t, spend, amy("a", "5")), "the repeat runs again")

		env.Evict(t, keys.ScriptData)
		assert.EqualValues(t, 20, doInt(t, spend, amy("a", "5")), "the repeat gets its answer")
		assert.EqualValues(t, 29, doInt(t, spend, amy("b", "1")))

		env.LoseData(t)
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")))
	})
}

func TestScriptKillEndsALoopThatHasNotWritten(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		loop := openSource(t, env.Client(t), "for _ = 1, 1e10 do end")
		done := make(chan error, 1)
		go func() {
			_, err := loop.Do(t.Context(), amy(""))
			done <- err
		}()
		redistest.Eventually(t, "the script is killed", func() bool { return env.Admin.ScriptKill(t.Context()).Err() == nil })
		err := redistest.Receive(t, done)
		assert.ErrorContains(t, err, "killed")
		assert.NotErrorIs(t, err, redrally.ErrUnavailable)
	}, "--busy-reply-threshold", "10")
}
