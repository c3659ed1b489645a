package stream_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

// These tests have a worker finish something after the group has changed under it.

// stubborn is handle for a handler that takes its time over being cancelled.
func (in inbox) stubborn(test context.Context) handler {
	return func(ctx context.Context, d stream.Delivery) error {
		v := &visit{Delivery: d, ended: ctx.Done(), result: make(chan error, 1)}
		in <- v
		select {
		case err := <-v.result:
			return err
		case <-test.Done():
			return test.Err()
		}
	}
}

// awaitExchanges returns once each of the group's n workers has made two more.
func awaitExchanges(t *testing.T, env *redistest.Env, n int) {
	t.Helper()
	key := env.Keys.Key(keys.StreamMembers, name, "0", group)
	for range 2 {
		before := env.Admin.HGetAll(t.Context(), key).Val()
		redistest.Eventually(t, "every worker has been heard from", func() bool {
			heard := 0
			for member, state := range env.Admin.HGetAll(t.Context(), key).Val() {
				if state != before[member] {
					heard++
				}
			}
			return heard == n
		})
	}
}

func TestASuccessFromBeforeARewindDoesNotFinishTheReplay(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		direct, first, second := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		publish(t, direct, "x")
		stop := start(t, open(t, client, stream.Config{}), stream.WorkerConfig{Concurrency: 1}, first.handle)
		v := first.expect(t, "x", 1)
		late := proxy.HoldRequest(faultproxy.Script("exchange.lua"))
		v.reply(nil)
		late.Wait(t)

		require.NoError(t, direct.Rewind(t.Context(), group, time.Time{}))
		start(t, direct, stream.WorkerConfig{}, second.handle)
		second.expect(t, "x", 1).reply(stream.RetryAfter(errBoom, time.Hour))
		awaitRetry(t, env)
		late.Release(t)
		require.NoError(t, stop())
		assert.EqualValues(t, 1, stats(t, direct).Pending)
	})
}

func TestAnOldEntrysSuccessDoesNotFinishANewOneInItsPlace(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		key, in := env.Prefix+":events", newInbox()
		add := func(text string) {
			require.NoError(t, env.Admin.XAdd(t.Context(), &redis.XAddArgs{Stream: key, ID: "1-1", Values: []string{"v", text}}).Err())
		}
		add("old")
		start(t, open(t, env.Client(t), stream.Config{RedisKey: key}), stream.WorkerConfig{}, in.stubborn(t.Context()))
		old := in.expect(t, "1-1", 1)
		require.NoError(t, env.Admin.Del(t.Context(), key).Err())
		add("new")
		v := in.expect(t, "1-1", 1)
		require.Equal(t, "new", v.Fields["v"])
		old.reply(nil)
		v.reply(stream.RetryAfter(errBoom, 0))
		in.expect(t, "1-1", 2)
	})
}

func TestAFormerOwnersSuccessesLeaveNoGapInAKeysRepeats(t *testing.T) {
	redistest.Slow(t)
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		now := time.Now()
		env.SetTime(now)
		client, proxy := env.FaultyClient(t)
		direct, first, second := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		publish(t, direct, "A1", "A2", "A3")
		cfg := stream.WorkerConfig{Ordered: true, ClaimAfter: leaseSeconds * time.Second}
		start(t, open(t, client, stream.Config{}), cfg, first.handle)
		v := first.expect(t, "A1", 1)
		proxy.Refuse()
		v.reply(stream.Permanent(errBoom))
		first.expect(t, "A2", 1).reply(nil)
		redistest.Receive(t, first.expect(t, "A3", 1).ended)

		env.SetTime(now.Add(time.Minute))
		stop := start(t, direct, stream.WorkerConfig{Ordered: true}, second.handle)
		second.expect(t, "A1", 2)
		require.NoError(t, stop())

		proxy.Accept()
		for _, id := range []string{"A1", "A2", "A3"} {
			first.expect(t, id, 2).reply(nil)
		}
	})
}

func TestARewindDoesNotHandOverAPartitionWhileItsHandlerRuns(t *testing.T) {
	redistest.Slow(t)
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s, first, second := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		cfg := stream.WorkerConfig{Ordered: true, GracePeriod: time.Hour}
		publish(t, s, "A1", "A2")
		stop := start(t, s, cfg, first.stubborn(t.Context()))
		first.expect(t, "A1", 1).reply(nil)
		v := first.expect(t, "A2", 1)
		go func() { _ = stop() }()
		cfg.GracePeriod = 0
		start(t, s, cfg, second.handle)

		require.NoError(t, s.Rewind(t.Context(), group, time.Time{}))
		redistest.Receive(t, v.ended)
		awaitExchanges(t, env, 2)
		require.Empty(t, second, "A2 is still running")
		v.reply(nil)
		second.expect(t, "A1", 1).reply(nil)
		second.expect(t, "A2", 1)
	})
}

func TestAWorkerThatWasCutOffReportsEverythingBeforeItReadsAgain(t *testing.T) {
	redistest.Slow(t)
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const count = 300 // more dead letters than one exchange carries
		client, proxy := env.FaultyClient(t)
		direct, in := open(t, env.Client(t), stream.Config{}), newInbox()
		_, err := direct.PublishBatch(t.Context(), make([]stream.Message, count+1))
		require.NoError(t, err)
		cfg := stream.WorkerConfig{Ordered: true, Concurrency: count + 1, ClaimAfter: leaseSeconds * time.Second}
		start(t, open(t, client, stream.Config{}), cfg, in.handle)
		visits := make([]*visit, count+1)
		for i := range visits {
			visits[i] = redistest.Receive(t, in)
		}
		proxy.Refuse()
		for _, v := range visits[:count] {
			v.reply(stream.Permanent(errBoom))
		}
		redistest.Receive(t, visits[count].ended)
		proxy.Accept()
		in.expect(t, visits[count].ID, 1).reply(nil)
		awaitDrained(t, direct, group)
		assert.Empty(t, in, "dead letters that ran again")
	})
}
