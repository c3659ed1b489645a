package feed_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/test/redistest"
)

var payload = strings.Repeat("x", 200)

func BenchmarkAppend(b *testing.B) {
	for _, callers := range []int{1, 64, 512} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				f := newFeed(b, env.Client(b), feed.Config{})
				var next atomic.Int64
				var group sync.WaitGroup
				b.ResetTimer()
				for caller := range callers {
					group.Go(func() {
						for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
							m := feed.Message{ID: strconv.FormatInt(n, 10), Data: payload}
							if _, err := f.Append(b.Context(), strconv.Itoa(caller), m); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				group.Wait()
			})
		})
	}
}

// An operation is one append, made by another client, reaching all 10,000 followers. The
// percentiles are of the time from the call of Append to each single delivery. Memory is
// heap and stacks, so it includes the goroutine that each follower runs on.
func BenchmarkFanOut(b *testing.B) {
	const followers = 10_000
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		f, writer := newFeed(b, env.Client(b), feed.Config{}), newFeed(b, env.Client(b), feed.Config{})
		start := head(b, f)
		ctx, cancel := context.WithCancel(b.Context())
		var running, delivered sync.WaitGroup
		defer running.Wait()
		defer cancel()

		arrived := make([]time.Time, followers)
		before := memoryInUse()
		for i := range followers {
			running.Go(func() {
				for event, err := range f.Follow(ctx, channel, start) {
					if ctx.Err() != nil {
						return
					}
					if err != nil || event.Data != payload {
						b.Errorf("a follower got %q, %v", event.Data, err)
					}
					arrived[i] = time.Now()
					delivered.Done()
				}
			})
		}
		redistest.Eventually(b, "all are live", func() bool {
			return f.LiveFollowers(channel) == followers && subscribers(b, env) == 1
		})
		memory := memoryInUse() - before

		var latencies []time.Duration
		for b.Loop() {
			delivered.Add(followers)
			sent := time.Now()
			add(b, writer, payload)
			delivered.Wait()

			b.StopTimer()
			for _, at := range arrived {
				latencies = append(latencies, at.Sub(sent))
			}
			b.StartTimer()
		}
		require.NotEmpty(b, latencies)
		slices.Sort(latencies)
		b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(latencies[len(latencies)*99/100].Seconds()*1000, "p99-ms")
		b.ReportMetric(float64(memory)/followers, "B/follower")
	})
}

func memoryInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
