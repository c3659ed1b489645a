package stream_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func TestAKeyWaitsForItsRetryThroughAChangeOfOwnerAndOthersDoNot(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		now := time.Now()
		env.SetTime(now)
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		cfg := stream.WorkerConfig{Ordered: true, Concurrency: 1}
		publish(t, s, "A1", "A2", "A3", "B1")
		stop := start(t, s, cfg, in.handle)
		in.expect(t, "A1", 1).reply(errBoom)
		in.expect(t, "B1", 1).reply(nil)
		require.NoError(t, stop())

		start(t, s, cfg, in.handle)
		publish(t, s, "B2")
		in.expect(t, "B2", 1).reply(nil)
		env.SetTime(now.Add(2 * time.Second))
		in.expect(t, "A1", 2).reply(nil)
		in.expect(t, "A2", 1).reply(stream.Permanent(errBoom)) // a dead letter releases its key
		in.expect(t, "A3", 1).reply(nil)
		awaitDrained(t, s, group)
		env.AssertKeysDeclared(t)
	})
}

func TestOrderHoldsWhenTheReplyToAFetchIsLost(t *testing.T) {
	run(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		direct, in := open(t, env.Client(t), stream.Config{}), newInbox()
		start(t, open(t, client, stream.Config{}), stream.WorkerConfig{Ordered: true, Concurrency: 1}, in.handle)
		publish(t, direct, "B1")
		in.expect(t, "B1", 1).reply(nil)
		awaitDrained(t, direct, group)

		proxy.DropReplies(fetching).Wait(t)
		publish(t, direct, "A1", "A2", "A3")
		redistest.Eventually(t, "A1 has been fetched", func() bool { return stats(t, direct).Pending > 0 })
		proxy.Disarm()
		for _, id := range []string{"A1", "A2", "A3"} {
			in.expect(t, id, 1).reply(nil)
		}
	})
}

func TestALateFetchTakesNothing(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		direct, in := open(t, env.Client(t), stream.Config{}), newInbox()
		cfg := stream.WorkerConfig{Ordered: true, Concurrency: 1}
		start(t, open(t, client, stream.Config{}), cfg, in.handle)
		publish(t, direct, "B1")
		in.expect(t, "B1", 1).reply(nil)
		awaitDrained(t, direct, group)

		late := proxy.HoldRequest(fetching)
		late.CutClient(t)
		publish(t, direct, "B2")
		v := in.expect(t, "B2", 1)
		next := proxy.HoldRequest(faultproxy.Script("exchange.lua"))
		v.reply(nil)
		next.Wait(t)
		defer next.LetGo()
		publish(t, direct, "A1", "A2")
		late.Release(t)
		assert.EqualValues(t, 2, stats(t, direct).Lag)
	})
}

func TestAFormerOwnerThatIsStillReadingTakesNothing(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		now := time.Now()
		env.SetTime(now)
		client, proxy := env.FaultyClient(t)
		direct, in := open(t, env.Client(t), stream.Config{}), newInbox()
		cfg := stream.WorkerConfig{Ordered: true, Concurrency: 1}
		start(t, open(t, client, stream.Config{}), cfg, in.handle)
		publish(t, direct, "B1")
		in.expect(t, "B1", 1).reply(nil)
		awaitDrained(t, direct, group)

		late := proxy.HoldRequest(fetching)
		late.Wait(t)
		env.SetTime(now.Add(time.Minute))
		start(t, direct, cfg, in.handle)
		publish(t, direct, "B2")
		v := in.expect(t, "B2", 1)
		before := stats(t, direct).Pending
		publish(t, direct, "A1", "A2")
		late.Release(t)
		require.Equal(t, before, stats(t, direct).Pending)

		v.reply(nil)
		in.expect(t, "A1", 1).reply(nil)
		in.expect(t, "A2", 1)
	})
}

func TestAnOrderedWorkerHoldsBackNoMoreThanMaxHeld(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		ids := numbered("A", 20)
		publish(t, s, ids...)
		start(t, s, stream.WorkerConfig{Ordered: true, MaxHeld: 5, MaxBackoff: 1}, in.handle)
		in.expect(t, "A1", 1).reply(errBoom)
		v := in.expect(t, "A1", 2)
		assert.LessOrEqual(t, stats(t, s).Pending, int64(6))
		v.reply(nil)
		for _, id := range ids[1:] {
			in.expect(t, id, 1).reply(nil)
		}
	})
}

func TestPartitionsAreRebalancedAsWorkersComeAndGo(t *testing.T) {
	redistest.Slow(t)
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), stream.Config{Partitions: 4})
		awaitShares := func(workers, each int) {
			redistest.Eventually(t, "the partitions are shared evenly", func() bool {
				shares := map[string]int{}
				for _, p := range []string{"0", "1", "2", "3"} {
					shares[env.Admin.Get(t.Context(), env.Keys.Key(keys.StreamOwner, name, p, group)).Val()]++
				}
				for owner, share := range shares {
					if owner == "" || share != each {
						return false
					}
				}
				return len(shares) == workers
			})
		}
		cfg := stream.WorkerConfig{Ordered: true, ClaimAfter: time.Hour}
		ignore := func(context.Context, stream.Delivery) error { return nil }
		stop := start(t, s, cfg, ignore)
		awaitShares(1, 4)
		start(t, s, cfg, ignore)
		awaitShares(2, 2)
		require.NoError(t, stop())
		awaitShares(1, 4)
	})
}
