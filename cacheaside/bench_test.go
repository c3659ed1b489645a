package cacheaside_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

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

// BenchmarkTaggedHit compares hits in Redis on 1,000 values that have no tags, one, or three.
func BenchmarkTaggedHit(b *testing.B) {
	for _, c := range []struct {
		name           string
		stored, viewed int // tags
	}{{"untagged", 0, 0}, {"1 tag", 1, 1}, {"1 tag, plain view", 1, 0}, {"3 tags", 3, 3}} {
		b.Run(c.name, func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				plain, load, keys := openOf[profile](b, env.Client(b), config{}), returns(sample), numbers(1000)
				views := make([]*cacheaside.Cache[profile], len(keys))
				for i, key := range keys {
					tags := []string{"player:" + key, "guild:" + strconv.Itoa(i/50), "season"}
					require.NoError(b, plain.WithTags(tags[:c.stored]...).Set(b.Context(), key, sample))
					views[i] = plain.WithTags(tags[:c.viewed]...)
				}
				inParallel(b, func(ctx context.Context) error {
					i := rand.IntN(len(keys))
					_, err := views[i].Get(ctx, keys[i], load)
					return err
				})
				require.Zero(b, plain.Stats().Loads)
			})
		})
	}
}

var taggedValues = flag.Int("tagged", 10_000, "the larger number of values in BenchmarkInvalidateTags")

// BenchmarkInvalidateTags times one call on a tag that few or many values carry. Before each
// call the tag gets back the version that they were stored with.
func BenchmarkInvalidateTags(b *testing.B) {
	for _, count := range []int{10, *taggedValues} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				ctx, client, tagKey := b.Context(), env.Client(b), tagKeyOf(env, "guild")
				c := open(b, client, config{}).WithTags("guild")
				get(b, c, "0", 1)
				for first := 1; first < count; first += 10_000 { // far quicker than loading them
					const copies = `for n = ARGV[2] + 0, ARGV[3] + 0 do redis.call('COPY', KEYS[1], (string.gsub(ARGV[1], '#', n))) end return 1`
					last := min(first+10_000, count) - 1
					require.NoError(b, env.Admin.Eval(ctx, copies, []string{entryOf(env, "0")}, entryOf(env, "#"), first, last).Err())
				}
				version, last := env.Admin.Get(ctx, tagKey).Val(), strconv.Itoa(count-1)
				require.Equal(b, 1, get(b, c, last, 2))
				for b.Loop() {
					b.StopTimer()
					require.NoError(b, env.Admin.Set(ctx, tagKey, version, time.Hour).Err())
					b.StartTimer()
					invalidateTags(b, client, "guild")
				}
				require.Equal(b, 2, get(b, c, last, 2))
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
