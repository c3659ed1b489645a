package matchmaking_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/test/redistest"
)

// fill enqueues the players numbered from first up to end.
func fill(b *testing.B, pool *matchmaking.Pool, callers, first, end int, skill func(n int) float64) {
	b.Helper()
	var taken atomic.Int64
	next := func() int { return first + int(taken.Add(1)) - 1 }
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for n := next(); n < end; n = next() {
				if _, err := pool.Enqueue(b.Context(), request(player(n), skill(n))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
}

func elo(n int) float64 { return 1500 + 300*rand.New(rand.NewPCG(1, uint64(n))).NormFloat64() }

func BenchmarkEnqueue(b *testing.B) {
	for _, callers := range []int{1, 64, 512} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				pool := newPool(b, env.Client(b), matchmaking.Config{MaxTickets: b.N})
				b.ResetTimer()
				fill(b, pool, callers, 0, b.N, elo)
				b.StopTimer()
				env.LoseData(b)
			})
		})
	}
}

// An operation is one pass, with its claim, commits and release, over a queue that is
// topped up to its length in between. In the "stuck" queue nothing can be matched.
func BenchmarkPass(b *testing.B) {
	for _, waiting := range []int{1000, 100_000} {
		b.Run(fmt.Sprint("waiting=", waiting), func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				if waiting > 1000 && (testing.Short() || !env.Real()) {
					b.Skip("the full size needs real Redis and no -short")
				}
				defer env.LoseData(b)
				pool := newPool(b, env.Client(b), matchmaking.Config{TicketTTL: time.Hour})
				fill(b, pool, 256, 0, waiting, elo)
				enqueued := waiting
				for _, c := range []struct {
					name string
					rule matchmaking.Rule
				}{
					{"stuck", matchmaking.Rule{MaxWindow: 1e-12}},
					{"1v1", matchmaking.Rule{}},
					{"5v5", matchmaking.Rule{TeamSize: 5}},
				} {
					b.Run(c.name, func(b *testing.B) {
						matcher := newMatcher(b, pool, matchmaking.MatcherConfig{Rule: c.rule})
						before := enqueued
						for b.Loop() {
							matches, err := matcher.Pass(b.Context())
							b.StopTimer()
							require.NoError(b, err)
							matched := waiting - count(b, pool)
							require.Equal(b, len(matches)*2*max(c.rule.TeamSize, 1), matched)
							fill(b, pool, 64, enqueued, enqueued+matched, elo)
							enqueued += matched
							b.StartTimer()
						}
						b.ReportMetric(float64(enqueued-before)/b.Elapsed().Seconds(), "players/s")
					})
				}
			})
		})
	}
}

// The rule's worst case: a full batch whose parties are many, and never fill a team.
func BenchmarkRuleWithNoExactFit(b *testing.B) {
	tickets := make([]matchmaking.Ticket, 512)
	for i := range tickets {
		tickets[i] = sized(i, 2+i%16*2, 0)
	}
	for b.Loop() {
		proposals, err := matchmaking.Rule{TeamSize: 127}.Match(tickets)
		require.NoError(b, err)
		require.Empty(b, proposals)
	}
}
