package lock_test

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func nothing(context.Context, int64) error { return nil }

// inParallel shares b.N calls of op among about 64 callers.
func inParallel(b *testing.B, op func(n int64) error) {
	const callers = 64
	var calls atomic.Int64
	b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := op(calls.Add(1)); err != nil {
				b.Error(err)
			}
		}
	})
}

func player(n int64) string { return strconv.FormatInt(n%100_000, 10) }

func BenchmarkDoAlone(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		locker := newLocker(b, env.Client(b), lock.Config{TTL: ttl})
		for b.Loop() {
			require.NoError(b, locker.Do(b.Context(), "amy", nothing))
		}
	})
}

func BenchmarkDoOnManyKeys(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		locker := newLocker(b, env.Client(b), lock.Config{TTL: ttl})
		inParallel(b, func(n int64) error { return locker.Do(b.Context(), player(n), nothing) })
	})
}

func BenchmarkDoOnOneKey(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		locker := newLocker(b, env.Client(b), lock.Config{TTL: ttl})
		inParallel(b, func(int64) error { return locker.Do(b.Context(), "amy", nothing) })
	})
}

func BenchmarkDoAllOnPairs(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		locker := newLocker(b, env.Client(b), lock.Config{TTL: ttl})
		inParallel(b, func(n int64) error {
			pair := []string{player(2 * n), player(2*n + 1)}
			return locker.DoAll(b.Context(), pair, func(context.Context, map[string]int64) error { return nil })
		})
	})
}

func BenchmarkSemaphoreOfEight(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		semaphore, err := lock.NewSemaphore(env.Client(b), lock.SemaphoreConfig{Name: name, Limit: 8})
		require.NoError(b, err)
		inParallel(b, func(int64) error { return semaphore.Do(b.Context(), "dungeon", nothing) })
	})
}
