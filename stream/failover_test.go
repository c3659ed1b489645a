package stream_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func runFailover(t *testing.T, test func(t *testing.T, env *redistest.Env, pair *redisproc.Pair)) {
	t.Helper()
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, test)
}

func TestAFailoverLosesWhatWasPublishedWithoutWaiting(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		publish(t, s, "before")
		pair.Lag(t)
		publish(t, s, "lost")
		pair.Failover(t)
		publish(t, s, "after")
		start(t, s, stream.WorkerConfig{Concurrency: 1}, in.handle)
		in.expect(t, "before", 1).reply(nil)
		in.expect(t, "after", 1).reply(nil)
	})
}

func TestWithWaitReplicasAFailoverKeepsEveryConfirmedMessage(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		for _, cfg := range []stream.Config{{WaitReplicas: 1}, {WaitReplicas: 1, RedisKey: env.Prefix + "events"}} {
			s := open(t, env.Client(t), cfg)
			pair.Lag(t)
			result := make(chan error, 1)
			go func() {
				_, err := s.Publish(t.Context(), stream.Message{ID: "confirmed"})
				result <- err
			}()
			redistest.Eventually(t, "the primary has it", func() bool { return length(t, s) == 1 })
			require.Empty(t, result)
			pair.CatchUp(t)
			require.NoError(t, redistest.Receive(t, result))
		}
		pair.Lag(t)
		pair.Failover(t)
		assert.EqualValues(t, 1, length(t, open(t, env.Client(t), stream.Config{})))
		assert.EqualValues(t, 1, env.Admin.XLen(t.Context(), env.Prefix+"events").Val())
	})
}

func TestAnUnconfirmedPublishSaysSoAndItsRepeatSurvivesAFailover(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		ctx := t.Context()
		s := open(t, env.Client(t), stream.Config{WaitReplicas: 1})
		pair.Lag(t)
		env.CutWaits()
		named, unnamed := make(chan error), make(chan error)
		go func() {
			_, err := s.PublishBatch(ctx, []stream.Message{{ID: "a"}})
			named <- err
		}()
		go func() {
			_, err := s.PublishAfter(ctx, stream.Message{}, time.Hour)
			unnamed <- err
		}()
		for class, result := range map[error]chan error{redrally.ErrUnavailable: named, redrally.ErrOutcomeUnknown: unnamed} {
			err := redistest.Receive(t, result)
			require.ErrorIs(t, err, redrally.ErrNotReplicated)
			require.ErrorIs(t, err, class)
		}

		pair.Failover(t)
		s = open(t, env.Client(t), stream.Config{})
		require.Zero(t, length(t, s))
		publish(t, s, "a")
		assert.EqualValues(t, 1, length(t, s), "the ID was forgotten with its message")
	})
}

func TestAWorkerCarriesOnAfterAFailoverAndRepeatsWhatTheReplicaMissed(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		publish(t, s, "a")
		start(t, s, stream.WorkerConfig{Concurrency: 1, ClaimAfter: time.Hour}, in.handle)
		v := in.expect(t, "a", 1)
		pair.Lag(t)
		v.reply(nil)
		awaitDrained(t, s, group)
		publish(t, s, "lost")
		v = in.expect(t, "lost", 1)

		pair.Failover(t)
		redistest.Receive(t, v.ended)
		require.ErrorIs(t, v.cause(), stream.ErrLost)
		in.expect(t, "a", 1).reply(nil)
		publish(t, s, "b")
		in.expect(t, "b", 1).reply(nil)
		awaitDrained(t, s, group)
	})
}

func TestAfterAFailoverAKeysLastMessageIsStillTheLastToRun(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		publish(t, s, "A1", "A2")
		start(t, s, stream.WorkerConfig{Ordered: true, ClaimAfter: time.Hour}, in.stubborn(t.Context()))
		v := in.expect(t, "A1", 1)
		pair.Lag(t)
		v.reply(nil)
		v = in.expect(t, "A2", 1)
		redistest.Eventually(t, "the primary knows that A1 is finished", func() bool { return stats(t, s).Pending == 1 })
		// By its next fetch the worker has had the answer to that report.
		publish(t, s, "B1")
		lost := in.expect(t, "B1", 1)

		pair.Failover(t)
		v.reply(nil)
		lost.reply(nil)
		in.expect(t, "A1", 1).reply(nil)
		in.expect(t, "A2", 1).reply(nil)
		awaitDrained(t, s, group)
	})
}
