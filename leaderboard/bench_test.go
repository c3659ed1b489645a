package leaderboard_test

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

// benchmark runs op from 32 goroutines for each core, on a board of 10,000 players.
func benchmark(b *testing.B, op func(b *testing.B, board *leaderboard.Board, id, player string) error) {
	const players = 10_000
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		board := newBoard(b, env.Client(b), leaderboard.Config{})
		history := make([]leaderboard.Match, players)
		for n := range history {
			history[n] = match("history", noon, strconv.Itoa(n), float64(n%1000))
		}
		if err := board.Rebuild(b.Context(), sourceOf(history...)); err != nil {
			b.Fatal(err)
		}
		var calls atomic.Int64
		b.SetParallelism(32)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				n := int(calls.Add(1))
				if err := op(b, board, strconv.Itoa(n), strconv.Itoa(n*7919%players)); err != nil {
					b.Error(err)
					return
				}
			}
		})
	})
}

func BenchmarkSubmit(b *testing.B) {
	benchmark(b, func(b *testing.B, board *leaderboard.Board, id, player string) error {
		return errOf(board.Submit(b.Context(), match(id, time.Now(), player, 25)))
	})
}

func BenchmarkGet(b *testing.B) {
	benchmark(b, func(b *testing.B, board *leaderboard.Board, _, player string) error {
		return errOf(board.Get(b.Context(), player))
	})
}

func BenchmarkAround(b *testing.B) {
	benchmark(b, func(b *testing.B, board *leaderboard.Board, _, player string) error {
		return errOf(board.Around(b.Context(), player, 10))
	})
}
