package leaderboard_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

const day = 24 * time.Hour

var midnight = noon.Add(12 * time.Hour)

func newSeasons(t *testing.T, c *redrally.Client, cfg leaderboard.SeasonsConfig) *leaderboard.Seasons {
	if cfg.Board.Name == "" {
		cfg.Board.Name = "series"
	}
	s, err := leaderboard.NewSeasons(c, cfg)
	require.NoError(t, err)
	return s
}

func seasonAt(t *testing.T, s *leaderboard.Seasons, at time.Time) leaderboard.Season {
	season, err := s.At(at)
	require.NoError(t, err)
	return season
}

// handOver confirms whatever is due, and returns the IDs.
func handOver(t *testing.T, s *leaderboard.Seasons) (ids []string) {
	require.NoError(t, s.HandOver(t.Context(), func(_ context.Context, season leaderboard.Season) error {
		ids = append(ids, season.ID)
		return nil
	}))
	return ids
}

func TestSeasonsFollowTheCalendarOfTheirZone(t *testing.T) {
	t.Parallel()
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	launch := time.Date(2026, time.March, 20, 18, 0, 0, 0, berlin)
	for _, c := range []struct {
		period        leaderboard.Period
		zone          *time.Location
		at, id, start string
		length        time.Duration
	}{
		{leaderboard.Weekly(), nil, "2024-12-31T12:00:00Z", "2025-W01", "2024-12-30T00:00:00Z", 7 * day},
		{leaderboard.Weekly(), nil, "2027-01-01T00:00:00Z", "2026-W53", "2026-12-28T00:00:00Z", 7 * day},
		{leaderboard.Daily(), berlin, "2026-03-28T23:00:00Z", "2026-03-29", "2026-03-29T00:00:00+01:00", 23 * time.Hour},
		{leaderboard.Daily(), berlin, "2026-10-25T22:59:59Z", "2026-10-25", "2026-10-25T00:00:00+02:00", 25 * time.Hour},
		{leaderboard.Monthly(), berlin, "2028-01-31T23:30:00Z", "2028-02", "2028-02-01T00:00:00+01:00", 29 * day},
		{leaderboard.Every(14*day, launch), berlin, "2026-04-03T15:59:59Z", "1", "2026-03-20T18:00:00+01:00", 14*day - time.Hour},
		{leaderboard.Every(14*day, launch), berlin, "2026-04-03T16:00:00Z", "2", "2026-04-03T18:00:00+02:00", 14 * day},
		{leaderboard.Every(90*time.Minute, launch), nil, "2026-03-20T20:00:00Z", "3", "2026-03-20T20:00:00Z", 90 * time.Minute},
	} {
		s := newSeasons(t, client, leaderboard.SeasonsConfig{Period: c.period, Zone: c.zone})
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		season := seasonAt(t, s, at)
		assert.Equal(t, c.id, season.ID)
		assert.Equal(t, c.start, season.Start.Format(time.RFC3339), c.id)
		assert.Equal(t, c.length, season.End.Sub(season.Start), c.id)

		named, err := s.Named(c.id)
		require.NoError(t, err)
		assert.Equal(t, season, named)
		for _, id := range []string{"", "0", "-1", "2025-W53", "2025-02-30", "2025-13", c.id + " ", "9223372036854775807"} {
			require.ErrorIs(t, errOf(s.Named(id)), redrally.ErrInvalid, id)
		}
	}
}

func TestBadSeasonsAreRefused(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, client, board := t.Context(), env.Client(t), leaderboard.Config{Name: "series"}
		for field, cfg := range map[string]leaderboard.SeasonsConfig{
			"Config.Name":       {Period: leaderboard.Daily()},
			"Period is not set": {Board: board},
			"length of":         {Board: board, Period: leaderboard.Every(0, noon)},
			"Period starts":     {Board: board, Period: leaderboard.Every(day, time.Time{})},
			"Grace":             {Board: board, Period: leaderboard.Daily(), Grace: -1},
			"Retention":         {Board: board, Period: leaderboard.Daily(), Retention: -1},
		} {
			_, err := leaderboard.NewSeasons(client, cfg)
			require.ErrorIs(t, err, redrally.ErrInvalid, field)
			require.ErrorContains(t, err, field)
		}

		s := newSeasons(t, client, leaderboard.SeasonsConfig{Period: leaderboard.Every(day, noon)})
		require.ErrorContains(t, errOf(s.Submit(ctx, match("m", time.Time{}, "amy", 1))), "has no At")
		require.ErrorContains(t, errOf(s.Submit(ctx, match("m", noon.Add(-1), "amy", 1))), "is in no season")
		require.ErrorContains(t, errOf(seasonAt(t, s, noon).Board.Submit(ctx, match("m", noon.Add(day), "amy", 1))), "outside")

		submit(t, s, match("m", noon, "amy", 1))
		for setting, cfg := range map[string]leaderboard.SeasonsConfig{
			"has Period": {Period: leaderboard.Daily()},
			"has Zone":   {Period: leaderboard.Every(day, noon), Zone: time.FixedZone("UTC", 3600)},
		} {
			other := newSeasons(t, client, cfg)
			require.ErrorContains(t, errOf(other.Submit(ctx, match("n", noon, "amy", 1))), setting)
			require.ErrorContains(t, other.Run(ctx, nil), setting)
		}
	})
}

func TestASeasonTakesLateResultsUntilItsGraceEnds(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), newSeasons(t, env.Client(t), leaderboard.SeasonsConfig{Period: leaderboard.Daily()})
		early, late := match("early", noon, "amy", 1), match("late", midnight.Add(-time.Microsecond), "bob", 2)
		tomorrow, missed := match("tomorrow", midnight, "amy", 4), match("missed", noon, "cat", 8)
		submit(t, s, early)
		env.SetTime(midnight.Add(time.Hour - time.Microsecond))
		submit(t, s, late)
		submit(t, s, tomorrow)
		assert.Empty(t, handOver(t, s))

		env.SetTime(midnight.Add(time.Hour))
		require.ErrorIs(t, errOf(s.Submit(ctx, missed)), leaderboard.ErrSealed)
		ended, next := seasonAt(t, s, noon).Board, seasonAt(t, s, midnight).Board
		assert.Equal(t, []string{"1 bob 2", "2 amy 1"}, standings(t, ended))
		assert.Equal(t, leaderboard.Status{Sealed: true, Players: 2}, status(t, ended), "Redis did not see it begin")
		assert.Equal(t, leaderboard.Status{Complete: true, Players: 1}, status(t, next))

		require.NoError(t, ended.Rebuild(ctx, sourceOf(early, late, tomorrow, missed)))
		require.NoError(t, ended.Remove(ctx, "bob"))
		assert.Equal(t, []string{"1 cat 8", "2 amy 1"}, standings(t, ended))
		require.ErrorIs(t, errOf(s.Submit(ctx, late)), leaderboard.ErrSealed)

		require.NoError(t, next.Seal(ctx))
		require.ErrorIs(t, errOf(s.Submit(ctx, tomorrow)), leaderboard.ErrSealed)
		assert.Equal(t, []string{"2026-03-04", "2026-03-05"}, handOver(t, s))
		env.AssertKeysDeclared(t)
	})
}

func TestSeasonsAreHandedOverUntilConfirmedAndThenExpire(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx := t.Context()
		s := newSeasons(t, env.Client(t), leaderboard.SeasonsConfig{Period: leaderboard.Daily(), Retention: 10 * day})
		for i := range 3 {
			env.SetTime(noon.Add(time.Duration(i) * day))
			submit(t, s, match("m", noon.Add(time.Duration(i)*day), "amy", float64(i)))
		}

		env.SetTime(midnight.Add(11*day + 2*time.Hour)) // every server was down; two retentions are over
		var seen []string
		err := s.HandOver(ctx, func(_ context.Context, season leaderboard.Season) error {
			seen = append(seen, fmt.Sprint(season.ID, standings(t, season.Board)))
			switch season.ID {
			case "2026-03-04":
				return errors.New("the bank is closed")
			case "2026-03-05":
				panic("oops")
			}
			return nil
		})
		require.ErrorContains(t, err, `season "2026-03-04": the bank is closed`)
		require.ErrorContains(t, err, "panic: oops")
		assert.Equal(t, []string{"2026-03-04[1 amy 0]", "2026-03-05[1 amy 1]", "2026-03-06[1 amy 2]"}, seen)

		assert.Equal(t, []string{"2026-03-04", "2026-03-05"}, handOver(t, s))
		assert.Empty(t, handOver(t, s))
		assert.Empty(t, standings(t, seasonAt(t, s, noon).Board))
		require.ErrorIs(t, errOf(s.Submit(ctx, match("again", noon, "amy", 1))), leaderboard.ErrSealed)
		assert.Equal(t, []string{"1 amy 2"}, standings(t, seasonAt(t, s, noon.Add(2*day)).Board))

		env.SetTime(midnight.Add(13 * day))
		assert.Empty(t, handOver(t, s))
		assert.Equal(t, []string{env.Keys.Key(keys.Seasons, "series")}, env.AllKeys(t), "only the record of what was removed")
	})
}

func TestARemovedSeasonSaysSoAndIsNeverHandedOverAgain(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx := t.Context()
		s := newSeasons(t, env.Client(t), leaderboard.SeasonsConfig{Period: leaderboard.Daily(), Retention: day})
		submit(t, s, match("m", noon, "amy", 1))
		env.SetTime(noon.Add(day))
		submit(t, s, match("m", noon.Add(day), "amy", 1))
		// This one is from before Redis first saw the series.
		require.NoError(t, seasonAt(t, s, noon.Add(-5*day)).Board.Rebuild(ctx, sourceOf()))
		env.SetTime(noon.Add(9 * day))
		require.Len(t, handOver(t, s), 3)
		require.Empty(t, handOver(t, s))

		for _, offset := range []time.Duration{-5 * day, 0, day} {
			b := seasonAt(t, s, noon.Add(offset)).Board
			assert.Equal(t, leaderboard.Status{Sealed: true, Removed: true}, status(t, b))
			for _, err := range []error{
				b.Ban(ctx, "amy"), b.Unban(ctx, "amy"), b.Remove(ctx, "amy"), b.Seal(ctx), b.Create(ctx), b.Rebuild(ctx, sourceOf()),
			} {
				require.ErrorIs(t, err, leaderboard.ErrNoBoard)
				require.ErrorContains(t, err, "Retention")
			}
			require.NoError(t, b.Delete(ctx))
		}
		assert.Empty(t, handOver(t, s))

		assert.Equal(t, leaderboard.Status{Sealed: true, Complete: true}, status(t, seasonAt(t, s, noon.Add(2*day)).Board), "unplayed")
		require.NoError(t, seasonAt(t, s, noon.Add(-6*day)).Board.Rebuild(ctx, sourceOf()))
		assert.Equal(t, []string{"2026-02-26"}, handOver(t, s), "an older season that was lost and never paid")
	})
}

func TestASeasonThatAnotherServerRemovesMeanwhileIsPassedOver(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		s := newSeasons(t, env.Client(t), leaderboard.SeasonsConfig{Period: leaderboard.Daily(), Retention: day})
		submit(t, s, match("m", noon, "amy", 1))
		env.SetTime(noon.Add(day))
		submit(t, s, match("m", noon.Add(day), "amy", 1))
		env.SetTime(noon.Add(9 * day))
		var seen []string
		require.NoError(t, s.HandOver(t.Context(), func(ctx context.Context, season leaderboard.Season) error {
			seen = append(seen, season.ID)
			return errors.Join(s.HandOver(ctx, nil), s.HandOver(ctx, nil))
		}))
		assert.Equal(t, []string{"2026-03-04"}, seen)
		assert.Empty(t, handOver(t, s))
	})
}

func TestRunOutlivesAFunctionThatEndsItsGoroutine(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		s := newSeasons(t, env.Client(t), leaderboard.SeasonsConfig{Period: leaderboard.Daily()})
		submit(t, s, match("m", noon, "amy", 1))
		env.SetTime(noon.Add(day))
		submit(t, s, match("m", noon.Add(day), "amy", 1))
		env.SetTime(noon.Add(2 * day))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := make(chan error, 1)
		go func() {
			done <- s.Run(ctx, func(_ context.Context, season leaderboard.Season) error {
				if season.ID == "2026-03-04" {
					runtime.Goexit()
				}
				cancel()
				return nil
			})
		}()
		require.NoError(t, redistest.Receive(t, done))
		assert.Contains(t, handOver(t, s), "2026-03-04")
	})
}

func TestFailingSeasonsHoldUpNoneBehindThem(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := newSeasons(t, env.Client(t), leaderboard.SeasonsConfig{Period: leaderboard.Every(time.Second, noon)})
		env.SetTime(noon)
		for i := range 230 {
			submit(t, s, match("m", noon.Add(time.Duration(i)*time.Second), "amy", 1))
		}
		env.SetTime(midnight)
		calls := 0
		require.Error(t, s.HandOver(t.Context(), func(context.Context, leaderboard.Season) error {
			if calls++; calls <= 120 {
				return errors.New("not now")
			}
			return nil
		}))
		assert.Equal(t, 230, calls)
		var oldestFirst []string
		for i := range 120 {
			oldestFirst = append(oldestFirst, fmt.Sprint(i+1))
		}
		assert.Equal(t, oldestFirst, handOver(t, s))
	})
}

func TestRunHandsOverAndStopsWithItsContextOrClient(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := newSeasons(t, client, leaderboard.SeasonsConfig{Period: leaderboard.Daily()})
		submit(t, s, match("m", noon, "amy", 1))
		env.SetTime(noon.Add(day))

		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, s.Run(ctx, func(context.Context, leaderboard.Season) error {
			cancel()
			return ctx.Err()
		}))
		err := s.Run(t.Context(), func(context.Context, leaderboard.Season) error { return client.Close() })
		require.ErrorIs(t, err, redrally.ErrClosed)
	})
}

func TestOneMatchFeedsSeveralBoardsAndIsSafeToRepeat(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		flaky, proxy := env.FaultyClient(t)
		daily := newSeasons(t, client, leaderboard.SeasonsConfig{Board: leaderboard.Config{Name: "daily"}, Period: leaderboard.Daily()})
		weekly := newSeasons(t, client, leaderboard.SeasonsConfig{
			Board: leaderboard.Config{Name: "weekly"}, Period: leaderboard.Weekly(),
		})
		allTime := newBoard(t, flaky, leaderboard.Config{})
		require.NoError(t, seasonAt(t, daily, noon).Board.Seal(ctx))
		m := match("777", noon, "amy", 25)

		proxy.Refuse()
		outcomes, err := leaderboard.SubmitAll(ctx, m, daily, weekly, allTime)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, leaderboard.ErrSealed, "that would tell the caller to give up")
		assert.Equal(t, []int{0, 1, 0}, []int{len(outcomes[0]), len(outcomes[1]), len(outcomes[2])})

		proxy.Accept()
		redistest.Eventually(t, "only the final failure is left", func() bool {
			outcomes, err = leaderboard.SubmitAll(ctx, m, daily, weekly, allTime)
			return errors.Is(err, leaderboard.ErrSealed)
		})
		assert.Equal(t, []float64{25, 25}, []float64{outcomes[1][0].Score, outcomes[2][0].Score})
		require.ErrorIs(t, errOf(leaderboard.SubmitAll(ctx, m, (*leaderboard.Board)(nil))), redrally.ErrInvalid)
	})
}
