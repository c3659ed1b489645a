package leaderboard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestAViewReadsABoardWithoutItsConfig(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for _, cfg := range []leaderboard.Config{
			{Name: "plain"},
			{Name: "laps", Mode: leaderboard.ModeBest, Order: leaderboard.Ascending, MaxSize: 5, Ties: leaderboard.TiesShared},
			{Name: "rating", Mode: leaderboard.ModeLatest, TiebreakOrder: leaderboard.Ascending},
		} {
			which := leaderboard.ViewConfig{Name: cfg.Name, Ties: cfg.Ties}
			_, err := leaderboard.OpenView(t.Context(), client, which)
			require.ErrorIs(t, err, leaderboard.ErrNoBoard)

			board := newBoard(t, client, cfg)
			submit(t, board, leaderboard.Match{ID: "m", At: noon, Results: []leaderboard.Result{
				{Player: "amy", Score: 1, Tiebreak: 4}, {Player: "bob", Score: 2}, {Player: "cy", Score: 1, Tiebreak: 4},
			}})
			want, err := board.Top(t.Context(), 10)
			require.NoError(t, err)
			view, err := leaderboard.OpenView(t.Context(), client, which)
			require.NoError(t, err)
			assert.Equal(t, cfg, view.Config())
			top, err := view.Top(t.Context(), 10)
			require.NoError(t, err)
			assert.Equal(t, want, top)
		}

		require.NoError(t, env.Admin.HSet(t.Context(), keyOf(env, keys.Board.Live.Meta), "settings", "Format=99").Err())
		_, err := leaderboard.OpenView(t.Context(), client, leaderboard.ViewConfig{Name: boardName})
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.NoError(t, env.Admin.Del(t.Context(), env.Keys.Key(keys.Board.Live.Meta, "laps")).Err())
		_, err = leaderboard.OpenView(t.Context(), client, leaderboard.ViewConfig{Name: "laps"})
		require.ErrorIs(t, err, redrally.ErrDataLost)
	})
}

func TestAViewWritesNothingWhereABoardWouldTidyUp(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		env.SetTime(noon)
		seasons, err := leaderboard.NewSeasons(client,
			leaderboard.SeasonsConfig{Board: leaderboard.Config{Name: boardName}, Period: leaderboard.Daily()})
		require.NoError(t, err)
		board := newBoard(t, client, leaderboard.Config{})
		submit(t, board, match("m", noon, "amy", 1))
		submit(t, seasons, match("m", noon, "amy", 1))
		// The marks are out of date, and a rebuild has died.
		env.SetTime(noon.Add(30 * 24 * time.Hour))
		require.NoError(t, env.Admin.HSet(ctx, keyOf(env, keys.Board.Live.Meta), "rebuild", "dead").Err())
		before := env.Snapshot(t)

		for _, season := range []string{"", "2026-03-04"} {
			view, err := leaderboard.OpenView(ctx, client, leaderboard.ViewConfig{Name: boardName, Season: season})
			require.NoError(t, err)
			status, err := view.Status(ctx)
			require.NoError(t, err)
			assert.Equal(t, leaderboard.Status{Players: 1, Sealed: season != ""}, status)
			around, err := view.Around(ctx, "amy", 3)
			require.NoError(t, err)
			assert.Len(t, around, 1)
		}
		require.Equal(t, before, env.Snapshot(t))
	})
}
