package lock_test

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/connect"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// slowRedis says yes to every call. It serves one pipeline at a time and takes a set
// time over each renewal, which no real server would do exactly.
type slowRedis struct {
	wire.Driver
	perRenewal time.Duration
	busy       chan struct{}
	hang       func(args string) bool // picks renewals that are never answered; may be nil
}

func (slowRedis) Clustered() bool                        { return false }
func (slowRedis) Connections() int                       { return 4 }
func (slowRedis) Reconnect(context.Context, string, int) {}

func (s slowRedis) Send(ctx context.Context, commands []wire.Command) {
	if first := commands[0]; s.hang != nil && isRenewal(first) && s.hang(strings.Join(first.Args, " ")) {
		<-ctx.Done()
		return
	}
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	for i, command := range commands {
		calls := strings.Count(strings.Join(command.Args, " "), ":state ")
		commands[i].Reply = wire.Value{Type: wire.Array, Items: slices.Repeat([]wire.Value{{Type: wire.Int, Int: 1}}, calls)}
		if isRenewal(command) {
			time.Sleep(time.Duration(calls) * s.perRenewal)
		}
	}
}

func isRenewal(command wire.Command) bool { return aRenewal([]string{"EVAL", command.Script.Source}) }

// locker has a TTL of 1s, which is less than its client's timeout.
func (s slowRedis) locker(t *testing.T) *lock.Locker {
	t.Helper()
	s.busy = make(chan struct{}, 1)
	client, err := connect.NewClient(s, redrally.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return newLocker(t, client, lock.Config{TTL: time.Second})
}

// awaitTick returns at an instant at which this process renews leases of 1s.
func awaitTick(t *testing.T) {
	t.Helper()
	tick := make(chan struct{}, 1)
	probe := take(t, slowRedis{hang: func(string) bool { tick <- struct{}{}; return false }}.locker(t), "probe")
	<-tick
	release(t, probe)
}

func TestSlowRenewalsDoNotCrowdOneAnotherOut(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	const locks = 4000
	// A lease of 1s lasts while its renewals take under 450ms each.
	for title, test := range map[string]struct {
		forAll  time.Duration // what it takes to renew every lock once
		atLeast int
	}{
		"just enough capacity": {400 * time.Millisecond, locks},
		"about half of enough": {800 * time.Millisecond, locks / 4},
	} {
		t.Run(title, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				locker := slowRedis{perRenewal: test.forAll / locks}.locker(t)
				awaitTick(t) // the ticks have a random phase, which decides how many survive an overload
				leases := make([]*lock.Lease, locks)
				for i := range leases {
					leases[i] = take(t, locker, strconv.Itoa(i))
				}
				time.Sleep(4 * time.Second)
				held := slices.DeleteFunc(leases, func(lease *lock.Lease) bool { return lease.Context().Err() != nil })
				assert.GreaterOrEqual(t, len(held), test.atLeast)
			})
		})
	}
}

func TestAHungRenewalIsRepeated(t *testing.T) {
	for title, others := range map[string]int{"amid silence": 0, "while others are answered": 16} {
		t.Run(title, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var hung atomic.Bool
				locker := slowRedis{perRenewal: time.Millisecond, hang: func(args string) bool {
					return strings.Contains(args, "amy") && hung.CompareAndSwap(false, true)
				}}.locker(t)
				lease := take(t, locker, "amy")
				for i := range others { // so that some are renewed on every tick
					time.Sleep(time.Second / 16)
					take(t, locker, strconv.Itoa(i))
				}
				time.Sleep(3 * time.Second)
				require.True(t, hung.Load())
				require.NoError(t, lease.Context().Err())
			})
		})
	}
}
