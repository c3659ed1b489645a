package idempotency_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
)

// benchmark calls Do from 32 goroutines for each processor, and returns how many functions ran.
func benchmark(b *testing.B, env *redistest.Env, key func(call int64) string) int64 {
	b.Helper()
	s := open(b, env.Client(b), config{})
	var calls, runs atomic.Int64
	fn := func(ctx context.Context) (int, error) { return int(runs.Add(1)), ctx.Err() }
	do(b, s, request{Scope: "amy", Key: "answered"}, 1)
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := s.Do(b.Context(), request{Scope: "amy", Key: key(calls.Add(1))}, fn); err != nil {
				b.Error(err)
				return
			}
		}
	})
	return runs.Load()
}

func BenchmarkFirstCall(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		require.EqualValues(b, b.N, benchmark(b, env, func(call int64) string { return strconv.FormatInt(call, 10) }))
	})
}

func BenchmarkReplay(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		require.Zero(b, benchmark(b, env, func(int64) string { return "answered" }))
	})
}
