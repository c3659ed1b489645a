package record_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/record"
)

type profile struct {
	Nick   string `redis:"nick"`
	Region string `redis:"region"`
	Avatar string `redis:"avatar"`
	Level  int64  `redis:"level"`
	Coins  int64  `redis:"coins"`
	Banned bool   `redis:"banned"`
}

// saveScript stands in for Save of rueidis's om, which is a module of its own and not measured
// here. Like Save it runs one HGET for the version and one HSET, and keeps no index. Unlike Save
// it is called without reflection.
var saveScript = rueidis.NewLuaScript(`
local stored = redis.call('HGET', KEYS[1], 'version')
if stored and tonumber(stored) >= tonumber(ARGV[2]) then
  return 0
end
redis.call('HSET', KEYS[1], unpack(ARGV))
return 1`)

func save(ctx context.Context, client rueidis.Client, id string, p profile, version int64) error {
	saved, err := saveScript.Exec(ctx, client, []string{"profiles:" + id}, []string{
		"version", strconv.FormatInt(version, 10), "nick", p.Nick, "region", p.Region, "avatar", p.Avatar,
		"level", strconv.FormatInt(p.Level, 10), "coins", strconv.FormatInt(p.Coins, 10), "banned", strconv.FormatBool(p.Banned),
	}).AsBool()
	if err == nil && !saved {
		err = fmt.Errorf("version %d of %s was refused", version, id)
	}
	return err
}

func playerID(n int) string { return "p" + strconv.Itoa(10_000_000_000+n) }

func profileOf(n int) profile {
	return profile{
		Nick: "nick" + strconv.Itoa(n), Region: "eu-west", Avatar: "avatars/17.png", Level: int64(n % 100), Coins: int64(n),
	}
}

func filledStore(b *testing.B, client *redrally.Client, name string, players int) *record.Store[profile] {
	store, err := record.New[profile](client, record.Config{Name: name, Indexes: []record.Index{
		{Name: "nick", Fields: []string{"nick"}, Unique: true},
		{Name: "level", Fields: []string{"level"}},
	}})
	require.NoError(b, err)
	var group errgroup.Group
	const writers = 256
	for first := range writers {
		group.Go(func() (err error) {
			for n := first; n < players && err == nil; n += writers {
				err = store.Put(b.Context(), playerID(n), profileOf(n), 0)
			}
			return err
		})
	}
	require.NoError(b, group.Wait())
	return store
}

func forEachConcurrency(b *testing.B, target float64, bench func(b *testing.B, callers int, target float64)) {
	for _, callers := range compare.Concurrency {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			if callers == compare.Standard {
				bench(b, callers, target)
			} else {
				bench(b, callers, 0)
			}
		})
	}
}

// BenchmarkGet reads the same six fields into the same struct on each side.
func BenchmarkGet(b *testing.B) {
	const peer = "HGETALL and Scan on go-redis"
	server, players := compare.NewRedis(b), compare.Size(10_000, 100)
	rdb := server.GoRedis(b)
	onGoRedis := filledStore(b, server.OnGoRedis(b), "a", players)
	onRueidis := filledStore(b, server.OnRueidis(b), "b", players)
	ids, profiles := make([]string, players), make([]profile, players)
	pipeline := rdb.Pipeline()
	for n := range players {
		ids[n], profiles[n] = playerID(n), profileOf(n)
		pipeline.HSet(b.Context(), ids[n], profiles[n])
	}
	_, err := pipeline.Exec(b.Context())
	require.NoError(b, err)

	forEachConcurrency(b, 2, func(b *testing.B, callers int, target float64) {
		side := func(name string, get func(context.Context, string) (profile, error)) compare.Side {
			return compare.Calls(name, callers, func(ctx context.Context, _, n int) error {
				got, err := get(ctx, ids[n%players])
				if err == nil && got != profiles[n%players] {
					err = fmt.Errorf("player %d is %+v", n%players, got)
				}
				return err
			})
		}
		ours := func(name string, store *record.Store[profile]) compare.Side {
			return side(name, func(ctx context.Context, id string) (profile, error) {
				got, err := store.Get(ctx, id)
				return got.Value, err
			})
		}
		compare.Run(b, []compare.Side{
			ours("redrally on go-redis", onGoRedis),
			ours("redrally on rueidis", onRueidis),
			side(peer, func(ctx context.Context, id string) (got profile, err error) {
				err = rdb.HGetAll(ctx, id).Scan(&got)
				return got, err
			}),
		},
			compare.Target{Side: "redrally on go-redis", Over: peer, AtLeast: target},
			compare.Target{Side: "redrally on rueidis", Over: peer, AtLeast: target},
		)
	})
}

// BenchmarkPut writes the next version of a profile whose level has changed. So each Put moves
// the record in one of its two indexes.
func BenchmarkPut(b *testing.B) {
	const peer = "script without indexes on rueidis"
	forEachConcurrency(b, 0.75, func(b *testing.B, callers int, target float64) {
		server, players := compare.NewRedis(b), compare.Size(20, 1)*512 // so each player has one caller
		versionOf := func(n int) int64 { return int64(n/players + 1) }
		next := func(n int) profile {
			p := profileOf(n % players)
			p.Level += versionOf(n)
			return p
		}
		ours := func(name string, client *redrally.Client) compare.Side {
			store := filledStore(b, client, name, players)
			b.Cleanup(func() {
				report, err := store.Check(context.Background())
				require.NoError(b, err)
				require.Equal(b, record.Report{Records: players}, report)
				got, err := store.Get(context.Background(), playerID(0))
				require.NoError(b, err)
				require.Positive(b, got.Version)
				require.Equal(b, got.Version, got.Value.Level)
			})
			return compare.Calls(name, callers, func(ctx context.Context, _, n int) error {
				return store.Put(ctx, playerID(n%players), next(n), versionOf(n))
			})
		}
		rdb := server.Rueidis(b)
		var group errgroup.Group
		group.SetLimit(256)
		for n := range players {
			group.Go(func() error { return save(b.Context(), rdb, playerID(n), profileOf(n), 0) })
		}
		require.NoError(b, group.Wait())

		compare.Run(b, []compare.Side{
			ours("redrally on go-redis", server.OnGoRedis(b)),
			ours("redrally on rueidis", server.OnRueidis(b)),
			compare.Calls(peer, callers, func(ctx context.Context, _, n int) error {
				return save(ctx, rdb, playerID(n%players), next(n), versionOf(n))
			}),
		},
			compare.Target{Side: "redrally on go-redis", Over: peer, AtLeast: target},
			compare.Target{Side: "redrally on rueidis", Over: peer, AtLeast: target},
		)
	})
}

// BenchmarkPages sets a store of 100,000 records beside one of a million.
func BenchmarkPages(b *testing.B) {
	client := compare.NewRedis(b).OnGoRedis(b)
	var sides []compare.Side
	for _, players := range []int{compare.Size(100_000, 100), compare.Size(1_000_000, 1000)} {
		name := fmt.Sprint("page of 20 in ", players)
		store := filledStore(b, client, name, players)
		sides = append(sides, compare.Calls(name, compare.Standard, func(ctx context.Context, _, n int) error {
			from := profileOf(players/10 + n*7919%(players*6/10)).Nick // "nick7..." to "nick9..." fill the last page
			page, err := store.Find(ctx, record.Query{Index: "nick", From: from, Limit: 20})
			if err == nil && (len(page.Records) != 20 || page.Records[0].Value.Nick != from) {
				err = fmt.Errorf("the page from %s is %+v", from, page)
			}
			return err
		}))
	}
	medians := compare.Run(b, sides)
	small, large := sides[0].Name, sides[1].Name
	compare.AtMost(b, "cost of "+large+" / "+small, medians[small].Rate/medians[large].Rate, 1.5)
}
