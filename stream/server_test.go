package stream_test

import (
	"context"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func TestDrainingAFullServerMakesRoomToPublishAgain(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		ctx, s := t.Context(), open(t, env.Client(t), stream.Config{Partitions: 2})
		ids := numbered("m", 200)
		for _, id := range ids {
			_, err := s.Publish(ctx, stream.Message{ID: id, Payload: make([]byte, 64<<10)})
			require.NoError(t, err)
		}
		_, err := s.PublishAfter(ctx, stream.Message{ID: "delayed"}, time.Millisecond)
		require.NoError(t, err)
		require.NoError(t, env.Admin.ConfigSet(ctx, "maxmemory", "10mb").Err())

		before := env.AllKeys(t)
		_, err = s.PublishBatch(ctx, []stream.Message{{ID: "refused"}, {ID: "refused too"}})
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		_, err = s.PublishAfter(ctx, stream.Message{}, time.Hour)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.Equal(t, before, env.AllKeys(t))
		require.Equal(t, stream.Stats{Length: 200, Delayed: 1, Groups: map[string]stream.GroupStats{}}, allStats(t, s))

		var handled journal
		cfg := stream.WorkerConfig{Ordered: true, ClaimAfter: time.Hour}
		stop := start(t, s, cfg, func(ctx context.Context, d stream.Delivery) error {
			if d.ID == "m1" {
				return stream.Permanent(errBoom)
			}
			return handled.handle(ctx, d)
		})
		redistest.Eventually(t, "the rest are handled", func() bool { return len(handled.distinct()) == len(ids) })
		awaitDrained(t, s, group)
		require.NoError(t, stop())
		purged, err := s.Purge(ctx, group, nil)
		require.NoError(t, err)
		assert.Equal(t, 1, purged)
		_, err = s.Trim(ctx)
		require.NoError(t, err)
		redistest.Eventually(t, "there is room, once Redis has shrunk its buffers", func() bool {
			_, err := s.Publish(ctx, stream.Message{ID: "refused"})
			return err == nil
		})
		assert.EqualValues(t, 1, length(t, s))
	})
}

// One worker waits in XREAD and the other on the subscription when the slot starts to move.
func TestASlotThatMovesUnderLoadLosesAndDoublesNothing(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redisproc.Require(t)
	cluster, err := redisproc.StartCluster()
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	for _, target := range redistest.Clusters {
		for _, blocking := range []bool{false, true} {
			t.Run(target.String()+"/blocking="+strconv.FormatBool(blocking), func(t *testing.T) {
				env := redistest.At(t, target, cluster.Addrs()...)
				cfg, key := stream.Config{}, entriesKey(env)
				if blocking {
					key = env.Prefix + "events"
					cfg.RedisKey = key
				}
				s := open(t, env.Client(t), cfg)
				handled := make(chan string, 10_000)
				start(t, s, stream.WorkerConfig{Ordered: !blocking, ClaimAfter: time.Hour}, func(_ context.Context, d stream.Delivery) error {
					handled <- d.ID
					return nil
				})
				publish(t, s, "first")
				require.Equal(t, "first", redistest.Receive(t, handled))
				from, to := holderOf(t, cluster, key)
				if blocking {
					redistest.Eventually(t, "the worker is blocked", func() bool {
						return from.Admin.InfoMap(t.Context(), "clients").Item("Clients", "blocked_clients") != "0"
					})
				}

				var producers sync.WaitGroup
				var published []string
				require.NoError(t, cluster.MoveSlot(t.Context(), int(from.Admin.ClusterKeySlot(t.Context(), key).Val()), from, to, func() {
					ids, tried := numbered("step"+strconv.Itoa(len(published))+"-", 100), make(chan struct{})
					published = append(published, ids...)
					producers.Go(func() { keepTrying(t, s, ids, sync.OnceFunc(func() { close(tried) })) })
					<-tried
				}))
				producers.Wait()
				awaitDrained(t, s, group)
				var got []string
				for len(handled) > 0 {
					got = append(got, <-handled)
				}
				assert.ElementsMatch(t, published, got)
				assert.EqualValues(t, 1, to.Admin.Exists(t.Context(), key).Val())
			})
		}
	}
}

// holderOf returns the node that has the key, and another.
func holderOf(t *testing.T, cluster *redisproc.Cluster, key string) (holder, other *redisproc.Server) {
	t.Helper()
	for _, node := range cluster.Nodes {
		if node.Admin.Exists(t.Context(), key).Val() == 1 {
			holder = node
		} else {
			other = node
		}
	}
	require.NotNil(t, holder)
	return holder, other
}

// keepTrying publishes each message until that succeeds, and calls tried after each try.
func keepTrying(t *testing.T, s *stream.Stream, ids []string, tried func()) {
	t.Helper()
	for len(ids) > 0 && t.Context().Err() == nil {
		_, err := s.Publish(t.Context(), stream.Message{ID: ids[0]})
		tried()
		if !errs.IsOutage(err) {
			assert.NoError(t, err)
			ids = ids[1:]
		}
	}
}

func TestARestartWithAOFAndAScriptFlushLoseNothing(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		var events journal
		s, in := open(t, env.Client(t, events.watchLosses()), stream.Config{}), newInbox()
		cfg := stream.WorkerConfig{Concurrency: 1, ClaimAfter: 24 * time.Hour}
		furnish(t, env, s, cfg)
		start(t, s, cfg, in.handle)
		running := in.expect(t, "queued", 1)

		require.NoError(t, server.Restart())
		keepTrying(t, s, []string{"queued", "next"}, func() {})
		require.NoError(t, env.Admin.ScriptFlush(t.Context()).Err())
		running.reply(nil)
		in.expect(t, "next", 1).reply(nil)
		env.SetTime(time.Now().Add(2 * time.Hour))
		attempts := map[string]int{}
		for range 2 {
			v := redistest.Receive(t, in)
			attempts[v.ID] = v.Attempt
			v.reply(nil)
		}
		awaitDrained(t, s, group)
		assert.Equal(t, map[string]int{"retried": 2, "delayed": 1}, attempts)
		assert.Len(t, deadLetters(t, s), 1)
		assert.Empty(t, events.distinct())
	}, "--appendonly", "yes", "--appendfsync", "always")
}

// The transport finds the new primary by this error, so no script may hide it.
func TestADemotedPrimarysRefusalReachesTheTransport(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		ctx, s := t.Context(), open(t, env.Client(t), stream.Config{})
		require.NoError(t, s.CreateGroup(ctx, group, time.Time{}))
		host, port, err := net.SplitHostPort(server.Addr)
		require.NoError(t, err)
		require.NoError(t, env.Admin.Do(ctx, "REPLICAOF", host, port).Err())

		_, err = s.Publish(ctx, stream.Message{})
		for _, err := range []error{err, s.CreateGroup(ctx, "other", time.Time{}), s.Rewind(ctx, group, time.Time{})} {
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			require.ErrorContains(t, err, ": READONLY")
		}
	})
}
