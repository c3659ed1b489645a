package network_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
)

var floodTime = flag.Duration("floodtime", 30*time.Second, "length of one overload")

// timeout is the default Config.Timeout.
const timeout = 2 * time.Second

// boardWork returns a write and a read that each keep Redis busy for a millisecond or so, so
// that five times its capacity leaves this process some of the machine.
func boardWork(b *testing.B, client *redrally.Client) (write, read compare.Op) {
	b.Helper()
	// A write to a ModeSum board gets dearer as its marks pile up, so its capacity would fall during the flood.
	board, err := leaderboard.New(client, leaderboard.Config{Name: "season", Mode: leaderboard.ModeLatest})
	require.NoError(b, err)
	matches := make([][]leaderboard.Result, 100)
	for n := range 100 * len(matches) {
		matches[n%len(matches)] = append(matches[n%len(matches)], leaderboard.Result{Player: "player" + strconv.Itoa(n), Score: 25})
	}
	var played atomic.Int64
	write = func(ctx context.Context, _, n int) error {
		id := strconv.FormatInt(played.Add(1), 10)
		_, err := board.Submit(ctx, leaderboard.Match{ID: id, At: time.Now(), Results: matches[n%len(matches)]})
		return err
	}
	for n := range matches {
		require.NoError(b, write(b.Context(), 0, n))
	}
	return write, func(ctx context.Context, _, _ int) error {
		top, err := board.Top(ctx, 500)
		if err == nil && len(top) != 500 {
			err = fmt.Errorf("the top has %d entries", len(top))
		}
		return err
	}
}

// BenchmarkOverload offers more than Redis can do, while a default lock is held.
func BenchmarkOverload(b *testing.B) {
	for _, kind := range []string{"writes", "reads"} {
		for _, times := range []float64{2, 5} {
			for _, d := range drivers {
				b.Run(fmt.Sprintf("%s/%gx/%s", kind, times, d.name), func(b *testing.B) {
					server := compare.NewRedis(b)
					client := d.connect(server, b)
					op, read := boardWork(b, client)
					if kind == "reads" {
						op = read
					}
					overload(b, server, client, op, times)
				})
			}
		}
	}
}

func overload(b *testing.B, server compare.Redis, client *redrally.Client, op compare.Op, times float64) {
	measure := func(name string) float64 {
		return compare.Run(b, []compare.Side{compare.Calls(name, compare.Standard, op)})[name].Rate
	}
	capacity := measure("capacity before")
	locker, err := lock.New(client, lock.Config{Name: "season"})
	require.NoError(b, err)
	lease, err := locker.TryAcquire(b.Context(), "end")
	require.NoError(b, err)

	length := compare.Size(*floodTime, 10*time.Millisecond)
	early, late := heapAfter(length/3), heapAfter(length*9/10)
	start, before := time.Now(), server.CPUSeconds(b)
	flood := compare.Offer(b, times*capacity, length, op)
	took, busy := time.Since(start), server.CPUSeconds(b)-before
	time.Sleep(time.Until(start.Add(length + compare.Size(time.Second, 0))))
	calm := compare.Offer(b, capacity/4, length/30, op)
	require.NoError(b, lease.Context().Err(), "the lock was lost")
	successes, capacityAfter := float64(len(flood.Succeeded))/took.Seconds(), measure("capacity after")

	_, slowest := compare.Percentiles(flood.Succeeded)
	compare.AtLeast(b, "successes / capacity", successes/capacity, 0.8)
	// A shared machine's speed drifts. These two tell that from a loss of capacity.
	compare.AtLeast(b, "successes / capacity afterwards", successes/capacityAfter, 0)
	compare.AtLeast(b, "Redis's CPU / the flood's length", busy/took.Seconds(), 0)
	compare.AtMost(b, "their p99 / Timeout", float64(slowest)/float64(timeout), 0.5)
	if len(flood.Refused) > 0 {
		_, slowest = compare.Percentiles(flood.Refused)
		compare.AtMost(b, "p99 of a refusal, ms", milliseconds(slowest), 10)
	}
	compare.AtMost(b, "other failures, % of calls", 100*float64(len(flood.Failed))/(times*capacity*length.Seconds()), 0.1)
	compare.AtMost(b, "live heap, late less early, MiB", (<-late-<-early)/(1<<20), 16)
	compare.AtMost(b, "ms until the backlog is gone", milliseconds(took-length), 1000)
	compare.AtMost(b, "failures a second later", float64(len(calm.Refused)+len(calm.Failed)), 0.5) // that is, none
}

func heapAfter(d time.Duration) <-chan float64 {
	bytes := make(chan float64, 1)
	time.AfterFunc(d, func() {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		bytes <- float64(stats.HeapAlloc + stats.StackInuse)
	})
	return bytes
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
