package leaderboard_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

// withPause yields the matches once the rebuild has begun, has loaded the standing of
// a player named "loaded", and has let the test act.
func withPause(pause func() error, matches ...leaderboard.Match) leaderboard.Source {
	return leaderboard.Source{
		Totals: func(context.Context, time.Time) iter.Seq2[leaderboard.Total, error] {
			return sequence(leaderboard.Total{Result: leaderboard.Result{Player: "loaded", Score: -1}, At: noon.AddDate(-1, 0, 0)})
		},
		Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
			if err := pause(); err != nil {
				return func(yield func(leaderboard.Match, error) bool) { yield(leaderboard.Match{}, err) }
			}
			return sequence(matches...)
		},
	}
}

func assertNoLitter(t *testing.T, env *redistest.Env) {
	assert.NotRegexp(t, ":next:|:rebuild", strings.Join(env.AllKeys(t), " "))
}

func TestAMatchCountsOnceWhereverItMeetsARebuild(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		other := newBoard(t, env.Client(t), leaderboard.Config{})
		counted, sourceOnly := match("counted", noon, "amy", 1), match("source only", noon, "amy", 10)
		both, liveOnly := match("both", noon, "amy", 100), match("live only", time.Time{}, "amy", 1000)
		submit(t, b, counted)
		submit(t, b, match("wrong", noon, "zed", 5))

		require.NoError(t, b.Rebuild(ctx, withPause(func() error {
			for _, m := range []leaderboard.Match{counted, both, liveOnly} {
				submit(t, other, m)
			}
			assert.Equal(t, []string{"1 amy 1101", "2 zed 5"}, standings(t, other), "readers see the old board")
			assert.True(t, status(t, other).Rebuilding)
			env.AssertKeysDeclared(t)

			require.NoError(t, other.Ban(ctx, "eve"))
			for _, err := range []error{
				other.Rebuild(ctx, sourceOf()), other.Remove(ctx, "amy"), other.Unban(ctx, "eve"), errOf(other.Correct(ctx, "amy", 1, 0)),
			} {
				require.ErrorIs(t, err, leaderboard.ErrRebuilding)
			}
			return nil
		}, counted, sourceOnly, both, both, match("cheat", noon, "eve", 1e6))))

		for _, m := range []leaderboard.Match{counted, sourceOnly, both, liveOnly} {
			assert.True(t, submit(t, other, m).Duplicate, m.ID)
		}
		assert.Equal(t, []string{"1 amy 1111", "2 loaded -1"}, standings(t, b))
		assert.Equal(t, leaderboard.Status{Complete: true, Players: 2}, status(t, b))
		assertNoLitter(t, env)
	})
}

func TestASlowRebuildKeepsItsMarksUntilTheSwitch(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{DedupWindow: time.Minute})
		both := match("both", noon, "amy", 25)
		require.NoError(t, b.Rebuild(t.Context(), withPause(func() error {
			submit(t, b, both)
			for hour := 1; hour <= 3; hour++ {
				env.SetTime(noon.Add(time.Duration(hour) * time.Hour))
				submit(t, b, match(fmt.Sprint(hour), time.Time{}, "bob", 1))
			}
			return nil
		}, both)))
		assert.Equal(t, []string{"1 amy 25", "2 bob 3", "3 loaded -1"}, standings(t, b))
	})
}

func TestTotalsStandInForOldMatches(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		b := newBoard(t, client, leaderboard.Config{})
		cutoff := noon.Add(-24 * time.Hour)
		old := match("old", cutoff.Add(-time.Microsecond), "amy", 500)
		var progress leaderboard.Progress
		require.NoError(t, b.Rebuild(t.Context(), leaderboard.Source{
			Banned: func(context.Context) iter.Seq2[string, error] { return sequence("eve") },
			Totals: func(_ context.Context, before time.Time) iter.Seq2[leaderboard.Total, error] {
				assert.Equal(t, cutoff, before)
				return sequence(
					leaderboard.Total{Result: old.Results[0], At: old.At},
					leaderboard.Total{Result: leaderboard.Result{Player: "eve", Score: 900}, At: old.At})
			},
			Matches: func(_ context.Context, since time.Time) iter.Seq2[leaderboard.Match, error] {
				assert.Equal(t, cutoff, since)
				return sequence(old, match("new", cutoff, "amy", 1))
			},
			OnProgress: func(p leaderboard.Progress) { progress = p },
		}))
		assert.Equal(t, []leaderboard.Entry{{Player: "amy", Score: 501, Rank: 1, AchievedAt: cutoff}}, everyone(t, b))
		assert.Equal(t, leaderboard.Progress{Bans: 1, Totals: 2, Matches: 1}, progress)

		patient := newBoard(t, client, leaderboard.Config{DedupWindow: 1000 * time.Hour})
		require.ErrorIs(t, errOf(patient.Submit(t.Context(), old)), leaderboard.ErrTooOld, "it is in a total, unmarked")

		require.NoError(t, b.Rebuild(t.Context(), sourceOf(match("ancient", noon.AddDate(-9, 0, 0), "bob", 7))))
		assert.Equal(t, []string{"1 bob 7"}, standings(t, b), "without totals, a match of any age is loaded")
	})
}

func TestAFailedRebuildLeavesTheOldBoardAndNoLitter(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		fill(t, b, 2, 1)
		before := standings(t, b)
		cancelled, cancel := context.WithCancel(t.Context())
		defer cancel()
		nothing := func() error { return nil }

		for complaint, src := range map[string]leaderboard.Source{
			"Source.Matches: no database": withPause(func() error { return errors.New("no database") }),
			"panic: oops":                 withPause(func() error { panic("oops") }),
			"nil pointer":                 withPause(func() error { return (*url.Error)(nil) }),
			"Total.At is missing": {
				Matches: sourceOf().Matches,
				Totals: func(context.Context, time.Time) iter.Seq2[leaderboard.Total, error] {
					return sequence(leaderboard.Total{Result: leaderboard.Result{Player: "amy"}})
				},
			},
			"has no At":                 withPause(nothing, match("m", time.Time{}, "amy", 1)),
			"Match.ID is empty":         withPause(nothing, match("", noon, "amy", 1)),
			"ahead of Redis's clock":    withPause(nothing, match("m", noon.AddDate(1, 0, 0), "amy", 1)),
			`"loaded" would reach 2^53`: withPause(nothing, match("m", noon, "loaded", 1-1<<53)),
		} {
			require.ErrorContains(t, b.Rebuild(t.Context(), src), complaint)
			assertNoLitter(t, env)
			assert.Equal(t, before, standings(t, b), complaint)
		}

		var exits sync.WaitGroup
		exits.Go(func() { _ = b.Rebuild(t.Context(), withPause(func() error { runtime.Goexit(); return nil })) })
		exits.Wait()
		assertNoLitter(t, env)

		err := b.Rebuild(cancelled, withPause(func() error { cancel(); return nil }))
		require.ErrorIs(t, err, context.Canceled, "though the source ended without an error")
		assertNoLitter(t, env)
		assert.Equal(t, before, standings(t, b))

		require.ErrorIs(t, b.Rebuild(t.Context(), withPause(func() error { return b.Delete(t.Context()) })), leaderboard.ErrInterrupted)
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestAKilledRebuildIsSweptUpByALaterCall(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		fill(t, b, 1)
		doomed := env.Client(t)
		err := newBoard(t, doomed, leaderboard.Config{}).Rebuild(ctx, withPause(doomed.Close))
		require.ErrorIs(t, err, redrally.ErrClosed)
		require.ErrorIs(t, b.Rebuild(ctx, sourceOf()), leaderboard.ErrRebuilding)

		lease := keyOf(env, keys.Board.Lease)
		require.Positive(t, env.Admin.PTTL(ctx, lease).Val())
		require.NoError(t, env.Admin.Del(ctx, lease).Err(), "in place of waiting for it to expire")
		require.Contains(t, env.AllKeys(t), keyOf(env, keys.Board.Next.Scores))
		assert.Equal(t, []string{"1 p001 1"}, standings(t, b))
		assertNoLitter(t, env)
	})
}

func TestARebuildRenewsItsLeaseWhileTheSourceIsSlow(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Hour))
		ctx, b, lease := t.Context(), newBoard(t, client, leaderboard.Config{}), keyOf(env, keys.Board.Lease)
		env.SetTime(noon)
		require.NoError(t, b.Rebuild(ctx, withPause(func() error {
			defer env.Jam(t, client, proxy)() // the process is overloaded, too
			first := env.Admin.PExpireTime(ctx, lease).Val()
			redistest.Eventually(t, "the lease is renewed", func() bool { return env.Admin.PExpireTime(ctx, lease).Val() > first })
			assert.LessOrEqual(t, env.Admin.PTTL(ctx, lease).Val(), 15*time.Second, "or a kill would block the next one for longer")
			return nil
		})))
	})
}

func TestARebuildRidesOutLostRepliesAndLateCopies(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		b := newBoard(t, client, leaderboard.Config{})
		src := withPause(func() error { return nil }, match("1", noon, "amy", 25))
		for _, script := range []string{"rebuild_begin.lua", "rebuild_load.lua", "rebuild_switch.lua"} {
			dropped := proxy.DropReply(faultproxy.Script(script))
			require.NoError(t, b.Rebuild(t.Context(), src))
			dropped.Wait(t)
			assert.Equal(t, []string{"1 amy 25", "2 loaded -1"}, standings(t, b), script)

			held := proxy.HoldRequest(faultproxy.Script(script))
			done := make(chan error, 1)
			go func() { done <- b.Rebuild(t.Context(), src) }()
			held.CutClient(t)
			require.NoError(t, redistest.Receive(t, done))
			submit(t, b, match("2", noon, "amy", 1))
			held.Release(t)
			assert.Equal(t, []string{"1 amy 26", "2 loaded -1"}, standings(t, b), script)
			assert.False(t, status(t, b).Rebuilding, script)
			require.NoError(t, b.Delete(t.Context()))
		}
	})
}

func TestALiveMatchThatOverflowsOnlyTheNewBoardEndsTheRebuild(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		err := b.Rebuild(t.Context(), withPause(func() error {
			old := match("old", noon.AddDate(0, 0, -2), "amy", 1)
			require.ErrorIs(t, errOf(b.Submit(t.Context(), old)), leaderboard.ErrTooOld)
			require.True(t, status(t, b).Rebuilding, "a match that both boards refuse does no harm")
			submit(t, b, match("m", noon, "loaded", 1-1<<53))
			return nil
		}))
		require.ErrorIs(t, err, leaderboard.ErrInterrupted)
		assert.Equal(t, float64(1-1<<53), everyone(t, b)[0].Score)
		assertNoLitter(t, env)
	})
}
