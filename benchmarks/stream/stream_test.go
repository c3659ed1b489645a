package stream_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/stream"
)

const (
	topic, group = "jobs", "g"
	ours         = "redrally on go-redis"
	peer         = "watermill-redisstream"
)

var payload = make([]byte, 128)

func open(b *testing.B, client *redrally.Client) *stream.Stream {
	b.Helper()
	s, err := stream.New(client, stream.Config{Name: topic})
	require.NoError(b, err)
	return s
}

func newPublisher(b *testing.B, server compare.Redis) *redisstream.Publisher {
	b.Helper()
	publisher, err := redisstream.NewPublisher(redisstream.PublisherConfig{Client: server.GoRedis(b)}, watermill.NopLogger{})
	require.NoError(b, err)
	return publisher
}

func BenchmarkPublish(b *testing.B) {
	for _, callers := range compare.Concurrency {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			server := compare.NewRedis(b)
			side := func(name string, op compare.Op) compare.Side {
				calls := compare.Calls(name, callers, op)
				emptied := calls
				emptied.Round = func(b *testing.B) compare.Sample {
					require.NoError(b, server.Admin.FlushAll(b.Context()).Err())
					return calls.Round(b)
				}
				return emptied
			}
			publishing := func(client *redrally.Client, id func(n int) string) compare.Op {
				s := open(b, client)
				return func(ctx context.Context, _, n int) error {
					_, err := s.Publish(ctx, stream.Message{ID: id(n), Payload: payload})
					return err
				}
			}
			noID, publisher := func(int) string { return "" }, newPublisher(b, server)
			target := compare.Target{Side: ours, Over: peer}
			if callers == compare.Standard {
				target.AtLeast = 2
			}
			compare.Run(b, []compare.Side{
				side(ours, publishing(server.OnGoRedis(b), noID)),
				side("redrally with dedupe", publishing(server.OnGoRedis(b), strconv.Itoa)),
				side(peer, func(context.Context, int, int) error {
					return publisher.Publish(topic, message.NewMessage(watermill.NewUUID(), payload))
				}),
			}, target, compare.Target{Side: "redrally with dedupe", Over: peer})
		})
	}
}

// tally counts messages of the right size up to a goal.
type tally struct {
	left atomic.Int64
	done chan struct{}
}

func newTally(goal int) *tally {
	t := &tally{done: make(chan struct{})}
	t.left.Store(int64(goal))
	return t
}

func (t *tally) add(size int) {
	if size == len(payload) && t.left.Add(-1) == 0 {
		close(t.done)
	}
}

func (t *tally) wait(b *testing.B) {
	b.Helper()
	select {
	case <-t.done:
	case <-time.After(time.Minute):
		b.Fatalf("%d messages never came", t.left.Load())
	}
}

// draining is a side that fills an empty server with messages, and is timed from
// starting its consumers until the handler has seen the last.
func draining(
	server compare.Redis, name string, fill func(*testing.B, int), consume func(*testing.B, *tally) (stop func()),
) compare.Side {
	n := compare.Size(20_000, 200)
	return compare.Side{Name: name, Round: func(b *testing.B) compare.Sample {
		require.NoError(b, server.Admin.FlushAll(b.Context()).Err())
		fill(b, n)
		var stop func()
		seen := newTally(n)
		sample := compare.Time(func() int {
			stop = consume(b, seen)
			seen.wait(b)
			return n
		})
		stop()
		require.Zero(b, seen.left.Load(), "messages came twice")
		return sample
	}}
}

func fillStream(b *testing.B, s *stream.Stream, n int) {
	b.Helper()
	batch := make([]stream.Message, 1000)
	for i := range batch {
		batch[i] = stream.Message{Key: strconv.Itoa(i), Payload: payload}
	}
	for ; n > 0; n -= len(batch) {
		_, err := s.PublishBatch(b.Context(), batch[:min(n, len(batch))])
		require.NoError(b, err)
	}
}

func startWorker(b *testing.B, s *stream.Stream, ordered bool, handle func(stream.Delivery)) (stop func()) {
	b.Helper()
	w, err := s.NewWorker(stream.WorkerConfig{Group: group, Ordered: ordered})
	require.NoError(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	result := make(chan error)
	go func() {
		result <- w.Run(ctx, func(_ context.Context, d stream.Delivery) error {
			handle(d)
			return nil
		})
	}()
	return func() {
		cancel()
		require.NoError(b, <-result)
		stats, err := s.Stats(b.Context())
		require.NoError(b, err)
		require.Zero(b, stats.Groups[group].Pending)
	}
}

func ourSide(server compare.Redis, name string, s *stream.Stream, ordered bool) compare.Side {
	return draining(server, name,
		func(b *testing.B, n int) { fillStream(b, s, n) },
		func(b *testing.B, seen *tally) func() {
			return startWorker(b, s, ordered, func(d stream.Delivery) { seen.add(len(d.Payload)) })
		})
}

// bareSide is the floor: no ownership, retries or handlers, on redrally's entries.
func bareSide(b *testing.B, server compare.Redis, name string) compare.Side {
	const key = "stream:{" + topic + ":0}:entries"
	s, rdb := open(b, server.OnGoRedis(b)), server.GoRedis(b)
	return draining(server, name,
		func(b *testing.B, n int) { fillStream(b, s, n) },
		func(b *testing.B, seen *tally) func() {
			require.NoError(b, rdb.XGroupCreate(b.Context(), key, group, "0").Err())
			for seen.left.Load() > 0 {
				read, err := rdb.XReadGroup(b.Context(), &redis.XReadGroupArgs{
					Group: group, Consumer: "c", Streams: []string{key, ">"}, Count: 256, Block: -1,
				}).Result()
				require.NoError(b, err)
				ids := make([]string, len(read[0].Messages))
				for i, m := range read[0].Messages {
					text, _ := m.Values["rr.payload"].(string)
					seen.add(len(text))
					ids[i] = m.ID
				}
				require.NoError(b, rdb.XAck(b.Context(), key, group, ids...).Err())
			}
			return func() {}
		})
}

// inParallel calls op n times in all.
func inParallel(b *testing.B, callers, n int, op func() error) {
	b.Helper()
	var running sync.WaitGroup
	var made atomic.Int64
	for range callers {
		running.Go(func() {
			for made.Add(1) <= int64(n) {
				if err := op(); err != nil {
					b.Error(err)
				}
			}
		})
	}
	running.Wait()
}

func watermillSide(b *testing.B, server compare.Redis) compare.Side {
	publisher := newPublisher(b, server)
	return draining(server, peer,
		func(b *testing.B, n int) {
			inParallel(b, 16, n, func() error { return publisher.Publish(topic, message.NewMessage(watermill.NewUUID(), payload)) })
		},
		func(b *testing.B, seen *tally) func() {
			// Each has a client of its own, which it closes.
			var subscribers []*redisstream.Subscriber
			for range 16 {
				cfg := redisstream.SubscriberConfig{Client: server.GoRedis(b), ConsumerGroup: group}
				subscriber, err := redisstream.NewSubscriber(cfg, watermill.NopLogger{})
				require.NoError(b, err)
				messages, err := subscriber.Subscribe(b.Context(), topic)
				require.NoError(b, err)
				subscribers = append(subscribers, subscriber)
				go func() {
					for m := range messages {
						seen.add(len(m.Payload))
						m.Ack()
					}
				}()
			}
			return func() {
				var closing sync.WaitGroup
				for _, subscriber := range subscribers {
					closing.Go(func() { _ = subscriber.Close() })
				}
				closing.Wait()
			}
		})
}

func asynqSide(b *testing.B, server compare.Redis) compare.Side {
	client := asynq.NewClientFromRedisClient(server.GoRedis(b))
	return draining(server, "asynq",
		func(b *testing.B, n int) {
			inParallel(b, 16, n, func() error {
				_, err := client.Enqueue(asynq.NewTask(topic, payload))
				return err
			})
		},
		func(b *testing.B, seen *tally) func() {
			workers := asynq.NewServer(asynq.RedisClientOpt{Addr: server.Addr}, asynq.Config{Concurrency: 32, LogLevel: asynq.FatalLevel})
			require.NoError(b, workers.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
				seen.add(len(task.Payload()))
				return nil
			})))
			return workers.Shutdown
		})
}

// BenchmarkConsume drains a backlog of 128-byte messages with an empty handler.
// A message costs about 3 µs of Go's CPU, of which the largest part is its handler's deadline.
func BenchmarkConsume(b *testing.B) {
	const bare, ordered = "bare XREADGROUP + XACK", "redrally ordered"
	server := compare.NewRedis(b)
	compare.Run(b, []compare.Side{
		ourSide(server, ours, open(b, server.OnGoRedis(b)), false),
		ourSide(server, "redrally on rueidis", open(b, server.OnRueidis(b)), false),
		ourSide(server, ordered, open(b, server.OnGoRedis(b)), true),
		bareSide(b, server, bare),
		watermillSide(b, server),
		asynqSide(b, server),
	},
		compare.Target{Side: ours, Over: peer, AtLeast: 5},
		compare.Target{Side: ours, Over: "asynq", AtLeast: 10},
		compare.Target{Side: ours, Over: bare},
		compare.Target{Side: ordered, Over: ours},
	)
}

// BenchmarkIdleLatency is the time from calling Publish to an idle worker's handler.
func BenchmarkIdleLatency(b *testing.B) {
	server := compare.NewRedis(b)
	producer, arrived := open(b, server.OnGoRedis(b)), make(chan time.Time)
	defer startWorker(b, open(b, server.OnGoRedis(b)), false, func(stream.Delivery) { arrived <- time.Now() })()
	latencies := make([]time.Duration, compare.Size(500, 10))
	for i := range latencies {
		time.Sleep(2 * time.Millisecond)
		sent := time.Now()
		_, err := producer.Publish(b.Context(), stream.Message{Payload: payload})
		require.NoError(b, err)
		latencies[i] = (<-arrived).Sub(sent)
	}
	p50, p99 := compare.Percentiles(latencies)
	fmt.Printf("\n%s\n  p50 %v, p99 %v\n", b.Name(), p50, p99)
}

// BenchmarkMemory samples the live heap while a worker drains a million messages.
func BenchmarkMemory(b *testing.B) {
	n := compare.Size(1_000_000, 2000)
	s, seen := open(b, compare.NewRedis(b).OnGoRedis(b)), newTally(n)
	fillStream(b, s, n)
	liveMiB := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before, peak := liveMiB(), 0.0
	defer startWorker(b, s, false, func(d stream.Delivery) { seen.add(len(d.Payload)) })()
	for seen.left.Load() > 0 {
		peak = max(peak, liveMiB()-before)
		time.Sleep(100 * time.Millisecond)
	}
	fmt.Printf("\n%s\n", b.Name())
	compare.AtMost(b, "most growth of the heap, MiB", peak, 8)
}
