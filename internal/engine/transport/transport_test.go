package transport_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// These tests run on a fake clock and a scripted driver, to pin down what real
// servers cannot be made to do on cue. Package driver has the conformance suite.

const (
	timeout    = 2 * time.Second
	maxBatches = 16
)

var quiet = slog.New(slog.DiscardHandler)

// driver answers each command through a function, and records the pipelines.
type driver struct {
	wire.Driver
	answer     func(*wire.Command)
	reconnects atomic.Int32

	mu        sync.Mutex
	pipelines [][]string
}

func (*driver) Clustered() bool  { return false }
func (*driver) Connections() int { return 2 * maxBatches }

func (d *driver) Reconnect(_ context.Context, _ string, count int) {
	if count > 1 {
		d.reconnects.Add(1)
	}
}

func (d *driver) Send(_ context.Context, commands []wire.Command) {
	var pipeline []string
	for _, command := range commands {
		pipeline = append(pipeline, strings.Join(command.Args, " "))
	}
	d.mu.Lock()
	d.pipelines = append(d.pipelines, pipeline)
	d.mu.Unlock()
	for i := range commands {
		d.answer(&commands[i])
	}
}

func (d *driver) Block(_ context.Context, command *wire.Command, _ time.Duration) { d.answer(command) }

func (d *driver) sent() [][]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.pipelines)
}

func bubble(t *testing.T, answer func(*wire.Command), test func(*testing.T, *transport.Transport, *driver)) {
	synctest.Test(t, func(t *testing.T) {
		d := &driver{answer: answer}
		tr := transport.New(d, timeout, quiet)
		defer time.Sleep(time.Hour) // lets stuck senders end
		defer tr.Close()
		test(t, tr, d)
	})
}

func write(name string) transport.Request { return transport.Command(transport.Once, "key", name) }

// start returns once the call is waiting.
func start(ctx context.Context, tr *transport.Transport, request transport.Request) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := tr.Do(ctx, request)
		done <- err
	}()
	synctest.Wait()
	return done
}

func slow(d time.Duration) func(*wire.Command) {
	return func(*wire.Command) { time.Sleep(d) }
}

func TestWaitingCallsShareOnePipelineAndACancelledOneIsLeftOut(t *testing.T) {
	bubble(t, slow(time.Millisecond), func(t *testing.T, tr *transport.Transport, d *driver) {
		ctx, cancel := context.WithCancel(t.Context())
		var calls []<-chan error
		for _, name := range []string{"a", "b", "c", "d"} {
			calls = append(calls, start(t.Context(), tr, write(name)))
		}
		assert.Len(t, d.sent(), 2, "no timer delays the first callers")
		withdrawn := start(ctx, tr, write("cancelled"))
		cancel()
		assert.Equal(t, context.Canceled, <-withdrawn, "it was not sent, so its outcome is known")

		for _, done := range calls {
			require.NoError(t, <-done)
		}
		assert.Equal(t, [][]string{{"a"}, {"b"}, {"c", "d"}}, d.sent())
	})
}

func TestEveryCallEndsAtItsTimeoutThoughTheClientIgnoresIt(t *testing.T) {
	bubble(t, slow(time.Minute), func(t *testing.T, tr *transport.Transport, d *driver) {
		var callers sync.WaitGroup
		for range 30 {
			callers.Go(func() {
				begin := time.Now()
				_, err := tr.Do(t.Context(), transport.Command(transport.Repeatable, "key", "GET"))
				assert.ErrorIs(t, err, errs.ErrUnavailable)
				assert.LessOrEqual(t, time.Since(begin), timeout)
				assert.GreaterOrEqual(t, time.Since(begin), timeout*15/16)
			})
			time.Sleep(100 * time.Millisecond)
		}
		callers.Wait()
		assert.Len(t, d.sent(), maxBatches, "what is in flight stays bounded, though it has expired")
	})
}

func TestRetriesShareTheFirstAttemptsTimeout(t *testing.T) {
	bubble(t, func(c *wire.Command) {
		time.Sleep(1500 * time.Millisecond)
		c.Err = io.EOF
	}, func(t *testing.T, tr *transport.Transport, d *driver) {
		begin := time.Now()
		_, err := tr.Do(t.Context(), transport.Command(transport.Repeatable, "key", "GET"))
		require.ErrorIs(t, err, errs.ErrUnavailable)
		assert.Equal(t, timeout, time.Since(begin))
		assert.Equal(t, []string{"GET", "PING"}, slices.Compact(slices.Concat(d.sent()...)))
	})
}

func TestAOnceWriteIsRetriedOnlyAfterProofThatItDidNotRun(t *testing.T) {
	refused := wire.NotSent(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})
	for _, c := range []struct {
		failure  error
		takes    time.Duration
		attempts int
		want     error
	}{
		{io.EOF, 0, 1, errs.ErrOutcomeUnknown},
		{refused, 0, 8, errs.ErrUnavailable},
		{refused, 400 * time.Millisecond, 1, errs.ErrUnavailable},
		{wire.ServerError("LOADING the dataset"), 0, 8, errs.ErrUnavailable},
		{wire.ServerError("TRYAGAIN later"), 0, 8, errs.ErrUnavailable},
		{wire.ServerError("READONLY replica"), 0, 8, errs.ErrUnavailable},
		{wire.ServerError("OOM full"), 0, 1, errs.ErrUnavailable},
		{wire.ServerError("WRONGTYPE key"), 0, 1, errs.ErrInvalid},
		{wire.ServerError("NOPERM user"), 0, 1, wire.ServerError("NOPERM user")},
	} {
		bubble(t, func(command *wire.Command) {
			time.Sleep(c.takes)
			command.Err = c.failure
		}, func(t *testing.T, tr *transport.Transport, d *driver) {
			_, err := tr.Do(t.Context(), write("INCR"))
			require.ErrorIs(t, err, c.want, c.failure)
			assert.Len(t, d.sent(), c.attempts, c.failure)
		})
	}
}

func TestAScriptIsLoadedHoweverLateAnOutageEnds(t *testing.T) {
	for outage := range 8 {
		refusals := outage
		bubble(t, func(command *wire.Command) {
			if refusals--; refusals >= 0 {
				command.Err = wire.NewServerError("TRYAGAIN the slot is moving")
			} else if command.Args[0] == "EVALSHA" {
				command.Err = wire.NewServerError("NOSCRIPT this is another node")
			}
		}, func(t *testing.T, tr *transport.Transport, _ *driver) {
			_, err := tr.Do(t.Context(), transport.Eval(transport.Once, wire.NewScript("test", "return 1"), []string{"key"}))
			require.NoError(t, err, "after %d refusals", outage)
		})
	}
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	bubble(t, slow(time.Second), func(t *testing.T, tr *transport.Transport, _ *driver) {
		for range 7 {
			go tr.DoAll(t.Context(), slices.Repeat([]transport.Request{write("queued")}, 20_000))
			synctest.Wait()
		}
		begin := time.Now()
		_, err := tr.Do(t.Context(), write("one too many"))
		require.ErrorIs(t, err, errs.ErrUnavailable)
		assert.Zero(t, time.Since(begin))
	})
}

func TestAfterABrokenConnectionNothingIsSentUntilTheNodeAnswers(t *testing.T) {
	// This client's dial errors prove nothing, as rueidis's do not.
	var up atomic.Bool
	bubble(t, func(c *wire.Command) {
		if !up.Load() {
			c.Err = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
	}, func(t *testing.T, tr *transport.Transport, d *driver) {
		_, err := tr.Do(t.Context(), write("first"))
		require.ErrorIs(t, err, errs.ErrOutcomeUnknown)
		_, err = tr.Do(t.Context(), write("second"))
		require.ErrorIs(t, err, errs.ErrUnavailable)
		up.Store(true)
		_, err = tr.Do(t.Context(), write("third"))
		require.NoError(t, err)
		assert.Equal(t, []string{"first", "PING", "third"}, slices.Compact(slices.Concat(d.sent()...)))
	})
}

func TestAReplicaIsNotFloodedWithDials(t *testing.T) {
	demoted := func(c *wire.Command) { c.Err = wire.ServerError("READONLY replica") }
	bubble(t, demoted, func(t *testing.T, tr *transport.Transport, d *driver) {
		begin := time.Now()
		offer(t.Context(), tr, write("a"), time.Millisecond, time.Second)
		assert.InDelta(t, int(time.Since(begin)/(100*time.Millisecond)), d.reconnects.Load(), 1)
	})
}

func TestCloseEndsCallsInFlightAndInTheQueue(t *testing.T) {
	bubble(t, slow(time.Minute), func(t *testing.T, tr *transport.Transport, _ *driver) {
		sent, _, queued := start(t.Context(), tr, write("a")), start(t.Context(), tr, write("b")), start(t.Context(), tr, write("c"))
		tr.Close()
		for class, err := range map[error]error{errs.ErrOutcomeUnknown: <-sent, errs.ErrUnavailable: <-queued} {
			require.ErrorIs(t, err, class)
			require.ErrorIs(t, err, errs.ErrClosed)
		}
	})
}

func TestAPanicInAClientsHookIsContained(t *testing.T) {
	bubble(t, func(*wire.Command) { panic("oops") }, func(t *testing.T, tr *transport.Transport, _ *driver) {
		_, err := tr.Do(t.Context(), write("INCR"))
		require.ErrorIs(t, err, errs.ErrOutcomeUnknown)
		require.ErrorContains(t, err, "panic: oops")
		_, err = tr.Block(t.Context(), time.Second, "key", "XREAD")
		require.ErrorContains(t, err, "panic: oops")
	})
}

func TestAHookThatEndsItsGoroutineTakesNoSenderWithIt(t *testing.T) {
	bubble(t, func(c *wire.Command) {
		if c.Args[0] == "exit" {
			runtime.Goexit()
		}
	}, func(t *testing.T, tr *transport.Transport, _ *driver) {
		for range 2 * maxBatches {
			_, err := tr.Do(t.Context(), write("exit"))
			require.ErrorContains(t, err, "Goexit")
		}
		require.NoError(t, <-start(t.Context(), tr, write("a")))
	})
}

func TestMergedRunsStayBelowAHostedServicesLimitOnArguments(t *testing.T) {
	bubble(t, func(c *wire.Command) {
		assert.Less(t, len(c.Args), 4000)
		c.Reply.Items = make([]wire.Value, 100)
	}, func(t *testing.T, tr *transport.Transport, _ *driver) {
		group := &transport.Group{Script: wire.NewScript("any.lua", ""), MaxWeight: 100}
		request := group.Call(1, []string{"key"}, make([]string, 150)...)
		for _, result := range tr.DoAll(t.Context(), slices.Repeat([]transport.Request{request}, 100)) {
			require.NoError(t, result.Err)
		}
	})
}

type clusterDriver struct{ *driver }

func (clusterDriver) Clustered() bool { return true }

func TestASlotQueryThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queries atomic.Int32
		tr := transport.New(clusterDriver{&driver{answer: func(c *wire.Command) {
			if c.Args[0] == "CLUSTER" && queries.Add(1) == 1 {
				time.Sleep(time.Minute)
			}
		}}}, timeout, quiet)
		defer time.Sleep(time.Hour) // lets the first query end
		defer tr.Close()
		for range 2 {
			require.NoError(t, <-start(t.Context(), tr, write("a")))
			time.Sleep(2 * timeout)
		}
		assert.EqualValues(t, 2, queries.Load())
	})
}

func TestMergedRunsAreBoundedAndKeepToOneSlotOnceAProxyInsists(t *testing.T) {
	script := wire.NewScript("echo.lua", "")
	bubble(t, func(c *wire.Command) {
		time.Sleep(time.Millisecond)
		if c.Script == nil {
			return
		}
		keys, _ := strconv.Atoi(c.Args[2])
		if slices.Contains(c.Args, "{a}") && slices.Contains(c.Args, "{b}") {
			c.Err = wire.ServerError("CROSSSLOT keys")
		}
		for _, arg := range c.Args[3+keys:] {
			c.Reply.Items = append(c.Reply.Items, wire.Value{Type: wire.String, Text: arg})
		}
	}, func(t *testing.T, tr *transport.Transport, d *driver) {
		group := &transport.Group{Script: script, MaxWeight: 3}
		merge := func(keys ...string) []string {
			start(t.Context(), tr, write("keeps a sender busy"))
			start(t.Context(), tr, write("keeps a sender busy"))
			var requests []transport.Request
			for i, key := range keys {
				requests = append(requests, group.Call(1, []string{key}, strconv.Itoa(i)))
			}
			for i, result := range tr.DoAll(t.Context(), requests) {
				require.NoError(t, result.Err)
				assert.Equal(t, strconv.Itoa(i), result.Reply.Text)
			}
			return d.sent()[len(d.sent())-1]
		}
		run := "EVALSHA " + script.SHA
		assert.Equal(t, []string{run + " 3 w x y 0 1 2", run + " 1 z 3"}, merge("w", "x", "y", "z"))
		merge("{a}", "{b}")
		assert.ElementsMatch(t, []string{run + " 2 {a} {a}2 0 2", run + " 1 {b} 1"}, merge("{a}", "{b}", "{a}2"))
	})
}
