package transport_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// BenchmarkIncr is the floor under every pattern: what one trivial command costs.
func BenchmarkIncr(b *testing.B) {
	for _, callers := range compare.Concurrency {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			server := compare.NewRedis(b)
			plain, rueidis := server.GoRedis(b), server.Rueidis(b)
			piped, err := server.GoRedis(b).AutoPipeline()
			require.NoError(b, err)

			side := func(name string, incr func(ctx context.Context, key string) (int64, error)) compare.Side {
				return compare.Calls(name, callers, func(ctx context.Context, _, n int) error {
					count, err := incr(ctx, name)
					if err == nil && count <= int64(n/callers) {
						err = fmt.Errorf("call %d of one caller counted only %d", n/callers+1, count)
					}
					return err
				})
			}
			ours := func(name string, client *redrally.Client) compare.Side {
				h, err := pattern.Open(client, "benchmark", "incr")
				require.NoError(b, err)
				return side(name, func(ctx context.Context, key string) (int64, error) {
					reply, err := h.Do(ctx, transport.Command(transport.Once, key, "INCR", key))
					return reply.Int, err
				})
			}
			compare.Run(b, []compare.Side{
				ours("redrally on go-redis", server.OnGoRedis(b)),
				ours("redrally on rueidis", server.OnRueidis(b)),
				side("go-redis", func(ctx context.Context, key string) (int64, error) {
					return plain.Incr(ctx, key).Result()
				}),
				side("go-redis auto-pipeliner", func(ctx context.Context, key string) (int64, error) {
					return piped.Incr(ctx, key).Result()
				}),
				side("rueidis", func(ctx context.Context, key string) (int64, error) {
					return rueidis.Do(ctx, rueidis.B().Incr().Key(key).Build()).AsInt64()
				}),
			},
				compare.Target{Side: "redrally on go-redis", Over: "go-redis"},
				compare.Target{Side: "redrally on go-redis", Over: "go-redis auto-pipeliner"},
				compare.Target{Side: "redrally on rueidis", Over: "rueidis"},
			)
		})
	}
}
