package transport_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// model is a server that works on one pipeline at a time, at the end of a link. On the fake
// clock its figures are exact. Package e2e loads real servers.
type model struct {
	driver
	rtt, perCall time.Duration
	perByte      time.Duration // of a command's name
	reply        string

	mu      sync.Mutex
	free    time.Time // when it has done all that it was sent
	largest int       // pipeline
}

// pause has it do nothing for d.
func (m *model) pause(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.free = time.Now().Add(d)
}

func (m *model) Send(ctx context.Context, commands []wire.Command) {
	m.mu.Lock()
	if m.free.Before(time.Now()) {
		m.free = time.Now()
	}
	for _, command := range commands {
		m.free = m.free.Add(m.perCall + time.Duration(len(command.Args[0]))*m.perByte)
	}
	m.largest = max(m.largest, len(commands))
	answered := m.free.Add(m.rtt)
	m.mu.Unlock()
	select {
	case <-time.After(time.Until(answered)):
		for i := range commands {
			commands[i].Reply = wire.Value{Type: wire.String, Text: m.reply}
		}
	case <-ctx.Done():
		wire.Fail(commands, ctx.Err())
	}
}

func onModel(t *testing.T, m *model, test func(*testing.T, *transport.Transport)) {
	synctest.Test(t, func(t *testing.T) {
		tr := transport.New(m, timeout, quiet)
		defer tr.Close()
		test(t, tr)
	})
}

// tally is how long calls took, by how they ended.
type tally struct {
	mu                        sync.Mutex
	succeeded, refused, other []time.Duration
}

func (y *tally) do(ctx context.Context, tr *transport.Transport, request transport.Request) {
	begin := time.Now()
	_, err := tr.Do(ctx, request)
	y.mu.Lock()
	defer y.mu.Unlock()
	switch took := time.Since(begin); {
	case err == nil:
		y.succeeded = append(y.succeeded, took)
	case errors.Is(err, errs.ErrOverloaded):
		y.refused = append(y.refused, took)
	default:
		y.other = append(y.other, took)
	}
}

// offer starts a call every so often, whatever became of the others, and waits for them all.
func offer(ctx context.Context, tr *transport.Transport, request transport.Request, every, length time.Duration) *tally {
	var y tally
	var calls sync.WaitGroup
	for range length / every {
		calls.Go(func() { y.do(ctx, tr, request) })
		time.Sleep(every)
	}
	calls.Wait()
	return &y
}

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)-1)*p/100]
}

func TestPastCapacityTheExcessIsRefusedAndTheRestSucceeds(t *testing.T) {
	const length, perCall = 30 * time.Second, 10 * time.Millisecond
	for _, c := range []struct {
		times, bytes int
		rtt          time.Duration
	}{
		{2, 500, 0}, {5, 500, 0}, {2, 20_000, 0}, {5, 20_000, 50 * time.Millisecond}, {5, 1 << 20, time.Millisecond},
	} {
		t.Run(fmt.Sprintf("%dx of %d bytes at %v", c.times, c.bytes, c.rtt), func(t *testing.T) {
			t.Parallel()
			onModel(t, &model{rtt: c.rtt, perCall: perCall}, func(t *testing.T, tr *transport.Transport) {
				request, begin := write(strings.Repeat("x", c.bytes)), time.Now()
				renewals := make(chan *tally)
				go func() { renewals <- offer(t.Context(), tr, write("renew").Urgent(), time.Second, length) }()
				flood := offer(t.Context(), tr, request, perCall/time.Duration(c.times), length)

				assert.Less(t, time.Since(begin), length+time.Second, "the backlog is gone")
				assert.Empty(t, flood.other)
				assert.Greater(t, len(flood.succeeded), int(length/perCall)*95/100)
				assert.Less(t, percentile(flood.succeeded, 99), timeout/2)
				assert.Zero(t, percentile(flood.refused, 99))
				assert.Len(t, (<-renewals).succeeded, int(length/time.Second))
				assert.Len(t, offer(t.Context(), tr, request, 2*perCall, time.Second).succeeded, int(time.Second/(2*perCall)))
			})
		})
	}
}

// On a narrow link the pipelines share the bandwidth, so the more are sent the later even the
// first is answered.
func TestNothingPilesUpInFlightBeforeTheFirstAnswer(t *testing.T) {
	bubble(t, slow(time.Second), func(t *testing.T, tr *transport.Transport, d *driver) {
		go offer(t.Context(), tr, write(strings.Repeat("x", 10_000)), 25*time.Millisecond, time.Second)
		time.Sleep(time.Second / 2)
		assert.Less(t, len(slices.Concat(d.sent()...)), 10, "of 20")
	})
}

func TestABurstThatCanFinishInTimeIsTakenWhole(t *testing.T) {
	onModel(t, &model{perCall: time.Millisecond}, func(t *testing.T, tr *transport.Transport) {
		assert.Len(t, offer(t.Context(), tr, write("a"), time.Microsecond, 1200*time.Microsecond).succeeded, 1200)
	})
}

func TestSoIsOneThatArrivesForLongerThanTheRateTakesToMeasure(t *testing.T) {
	onModel(t, &model{perCall: time.Millisecond}, func(t *testing.T, tr *transport.Transport) {
		burst := offer(t.Context(), tr, write(strings.Repeat("x", 5000)), 200*time.Microsecond, 190*time.Millisecond)
		assert.Len(t, burst.succeeded, 950, "of which 760 wait at once, just under two fifths of the timeout's work")
	})
}

func TestAPauseAsABurstBeginsIsNotTakenForRedissCapacity(t *testing.T) {
	const callers, rounds = 64, 5
	for at := time.Duration(0); at < 100*time.Millisecond; at += 10 * time.Millisecond {
		m := &model{perCall: 2 * time.Millisecond}
		onModel(t, m, func(t *testing.T, tr *transport.Transport) {
			time.AfterFunc(at, func() { m.pause(timeout / 10) })
			var burst tally
			var calls sync.WaitGroup
			for range callers {
				calls.Go(func() {
					for range rounds {
						burst.do(t.Context(), tr, write(strings.Repeat("x", 20_000)))
					}
				})
			}
			calls.Wait()
			assert.Empty(t, append(burst.refused, burst.other...), "with a pause at %v", at)
		})
	}
}

func TestAWindowThatMustGrowIsNotTakenForRedissCapacity(t *testing.T) {
	m := &model{rtt: 50 * time.Millisecond, perCall: 100 * time.Microsecond}
	onModel(t, m, func(t *testing.T, tr *transport.Transport) {
		for _, lateBy := range []time.Duration{0, 200 * time.Millisecond} {
			m.pause(lateBy)
			require.NoError(t, <-start(t.Context(), tr, write("a")))
		}
		burst := offer(t.Context(), tr, write(strings.Repeat("x", 5000)), 300*time.Microsecond, 300*time.Millisecond)
		assert.Len(t, burst.succeeded, 1000)

		time.AfterFunc(time.Second/2, func() { m.pause(time.Second) })
		assert.Len(t, offer(t.Context(), tr, write(strings.Repeat("x", 5000)), time.Millisecond, 2*time.Second).succeeded, 2000)
	})
}

func TestWhatCannotMeetItsContextsDeadlineIsRefusedToo(t *testing.T) {
	const length, perCall = 5 * time.Second, 2 * time.Millisecond
	for _, deadline := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond} {
		onModel(t, &model{rtt: time.Millisecond, perCall: perCall}, func(t *testing.T, tr *transport.Transport) {
			var flood tally
			var calls sync.WaitGroup
			for range 2 * length / perCall {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), deadline)
					defer cancel()
					flood.do(ctx, tr, write(strings.Repeat("x", 500)))
				})
				time.Sleep(perCall / 2)
			}
			calls.Wait()
			assert.Greater(t, len(flood.succeeded), int(length/perCall)*90/100, deadline)
			assert.Less(t, len(flood.other), int(length/perCall)*5/100, deadline)
		})
	}
}

func TestUrgentCallsThatCarryValuesHoldUpNoRenewal(t *testing.T) {
	const length = 10 * time.Second
	for _, renewal := range []transport.Request{write("renew").Urgent(), write(strings.Repeat("long key", 256)).ForLease()} {
		onModel(t, &model{perCall: 10 * time.Millisecond}, func(t *testing.T, tr *transport.Transport) {
			renewals := make(chan *tally)
			go func() { renewals <- offer(t.Context(), tr, renewal, time.Second, length) }()
			offer(t.Context(), tr, write(strings.Repeat("x", 2000)).Urgent(), 5*time.Millisecond, length)
			renewed := (<-renewals).succeeded
			require.Len(t, renewed, int(length/time.Second))
			assert.Less(t, slices.Max(renewed), timeout/4)
		})
	}
}

func TestWhatCannotFinishInTimeIsNotSent(t *testing.T) {
	onModel(t, &model{perCall: time.Millisecond}, func(t *testing.T, tr *transport.Transport) {
		burst := offer(t.Context(), tr, write(strings.Repeat("x", 1000)), time.Microsecond, 4*time.Millisecond)
		assert.Greater(t, len(burst.succeeded), 1500)
		assert.NotEmpty(t, burst.refused)
		assert.Empty(t, burst.other)
	})
}

func TestAPauseIsRiddenOutAndAFreezeIsNoOverload(t *testing.T) {
	m := &model{perCall: 10 * time.Microsecond}
	onModel(t, m, func(t *testing.T, tr *transport.Transport) {
		m.free = time.Now().Add(time.Second)
		assert.Len(t, offer(t.Context(), tr, write("a"), time.Millisecond, 2*time.Second).succeeded, 2000)
		time.Sleep(timeout)
		m.free = time.Now().Add(time.Hour)
		assert.Len(t, offer(t.Context(), tr, write("a"), 5*time.Millisecond, 10*time.Second).other, 2000)
	})
}

func TestTheWindowFollowsTheRoundTrip(t *testing.T) {
	for _, rtt := range []time.Duration{time.Millisecond, 20 * time.Millisecond, 50 * time.Millisecond, 400 * time.Millisecond} {
		onModel(t, &model{rtt: rtt}, func(t *testing.T, tr *transport.Transport) {
			light := offer(t.Context(), tr, write("a"), 2*time.Millisecond, 3*time.Second)
			require.Len(t, light.succeeded, 1500)
			assert.LessOrEqual(t, percentile(light.succeeded, 50), rtt*105/100, "at %v", rtt)

			const callers, rounds = 1000, 10
			var busy tally
			var calls sync.WaitGroup
			begin := time.Now()
			for range callers {
				calls.Go(func() {
					for range rounds {
						busy.do(t.Context(), tr, write("a"))
					}
				})
			}
			calls.Wait()
			assert.Len(t, busy.succeeded, callers*rounds)
			assert.Less(t, time.Since(begin), rounds*max(rtt*110/100, rtt+time.Millisecond), "at %v", rtt)
		})
	}
}

func TestLargeRepliesGetRoundTripsOfTheirOwn(t *testing.T) {
	m := &model{perCall: 10 * time.Millisecond}
	onModel(t, m, func(t *testing.T, tr *transport.Transport) {
		read := transport.Command(transport.Repeatable, "key", "GET").Learn(new(transport.ReplySize))
		require.NoError(t, <-start(t.Context(), tr, read), "a miss, which must not pass for the usual size")
		m.reply = strings.Repeat("x", 1<<20)
		for _, result := range tr.DoAll(t.Context(), slices.Repeat([]transport.Request{read}, 300)) {
			require.NoError(t, result.Err)
		}
		assert.LessOrEqual(t, m.largest, 16)

		m.free = time.Now().Add(time.Hour)
		begin := time.Now()
		for _, result := range tr.DoAll(t.Context(), slices.Repeat([]transport.Request{read}, 300)) {
			require.True(t, errs.IsDown(result.Err), result.Err)
		}
		assert.Equal(t, timeout, time.Since(begin), "an outage costs one timeout")
	})
}

// twoNodes is a Cluster whose node for keys tagged {a} is frozen.
type twoNodes struct{ driver }

func (*twoNodes) Clustered() bool { return true }

func (*twoNodes) Send(ctx context.Context, commands []wire.Command) {
	number := func(n int64) wire.Value { return wire.Value{Type: wire.Int, Int: n} }
	array := func(items ...wire.Value) wire.Value { return wire.Value{Type: wire.Array, Items: items} }
	host := wire.Value{Type: wire.String, Text: "host"}
	switch first := &commands[0]; {
	case first.Args[0] == "CLUSTER":
		first.Reply = array(
			array(number(0), number(8191), array(host, number(1))), array(number(8192), number(16383), array(host, number(2))))
	case first.Key == "{a}":
		<-ctx.Done()
		wire.Fail(commands, ctx.Err())
	}
}

func TestAFrozenNodeFailsOnlyItsOwnPartOfALargeCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := transport.New(&twoNodes{}, timeout, quiet)
		defer tr.Close()
		read := func(key string) transport.Request {
			return transport.Command(transport.Repeatable, key, "GET").Expect(1 << 20)
		}
		require.NoError(t, <-start(t.Context(), tr, read("{b}")), "which has the slot map read")

		begin := time.Now()
		requests := slices.Repeat([]transport.Request{read("{a}"), read("{a}"), read("{b}")}, 10)
		for i, result := range tr.DoAll(t.Context(), requests) {
			assert.Equal(t, i%3 == 2, result.Err == nil, "request %d: %v", i, result.Err)
		}
		assert.Equal(t, timeout, time.Since(begin))
	})
}

func TestATimeoutIsNoOutageWhileTheNodeAnswersOthers(t *testing.T) {
	bubble(t, func(command *wire.Command) {
		if command.Args[0] == "stuck" {
			time.Sleep(10 * timeout) // past the test's end, since a late answer is an answer too
		}
	}, func(t *testing.T, tr *transport.Transport, _ *driver) {
		stuck := start(t.Context(), tr, write("stuck"))
		offer(t.Context(), tr, write("a"), timeout/10, timeout)
		assert.True(t, tr.Behind("key", <-stuck))
		assert.False(t, tr.Behind("key", <-start(t.Context(), tr, write("stuck"))))
	})
}

func TestQueueTimeIsTheWaitBeforeSending(t *testing.T) {
	onModel(t, &model{rtt: 300 * time.Microsecond}, func(t *testing.T, tr *transport.Transport) {
		first, third := transport.WithQueueTime(t.Context()), transport.WithQueueTime(t.Context())
		start(first, tr, write("a"))
		start(t.Context(), tr, write("b"))
		require.NoError(t, <-start(third, tr, write("c")))
		assert.Equal(t, []time.Duration{0, 300 * time.Microsecond}, []time.Duration{first.Total(), third.Total()})
	})
}
