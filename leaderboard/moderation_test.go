package leaderboard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestABannedLeaderStaysOutThroughSubmissionsAndRebuilds(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		first := leaderboard.Match{ID: "1", At: noon, Results: []leaderboard.Result{
			{Player: "eve", Score: 99}, {Player: "amy", Score: 5},
		}}
		second := first
		second.ID = "2"
		submit(t, b, first)
		require.NoError(t, b.Ban(ctx, "eve"))
		assert.Equal(t, []string{"1 amy 5"}, standings(t, b))
		require.ErrorIs(t, errOf(b.Get(ctx, "eve")), leaderboard.ErrNotFound)
		require.ErrorIs(t, errOf(b.Correct(ctx, "eve", 1, 0)), leaderboard.ErrNotFound)

		assert.Equal(t, leaderboard.Outcome{Entry: leaderboard.Entry{Player: "eve"}, Ignored: true}, submit(t, b, second))
		assert.Equal(t, []string{"1 amy 10"}, standings(t, b))

		require.NoError(t, b.Unban(ctx, "eve"))
		assert.True(t, submit(t, b, second).Duplicate, "what was ignored stays ignored")
		assert.Equal(t, []string{"1 eve 99", "2 amy 10"}, standings(t, b))

		require.NoError(t, b.Ban(ctx, "eve"))
		require.NoError(t, b.Rebuild(ctx, sourceOf(first, second)))
		assert.True(t, submit(t, b, match("3", noon, "eve", 1)).Ignored)
		assert.Equal(t, []string{"1 amy 10"}, standings(t, b))
		env.AssertKeysDeclared(t)

		require.NoError(t, b.Unban(ctx, "eve"))
		assert.Equal(t, []string{"1 eve 198", "2 amy 10"}, standings(t, b))
	})
}

func TestACorrectionKeepsTheTimeAndARemovalLeavesNoTrace(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		m := leaderboard.Match{ID: "1", At: noon, Results: []leaderboard.Result{
			{Player: "eve", Score: 99, Metadata: "replay 7"}, {Player: "amy", Score: 5},
		}}
		submit(t, b, m)
		corrected, err := b.Correct(ctx, "eve", 5, -1)
		require.NoError(t, err)
		assert.Equal(t, leaderboard.Entry{
			Player: "eve", Score: 5, Tiebreak: -1, Rank: 2, AchievedAt: noon, Metadata: "replay 7",
		}, corrected)
		assert.Equal(t, corrected, everyone(t, b)[1])
		assert.Equal(t, 6.0, submit(t, b, match("2", noon, "eve", 1)).Score)

		for _, player := range []string{"eve", "eve", "amy"} {
			require.NoError(t, b.Remove(ctx, player))
		}
		assert.Equal(t, leaderboard.Outcome{Entry: leaderboard.Entry{Player: "eve"}, Duplicate: true}, submit(t, b, m))
		assert.Zero(t, env.Admin.Exists(ctx, keyOf(env, keys.Board.Live.Scores), keyOf(env, keys.Board.Live.Players)).Val())
		assert.True(t, submit(t, b, match("3", noon, "eve", 1)).Joined)
	})
}

func TestADeletedBoardsNameStartsAfresh(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		b := newBoard(t, client, leaderboard.Config{})
		submit(t, b, leaderboard.Match{ID: "1", At: noon, Results: []leaderboard.Result{
			{Player: "amy", Score: 9, Metadata: "old"}, {Player: "bob"},
		}})
		require.NoError(t, b.Ban(ctx, "amy"))
		require.NoError(t, b.Seal(ctx))
		require.ErrorIs(t, errOf(b.Submit(ctx, match("2", noon, "bob", 1))), leaderboard.ErrSealed)

		reused := newBoard(t, client, leaderboard.Config{Order: leaderboard.Ascending})
		require.NoError(t, reused.Delete(ctx))
		assert.Empty(t, env.AllKeys(t))
		submit(t, reused, match("1", noon, "amy", 3))
		assert.Equal(t, []leaderboard.Entry{{Player: "amy", Score: 3, Rank: 1, AchievedAt: noon}}, everyone(t, reused))
	})
}

func TestAFullBoardKeepsOnlyItsBest(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{Mode: leaderboard.ModeBest, MaxSize: 2})
		fill(t, b, 10, 20, 30)
		missed := submit(t, b, match("", noon, "amy", 15))
		assert.Zero(t, missed.Rank)
		assert.False(t, missed.Changed)

		require.NoError(t, b.Ban(ctx, "p003"))
		assert.EqualValues(t, 2, submit(t, b, match("", noon, "amy", 15)).Rank)
		require.NoError(t, b.Unban(ctx, "p003"))
		assert.Equal(t, []string{"1 p003 30", "2 p002 20"}, standings(t, b))
		assert.ElementsMatch(t, []string{"p002", "p003"}, env.Admin.HKeys(ctx, keyOf(env, keys.Board.Live.Players)).Val())
	})
}
