package stream_test

import (
	"bytes"
	"context"
	"strconv"
	"sync/atomic"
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

// Two large messages are as much as one step of a script takes on.
const largeCount, largePerStep = 6, 2

var largePayload = bytes.Repeat([]byte("x"), 512<<10)

func publishLarge(t *testing.T, s *stream.Stream, delay time.Duration) {
	t.Helper()
	for range largeCount {
		_, err := s.PublishAfter(t.Context(), stream.Message{Payload: largePayload}, delay)
		require.NoError(t, err)
	}
}

// observeRequests shows see every request that passes the proxy, one at a time.
func observeRequests(proxy *faultproxy.Proxy, see func(args []string)) {
	proxy.HoldRequest(func(args []string) bool {
		see(args)
		return false
	})
}

func TestOneExchangeTakesOnlyAFewLargeMessages(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"new", "delayed", "retried", "abandoned", "inherited"} {
		t.Run(kind, func(t *testing.T) {
			run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				ctx, now, key := t.Context(), time.Now(), entriesKey(env)
				env.SetTime(now)
				direct := open(t, env.Client(t), stream.Config{})
				require.NoError(t, direct.CreateGroup(ctx, group, time.Time{}))
				publishLarge(t, direct, map[string]time.Duration{"delayed": time.Minute}[kind])
				switch kind {
				case "retried":
					stop := start(t, direct, stream.WorkerConfig{}, func(context.Context, stream.Delivery) error {
						return stream.RetryAfter(errBoom, time.Minute)
					})
					redistest.Eventually(t, "all wait for a retry", func() bool {
						return env.Admin.ZCard(ctx, env.Keys.Key(keys.StreamRetries, name, "0", group)).Val() == largeCount
					})
					require.NoError(t, stop())
				case "abandoned", "inherited":
					age(t, env, key, "dead", readAs(t, env, key, group, "dead", largeCount)...)
				}
				env.SetTime(now.Add(time.Minute))

				client, proxy := env.FaultyClient(t)
				first, in := proxy.HoldReply(fetching), newInbox()
				start(t, open(t, client, stream.Config{}), stream.WorkerConfig{Ordered: kind == "inherited"}, in.handle)
				var pending redis.XPending
				redistest.Eventually(t, "the first exchange has run", func() bool {
					pending = *env.Admin.XPending(ctx, key, group).Val()
					return pending.Count > pending.Consumers["dead"]
				})
				assert.EqualValues(t, largePerStep, pending.Count-pending.Consumers["dead"])
				if kind == "delayed" {
					assert.EqualValues(t, largePerStep, env.Admin.XLen(ctx, key).Val())
				}
				first.Release(t)
				for range largeCount {
					assert.Len(t, redistest.Receive(t, in).Payload, len(largePayload))
				}
			})
		})
	}
}

func TestLargeDeadLettersAreWrittenAndRedrivenAFewAtATime(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, in := open(t, client, stream.Config{}), newInbox()
		publishLarge(t, open(t, env.Client(t), stream.Config{}), 0)
		stop := start(t, s, stream.WorkerConfig{}, in.handle)
		var visits []*visit
		for range largeCount {
			visits = append(visits, redistest.Receive(t, in))
		}
		var mostLetters, redrives atomic.Int64
		observeRequests(proxy, func(args []string) {
			var letters int64
			for _, arg := range args {
				if arg == errBoom.Error() {
					letters++
				}
			}
			mostLetters.Store(max(mostLetters.Load(), letters))
			if faultproxy.Script("redrive.lua")(args) {
				redrives.Add(1)
			}
		})
		for _, v := range visits {
			v.reply(stream.Permanent(errBoom))
		}
		awaitDrained(t, s, group)
		require.NoError(t, stop())
		assert.LessOrEqual(t, mostLetters.Load(), int64(largePerStep))

		moved, err := s.Redrive(t.Context(), group, nil)
		require.NoError(t, err)
		assert.Equal(t, largeCount, moved)
		assert.EqualValues(t, largeCount/largePerStep, redrives.Load())
	})
}

func TestTheLongestBatchStaysWithinServerlessRedissArguments(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		var most atomic.Int64
		observeRequests(proxy, func(args []string) { most.Store(max(most.Load(), int64(len(args)))) })
		messages := make([]stream.Message, 1000)
		for i := range messages {
			id := strconv.Itoa(i)
			messages[i] = stream.Message{ID: id, Key: "3:", Payload: []byte("\x00:" + id), Fields: map[string]string{"": "", "n": id}}
		}
		s := open(t, client, stream.Config{})
		for range 2 {
			_, err := s.PublishBatch(t.Context(), messages)
			require.NoError(t, err)
		}
		assert.Less(t, most.Load(), int64(3999))

		stored, err := env.Admin.XRange(t.Context(), entriesKey(env), "-", "+").Result()
		require.NoError(t, err)
		require.Len(t, stored, len(messages))
		for i, m := range messages {
			want := map[string]any{"rr.id": m.ID, "rr.key": m.Key, "rr.payload": string(m.Payload), "": "", "n": m.ID}
			require.Equal(t, want, stored[i].Values)
		}
	})
}
