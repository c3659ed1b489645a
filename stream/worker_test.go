package stream_test

import (
	"context"
	"fmt"
	"net/url"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func TestFailuresAreRetriedAndThenKeptAsDeadLetters(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), stream.Config{})
		publish(t, s, "error", "panic", "exit", "nil", "permanent", "second")
		cfg := stream.WorkerConfig{Concurrency: 1, MaxAttempts: 3, MaxBackoff: time.Millisecond}
		start(t, s, cfg, func(_ context.Context, d stream.Delivery) error {
			switch {
			case d.ID == "panic":
				panic("oh no")
			case d.ID == "exit":
				runtime.Goexit()
			case d.ID == "nil":
				return (*url.Error)(nil)
			case d.ID == "permanent":
				return stream.Permanent(errBoom)
			case d.ID == "second" && d.Attempt == 2:
				return nil
			}
			return fmt.Errorf("attempt %d", d.Attempt)
		})
		awaitDrained(t, s, group)
		attempts, reasons := map[string]int{}, map[string]string{}
		for _, letter := range deadLetters(t, s) {
			attempts[letter.ID], reasons[letter.ID] = letter.Attempts, letter.Error
		}
		assert.Equal(t, map[string]int{"error": 3, "panic": 3, "exit": 3, "nil": 3, "permanent": 1}, attempts)
		assert.Equal(t, "attempt 3", reasons["error"])
		assert.Regexp(t, `(?s)oh no.*worker_test\.go`, reasons["panic"])
		assert.EqualValues(t, 5, stats(t, s).DeadLetters)
		env.AssertKeysDeclared(t)
	})
}

func TestABackoffLongerThanClaimAfterIsKeptAndOtherGroupsDoNotSeeTheRetry(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		now := time.Now()
		env.SetTime(now)
		s, a, b := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		start(t, s, stream.WorkerConfig{Group: "b", Concurrency: 1}, b.handle)
		stop := start(t, s, stream.WorkerConfig{}, a.handle)
		publish(t, s, "x")
		b.expect(t, "x", 1).reply(nil)
		a.expect(t, "x", 1).reply(stream.RetryAfter(errBoom, time.Hour))
		awaitRetry(t, env)
		require.NoError(t, stop())

		// This worker would claim x at once if it were pending.
		stop = start(t, s, stream.WorkerConfig{ClaimAfter: 10 * time.Millisecond}, a.handle)
		env.SetTime(now.Add(time.Hour - time.Millisecond))
		awaitExchanges(t, env, 1)
		require.NoError(t, stop())
		require.Empty(t, a)
		_, err := s.Trim(t.Context())
		require.NoError(t, err)

		env.SetTime(now.Add(time.Hour))
		start(t, s, stream.WorkerConfig{}, a.handle)
		a.expect(t, "x", 2).reply(nil)
		publish(t, s, "y")
		b.expect(t, "y", 1)
	})
}

func TestAnHourOfOutageUsesNoAttempts(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		now := time.Now()
		env.SetTime(now)
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		publish(t, s, "x")
		outages := []error{redrally.ErrUnavailable, redrally.ErrOutcomeUnknown, redrally.ErrOverloaded, stream.Outage(errBoom)}
		for i := range 12 {
			stop := start(t, s, stream.WorkerConfig{MaxAttempts: 1}, in.handle)
			in.expect(t, "x", 1).reply(outages[i%len(outages)])
			awaitRetry(t, env)
			require.NoError(t, stop())
			now = now.Add(5 * time.Minute)
			env.SetTime(now)
		}
		start(t, s, stream.WorkerConfig{MaxAttempts: 1}, in.handle)
		in.expect(t, "x", 1).reply(nil)
		awaitDrained(t, s, group)
		assert.Empty(t, deadLetters(t, s))
	})
}

func TestStoppingLetsHandlersFinishAndHandsTheRestBackForNothing(t *testing.T) {
	t.Parallel()
	for _, ordered := range []bool{false, true} {
		t.Run(fmt.Sprint("ordered=", ordered), func(t *testing.T) {
			run(t, trio, func(t *testing.T, env *redistest.Env) {
				s, in := open(t, env.Client(t), stream.Config{}), newInbox()
				publish(t, s, "a", "b", "c")
				cfg := stream.WorkerConfig{Concurrency: 1, Prefetch: 5, GracePeriod: time.Hour, ClaimAfter: time.Hour, Ordered: ordered}
				stop := start(t, s, cfg, in.handle)
				running := in.expect(t, "a", 1)
				stopped := make(chan error)
				go func() { stopped <- stop() }()
				redistest.Eventually(t, "the worker is stopping", func() bool { return !takesWork(t, env) })
				require.NoError(t, running.cause())
				running.reply(nil)
				require.NoError(t, redistest.Receive(t, stopped))

				cfg.GracePeriod = time.Millisecond
				stop = start(t, s, cfg, in.handle)
				redistest.Receive(t, in) // outlasts the grace period
				require.NoError(t, stop())

				start(t, s, cfg, in.handle)
				attempts := map[string]int{}
				for range 2 {
					v := redistest.Receive(t, in)
					attempts[v.ID] = v.Attempt
					v.reply(nil)
				}
				assert.Equal(t, map[string]int{"b": 1, "c": 1}, attempts)
				awaitDrained(t, s, group)
			})
		})
	}
}

func TestClosingTheClientEndsRunAndHandsBack(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		client, in := env.Client(t), newInbox()
		s := open(t, client, stream.Config{})
		publish(t, s, "a")
		cfg := stream.WorkerConfig{GracePeriod: time.Hour, ClaimAfter: time.Hour}
		stop := start(t, s, cfg, in.handle)
		in.expect(t, "a", 1)
		require.NoError(t, client.Close())
		require.ErrorIs(t, stop(), redrally.ErrClosed)
		start(t, open(t, env.Client(t), stream.Config{}), stream.WorkerConfig{}, in.handle)
		in.expect(t, "a", 1)
	})
}

func TestAWorkerHoldsNoMoreThanItsConcurrencyAndPrefetch(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{Partitions: 4}), newInbox()
		_, err := s.PublishBatch(t.Context(), make([]stream.Message, 200))
		require.NoError(t, err)
		require.NoError(t, s.CreateGroup(t.Context(), group, time.Time{}))
		start(t, s, stream.WorkerConfig{Concurrency: 3, Prefetch: 4}, in.handle)
		for done := range int64(5) {
			redistest.Eventually(t, "the worker is full", func() bool {
				got := stats(t, s)
				require.GreaterOrEqual(t, got.Lag, 193-done)
				return got.Lag == 193-done && got.Pending == 7 && len(in) == 3
			})
			redistest.Receive(t, in).reply(nil)
		}
	})
}

func TestAFailedBatchIsRetriedOneByOne(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), stream.Config{})
		publish(t, s, "a", "b", "c", "d", "e")
		sizes := make(chan int, 100)
		startWith(t, s, stream.WorkerConfig{Concurrency: 1, BatchSize: 3}, func(ctx context.Context, w *stream.Worker) error {
			return w.RunBatch(ctx, func(_ context.Context, batch []stream.Delivery) error {
				sizes <- len(batch)
				for _, d := range batch {
					if d.ID == "b" {
						return stream.Permanent(errBoom)
					}
				}
				return nil
			})
		})
		awaitDrained(t, s, group)
		assert.Equal(t, 3, <-sizes)
		letters := deadLetters(t, s)
		require.Len(t, letters, 1)
		assert.Equal(t, "b", letters[0].ID)
	})
}

func TestAVanishedGroupOrStreamIsMadeAgainWithoutSkipping(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		cfg := stream.WorkerConfig{StartAt: time.Now().Add(time.Hour), Concurrency: 1}
		publish(t, s, "old")
		stop := start(t, s, cfg, in.handle)
		awaitDrained(t, s, group)
		publish(t, s, "a")
		in.expect(t, "a", 1).reply(nil)
		awaitDrained(t, s, group)

		env.LoseData(t)
		publish(t, s, "b")
		in.expect(t, "b", 1).reply(nil)
		awaitDrained(t, s, group)
		require.NoError(t, stop())

		_, err := s.Trim(t.Context())
		require.NoError(t, err)
		publish(t, s, "c")
		require.NoError(t, env.Admin.XGroupDestroy(t.Context(), entriesKey(env), group).Err())
		require.NoError(t, s.CreateGroup(t.Context(), "other", cfg.StartAt))
		_, err = s.Trim(t.Context())
		require.NoError(t, err)
		start(t, s, cfg, in.handle)
		in.expect(t, "c", 1)
	})
}
