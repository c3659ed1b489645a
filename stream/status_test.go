package stream_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

var withStatus = stream.Config{KeepStatus: time.Hour}

func statusOf(tb testing.TB, s *stream.Stream, id string) stream.Status {
	tb.Helper()
	status, err := s.Status(tb.Context(), group, id[:1], id)
	require.NoError(tb, err)
	return status
}

func awaitState(tb testing.TB, s *stream.Stream, id string, state stream.State) (status stream.Status) {
	tb.Helper()
	redistest.Eventually(tb, id+" is "+string(state), func() bool {
		status = statusOf(tb, s, id)
		return status.State == state
	})
	return status
}

func awaitEnd(tb testing.TB, s *stream.Stream, id string) stream.Status {
	tb.Helper()
	status, err := s.Await(tb.Context(), group, id[:1], id)
	require.NoError(tb, err)
	return status
}

func TestAStatusFollowsItsMessage(t *testing.T) {
	for mode, ordered := range map[string]bool{"unordered": false, "ordered": true} {
		t.Run(mode, func(t *testing.T) {
			run(t, trio, func(t *testing.T, env *redistest.Env) {
				publisher := open(t, env.Client(t), stream.Config{Partitions: 2, KeepStatus: time.Hour})
				s, in := open(t, env.Client(t), stream.Config{Partitions: 2}), newInbox() // it follows what is stored
				now := time.Now()
				env.SetTime(now)
				schedule(t, publisher, "job", now.Add(time.Second), 1)
				assert.Equal(t, stream.Status{State: stream.Scheduled}, statusOf(t, s, "job"))

				env.SetTime(now.Add(time.Second))
				start(t, s, stream.WorkerConfig{Ordered: ordered, ClaimAfter: time.Hour}, in.handle)
				v := in.expect(t, "job", 1)
				assert.Equal(t, stream.Status{State: stream.Running, Attempt: 1}, awaitState(t, s, "job", stream.Running))
				require.NoError(t, v.report(0.25, []byte("\x00 part")))
				require.NoError(t, v.report(0.5, nil))
				want := stream.Status{State: stream.Running, Attempt: 1, Progress: 0.5, Result: []byte("\x00 part")}
				assert.Equal(t, want, statusOf(t, s, "job"))

				v.reply(stream.RetryAfter(errBoom, time.Second))
				want.State, want.Error = stream.Retrying, "boom"
				assert.Equal(t, want, awaitState(t, s, "job", stream.Retrying))
				require.ErrorIs(t, v.report(1, nil), stream.ErrLost, "its handler has returned")

				env.SetTime(now.Add(time.Minute))
				v = in.expect(t, "job", 2)
				require.NoError(t, v.report(0.9, []byte("url")))
				v.reply(nil)
				assert.Equal(t, stream.Status{State: stream.Done, Attempt: 2, Progress: 1, Result: []byte("url")}, awaitEnd(t, s, "job"))
				env.AssertKeysDeclared(t)
			})
		})
	}
}

func TestEachGroupHasItsOwnStatus(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		s, ctx := open(t, env.Client(t), withStatus), t.Context()
		publish(t, s, "bad")
		_, err := s.PublishAfter(ctx, stream.Message{ID: "later", Key: "l"}, time.Hour)
		require.NoError(t, err)
		assert.Equal(t, stream.Status{State: stream.Queued}, statusOf(t, s, "bad"), "no worker has run yet")
		assert.Equal(t, stream.Status{State: stream.Scheduled}, statusOf(t, s, "later"))
		require.NoError(t, s.CreateGroup(ctx, "other", time.Time{}))
		_, err = s.Status(ctx, "typo", "b", "bad")
		require.ErrorIs(t, err, stream.ErrNoGroup)
		_, err = s.Await(ctx, "other", "another key", "bad")
		require.ErrorIs(t, err, stream.ErrNoStatus)

		require.NoError(t, s.CreateGroup(ctx, group, time.Time{}))
		start(t, s, stream.WorkerConfig{}, giveUp)
		assert.Equal(t, stream.Status{State: stream.Dead, Attempt: 1, Error: "boom"}, awaitEnd(t, s, "bad"))
		other, err := s.Status(ctx, "other", "b", "bad")
		require.NoError(t, err)
		assert.Equal(t, stream.Queued, other.State)
	})
}

func TestAFetchedMessageIsQueuedUntilItsHandlerStarts(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), withStatus), newInbox()
		publish(t, s, "a1")
		_, err := s.PublishAfter(t.Context(), stream.Message{ID: "a2", Key: "a"}, time.Millisecond)
		require.NoError(t, err)
		start(t, s, stream.WorkerConfig{Ordered: true}, in.handle)
		v := in.expect(t, "a1", 1)
		redistest.Eventually(t, "both are fetched", func() bool { return stats(t, s).Pending == 2 })
		assert.Equal(t, stream.Status{State: stream.Queued}, statusOf(t, s, "a2"))
		v.reply(nil)
		awaitState(t, s, "a2", stream.Running)
	})
}

func TestACrashedJobDoesNotStayRunningAndItsWorkerCannotOverwriteTheEnd(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, in := open(t, env.Client(t), withStatus), newInbox()
		publish(t, s, "job")
		wake, stale := make(chan struct{}), make(chan error, 1)
		cfg := stream.WorkerConfig{ClaimAfter: leaseSeconds * time.Second}
		stop := start(t, open(t, client, withStatus), cfg, func(ctx context.Context, _ stream.Delivery) error {
			_ = stream.Report(ctx, 0.5, []byte("stale"))
			<-wake
			stale <- stream.Report(context.WithoutCancel(ctx), 1, []byte("stale"))
			return nil
		})
		redistest.Eventually(t, "it has reported", func() bool { return statusOf(t, s, "job").Progress == 0.5 })
		proxy.Refuse()
		awaitState(t, s, "job", stream.Retrying)

		start(t, s, cfg, in.handle)
		v := in.expect(t, "job", 2)
		close(wake)
		require.ErrorIs(t, redistest.Receive(t, stale), stream.ErrLost)
		proxy.Accept()
		require.NoError(t, stop()) // it has told Redis of its success
		require.NoError(t, v.report(0.7, []byte("fresh")))
		assert.Equal(t, stream.Running, statusOf(t, s, "job").State)
		v.reply(nil)
		assert.Equal(t, stream.Status{State: stream.Done, Attempt: 2, Progress: 1, Result: []byte("fresh")}, awaitEnd(t, s, "job"))
	})
}

func isAcknowledgement(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "done ") })
}

func TestADelayedAcknowledgementDoesNotOverwriteTheEnd(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, in := open(t, env.Client(t), withStatus), newInbox()
		publish(t, s, "job")
		start(t, open(t, client, withStatus), stream.WorkerConfig{ClaimAfter: time.Hour}, in.handle)
		v := in.expect(t, "job", 1)
		acknowledgement := proxy.HoldRequest(isAcknowledgement)
		v.reply(nil)
		acknowledgement.Wait(t)

		start(t, s, brisk, giveUp)
		dead := awaitEnd(t, s, "job")
		require.Equal(t, stream.Dead, dead.State)
		acknowledgement.Release(t)
		assert.Equal(t, dead, statusOf(t, s, "job"))
	})
}

func TestADelayedAcknowledgementDoesNotEndACorrectedCopy(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, in := open(t, env.Client(t), withStatus), newInbox()
		publish(t, s, "job")
		stopFirst := start(t, open(t, client, withStatus), stream.WorkerConfig{ClaimAfter: time.Hour}, in.handle)
		v := in.expect(t, "job", 1)
		acknowledgement := proxy.HoldRequest(isAcknowledgement)
		v.reply(nil)
		acknowledgement.Wait(t)

		stop := start(t, s, brisk, giveUp)
		require.Equal(t, stream.Dead, awaitEnd(t, s, "job").State)
		require.NoError(t, stop())
		_, err := s.RedriveCorrected(t.Context(), group, func(stream.DeadLetter) ([]byte, bool) { return []byte("mended"), true })
		require.NoError(t, err)
		require.NoError(t, s.Pause(t.Context(), group))
		acknowledgement.Release(t)
		require.NoError(t, stopFirst())
		assert.Equal(t, stream.Status{State: stream.Queued}, statusOf(t, s, "job"))
	})
}

func TestAMessageThatCrashesItsWorkerEndsDeadAndReachesTheHook(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s, letters := open(t, env.Client(t), withStatus), make(chan stream.DeadLetter, 1)
		require.NoError(t, s.CreateGroup(t.Context(), group, time.Time{}))
		publish(t, s, "poison")
		ids := readAs(t, env, entriesKey(env), group, "crashed", 1)
		require.NoError(t, env.Admin.HSet(t.Context(), keyOf(env, keys.StreamAttempts), ids[0], "9 1 0 2").Err())
		age(t, env, entriesKey(env), "crashed", ids...)
		startWith(t, s, stream.WorkerConfig{}, func(ctx context.Context, w *stream.Worker) error {
			return w.WithDeadLetterHook(func(_ context.Context, d stream.DeadLetter) { letters <- d }).Run(ctx, newInbox().handle)
		})
		letter := redistest.Receive(t, letters)
		assert.Equal(t, stream.Status{State: stream.Dead, Attempt: 10, Error: letter.Error}, awaitEnd(t, s, letter.ID))
	})
}

// Await also looks every 5 seconds, so the test listens for what should wake it.
func TestAwaitIsWokenByEachKindOfEnd(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, waiter, in := open(t, env.Client(t), withStatus), open(t, client, stream.Config{}), newInbox()
		listener := env.Admin.PSubscribe(t.Context(), env.Keys.Key(keys.StreamWake, name)+":*")
		defer listener.Close()
		_, err := listener.Receive(t.Context())
		require.NoError(t, err)
		publish(t, s, "done", "dead", "unawaited")
		schedule(t, s, "canceled", inAnHour(), 0)
		var waiters sync.WaitGroup
		for _, state := range []stream.State{stream.Done, stream.Dead, stream.Canceled} {
			waiters.Go(func() {
				status, err := waiter.Await(t.Context(), group, string(state[:1]), string(state))
				assert.NoError(t, err)
				assert.Equal(t, state, status.State)
			})
		}
		redistest.Eventually(t, "all wait", func() bool {
			return env.Admin.ZCard(t.Context(), keyOf(env, keys.StreamAwaited)).Val() == 3
		})
		proxy.CutCommands()
		start(t, s, stream.WorkerConfig{}, in.handle)
		for range 3 {
			if v := redistest.Receive(t, in); v.ID == "dead" {
				v.reply(stream.Permanent(errBoom))
			} else {
				v.reply(nil)
			}
		}
		require.NoError(t, s.Cancel(t.Context(), "c", "canceled"))
		awaited := []string{stream.EndChannel(s, "1:ddone"), stream.EndChannel(s, "1:ddead"), stream.EndChannel(s, "1:ccanceled")}
		for range awaited {
			assert.Contains(t, awaited, redistest.Receive(t, listener.Channel()).Channel)
		}
		waiters.Wait()

		schedule(t, s, "never", inAnHour(), 0)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err = s.Await(ctx, group, "n", "never")
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestStatusesExpireOnlyOnceTheirMessagesHaveEnded(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{KeepStatus: 50 * time.Millisecond}), newInbox()
		publish(t, s, "quick", "slow")
		start(t, s, stream.WorkerConfig{ClaimAfter: leaseSeconds * time.Second, Concurrency: 1}, in.handle)
		in.expect(t, "quick", 1).reply(nil)
		slow := in.expect(t, "slow", 1)
		require.NoError(t, slow.report(0.5, nil))
		redistest.Eventually(t, "the ended status is removed", func() bool {
			return env.Admin.HLen(t.Context(), keyOf(env, keys.StreamStatuses)).Val() == 1
		})
		_, err := s.Status(t.Context(), group, "q", "quick")
		require.ErrorIs(t, err, stream.ErrNoStatus)
		assert.InDelta(t, 0.5, statusOf(t, s, "slow").Progress, 0)

		slow.reply(nil)
		awaitDrained(t, s, group)
		env.SetTime(time.Now().Add(2 * time.Minute))
		redistest.Eventually(t, "nothing is left", func() bool {
			return env.Admin.Exists(t.Context(), keyOf(env, keys.StreamStatuses), keyOf(env, keys.StreamStatusesExpiry),
				keyOf(env, keys.StreamPlaces), keyOf(env, keys.StreamPlacesByAge)).Val() == 0
		})
	})
}

func TestAMessageThatComesAgainIsQueuedAgain(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s, ctx := open(t, env.Client(t), stream.Config{KeepStatus: time.Hour, Retention: time.Hour}), t.Context()
		publish(t, s, "job")
		for _, bringBack := range []func() error{
			func() error { _, err := s.Redrive(ctx, group, nil); return err },
			func() error { return s.Rewind(ctx, group, time.Time{}) },
			func() error { env.Evict(t, keys.StreamSeen); publish(t, s, "job"); return nil },
		} {
			stop := start(t, s, stream.WorkerConfig{}, giveUp)
			require.Equal(t, stream.Dead, awaitEnd(t, s, "job").State)
			require.NoError(t, stop())
			require.NoError(t, bringBack())
			require.Equal(t, stream.Status{State: stream.Queued}, statusOf(t, s, "job"))
		}
	})
}

func TestAStatusIsThatOfTheLaterOfACancelAndAPublish(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in, now := open(t, env.Client(t), withStatus), newInbox(), time.Now()
		scheduleAndCancel := func(id string) {
			schedule(t, s, id, inAnHour(), 1)
			require.NoError(t, s.Cancel(t.Context(), id[:1], id))
			require.Equal(t, stream.Canceled, statusOf(t, s, id).State)
		}
		env.SetTime(now)
		scheduleAndCancel("finished at once")
		publish(t, s, "finished at once", "repeated")
		assert.Equal(t, stream.Queued, statusOf(t, s, "finished at once").State)
		start(t, s, stream.WorkerConfig{Concurrency: 1}, in.handle)
		for _, id := range []string{"finished at once", "repeated"} {
			in.expect(t, id, 1).reply(nil)
			assert.Equal(t, stream.Done, awaitEnd(t, s, id).State)
		}
		env.SetTime(now.Add(20 * time.Second))
		scheduleAndCancel("repeated")
	})
}

func TestAMessageKeepsAStatusWhenALaterOneOfItsNameHasEnded(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), withStatus), newInbox()
		start(t, s, stream.WorkerConfig{}, in.handle)
		publish(t, s, "job")
		first := in.expect(t, "job", 1)
		awaitState(t, s, "job", stream.Running) // or its start could be recorded after the other's end
		env.Evict(t, keys.StreamSeen)
		publish(t, s, "job")
		in.expect(t, "job", 1).reply(nil)
		awaitState(t, s, "job", stream.Done)
		require.NoError(t, first.report(0.5, nil))
		assert.Equal(t, stream.Status{State: stream.Running, Attempt: 1, Progress: 0.5}, statusOf(t, s, "job"))
	})
}

func TestCancelRefusesAMessageThatHasAStatusAfterItsIDIsForgotten(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), withStatus)
		_, err := s.PublishAfter(t.Context(), stream.Message{ID: "later", Key: "l"}, time.Hour)
		require.NoError(t, err)
		env.Evict(t, keys.StreamSeen)
		require.ErrorIs(t, s.Cancel(t.Context(), "l", "later"), stream.ErrFired)
	})
}

func TestEveryStatusEndsRightThroughLostRepliesOnASlowLink(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		proxy.Delay(10 * time.Millisecond)
		proxy.DropReplies(faultproxy.OneIn(15, 2))
		s, ids := open(t, env.Client(t), withStatus), numbered("j", 300)
		publish(t, s, ids...)
		startWith(t, open(t, client, withStatus), stream.WorkerConfig{BatchSize: 1}, func(ctx context.Context, w *stream.Worker) error {
			return w.RunBatch(ctx, func(ctx context.Context, batch []stream.Delivery) error {
				return stream.Report(ctx, 1, []byte(batch[0].ID))
			})
		})
		for _, id := range ids {
			assert.Equal(t, stream.Status{State: stream.Done, Attempt: 1, Progress: 1, Result: []byte(id)}, awaitEnd(t, s, id))
		}
	})
}

func TestReportRefusesWhatItCannotStore(t *testing.T) {
	run(t, redistest.All[:1], func(t *testing.T, env *redistest.Env) {
		plain, in := open(t, env.Client(t), stream.Config{}), newInbox()
		start(t, plain, stream.WorkerConfig{}, in.handle)
		publish(t, plain, "untracked")
		require.ErrorContains(t, in.expect(t, "untracked", 1).report(1, nil), "Config.KeepStatus")
		_, err := plain.Status(t.Context(), group, "u", "untracked")
		require.ErrorIs(t, err, stream.ErrNoStatus)
		require.ErrorContains(t, err, "Config.KeepStatus")

		publish(t, open(t, env.Client(t), withStatus), "job")
		v := in.expect(t, "job", 1)
		for _, err := range []error{
			stream.Report(t.Context(), 1, nil), v.report(50, nil), v.report(math.NaN(), nil), v.report(1, make([]byte, 64<<10+1)),
		} {
			require.ErrorIs(t, err, redrally.ErrInvalid)
		}
		require.NoError(t, v.report(1, make([]byte, 64<<10)))
	})
}
