package leaderboard_test

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/leaderboard"
)

// playerID is 12 bytes long.
func playerID(n int) string { return "p" + strconv.Itoa(10_000_000_000+n) }

// scatter spreads consecutive numbers over the players.
func scatter(n, players int) int { return int(uint64(n) * 2654435761 % uint64(players)) }

func startingScore(player int) float64 { return float64(scatter(player, 10_007)) }

// history is one match of one result for each of the players.
func history(players int) leaderboard.Source {
	at := time.Now().Add(-time.Hour)
	return leaderboard.Source{Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
		return func(yield func(leaderboard.Match, error) bool) {
			for n := range players {
				m := leaderboard.Match{
					ID: "old" + strconv.Itoa(n), At: at.Add(time.Duration(n) * time.Microsecond),
					Results: []leaderboard.Result{{Player: playerID(n), Score: startingScore(n)}},
				}
				if !yield(m, nil) {
					return
				}
			}
		}
	}}
}

func filledBoard(b *testing.B, client *redrally.Client, cfg leaderboard.Config, players int) *leaderboard.Board {
	b.Helper()
	board, err := leaderboard.New(client, cfg)
	require.NoError(b, err)
	require.NoError(b, board.Rebuild(b.Context(), history(players)))
	return board
}

func filledSet(b *testing.B, rdb *redis.Client, key string, players int) {
	b.Helper()
	const batch = 500
	for first := 0; first < players; first += batch {
		members := make([]redis.Z, batch)
		for i := range members {
			members[i] = redis.Z{Score: startingScore(first + i), Member: playerID(first + i)}
		}
		require.NoError(b, rdb.ZAdd(b.Context(), key, members...).Err())
	}
}

// win is the match in which the nth of a run of players scores 25.
func win(run string, n, players int) leaderboard.Match {
	return leaderboard.Match{
		ID: run + strconv.Itoa(n), At: time.Now(),
		Results: []leaderboard.Result{{Player: playerID(scatter(n, players)), Score: 25}},
	}
}

func submitting(board *leaderboard.Board, run string, players int) compare.Op {
	return func(ctx context.Context, _, n int) error {
		outcomes, err := board.Submit(ctx, win(run, n, players))
		if err == nil && (outcomes[0].Rank < 1 || outcomes[0].Score != outcomes[0].PreviousScore+25) {
			err = fmt.Errorf("not counted: %+v", outcomes[0])
		}
		return err
	}
}

// markerScript is what teams write by hand. It does not order ties.
var markerScript = redis.NewScript(`
if redis.call('SET', KEYS[2], '1', 'NX', 'EX', 86400) then
  redis.call('ZINCRBY', KEYS[1], ARGV[1], ARGV[2])
end
return redis.call('ZREVRANK', KEYS[1], ARGV[2])`)

// BenchmarkSubmit adds one result to a board of 100,000 players, and gets the rank.
//
// Submit is bound by Redis's CPU: to order ties exactly, it replaces the sorted set's member and
// keeps a hash beside it. A script with only those commands reaches 1.5 to 1.9 times the peer.
// Keeping marks in the players' records saves memory, but no CPU.
func BenchmarkSubmit(b *testing.B) {
	const ours, marker, bare = "redrally on go-redis", "marker script", "bare ZINCRBY"
	players := compare.Size(100_000, 1000)
	server := compare.NewRedis(b)
	rdb := server.GoRedis(b)
	onGoRedis := filledBoard(b, server.OnGoRedis(b), leaderboard.Config{Name: "go-redis"}, players)
	onRueidis := filledBoard(b, server.OnRueidis(b), leaderboard.Config{Name: "rueidis"}, players)
	filledSet(b, rdb, marker, players)
	filledSet(b, rdb, bare, players)

	for _, callers := range compare.Concurrency {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			run := fmt.Sprint(time.Now().UnixNano(), "-")
			targets := []compare.Target{{Side: ours, Over: marker}, {Side: ours, Over: bare}}
			switch callers {
			case 1:
				targets[0].AtLeast = 0.9
			case compare.Standard:
				targets[0].AtLeast, targets[1].AtLeast = 2, 1
			}
			compare.Run(b, []compare.Side{
				compare.Calls(ours, callers, submitting(onGoRedis, run, players)),
				compare.Calls("redrally on rueidis", callers, submitting(onRueidis, run, players)),
				compare.Calls(marker, callers, func(ctx context.Context, _, n int) error {
					player := playerID(scatter(n, players))
					_, err := markerScript.Run(ctx, rdb, []string{marker, run + strconv.Itoa(n) + player}, 25, player).Int64()
					return err
				}),
				compare.Calls(bare, callers, func(ctx context.Context, _, n int) error {
					score, err := rdb.ZIncrBy(ctx, bare, 25, playerID(scatter(n, players))).Result()
					if err == nil && score < 25 {
						err = fmt.Errorf("the score is %v", score)
					}
					return err
				}),
			}, targets...)
		})
	}
}

// BenchmarkMemory measures what Redis allocates for a player, and for each of 20 marks.
func BenchmarkMemory(b *testing.B) {
	const results = 20
	players := compare.Size(50_000, 1000)
	server := compare.NewRedis(b)
	client := server.OnGoRedis(b)
	measure := func(cfg leaderboard.Config, rounds int) float64 {
		empty := server.UsedMemory(b)
		board, err := leaderboard.New(client, cfg)
		require.NoError(b, err)
		for first := 0; first < players*rounds; first += 1000 {
			require.NoError(b, recording(board, "m", players, 1000)(b.Context(), 0, first/1000))
		}
		// Reading every player lets Redis finish growing its tables, as a live board's do.
		for n := range players {
			_, err := board.Get(b.Context(), playerID(n))
			require.NoError(b, err)
		}
		return (server.UsedMemory(b) - empty) / float64(players)
	}
	measure(leaderboard.Config{Name: "loads the scripts and fills the buffers"}, 1)
	withoutMarks := measure(leaderboard.Config{Name: "best", Mode: leaderboard.ModeBest}, 1)
	withMarks := measure(leaderboard.Config{Name: "sum"}, results)

	fmt.Printf("\n%s\n", b.Name())
	compare.AtMost(b, "bytes a player", withoutMarks, 230)
	compare.AtMost(b, "bytes a mark", (withMarks-withoutMarks)/results, 20)
}
