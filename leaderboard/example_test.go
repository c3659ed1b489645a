package leaderboard_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/leaderboard"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	ctx, server := context.Background(), must(inmemory.Start())
	defer server.Close()
	board := must(leaderboard.New(must(server.Client(redrally.Config{})), leaderboard.Config{Name: "weekly"}))

	match := leaderboard.Match{ID: "777", At: time.Now(), Results: []leaderboard.Result{
		{Player: "amy", Score: 25},
		{Player: "bob", Score: 10},
	}}
	server.DropNextReply()
	must(board.Submit(ctx, match))
	must(board.Submit(ctx, match)) // delivered twice

	for _, entry := range must(board.Top(ctx, 10)) {
		fmt.Println(entry.Rank, entry.Player, entry.Score)
	}
	// Output:
	// 1 amy 25
	// 2 bob 10
}

func ExampleBoard_Rebuild() {
	ctx, server := context.Background(), must(inmemory.Start())
	defer server.Close()
	board := must(leaderboard.New(must(server.Client(redrally.Config{})), leaderboard.Config{Name: "all-time"}))

	source := leaderboard.Source{
		Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
			// A game runs SELECT ... WHERE played_at >= $1 here, and yields the rows.
			return func(yield func(leaderboard.Match, error) bool) {
				yield(leaderboard.Match{
					ID: "1", At: time.Date(2025, time.May, 1, 0, 0, 0, 0, time.UTC),
					Results: []leaderboard.Result{{Player: "amy", Score: 25}},
				}, nil)
			}
		},
	}
	server.LoseData()
	if !must(board.Status(ctx)).Complete {
		fmt.Println("rebuilt:", board.Rebuild(ctx, source))
	}
	fmt.Printf("%+v\n", must(board.Status(ctx)))
	// Output:
	// rebuilt: <nil>
	// {Complete:true Sealed:false Rebuilding:false Players:1 Removed:false}
}

func ExampleSeasons_HandOver() {
	ctx, server := context.Background(), must(inmemory.Start())
	defer server.Close()
	weekly := must(leaderboard.NewSeasons(must(server.Client(redrally.Config{})), leaderboard.SeasonsConfig{
		Board:  leaderboard.Config{Name: "ladder"},
		Period: leaderboard.Weekly(),
	}))
	must(weekly.Submit(ctx, leaderboard.Match{ID: "1", At: server.Now(), Results: []leaderboard.Result{{Player: "amy", Score: 3}}}))

	server.Advance(8 * 24 * time.Hour)
	fmt.Println(weekly.HandOver(ctx, func(ctx context.Context, season leaderboard.Season) error {
		winners, err := season.Board.Top(ctx, 3)
		for _, winner := range winners {
			fmt.Println("pay", winner.Player)
		}
		return err
	}))
	// Output:
	// pay amy
	// <nil>
}
