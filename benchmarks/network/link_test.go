// Package network_test measures the transport where loopback hides its faults: on long and
// narrow links, and past Redis's capacity.
package network_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/ratelimit"
)

var drivers = []struct {
	name    string
	connect func(compare.Redis, *testing.B) *redrally.Client
}{{"go-redis", compare.Redis.OnGoRedis}, {"rueidis", compare.Redis.OnRueidis}}

func forLinks(b *testing.B, bench func(b *testing.B, server compare.Redis)) {
	for _, rtt := range []time.Duration{time.Millisecond, 20 * time.Millisecond, 50 * time.Millisecond} {
		b.Run(fmt.Sprint("rtt=", rtt), func(b *testing.B) { bench(b, compare.NewRedis(b).Behind(b, rtt, 0)) })
	}
}

func incrementing(b *testing.B, client *redrally.Client) compare.Op {
	h, err := pattern.Open(client, "benchmark", "incr")
	require.NoError(b, err)
	return func(ctx context.Context, _, _ int) error {
		_, err := h.Do(ctx, transport.Command(transport.Once, "n", "INCR", "n"))
		return err
	}
}

// BenchmarkLightLoad makes 500 calls a second, beside a client that has a connection for each.
func BenchmarkLightLoad(b *testing.B) {
	const bare = "go-redis with an ample pool"
	forLinks(b, func(b *testing.B, server compare.Redis) {
		side := func(name string, op compare.Op) compare.Side {
			return compare.Side{Name: name, Round: func(b *testing.B) compare.Sample {
				length := compare.Size(time.Second, 10*time.Millisecond)
				calls := compare.Offer(b, 500, length, op)
				require.Empty(b, append(calls.Refused, calls.Failed...))
				p50, p99 := compare.Percentiles(calls.Succeeded)
				return compare.Sample{Rate: 1 / p50.Seconds(), P50: p50, P99: p99} // so that the median round is by p50
			}}
		}
		rdb := server.GoRedis(b)
		sides := []compare.Side{side(bare, func(ctx context.Context, _, _ int) error { return rdb.Incr(ctx, "n").Err() })}
		for _, d := range drivers {
			sides = append(sides, side(d.name, incrementing(b, d.connect(server, b))))
		}
		medians := compare.Run(b, sides)
		for _, d := range drivers {
			compare.AtMost(b, "p50 on "+d.name+" / bare", float64(medians[d.name].P50)/float64(medians[bare].P50), 1.1)
		}
	})
}

// BenchmarkManyCallers has 1,000 callers, beside the client that pipelines them all without limit.
func BenchmarkManyCallers(b *testing.B) {
	const callers, bare = 1000, "bare rueidis"
	forLinks(b, func(b *testing.B, server compare.Redis) {
		rdb := server.Rueidis(b)
		sides := []compare.Side{compare.Calls(bare, callers, func(ctx context.Context, _, _ int) error {
			return rdb.Do(ctx, rdb.B().Incr().Key("n").Build()).Error()
		})}
		for _, d := range drivers {
			sides = append(sides, compare.Calls(d.name, callers, incrementing(b, d.connect(server, b))))
		}
		medians := compare.Run(b, sides)
		for _, d := range drivers {
			compare.AtLeast(b, "rate on "+d.name+" / bare", medians[d.name].Rate/medians[bare].Rate, 1)
		}
	})
}

var errMiss = errors.New("a cached key was loaded")

// cached returns a cache on client that another has filled with values of that size.
func cached(b *testing.B, server compare.Redis, client *redrally.Client, count, size int) (*cacheaside.Cache[string], []string) {
	cfg := cacheaside.Config{Name: "values", TTL: time.Hour}
	filler, err := cacheaside.New[string](server.OnGoRedis(b), cfg)
	require.NoError(b, err)
	keys := make([]string, count)
	for n := range keys {
		keys[n] = strconv.Itoa(n)
		require.NoError(b, filler.Set(b.Context(), keys[n], strings.Repeat("x", size)))
	}
	cache, err := cacheaside.New[string](client, cfg)
	require.NoError(b, err)
	return cache, keys
}

func getAll(cache *cacheaside.Cache[string], keys []string) compare.Op {
	return func(ctx context.Context, _, _ int) error {
		_, err := cache.GetMany(ctx, keys, func(context.Context, []string) (map[string]string, error) { return nil, errMiss })
		return err
	}
}

// BenchmarkGetMany reads 100 keys 150 times a second over 50 ms, and 300 of 1 MB at 1 Gbit/s.
func BenchmarkGetMany(b *testing.B) {
	for _, d := range drivers {
		b.Run(d.name, func(b *testing.B) {
			fmt.Printf("\n%s\n", b.Name())
			server := compare.NewRedis(b)
			far := getAll(cached(b, server, d.connect(server.Behind(b, 50*time.Millisecond, 0), b), 100, 100))
			calls := compare.Offer(b, 150, compare.Size(4*time.Second, 10*time.Millisecond), far)
			require.Empty(b, append(calls.Refused, calls.Failed...))
			p50, _ := compare.Percentiles(calls.Succeeded)
			compare.AtMost(b, "p50 of 100 keys over 50 ms, ms", milliseconds(p50), 0)

			large := getAll(cached(b, server, d.connect(server.Behind(b, 0, 125e6), b), compare.Size(300, 3), 1e6))
			start := time.Now()
			require.NoError(b, large(b.Context(), 0, 0))
			compare.AtMost(b, "300 values of 1 MB, seconds", time.Since(start).Seconds(), 0)
		})
	}
}

// BenchmarkBesideLargeValues times a limiter while eight callers read values of 1 MB at 25 MB/s.
func BenchmarkBesideLargeValues(b *testing.B) {
	for _, d := range drivers {
		b.Run(d.name, func(b *testing.B) {
			server := compare.NewRedis(b)
			client := d.connect(server.Behind(b, 5*time.Millisecond, 25e6), b)
			cache, keys := cached(b, server, client, 8, 1e6)
			limiter, err := ratelimit.New(client, ratelimit.Config{
				Name: "api", Limits: []ratelimit.Limit{ratelimit.FixedWindow(1e6, time.Hour)}, OnOutage: ratelimit.FailClosed,
			})
			require.NoError(b, err)
			length := compare.Size(2*time.Second, 10*time.Millisecond)
			p50 := func() float64 {
				calls := compare.Offer(b, 100, length, func(ctx context.Context, _, _ int) error {
					_, err := limiter.Allow(ctx, "amy")
					return err
				})
				require.Empty(b, append(calls.Refused, calls.Failed...))
				median, _ := compare.Percentiles(calls.Succeeded)
				return milliseconds(median)
			}

			fmt.Printf("\n%s\n", b.Name())
			compare.AtMost(b, "the limiter's p50 alone, ms", p50(), 0)
			var readers sync.WaitGroup
			defer readers.Wait()
			for _, key := range keys {
				readers.Go(func() {
					for end := time.Now().Add(length); time.Now().Before(end); {
						_, err := cache.Get(b.Context(), key, func(context.Context) (string, error) { return "", errMiss })
						assert.NoError(b, err)
					}
				})
			}
			compare.AtMost(b, "beside the readers, ms", p50(), 0)
		})
	}
}
