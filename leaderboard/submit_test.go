package leaderboard_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestAResultCountsOnceForEachMatchAndPlayer(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		amy := leaderboard.Entry{Player: "amy", Score: 25, Rank: 1, AchievedAt: noon}

		assert.Equal(t, leaderboard.Outcome{Entry: amy, Changed: true, Joined: true}, submit(t, b, match("777", noon, "amy", 25)))
		assert.Equal(t, leaderboard.Outcome{Entry: amy, Duplicate: true, PreviousScore: 25},
			submit(t, b, match("777", noon, "amy", 25)))
		assert.False(t, submit(t, b, match("777", noon, "bob", 20)).Duplicate)
		assert.False(t, submit(t, b, match("77", noon, "7amy", 1)).Duplicate)

		amy.Score = 25.5
		assert.Equal(t, leaderboard.Outcome{Entry: amy, Changed: true, PreviousScore: 25}, submit(t, b, match("778", noon, "amy", 0.5)))
		assert.Equal(t, []string{"1 amy 25.5", "2 bob 20", "3 7amy 1"}, standings(t, b))

		assert.Equal(t, env.Prefix+":leaderboard:{season:7}:scores", keyOf(env, keys.Board.Live.Scores))
		assert.Equal(t, 25.5, env.Admin.ZRevRangeWithScores(t.Context(), keyOf(env, keys.Board.Live.Scores), 0, 0).Val()[0].Score)
		env.AssertKeysDeclared(t)
	})
}

func TestTiesGoToTheEarliestAndThenToTheLowestID(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for _, order := range bothOrders {
			byArrival := newBoard(t, client, leaderboard.Config{Name: "arrival " + order.String(), Order: order})
			byID := newBoard(t, client, leaderboard.Config{Name: "id " + order.String(), Order: order})
			for _, player := range []string{"amy", "zed", "bob"} {
				submit(t, byArrival, match("m", time.Time{}, player, 100)) // the clock stands still
				submit(t, byID, match("m", noon, player, 100))
			}
			assert.Equal(t, []string{"1 amy 100", "2 zed 100", "3 bob 100"}, standings(t, byArrival))
			assert.Equal(t, noon, everyone(t, byArrival)[0].AchievedAt)
			assert.Equal(t, []string{"1 amy 100", "2 bob 100", "3 zed 100"}, standings(t, byID))
		}
	})
}

func TestALateRatingCannotUndoANewerOne(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		rating := func(version int, at time.Time) leaderboard.Match {
			score := []float64{1500, 1510, 1500}[version-1]
			return leaderboard.Match{At: at, Results: []leaderboard.Result{{Player: "amy", Score: score, Version: int64(version)}}}
		}
		for _, versions := range [][]int{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}} {
			b := newBoard(t, client, leaderboard.Config{Name: fmt.Sprint(versions), Mode: leaderboard.ModeLatest})
			for _, v := range slices.Concat(versions, versions) {
				submit(t, b, rating(v, noon.Add(-time.Duration(v)*time.Hour)))
			}
			want := []leaderboard.Entry{{Player: "amy", Score: 1500, Rank: 1, AchievedAt: noon.Add(-3 * time.Hour)}}
			assert.Equal(t, want, everyone(t, b))
			submit(t, b, rating(3, time.Time{}))
			assert.Equal(t, want, everyone(t, b), "a repeat without a time must not be given a later one")
		}
		assert.NotContains(t, strings.Join(env.AllKeys(t), " "), "marks")
	})
}

func TestChangedMeansAnotherScoreOrTiebreak(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		type step struct {
			score    float64
			tiebreak int64
			changed  bool
		}
		for mode, steps := range map[leaderboard.Mode][]step{
			leaderboard.ModeSum:    {{0.1, 0, true}, {0, 0, false}, {1e-30, 0, false}, {0, -3, true}, {1, 0, true}},
			leaderboard.ModeBest:   {{0.1, 0, true}, {0.1, 0, false}, {0.1, 3, true}, {0, 9, false}, {1, 0, true}},
			leaderboard.ModeLatest: {{0.1, 0, true}, {0.1, 0, false}, {0.1, -3, true}, {0, -3, true}},
		} {
			b, previous := newBoard(t, client, leaderboard.Config{Name: mode.String(), Mode: mode}), 0.0
			for i, s := range steps {
				m := match(fmt.Sprint(i), noon.Add(time.Duration(i)*time.Second), "amy", s.score)
				m.Results[0].Tiebreak = s.tiebreak
				got := submit(t, b, m)
				want := leaderboard.Outcome{Entry: everyone(t, b)[0], Changed: s.changed, Joined: i == 0, PreviousScore: previous}
				assert.Equal(t, want, got, "%v, step %d", mode, i)
				previous = got.Score
			}
		}
	})
}

func TestFractionsAndExtremesKeepEveryDigit(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		sums := newBoard(t, client, leaderboard.Config{})
		for player, parts := range map[string][]float64{
			"tenths": {0.1, 0.2, 0.3}, "tiny": {1e-5, 1e-5, -1e-5}, "huge": {1<<53 - 2, 1, -1}, "zero": {-5, 5, math.Copysign(0, -1)},
		} {
			total := 0.0
			for i, part := range parts {
				total += part
				assert.Equal(t, total, submit(t, sums, match(fmt.Sprint(i), noon, player, part)).Score, player)
			}
		}
		best := newBoard(t, client, leaderboard.Config{Name: "best", Mode: leaderboard.ModeBest})
		for _, score := range []float64{-math.MaxFloat64, math.SmallestNonzeroFloat64, 1e5, 1e21, math.MaxFloat64} {
			assert.True(t, submit(t, best, match("", noon, "amy", score)).Changed)
			assert.Equal(t, score, everyone(t, best)[0].Score)
		}
	})
}

func TestMarksOutliveTheWindowAndAreThenDropped(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		const window = time.Hour
		b := newBoard(t, env.Client(t), leaderboard.Config{DedupWindow: window})
		ahead, undated := match("ahead", noon.Add(10*time.Minute), "amy", 25), match("undated", time.Time{}, "bob", 5)
		submit(t, b, ahead)
		submit(t, b, undated)

		for minutes := 5; minutes <= 70; minutes += 5 {
			now := noon.Add(time.Duration(minutes) * time.Minute)
			env.SetTime(now)
			submit(t, b, match(fmt.Sprint(minutes), now, "cat", 1))
			assert.True(t, submit(t, b, ahead).Duplicate, "after %d minutes", minutes)
			if minutes <= 60 {
				assert.True(t, submit(t, b, undated).Duplicate, "after %d minutes", minutes)
			}
		}
		env.SetTime(ahead.At.Add(window + time.Microsecond))
		_, err := b.Submit(t.Context(), ahead)
		require.ErrorIs(t, err, leaderboard.ErrTooOld)

		env.SetTime(noon.Add(3 * window))
		assert.Equal(t, []string{"1 amy 25", "2 cat 14", "3 bob 5"}, standings(t, b))
		assert.NotContains(t, strings.Join(env.AllKeys(t), " "), "marks", "a read is enough to drop them")
	})
}

func TestAMatchWhoseMarkIsGoneIsRefusedWhateverTheWindowOrClock(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		short := newBoard(t, client, leaderboard.Config{DedupWindow: time.Minute})
		long := newBoard(t, client, leaderboard.Config{DedupWindow: 24 * time.Hour})
		submit(t, short, match("777", noon, "amy", 25))
		env.SetTime(noon.Add(time.Hour))
		_, err := long.Submit(t.Context(), match("777", noon, "amy", 25))
		require.ErrorIs(t, err, leaderboard.ErrTooOld)

		env.SetTime(noon)
		_, err = short.Submit(t.Context(), match("777", noon, "amy", 25))
		require.ErrorIs(t, err, leaderboard.ErrTooOld)
	})
}

func TestABadMatchChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		submit(t, b, leaderboard.Match{ID: "1", At: noon, Results: []leaderboard.Result{
			{Player: "amy", Score: 1}, {Player: "max", Score: 1<<53 - 1, Tiebreak: 1 - 1<<53},
		}})
		before := everyone(t, b)
		with := func(more ...leaderboard.Result) leaderboard.Match {
			results := []leaderboard.Result{{Player: "amy", Score: 5}, {Player: "new", Score: 5}}
			return leaderboard.Match{ID: "2", At: noon, Results: append(results, more...)}
		}
		long := strings.Repeat("x", 257)
		for complaint, m := range map[string]leaderboard.Match{
			`leaderboard "season:7": score for "bob" is NaN`: with(leaderboard.Result{Player: "bob", Score: math.NaN()}),

			`score for "bob" is -Inf`:     with(leaderboard.Result{Player: "bob", Score: math.Inf(-1)}),
			`must stay within ±2^53`:      with(leaderboard.Result{Player: "bob", Score: 1 << 53}),
			`tiebreak for "bob"`:          with(leaderboard.Result{Player: "bob", Tiebreak: math.MinInt64}),
			`of "max" would reach 2^53`:   with(leaderboard.Result{Player: "max", Score: 1}),
			`or tiebreak of "max"`:        with(leaderboard.Result{Player: "max", Tiebreak: -1}),
			`"amy" is in the match twice`: with(leaderboard.Result{Player: "amy"}),
			`player's ID is empty`:        with(leaderboard.Result{}),
			`player's ID is 257 bytes`:    with(leaderboard.Result{Player: long}),
			`metadata for "bob" is 514`:   with(leaderboard.Result{Player: "bob", Metadata: long + long}),
			`has 501 results`:             with(make([]leaderboard.Result, 499)...),
			`has 0 results`:               {ID: "2"},
			`Match.ID is empty`:           match("", noon, "amy", 1),
			`Match.ID is 257 bytes`:       match(long, noon, "amy", 1),
			`ahead of Redis's clock`:      match("2", noon.Add(16*time.Minute), "amy", 1),
			`outside the board's time`:    match("2", noon.AddDate(1000, 0, 0), "amy", 1),
			`at 1969-12-31`:               match("2", time.Unix(-1, 0), "amy", 1),
		} {
			_, err := b.Submit(t.Context(), m)
			require.ErrorIs(t, err, redrally.ErrInvalid, complaint)
			require.ErrorContains(t, err, complaint)
		}
		assert.Equal(t, before, everyone(t, b))
		assert.False(t, submit(t, b, with()).Duplicate, "a refused match leaves no mark")
	})
}

func TestTheLargestMatchFits(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		m := leaderboard.Match{ID: strings.Repeat("m", 256)}
		for i := range 500 {
			m.Results = append(m.Results, leaderboard.Result{Player: fmt.Sprintf("%0256d", i), Metadata: strings.Repeat("x", 512)})
		}
		submit(t, b, m)
		page, err := b.Page(t.Context(), "", 499)
		require.NoError(t, err)
		page, err = b.Page(t.Context(), page.Next, 499)
		require.NoError(t, err)
		assert.Equal(t, []string{"500 " + m.Results[499].Player + " 0"}, rows(page.Entries))
	})
}

func TestBadSettingsNameTheField(t *testing.T) {
	t.Parallel()
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	for field, cfg := range map[string]leaderboard.Config{
		"Config.Name":          {},
		"Config.Order":         {Name: "b", Order: 2},
		"Config.TiebreakOrder": {Name: "b", TiebreakOrder: -1},
		"Config.Mode":          {Name: "b", Mode: 3},
		"Config.Ties":          {Name: "b", Ties: 2},
		"Config.DedupWindow":   {Name: "b", DedupWindow: -1},
		"Config.MaxSize is":    {Name: "b", MaxSize: -1},
		"Config.WaitReplicas":  {Name: "b", WaitReplicas: -1},
		"Config.MaxSize needs": {Name: "b", MaxSize: 10},
	} {
		_, err := leaderboard.New(client, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid, field)
		require.ErrorContains(t, err, field)
	}
	ratings := newBoard(t, client, leaderboard.Config{Mode: leaderboard.ModeLatest})
	_, err := ratings.Submit(t.Context(), match("", time.Time{}, "amy", 1500))
	require.ErrorContains(t, err, "neither a Version nor an At")
}

func TestAHandleMustAgreeWithTheStoredBoard(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		b := newBoard(t, client, leaderboard.Config{Mode: leaderboard.ModeBest})
		fill(t, b, 1)
		for setting, cfg := range map[string]leaderboard.Config{
			`Mode "Best", but this handle has "Sum"`: {},
			`has Order "Descending"`:                 {Mode: leaderboard.ModeBest, Order: leaderboard.Ascending},
			`has TiebreakOrder`:                      {Mode: leaderboard.ModeBest, TiebreakOrder: leaderboard.Ascending},
			`has MaxSize "0"`:                        {Mode: leaderboard.ModeBest, MaxSize: 5},
		} {
			other := newBoard(t, client, cfg)
			_, writeErr := other.Submit(t.Context(), match("m", noon, "amy", 9))
			_, readErr := other.Top(t.Context(), 1)
			for _, err := range []error{writeErr, readErr, other.Rebuild(t.Context(), sourceOf())} {
				require.ErrorIs(t, err, redrally.ErrInvalid)
				require.ErrorContains(t, err, setting)
			}
		}
		assert.Equal(t, []string{"1 p001 1"}, standings(t, b))
	})
}

func TestAKeyOfTheWrongTypeChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b, live := newBoard(t, env.Client(t), leaderboard.Config{}), keys.Board.Live
		for _, existing := range []bool{false, true} {
			for _, family := range []*keys.Family{live.Meta, live.Scores, live.Players, live.Bans, live.Marks, live.OldMarks} {
				if env.LoseData(t); existing {
					fill(t, b, 1)
					submit(t, b, match("second", noon, "p001", 1))
				}
				require.NoError(t, env.Admin.Set(t.Context(), keyOf(env, family), "foreign", 0).Err())
				before := dump(t, env)
				_, err := b.Submit(t.Context(), match("third", noon, "p001", 1))
				require.ErrorIs(t, err, redrally.ErrInvalid, family.Layout)
				require.ErrorContains(t, err, "another type")
				assert.Equal(t, before, dump(t, env), family.Layout)
			}
		}
	})
}

// dump describes the contents of every key.
func dump(t *testing.T, env *redistest.Env) map[string]string {
	ctx, contents := t.Context(), map[string]string{}
	for _, key := range env.AllKeys(t) {
		contents[key] = fmt.Sprint(env.Admin.Get(ctx, key).Val(), env.Admin.HGetAll(ctx, key).Val(),
			env.Admin.ZRangeWithScores(ctx, key, 0, -1).Val(), env.Admin.SCard(ctx, key).Val())
	}
	return contents
}

func TestConcurrentCallersEachSeeTheirOwnStep(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		const clients, callers = 3, 40
		totals := make(chan float64, clients*callers)
		var all sync.WaitGroup
		for c := range clients {
			b := newBoard(t, env.Client(t), leaderboard.Config{})
			submit(t, b, match("start", noon, "max", 1<<53-1))
			for i := range callers {
				all.Go(func() {
					// Each good match is sent twice, among bad ones that may share its script run.
					own := fmt.Sprint(c, "-", i)
					m := leaderboard.Match{ID: own, At: noon, Results: []leaderboard.Result{{Player: own}, {Player: "amy", Score: 1}}}
					if outcomes, err := b.Submit(t.Context(), m); assert.NoError(t, err) {
						assert.Equal(t, outcomes[1].PreviousScore+1, outcomes[1].Score)
						totals <- outcomes[1].Score
					}
					_, err := b.Submit(t.Context(), m)
					assert.NoError(t, err)
					_, err = b.Submit(t.Context(), match("old", noon.AddDate(0, 0, -2), own, 1))
					assert.ErrorIs(t, err, leaderboard.ErrTooOld)
					m.ID, m.Results = "overflow"+own, []leaderboard.Result{{Player: "never" + own}, {Player: "max", Score: 1}}
					_, err = b.Submit(t.Context(), m)
					assert.ErrorIs(t, err, redrally.ErrInvalid)
				})
			}
		}
		all.Wait()
		close(totals)
		seen := map[float64]bool{}
		for total := range totals {
			seen[total] = true
		}
		assert.Len(t, seen, clients*callers)
		board := standings(t, newBoard(t, env.Client(t), leaderboard.Config{}))
		assert.Len(t, board, 2+clients*callers)
		assert.Equal(t, "2 amy 120", board[1])
	})
}

func TestTenantsKeepTheirOwnBoardsAndAreObserved(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		var seen []string
		client := env.Client(t, redistest.Observe(redrally.Observer{
			End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
				seen = append(seen, strings.Join([]string{op.Pattern, op.Name, op.Tenant, op.Action, outcome.Status}, "|"))
			},
		}))
		fill(t, newBoard(t, client.WithPrefix("a").WithPrefix("b"), leaderboard.Config{}), 1)
		_, err := newBoard(t, client.WithPrefix("a:b"), leaderboard.Config{}).Get(t.Context(), "p001")
		require.ErrorIs(t, err, leaderboard.ErrNotFound)
		assert.Equal(t, []string{"leaderboard|season:7|a:b|submit|ok", "leaderboard|season:7|a:b|get|not_found"}, seen)
	})
}
