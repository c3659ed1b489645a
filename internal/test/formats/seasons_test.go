package formats_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/leaderboard"
)

// series returns seasons of each kind of period.
func series(t *testing.T, f *fixture) map[string]*leaderboard.Seasons {
	t.Helper()
	made := map[string]*leaderboard.Seasons{}
	for name, period := range map[string]leaderboard.Period{
		"daily": leaderboard.Daily(), "weekly": leaderboard.Weekly(), "monthly": leaderboard.Monthly(),
		"every": leaderboard.Every(36*time.Hour, time.Date(2025, time.June, 1, 0, 0, 0, 0, time.UTC)),
	} {
		made[name] = of(leaderboard.NewSeasons(f.client, leaderboard.SeasonsConfig{
			Board: leaderboard.Config{Name: name}, Period: period, Zone: tokyo(t), Retention: 100 * day,
		})).must(t)
	}
	return made
}

// A season is confirmed, one is due to be handed over, and one is under way.
const (
	confirmedAt = -80 * day
	dueAt       = -40 * day
)

func win(at time.Time) leaderboard.Match {
	return leaderboard.Match{ID: at.Format(time.RFC3339), At: at, Results: []leaderboard.Result{{Player: "amy", Score: 3}}}
}

func storeSeasons(t *testing.T, f *fixture) {
	ctx := t.Context()
	for _, s := range series(t, f) {
		of(s.Submit(ctx, win(f.at(confirmedAt)))).must(t)
		of(s.Submit(ctx, win(f.at(dueAt)))).must(t)
		require.NoError(t, s.HandOver(ctx, nil))
		of(s.Submit(ctx, win(f.at(0)))).must(t)
	}
}

func useSeasons(t *testing.T, f *fixture) {
	ctx := t.Context()
	for name, s := range series(t, f) {
		of(s.Submit(ctx, win(f.at(0)))).must(t) // a repeat
		of(s.Submit(ctx, win(f.at(time.Minute)))).must(t)
		for _, when := range []time.Duration{confirmedAt, dueAt, 0} {
			season := of(s.At(epoch.Add(when))).must(t)
			of(season.Board.Status(ctx)).expect(f, name+": status of "+season.ID)
			all(season.Board.All(ctx)).expect(f, name+": all of "+season.ID)
		}

		f.at(55 * day) // past the retention of the confirmed season alone
		var ended []string
		require.NoError(t, s.HandOver(ctx, func(_ context.Context, season leaderboard.Season) error {
			ended = append(ended, season.ID)
			return nil
		}))
		of(ended, nil).expect(f, name+": handed over")
		assert.Zero(t, of(of(s.At(epoch.Add(confirmedAt))).must(t).Board.Count(ctx)).must(t))
	}
}
