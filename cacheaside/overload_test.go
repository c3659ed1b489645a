package cacheaside_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/engine/wire/goredis"
	"github.com/redrally/redrally/internal/kit/connect"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestOverloadSendsNothingToTheSource(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		c := openLocal(t, client, config{LocalSize: 10})
		get(t, c, "local", 1)
		before := c.Stats()

		refuse.Store(true)
		for range 5 { // more than would open the breaker
			_, err := c.Get(t.Context(), "amy", returns(2))
			require.ErrorIs(t, err, redrally.ErrOverloaded)
		}
		values, err := c.GetMany(t.Context(), []string{"amy", "local"}, newGate(t).beforeAll(2))
		require.ErrorIs(t, err, redrally.ErrOverloaded)
		assert.Equal(t, map[string]int{"local": 1}, values)
		assert.Equal(t, before.Loads, c.Stats().Loads)

		refuse.Store(false)
		assert.Equal(t, 3, get(t, c, "amy", 3))
		assert.Zero(t, c.Stats().Degraded)
	})
}

func TestAClaimRefusedForOverloadGetsWhatMayBeServedStale(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		holder := openAtNoon(t, env, config{StaleIfError: time.Hour})
		env.SetTime(expiry)
		client, refuse := env.OverloadedClient(t)
		c := open(t, client, config{StaleIfError: time.Hour})
		c.RecheckEvery(10 * time.Millisecond)
		var waiters []<-chan result
		for _, key := range []string{"amy", "bob"} {
			startHeld(t, holder, key, returns(2))
			waiters = append(waiters, start(t.Context(), c, key, returns(3)))
			awaitSubscriber(t, env, key)
		}

		refuse.Store(true)
		expect(t, 1, waiters[0])
		require.ErrorIs(t, redistest.Receive(t, waiters[1]).err, redrally.ErrOverloaded)
		assert.Equal(t, cacheaside.Stats{Stale: 1, Misses: 1}, c.Stats())
	})
}

func TestALeaseIsReleasedAheadOfOtherWork(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Hour))
		c, other := open(t, client, config{}), open(t, env.Client(t), config{})
		failing, failed := startHeld(t, c, "failed", fails(errSource))
		env.Jam(t, client, proxy)

		failing.open()
		require.ErrorIs(t, redistest.Receive(t, failed).err, errSource)
		expect(t, 2, start(t.Context(), other, "failed", returns(2)))
		assert.Zero(t, c.Stats().Degraded)
	})
}

func TestALeaseIsRenewedAheadOfOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := redistest.NewBubble(t)
		client, link := server.Client(t, redistest.Timeout(time.Minute))
		paused, _ := startHeld(t, open(t, client, config{Lease: 3 * time.Second}), "amy", returns(1))
		other, _ := server.Client(t)
		waiter := start(t.Context(), open(t, other, config{}), "amy", returns(2))
		link.Jam(client, 20*time.Second)
		time.Sleep(10 * time.Second)
		paused.open()
		expect(t, 1, waiter)
	})
}

// failing fails one command with err, and passes the rest on.
type failing struct {
	wire.Driver
	command string // or the start of a script
	err     error
}

func (f failing) Send(ctx context.Context, commands []wire.Command) {
	first := commands[0]
	if first.Args[0] == f.command || first.Script != nil && strings.HasPrefix(first.Script.Source, f.command) {
		wire.Fail(commands, f.err)
		return
	}
	f.Driver.Send(ctx, commands)
}

func openFailing(t *testing.T, env *redistest.Env, command string, failure error) *cacheaside.Cache[int] {
	t.Helper()
	driver, err := goredis.New(env.Admin)
	require.NoError(t, err)
	client, err := connect.NewClient(failing{driver, command, failure}, redrally.Config{Prefix: env.Prefix, Timeout: time.Minute})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return open(t, client, config{})
}

func TestAValueWhoseStoreIsRefusedIsReturnedAndFreesItsLease(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		c := openFailing(t, env, "-- store.lua", wire.NotSent(redrally.ErrOverloaded))
		assert.Equal(t, 1, get(t, c, "amy", 1))
		assert.Empty(t, env.AllKeys(t))
		assert.Zero(t, c.Stats().Degraded)
	})
}

func TestALookupThatTimesOutUnderOverloadIsRefused(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		for _, command := range []string{"HMGET", "-- claim.lua"} {
			c := openFailing(t, env, command, errs.ErrOwnLoad)
			_, err := c.Get(t.Context(), "amy", returns(1))
			require.ErrorIs(t, err, redrally.ErrOverloaded, command)
			assert.Zero(t, c.Stats().Loads)
		}
	})
}

func TestADemotedPrimaryIsReportedAsReadOnly(t *testing.T) {
	slowTest(t)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		c := open(t, env.Client(t), config{})
		get(t, c, "amy", 1)
		pair.Switch(t)
		for _, err := range []error{c.Invalidate(t.Context(), "amy", "bob"), c.Set(t.Context(), "amy", 2)} {
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			require.ErrorContains(t, err, "READONLY")
		}
	})
}
