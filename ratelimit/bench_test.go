package ratelimit_test

import (
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// benchAllow has 64 callers charge so many keys in turn.
func benchAllow(b *testing.B, keys int, cfg ratelimit.Config, limits ...ratelimit.Limit) {
	b.Helper()
	ids := make([]string, keys)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		l := open(b, env.Client(b), cfg, limits...)
		var callers atomic.Int64
		b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for n := int(callers.Add(1)); pb.Next(); n += 64 {
				if d, err := l.Allow(b.Context(), ids[n%keys]); !d.Allowed {
					b.Errorf("refused: %+v, %v", d, err)
					return
				}
			}
		})
	})
}

func BenchmarkAllow(b *testing.B) {
	limits := algorithms(100_000, time.Minute)
	for i, name := range []string{"bucket", "sliding", "log", "fixed"} {
		b.Run(name, func(b *testing.B) { benchAllow(b, 10_000, strict, limits[i]) })
	}
	b.Run("two-limits", func(b *testing.B) { benchAllow(b, 10_000, strict, limits[:2]...) })
}

func BenchmarkHotKey(b *testing.B) {
	limit := ratelimit.TokenBucket(1_000_000, time.Second, 2_000_000_000)
	b.Run("redis", func(b *testing.B) { benchAllow(b, 1, strict, limit) })
	b.Run("hybrid", func(b *testing.B) { benchAllow(b, 1, blocksOf(1000), limit) })
}

func BenchmarkWithMember(b *testing.B) {
	limit := ratelimit.TokenBucket(10, time.Second, 50)
	l := open(b, redistest.NewEnv(b, redistest.All[0]).Client(b), strict, limit)
	b.ReportAllocs()
	for b.Loop() {
		l.WithMember("amy", limit)
	}
}
