package formats_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/kit/keys"
)

func tokyo(t *testing.T) *time.Location {
	t.Helper()
	return of(time.LoadLocation("Asia/Tokyo")).must(t)
}

func visits(t *testing.T, f *fixture, zone *time.Location) *activity.Log {
	t.Helper()
	return of(activity.New(f.client, activity.Config{Name: "logins", Zone: zone})).must(t)
}

func daysAgo(n int) time.Time { return epoch.AddDate(0, 0, -n) }

func storeActivity(t *testing.T, f *fixture) {
	ctx, log := t.Context(), visits(t, f, tokyo(t))
	for player, days := range map[string][]int{"amy": {20, 19, 3, 2, 1}, odd: {20, 1, 0}} {
		for _, ago := range days {
			require.NoError(t, log.Record(ctx, activity.Visit{Player: player, At: daysAgo(ago), Joined: daysAgo(20)}))
		}
	}
	// A day that is lost and then made again.
	require.NoError(t, f.env.Admin.Del(ctx, f.env.Keys.Key(keys.ActivityDay, "logins", "2026-02-12")).Err())
	require.NoError(t, log.Record(ctx, activity.Visit{Player: "amy", At: daysAgo(20)}))
}

func useActivity(t *testing.T, f *fixture) {
	ctx, log := t.Context(), visits(t, f, tokyo(t))
	ask := func(when string) {
		of(log.Day(ctx, epoch)).expect(f, "day "+when)
		of(log.Week(ctx, epoch)).expect(f, "week "+when)
		of(log.Month(ctx, daysAgo(20))).expect(f, "month "+when)
		of(log.Range(ctx, daysAgo(19), daysAgo(2))).expect(f, "range "+when)
		of(log.Retention(ctx, daysAgo(20), 20)).expect(f, "retention "+when)
		of(log.Calendar(ctx, odd, daysAgo(99), epoch)).expect(f, "calendar "+when)
		of(log.Streak(ctx, "amy", epoch)).expect(f, "streak "+when)
	}
	ask("at first")
	require.ErrorIs(t, of(visits(t, f, time.UTC).Day(ctx, epoch)).err, redrally.ErrInvalid)
	require.ErrorIs(t, of(log.Day(ctx, daysAgo(20))).err, redrally.ErrDataLost)

	for _, visit := range []activity.Visit{
		{Player: "amy", At: epoch, Joined: daysAgo(20)}, {Player: odd, At: epoch}, {Player: odd, At: daysAgo(20)},
		{Player: odd, At: daysAgo(60)},
	} {
		require.NoError(t, log.Record(ctx, visit))
	}
	require.NoError(t, log.MarkRepaired(ctx, daysAgo(20), daysAgo(20)))
	of(log.Day(ctx, daysAgo(20))).expect(f, "repaired day")
	ask("later")
}
