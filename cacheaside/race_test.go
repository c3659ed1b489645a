package cacheaside_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestASlowReaderCannotUndoAnInvalidation(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		reader, writer := open(t, env.Client(t), config{}), open(t, env.Client(t), config{Schema: 1})
		paused, slow := startHeld(t, reader, "amy", returns(100))
		require.NoError(t, writer.Invalidate(t.Context(), "amy"))
		paused.open()
		expect(t, 100, slow)
		assert.Empty(t, env.AllKeys(t))
		assert.Equal(t, 50, get(t, reader, "amy", 50))
	})
}

func TestANewGetDoesNotWaitForALoadThatWasInvalidated(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		loading, other := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		for key, c := range map[string]struct{ writer, reader *cache }{
			"all here":         {loading, loading},
			"writer elsewhere": {other, loading},
			"reader elsewhere": {loading, other},
		} {
			paused, slow := startHeld(t, loading, key, returns(100))
			require.NoError(t, c.writer.Invalidate(t.Context(), key))
			expect(t, 50, start(t.Context(), c.reader, key, returns(50)))
			paused.open()
			expect(t, 100, slow)
			assert.Equal(t, 50, get(t, other, key, 0), key)
		}
	})
}

// In each case a step of the flight has run in Redis, and its reply is still on the
// way when the key is invalidated and a second caller joins.
func TestALateCallerRefusesWhatBeganBeforeIt(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		other := open(t, env.Client(t), config{StaleIfError: 10 * time.Hour})
		for script, load := range map[string]loader{
			"store.lua": returns(100),
			"claim.lua": fails(errSource), // never called: the claim finds the value
			"read.lua":  fails(errSource), // falls back on the expired value
		} {
			cfg := config{}
			if script != "store.lua" {
				require.NoError(t, other.Set(t.Context(), script, 100))
			}
			if script == "read.lua" {
				cfg.StaleIfError = 10 * time.Hour
				env.SetTime(noon.Add(2 * time.Hour))
			}
			client, proxy := env.FaultyClient(t)
			c := open(t, client, cfg)

			match, matches := faultproxy.Script(script), 0
			reply := proxy.HoldReply(func(args []string) bool {
				if match(args) {
					matches++
				}
				return matches == 2 || matches == 1 && script != "read.lua" // the first read is the Get's own
			})
			early := start(t.Context(), c, script, load)
			reply.Wait(t)
			require.NoError(t, other.Invalidate(t.Context(), script))
			late := start(t.Context(), c, script, returns(50))
			awaitCallers(t, c, script, 2)
			reply.Release(t)
			expect(t, 100, early)
			expect(t, 50, late)
			env.SetTime(noon)
		}
	})
}

func TestLateCallersShareALoadThatIsStored(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{})
		paused, first := startHeld(t, c, "amy", returns(1))
		second := start(t.Context(), c, "amy", returns(2))
		awaitCallers(t, c, "amy", 2)
		paused.open()
		expect(t, 1, first)
		expect(t, 1, second)
	})
}

func TestWaitersAreWokenByEveryEndOfALease(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		holder, waiter := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		waiter.RecheckEvery(time.Hour)
		for key, c := range map[string]struct {
			load loader
			end  func(*gate, string)
			want int
		}{
			"stored":      {returns(1), func(g *gate, _ string) { g.open() }, 1},
			"failed":      {fails(errSource), func(g *gate, _ string) { g.open() }, 2},
			"invalidated": {returns(1), func(_ *gate, key string) { assert.NoError(t, holder.Invalidate(t.Context(), key)) }, 2},
			"set":         {returns(1), func(_ *gate, key string) { assert.NoError(t, holder.Set(t.Context(), key, 3)) }, 3},
		} {
			paused, held := startHeld(t, holder, key, c.load)
			waiting := start(t.Context(), waiter, key, returns(2))
			awaitSubscriber(t, env, key)
			c.end(paused, key)
			expect(t, c.want, waiting)
			paused.open()
			redistest.Receive(t, held)
		}
	})
}

func TestTheNextCallerLoadsAtOnceAfterALoaderGoesWrong(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var log logBook
		client, other := env.Client(t, log.attach), open(t, env.Client(t), config{})
		for want, c := range map[string]struct {
			load    loader
			timeout time.Duration
		}{
			"the source is down":        {load: fails(errSource)},
			"panic: boom":               {load: func(context.Context) (int, error) { panic("boom") }},
			"runtime.Goexit":            {load: func(context.Context) (int, error) { runtime.Goexit(); return 0, nil }},
			"Config.LoadTimeout (20ms)": {load: newGate(t).before(returns(1)), timeout: 20 * time.Millisecond},
		} {
			// The lease is an hour long, so waiting for it would fail the test.
			got := redistest.Receive(t, start(t.Context(), open(t, client, config{LoadTimeout: c.timeout}), want, c.load))
			require.ErrorContains(t, got.err, want)
			expect(t, 2, start(t.Context(), other, want, returns(2)))
		}
		assert.Contains(t, log.String(), "race_test.go", "the panic's stack is logged")
	})
}

func TestAPanicAfterTheTimeLimitIsStillLogged(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		var log logBook
		c := open(t, env.Client(t, log.attach), config{LoadTimeout: time.Millisecond})
		paused, late := startHeld(t, c, "amy", func(context.Context) (int, error) { panic("boom") })
		require.ErrorIs(t, redistest.Receive(t, late).err, context.DeadlineExceeded)
		paused.open()
		redistest.Eventually(t, "the panic is logged", func() bool { return strings.Contains(log.String(), "panic: boom") })
	})
}

func TestALoadMayTakeManyLeases(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const lease = 1500 * time.Millisecond
		env.SetTime(noon)
		holder, waiter := open(t, env.Client(t), config{Lease: lease}), open(t, env.Client(t), config{})
		paused, held := startHeld(t, holder, "amy", returns(1))
		waiting := start(t.Context(), waiter, "amy", returns(2))
		awaitSubscriber(t, env, "amy")
		state := func() string { return env.Admin.HGet(t.Context(), entryOf(env, "amy"), "state").Val() }
		for step := range 4 {
			before := state()
			env.SetTime(noon.Add(time.Duration(step+1) * lease * 9 / 10))
			redistest.Eventually(t, "the lease is renewed", func() bool { return state() != before })
		}
		paused.open()
		expect(t, 1, held)
		expect(t, 1, waiting)
		assert.Equal(t, 1, get(t, waiter, "amy", 3))
	})
}

func TestALoadThatLostItsLeaseToAnotherIsNotStored(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		a, b := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		pausedA, first := startHeld(t, a, "amy", returns(1))
		env.SetTime(noon.Add(2 * time.Hour))
		pausedB, second := startHeld(t, b, "amy", returns(2))
		pausedA.open()
		expect(t, 1, first)
		pausedB.open()
		expect(t, 2, second)
		assert.Equal(t, 2, get(t, a, "amy", 3))
	})
}

func TestACancellationAffectsOnlyItsCaller(t *testing.T) {
	type tag struct{}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c, paused := open(t, env.Client(t), config{}), newGate(t)
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), tag{}, 7))
		defer cancel()
		first := start(ctx, c, "amy", paused.before(func(ctx context.Context) (int, error) {
			value, _ := ctx.Value(tag{}).(int)
			return value, ctx.Err()
		}))
		redistest.Receive(t, paused.entered)
		second := start(t.Context(), c, "amy", returns(2))
		awaitCallers(t, c, "amy", 2)

		cancel()
		require.ErrorIs(t, redistest.Receive(t, first).err, context.Canceled)
		paused.open()
		expect(t, 7, second)
	})
}

func TestCallersNeverShareAValue(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const callers = 8
		c := openOf[*profile](t, env.Client(t), config{})
		source := &profile{Items: []string{"sword"}}
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				got, err := c.Get(t.Context(), "amy", func(context.Context) (*profile, error) {
					poll(func() bool { return c.Waiting("amy") == callers })
					return source, nil
				})
				if assert.NoError(t, err) {
					assert.Equal(t, "sword", got.Items[0])
					got.Items[0] = "mine"
				}
			})
		}
		all.Wait()
		assert.Equal(t, "sword", source.Items[0])
	})
}

func TestCloseEndsLoadsAndWaitsAndReleasesLeases(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		c, other := open(t, client, config{}), open(t, env.Client(t), config{})
		_, loading := startHeld(t, c, "amy", returns(1))
		startHeld(t, other, "bob", returns(1))
		waiting := start(t.Context(), c, "bob", returns(2))
		awaitCallers(t, c, "bob", 1)

		require.NoError(t, client.Close())
		require.ErrorIs(t, redistest.Receive(t, loading).err, redrally.ErrClosed)
		require.ErrorIs(t, redistest.Receive(t, waiting).err, redrally.ErrClosed)
		_, err := c.Get(t.Context(), "cat", returns(1))
		require.ErrorIs(t, err, redrally.ErrClosed)
		expect(t, 2, start(t.Context(), other, "amy", returns(2)))
	})
}
