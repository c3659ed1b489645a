package script_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/script"
)

const players = 10_000

// spend takes ARGV[1] from energy that regenerates, at the time now, and leaves the rest in
// left. The cap is high enough for nobody to run out.
const spend = `
local state = redis.call('HMGET', KEYS[1], 'left', 'at')
local at = tonumber(state[2]) or now
local gained = math.floor((now - at) / 60000)
local left = math.min((tonumber(state[1]) or 99999) + gained, 99999) - ARGV[1]
if left < 0 then
  return redis.error_reply('tired')
end
redis.call('HSET', KEYS[1], 'left', left, 'at', at + gained * 60000)
`

// byHand has the least that a receipt needs: it neither compares arguments nor remembers errors.
var byHand = redis.NewScript(`
local first = redis.call('GET', KEYS[2])
if first then
  return tonumber(first)
end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)` + spend + `
redis.call('SET', KEYS[2], left, 'PX', 86400000)
return left`)

// spender spends one energy under an ID, and returns what is left.
type spender func(ctx context.Context, player, id string) (int64, error)

func ours(b *testing.B, client *redrally.Client) spender {
	energy, err := script.New(client, script.Config{
		Name: "energy", Keys: []string{"state"}, Source: "local now = now_ms()" + spend + "return left",
	})
	require.NoError(b, err)
	return func(ctx context.Context, player, id string) (int64, error) {
		reply, err := energy.Do(ctx, script.Call{Scope: player, ID: id, Args: []string{"1"}})
		if err != nil {
			return 0, err
		}
		return reply.Int()
	}
}

func handWritten(rdb *redis.Client) spender {
	return func(ctx context.Context, player, id string) (int64, error) {
		stem := "energy:{" + player + "}:"
		return byHand.Run(ctx, rdb, []string{stem + "state", stem + "receipt:" + id}, "1").Int64()
	}
}

// call makes the nth call of a series, with an ID as long as a UUID.
func (s spender) call(ctx context.Context, series int32, n int) error {
	left, err := s(ctx, "p"+strconv.Itoa(n%players), fmt.Sprintf("%04d-%031d", series, n))
	if err == nil && (left <= 0 || left >= 99999) {
		err = fmt.Errorf("call %d left %d", n, left)
	}
	return err
}

func BenchmarkOnce(b *testing.B) {
	const peer = "hand-written on go-redis"
	for _, callers := range compare.Concurrency {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			server := compare.NewRedis(b)
			side := func(name string, series int32, spend spender) compare.Side {
				return compare.Calls(name, callers, func(ctx context.Context, _, n int) error { return spend.call(ctx, series, n) })
			}
			var target float64
			if callers == compare.Standard {
				target = 1.5
			}
			compare.Run(b, []compare.Side{
				side("redrally on go-redis", 1, ours(b, server.OnGoRedis(b))),
				side("redrally on rueidis", 2, ours(b, server.OnRueidis(b))),
				side(peer, 3, handWritten(server.GoRedis(b))),
			},
				compare.Target{Side: "redrally on go-redis", Over: peer, AtLeast: target},
				compare.Target{Side: "redrally on rueidis", Over: peer, AtLeast: target},
			)
		})
	}
}

// BenchmarkReceiptSize gives two figures. MEMORY USAGE leaves out the key's expiry and its places
// in Redis's tables, and used_memory has everything.
func BenchmarkReceiptSize(b *testing.B) {
	measure := func(name, match string, target float64, open func(compare.Redis) spender) {
		server := compare.NewRedis(b)
		ctx, spend := b.Context(), open(server)
		calls := func(series int32, count int) {
			var group errgroup.Group
			group.SetLimit(compare.Standard)
			for n := range count {
				group.Go(func() error { return spend.call(ctx, series, n) })
			}
			require.NoError(b, group.Wait())
		}
		count := compare.Size(10*players, 100)
		calls(1, count/10) // makes the players' own keys, and the connections
		before := server.UsedMemory(b)
		calls(2, count)
		compare.AtMost(b, name+": bytes a receipt by used_memory", (server.UsedMemory(b)-before)/float64(count), target)

		receipts, _, err := server.Admin.Scan(ctx, 0, match, 1000).Result()
		require.NoError(b, err)
		require.NotEmpty(b, receipts)
		largest := int64(0)
		for _, receipt := range receipts {
			size, err := server.Admin.MemoryUsage(ctx, receipt).Result()
			require.NoError(b, err)
			largest = max(largest, size)
		}
		compare.AtMost(b, name+": bytes a receipt by MEMORY USAGE", float64(largest), target)
	}
	measure("redrally", "*:id:*", 160, func(server compare.Redis) spender { return ours(b, server.OnGoRedis(b)) })
	measure("hand-written", "*:receipt:*", 0, func(server compare.Redis) spender { return handWritten(server.GoRedis(b)) })
	b.ReportMetric(0, "ns/op")
}
