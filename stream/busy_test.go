package stream_test

import (
	"context"
	"errors"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/stream"
)

func TestHandlersThatPublishFollowUpsDrainAFullStream(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		cfg := stream.Config{MaxBacklog: 3}
		s, another := open(t, env.Client(t), cfg), open(t, env.Client(t), cfg)
		publish(t, s, "a", "b", "c")
		var finished atomic.Int64
		start(t, s, stream.WorkerConfig{MaxBackoff: 20 * time.Millisecond}, func(ctx context.Context, d stream.Delivery) (err error) {
			if len(d.ID) < 3 {
				_, err = another.Publish(ctx, stream.Message{ID: d.ID + "+"})
			} else {
				finished.Add(1)
			}
			return err
		})
		redistest.Eventually(t, "each chain has ended", func() bool { return finished.Load() == 3 })
		awaitDrained(t, s, group)
	})
}

func TestHeadroomIsBoundedAndOnlyForTheStreamsOwnHandlers(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := open(t, client, stream.Config{MaxBacklog: 1})
		other, err := stream.New(client, stream.Config{Name: "other", MaxBacklog: 1})
		require.NoError(t, err)
		publish(t, s, "a")
		publish(t, other, "a")
		contexts := make(chan context.Context, 1)
		start(t, s, stream.WorkerConfig{Concurrency: 1}, func(ctx context.Context, _ stream.Delivery) error {
			contexts <- ctx
			<-ctx.Done()
			return ctx.Err()
		})
		handling := redistest.Receive(t, contexts)

		_, err = s.Publish(t.Context(), stream.Message{})
		require.ErrorIs(t, err, stream.ErrFull)
		_, err = other.Publish(handling, stream.Message{})
		require.ErrorIs(t, err, stream.ErrFull)
		_, err = s.PublishBatch(handling, make([]stream.Message, 1000))
		require.NoError(t, err)
		_, err = s.PublishAfter(handling, stream.Message{}, time.Hour)
		require.ErrorIs(t, err, stream.ErrFull)
		require.ErrorContains(t, err, "MaxBacklog is 1, with 1000 more")
		_, err = open(t, client, stream.Config{MaxBacklog: math.MaxInt}).Publish(handling, stream.Message{})
		require.NoError(t, err)
	})
}

func TestALockIsRenewedAheadOfABusyWorkersReportsOnANarrowLink(t *testing.T) {
	const partitions, reasonBytes = 64, 5 << 10
	redistest.Slow(t)
	run(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Minute))
		locker, err := lock.New(client, lock.Config{Name: "locks", TTL: time.Hour})
		require.NoError(t, err)
		lease, err := locker.Acquire(t.Context(), "amy")
		require.NoError(t, err)

		cfg, in := stream.Config{Partitions: partitions}, newInbox()
		direct, filled := open(t, env.Client(t), cfg), map[uint32]bool{}
		for i := 0; len(filled) < partitions; i++ {
			key := strconv.Itoa(i)
			if p := crc32.ChecksumIEEE([]byte(key)) % partitions; !filled[p] {
				filled[p] = true
				_, err := direct.Publish(t.Context(), stream.Message{Key: key})
				require.NoError(t, err)
			}
		}
		start(t, open(t, client, cfg), stream.WorkerConfig{Concurrency: partitions, ClaimAfter: time.Hour}, in.handle)
		visits := make([]*visit, partitions)
		for i := range visits {
			visits[i] = redistest.Receive(t, in)
		}

		proxy.Limit(partitions * reasonBytes / 10)
		defer proxy.Limit(0)
		for _, v := range visits {
			v.reply(stream.Permanent(errors.New(strings.Repeat("x", reasonBytes))))
		}
		redistest.Eventually(t, "the reports are under way", func() bool { return stats(t, direct).DeadLetters > 0 })
		require.NoError(t, lease.Extend(t.Context(), time.Hour))
		require.Less(t, stats(t, direct).DeadLetters, int64(partitions/3))
	})
}
