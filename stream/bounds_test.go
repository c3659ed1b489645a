package stream_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func TestAWorkerWhoseHandlersAllFailFetchesNoFasterThanItReports(t *testing.T) {
	redistest.Slow(t)
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const thousands, concurrency, prefetch = 4, 8, 1000
		s := open(t, env.Client(t), stream.Config{})
		for range thousands {
			_, err := s.PublishBatch(t.Context(), make([]stream.Message, 1000))
			require.NoError(t, err)
		}
		require.NoError(t, s.CreateGroup(t.Context(), group, time.Time{}))
		start(t, s, stream.WorkerConfig{Concurrency: concurrency, Prefetch: prefetch}, func(context.Context, stream.Delivery) error {
			return stream.RetryAfter(errBoom, time.Hour)
		})
		redistest.Eventually(t, "all wait for a retry", func() bool {
			held, err := env.Admin.XPending(t.Context(), entriesKey(env), group).Result()
			require.NoError(t, err)
			require.LessOrEqual(t, held.Count, int64(concurrency+prefetch))
			return env.Admin.ZCard(t.Context(), env.Keys.Key(keys.StreamRetries, name, "0", group)).Val() == thousands*1000
		})
	})
}

func TestPrefetchedEntriesGoToAnotherWorkerAfterHandlerTimeout(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, slow, other := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		publish(t, s, "a", "b", "c")
		cfg := stream.WorkerConfig{Concurrency: 1, Prefetch: 10, HandlerTimeout: time.Millisecond, ClaimAfter: time.Hour}
		start(t, s, cfg, slow.stubborn(t.Context()))
		v := slow.expect(t, "a", 1)
		stop := start(t, s, stream.WorkerConfig{Concurrency: 1, ClaimAfter: time.Hour}, other.handle)
		for range 2 {
			handedBack := redistest.Receive(t, other)
			assert.Equal(t, 1, handedBack.Attempt)
			handedBack.reply(nil)
		}
		require.NoError(t, stop())

		publish(t, s, "d")
		v.reply(nil)
		slow.expect(t, "d", 1)
	})
}

func TestAStuckHandlersLateVerdictCountsForNothing(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		observe, handled := watch("handle")
		s, in := open(t, env.Client(t, observe), stream.Config{}), newInbox()
		publish(t, s, "A1")
		cfg := stream.WorkerConfig{Ordered: true, HandlerTimeout: time.Millisecond, ClaimAfter: time.Second, MaxBackoff: 1}
		start(t, s, cfg, in.stubborn(t.Context()))
		stuck := in.expect(t, "A1", 1)
		redistest.Receive(t, in)
		stuck.reply(stream.Permanent(errBoom))
		assert.Equal(t, "interrupted", redistest.Receive(t, handled).Status)
		assert.Empty(t, deadLetters(t, s))
	})
}

// An ordered worker cannot hand back single messages, so it must give up the partition.
func TestAnOrderedWorkerWhoseSlotsAreAllStuckHandsOverWhatItPrefetched(t *testing.T) {
	redistest.Slow(t)
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, slow, other := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		env.SetTime(time.Now()) // so that the lease cannot simply run out
		publish(t, s, "A1", "B1")
		cfg := stream.WorkerConfig{
			Ordered: true, Concurrency: 1, Prefetch: 10, HandlerTimeout: time.Millisecond, ClaimAfter: 2 * time.Second,
		}
		start(t, s, cfg, slow.stubborn(t.Context()))
		stuck := slow.expect(t, "A1", 1)
		require.EqualValues(t, 2, stats(t, s).Pending)
		start(t, s, stream.WorkerConfig{Ordered: true}, other.handle)
		v := redistest.Receive(t, other)
		if v.ID == "A1" { // its failure was not recorded in time
			v = redistest.Receive(t, other)
		}
		assert.Equal(t, stream.Delivery{Message: stream.Message{ID: "B1", Key: "B"}, Attempt: 1}, v.Delivery)
		stuck.reply(nil)
	})
}

func TestDeadLettersCountTowardsTheBacklogUntilTheyAreRemoved(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), open(t, env.Client(t), stream.Config{MaxBacklog: 3})
		bury := func(ids ...string) {
			publish(t, s, ids...)
			stop := start(t, s, stream.WorkerConfig{}, func(context.Context, stream.Delivery) error { return stream.Permanent(errBoom) })
			awaitDrained(t, s, group)
			require.NoError(t, stop())
			_, err := s.Trim(ctx)
			require.NoError(t, err)
			_, err = s.Publish(ctx, stream.Message{})
			require.ErrorIs(t, err, stream.ErrFull)
			require.ErrorContains(t, err, "3 of them dead letters")
			require.Len(t, deadLetters(t, s), 3)
		}
		bury("a", "b", "c")
		_, err := s.Purge(ctx, group, func(letter stream.DeadLetter) bool { return letter.ID == "a" })
		require.NoError(t, err)
		bury("d")

		_, err = s.Redrive(ctx, group, nil)
		require.NoError(t, err)
		_, err = s.Publish(ctx, stream.Message{})
		require.ErrorContains(t, err, "3 messages, 0 of them dead letters")
		bury()

		require.NoError(t, s.DeleteGroup(ctx, group))
		publish(t, s, "e", "f", "g")
	})
}
