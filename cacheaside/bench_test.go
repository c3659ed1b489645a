package cacheaside_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/redistest"
)

var sample = profile{Name: "amy", Items: []string{"sword", "shield"}}

// inParallel runs op from 32 goroutines for each processor.
func inParallel(b *testing.B, op func(ctx context.Context) error) {
	b.Helper()
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for ctx := b.Context(); pb.Next(); {
			if err := op(ctx); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

func BenchmarkHit(b *testing.B) {
	for name, cfg := range map[string]config{"plain": {}, "timed": {StaleIfError: 1 << 40}, "local": {LocalSize: 100}} {
		b.Run(name, func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				c, load := openOf[profile](b, env.Client(b), cfg), returns(sample)
				inParallel(b, func(ctx context.Context) error {
					_, err := c.Get(ctx, "amy", load)
					return err
				})
				require.EqualValues(b, 1, c.Stats().Loads)
			})
		})
	}
}

func BenchmarkMiss(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		c, load := openOf[profile](b, env.Client(b), config{}), returns(sample)
		var next atomic.Int64
		inParallel(b, func(ctx context.Context) error {
			_, err := c.Get(ctx, strconv.FormatInt(next.Add(1), 10), load)
			return err
		})
		require.Equal(b, cacheaside.Stats{Misses: int64(b.N), Loads: int64(b.N)}, c.Stats())
	})
}

func BenchmarkGetManyOf100(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		c, source, keys := open(b, env.Client(b), config{}), newBatchSource(), numbers(100)
		getMany(b, c, keys, source)
		for b.Loop() {
			require.Len(b, getMany(b, c, keys, source), len(keys))
		}
	})
}
