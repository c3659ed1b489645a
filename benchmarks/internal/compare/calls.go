package compare

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Concurrency is the numbers of callers to report. Targets apply at [Standard].
var Concurrency = []int{1, Standard, 512}

// Standard is the number of callers at which targets are judged.
const Standard = 64

// timeEvery keeps the cost of reading the clock out of very fast operations.
const timeEvery = 17

// Op is one operation. It must check its result. n is never the same twice for one
// Side, across callers and rounds, and caller is below the number of callers.
type Op func(ctx context.Context, caller, n int) error

// Calls returns a side on which each of the callers repeats op as fast as it can.
// The first round is preceded by a warm-up that is not counted.
func Calls(name string, callers int, op Op) Side {
	done := make([]int, callers) // by caller
	warm := false
	return Side{Name: name, lone: callers == 1, Round: func(b *testing.B) Sample {
		length := Size(*roundTime, 10*time.Millisecond)
		if !warm {
			loop(b, done, length/4, op)
			warm = true
		}
		return loop(b, done, length, op)
	}}
}

func loop(b *testing.B, done []int, length time.Duration, op Op) Sample {
	var (
		stop      atomic.Bool
		mu        sync.Mutex
		latencies []time.Duration
		total     int
	)
	sample := Time(func() int {
		var callers sync.WaitGroup
		for caller := range done {
			callers.Go(func() {
				count, timed := repeat(b, &stop, func(ctx context.Context, i int) error {
					return op(ctx, caller, (done[caller]+i)*len(done)+caller)
				})
				mu.Lock()
				defer mu.Unlock()
				done[caller] += count
				total += count
				latencies = append(latencies, timed...)
			})
		}
		time.Sleep(length)
		stop.Store(true)
		callers.Wait()
		return total
	})
	if b.Failed() {
		b.FailNow()
	}
	sample.P50, sample.P99 = Percentiles(latencies)
	return sample
}

func repeat(b *testing.B, stop *atomic.Bool, op func(ctx context.Context, i int) error) (count int, timed []time.Duration) {
	// Like a request's, each caller's context can be cancelled.
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	for ; count == 0 || !stop.Load(); count++ {
		var start time.Time
		if count%timeEvery == 0 {
			start = time.Now()
		}
		if err := op(ctx, count); err != nil {
			b.Error(err)
			stop.Store(true)
		}
		if count%timeEvery == 0 {
			timed = append(timed, time.Since(start))
		}
	}
	return count, timed
}

// Time measures work, which returns how many operations it did.
func Time(work func() (operations int)) Sample {
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cpu, start := serversCPU(), time.Now()
	operations := float64(work())
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return Sample{
		Rate: operations / elapsed.Seconds(), Allocs: float64(after.Mallocs-before.Mallocs) / operations,
		RedisCPU: time.Duration((serversCPU() - cpu) / operations * float64(time.Second)),
	}
}

// Percentiles sorts latencies, which must not be empty.
func Percentiles(latencies []time.Duration) (p50, p99 time.Duration) {
	slices.Sort(latencies)
	return latencies[len(latencies)/2], latencies[len(latencies)*99/100]
}
