package leaderboard_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestZeroIsAScoreAndReadsCreateNothing(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		assert.Empty(t, everyone(t, b))
		assert.Empty(t, env.AllKeys(t))

		fill(t, b, 0)
		entry, err := b.Get(ctx, "p001")
		require.NoError(t, err)
		assert.Equal(t, leaderboard.Entry{Player: "p001", Rank: 1, AchievedAt: noon}, entry)
		count, err := b.Count(ctx)
		require.NoError(t, err)
		assert.EqualValues(t, 1, count)
		top, err := b.Top(ctx, 0)
		require.NoError(t, err)
		assert.Empty(t, top)
		beyond, err := b.Range(ctx, math.MaxInt64, 5)
		require.NoError(t, err)
		assert.Empty(t, beyond)

		for _, err := range []error{errOf(b.Get(ctx, "bob")), errOf(b.Around(ctx, "bob", 3)), errOf(b.Percentile(ctx, "bob"))} {
			require.ErrorIs(t, err, leaderboard.ErrNotFound)
			require.ErrorContains(t, err, `"bob"`)
		}
	})
}

func TestBadReadsAreRefusedBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	client, proxy := redistest.NewEnv(t, redistest.All[0]).FaultyClient(t)
	ctx, b := t.Context(), newBoard(t, client, leaderboard.Config{})
	for i, err := range []error{
		errOf(b.Top(ctx, -1)), errOf(b.Top(ctx, 5001)), errOf(b.Around(ctx, "amy", -1)), errOf(b.Around(ctx, "", 1)),
		errOf(b.Get(ctx, "")), errOf(b.Range(ctx, 0, 1)), errOf(b.RankFor(ctx, math.NaN(), 0)),
		errOf(b.Page(ctx, "", 0)), errOf(b.Page(ctx, "not a cursor", 1)), errOf(b.Page(ctx, "YWZ0ZXIgMSB4", 1)),
		errOf(b.PageByScore(ctx, 2, 1, "", 1)), errOf(b.PageByScore(ctx, math.NaN(), 1, "", 1)),
		errOf(b.Friends(ctx, "")), errOf(b.Friends(ctx, slices.Repeat([]string{"amy"}, 10_001)...)),
		errOf(b.Correct(ctx, "amy", math.Inf(1), 0)), b.Ban(ctx, ""), b.Rebuild(ctx, leaderboard.Source{}),
	} {
		require.ErrorIs(t, err, redrally.ErrInvalid, "call %d", i)
	}
	assert.Zero(t, proxy.Requests())
}

func TestSharedRanksHoldOnAPageThatStartsInsideTheTie(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{Ties: leaderboard.TiesShared})
		fill(t, b, 101, 100, 100, 99)
		assert.Equal(t, []string{"1 p001 101", "2 p002 100", "2 p003 100", "4 p004 99"}, standings(t, b))
		page, err := b.Range(t.Context(), 3, 2)
		require.NoError(t, err)
		assert.Equal(t, []string{"2 p003 100", "4 p004 99"}, rows(page))
		assert.EqualValues(t, 2, submit(t, b, match("m", noon, "zed", 100)).Rank)
	})
}

func TestAWindowAroundAPlayerStaysFullAtTheEnds(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		fill(t, b, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)
		all := standings(t, b)
		for player, want := range map[string][]string{"p001": all[:4], "p002": all[:4], "p005": all[3:7], "p010": all[6:]} {
			window, err := b.Around(t.Context(), player, 4)
			require.NoError(t, err)
			assert.Equal(t, want, rows(window), player)
		}
	})
}

func TestPagesMeetEachTiedPlayerOnceWhileTheBoardChanges(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		fill(t, b, slices.Repeat([]float64{7}, 250)...)
		var page leaderboard.Page
		for turn := range 10 {
			var err error
			page, err = b.Page(t.Context(), page.Next, 25)
			require.NoError(t, err)
			require.Len(t, page.Entries, 25)
			for i, entry := range page.Entries {
				require.Equal(t, fmt.Sprintf("p%03d", turn*25+i+1), entry.Player)
			}
			submit(t, b, match("m", noon, fmt.Sprint("leader", turn), 100))
			require.NoError(t, b.Remove(t.Context(), page.Entries[24].Player), "the cursor's own player leaves")
		}
		assert.Empty(t, page.Next)
	})
}

func TestARangeOfScoresIsInclusiveAndPaged(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for order, want := range map[leaderboard.Order][]string{
			leaderboard.Descending: {"2 p004 3", "3 p002 2", "4 p003 2"},
			leaderboard.Ascending:  {"2 p002 2", "3 p003 2", "4 p004 3"},
		} {
			b := newBoard(t, client, leaderboard.Config{Name: order.String(), Order: order})
			fill(t, b, 1, 2, 2, 3, 4)
			first, err := b.PageByScore(t.Context(), 2, 3, "", 2)
			require.NoError(t, err)
			second, err := b.PageByScore(t.Context(), 2, 3, first.Next, 2)
			require.NoError(t, err)
			assert.Equal(t, want, rows(slices.Concat(first.Entries, second.Entries)))
			assert.Empty(t, first.Previous+second.Next)
			back, err := b.PageByScore(t.Context(), 2, 3, second.Previous, 5)
			require.NoError(t, err)
			assert.Equal(t, first, back)

			all, err := b.PageByScore(t.Context(), math.Inf(-1), math.Inf(1), "", 9)
			require.NoError(t, err)
			assert.Equal(t, everyone(t, b), all.Entries)
		}
	})
}

func TestFriendsAreRankedAmongThemselvesAndGlobally(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{Ties: leaderboard.TiesShared})
		fill(t, b, 10, 30, 30, 40, 50)
		list := []string{"p001", "p003", "p002", "p004", "p001"}
		for i := range 300 { // strangers, who push the others into a second run
			list = append(list, fmt.Sprint("a", i))
		}
		friends, err := b.Friends(t.Context(), list...)
		require.NoError(t, err)
		var got []string
		for _, f := range friends {
			got = append(got, fmt.Sprint(f.Place, " ", f.Player, " ", f.Rank))
		}
		assert.Equal(t, []string{"1 p004 2", "2 p002 3", "2 p003 3", "4 p001 5"}, got)

		for player, want := range map[string]float64{"p005": 100, "p003": 60, "p001": 20} {
			percentile, err := b.Percentile(t.Context(), player)
			require.NoError(t, err)
			assert.Equal(t, want, percentile, player)
		}
	})
}
