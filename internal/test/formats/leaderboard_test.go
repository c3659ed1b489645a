package formats_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/leaderboard"
)

// history has ties of score, of tiebreak and of time, and numbers at the edges.
var history = []leaderboard.Match{
	{ID: "first", At: epoch.Add(-3 * time.Minute), Results: []leaderboard.Result{
		{Player: "amy", Score: 10, Tiebreak: 5, Version: 2, Metadata: odd},
		{Player: "bob", Score: 10, Tiebreak: -7, Version: 1},
		{Player: odd, Score: -2.5, Tiebreak: -1 << 52, Version: 1},
		{Player: "banned", Score: 1 << 52, Version: 1},
	}},
	{ID: "second", At: epoch.Add(-2 * time.Minute), Results: []leaderboard.Result{
		{Player: "amy", Score: 4, Tiebreak: 1, Version: 1, Metadata: "later"},
		{Player: "cy", Score: 10, Tiebreak: -7, Version: 1},
	}},
}

// sequel ties with the stored results, so it must be ordered among them.
var sequel = leaderboard.Match{ID: "third", At: epoch.Add(-150 * time.Second), Results: []leaderboard.Result{
	{Player: "dee", Score: 10, Tiebreak: -7, Version: 1},
	{Player: "amy", Score: 7, Version: 3},
	{Player: "banned", Score: 1, Version: 2},
}}

// submit drops the versions that only a board of ModeLatest takes.
func submit(t *testing.T, to leaderboard.Target, mode leaderboard.Mode, m leaderboard.Match) result[[]leaderboard.Outcome] {
	t.Helper()
	return of(to.Submit(t.Context(), forMode(mode, m)))
}

func forMode(mode leaderboard.Mode, m leaderboard.Match) leaderboard.Match {
	m.Results = slices.Clone(m.Results)
	if mode != leaderboard.ModeLatest {
		for i := range m.Results {
			m.Results[i].Version = 0
		}
	}
	return m
}

// boardConfigs has each mode with each order, and each other setting with each of those.
func boardConfigs() (configs []leaderboard.Config) {
	orders := []leaderboard.Order{leaderboard.Descending, leaderboard.Ascending}
	ties := []leaderboard.Ties{leaderboard.TiesEarliest, leaderboard.TiesShared}
	for m, mode := range []leaderboard.Mode{leaderboard.ModeSum, leaderboard.ModeBest, leaderboard.ModeLatest} {
		for o, order := range orders {
			configs = append(configs, leaderboard.Config{
				Name: fmt.Sprint("b", len(configs)), Mode: mode, Order: order,
				TiebreakOrder: orders[(m+o)%2], Ties: ties[(m/2+o)%2],
			})
		}
	}
	return append(configs, leaderboard.Config{Name: "capped", Mode: leaderboard.ModeBest, MaxSize: 4})
}

func storeBoards(t *testing.T, f *fixture) {
	ctx := t.Context()
	for _, cfg := range boardConfigs() {
		board := of(leaderboard.New(f.client, cfg)).must(t)
		require.NoError(t, board.Create(ctx))
		for _, m := range history {
			submit(t, board, cfg.Mode, m).must(t)
		}
		require.NoError(t, board.Ban(ctx, "banned"))
		f.notes["cursor of "+cfg.Name] = string(of(board.Page(ctx, "", 2)).must(t).Next)
	}
	sealed := of(leaderboard.New(f.client, leaderboard.Config{Name: odd})).must(t)
	of(sealed.Submit(ctx, leaderboard.Match{ID: "undated", Results: []leaderboard.Result{{Player: "amy", Score: 1}}})).must(t)
	of(sealed.Correct(ctx, "amy", 0.1, 3)).must(t)
	require.NoError(t, sealed.Seal(ctx))
}

func useBoards(t *testing.T, f *fixture) {
	ctx := t.Context()
	for _, cfg := range boardConfigs() {
		board := of(leaderboard.New(f.client, cfg)).must(t)
		of(board.Status(ctx)).expect(f, cfg.Name+": status")
		all(board.All(ctx)).expect(f, cfg.Name+": all")
		of(board.Get(ctx, "bob")).expect(f, cfg.Name+": get")
		page := of(board.Page(ctx, leaderboard.Cursor(f.note("cursor of "+cfg.Name)), 1)).must(t)
		of(page.Entries, nil).expect(f, cfg.Name+": page after a stored cursor")
		for _, m := range history {
			submit(t, board, cfg.Mode, m).must(t) // a repeat changes nothing
		}
		submit(t, board, cfg.Mode, sequel).must(t)
		require.ErrorIs(t, of(board.Get(ctx, "banned")).err, leaderboard.ErrNotFound)
		require.NoError(t, board.Unban(ctx, "banned"))
		all(board.All(ctx)).expect(f, cfg.Name+": all later")

		cfg.Order = 1 - cfg.Order
		require.ErrorIs(t, of(of(leaderboard.New(f.client, cfg)).must(t).Count(ctx)).err, redrally.ErrInvalid)
	}
	sealed := of(leaderboard.New(f.client, leaderboard.Config{Name: odd})).must(t)
	of(sealed.Status(ctx)).expect(f, "sealed: status")
	all(sealed.All(ctx)).expect(f, "sealed: all")
	require.ErrorIs(t, submit(t, sealed, leaderboard.ModeSum, sequel).err, leaderboard.ErrSealed)
}
