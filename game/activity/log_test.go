package activity_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// march returns noon UTC on a day counted from 1 March 2030, which is a Friday.
func march(day int) time.Time { return time.Date(2030, time.March, day, 12, 0, 0, 0, time.UTC) }

func midnight(t time.Time) time.Time { return t.Truncate(24 * time.Hour) }

func open(tb testing.TB, client *redrally.Client, zone *time.Location, keepDays int) *activity.Log {
	tb.Helper()
	log, err := activity.New(client, activity.Config{Name: "logins", Zone: zone, KeepDays: keepDays})
	require.NoError(tb, err)
	return log
}

func record(tb testing.TB, log *activity.Log, at time.Time, players ...string) {
	tb.Helper()
	for _, player := range players {
		require.NoError(tb, log.Record(tb.Context(), activity.Visit{Player: player, At: at}))
	}
}

// recordAll records n visits from 32 goroutines.
func recordAll(tb testing.TB, log *activity.Log, n int, visit func(i int) activity.Visit) {
	tb.Helper()
	var group sync.WaitGroup
	for worker := range 32 {
		group.Go(func() {
			for i := worker; i < n; i += 32 {
				assert.NoError(tb, log.Record(tb.Context(), visit(i)))
			}
		})
	}
	group.Wait()
}

// counted returns a function that unwraps a count.
func counted(tb testing.TB) func(int64, error) int {
	tb.Helper()
	return func(n int64, err error) int {
		tb.Helper()
		require.NoError(tb, err)
		return int(n)
	}
}

func streak(tb testing.TB, log *activity.Log, player string, at time.Time) activity.Streak {
	tb.Helper()
	s, err := log.Streak(tb.Context(), player, at)
	require.NoError(tb, err)
	return s
}

func TestDaysAreUnitedNotAdded(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(2))
		log, ctx, n := open(t, env.Client(t), time.UTC, 0), t.Context(), counted(t)
		record(t, log, march(1), "1042", "2001", "3003")
		record(t, log, march(2), "1042", "2001", "1042", "4004")
		assert.Equal(t, 3, n(log.Day(ctx, march(1))))
		assert.Equal(t, 3, n(log.Day(ctx, march(2))))
		assert.Equal(t, 4, n(log.Range(ctx, march(1), march(2))))
		assert.Equal(t, 4, n(log.Week(ctx, march(3))))
		assert.Equal(t, 4, n(log.Month(ctx, march(31))))
		assert.Zero(t, n(log.Week(ctx, march(4))))
		assert.Zero(t, n(log.Month(ctx, march(0))))
		env.AssertKeysDeclared(t)
		assert.NotContains(t, env.AllKeys(t), env.Keys.Key(keys.ActivityUnion, "logins"))
	})
}

func TestAnyIDCostsAFewBytes(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		log := open(t, env.Client(t), time.UTC, 0)
		for _, player := range []string{"9223372036854775807", "4294967295", "0195a3c2-7b1e-7cc3-98c4-dc0c0c07398f", "{*}:\x00 \xff"} {
			record(t, log, march(1), player)
			key := env.Keys.Key(keys.ActivityPlayer, "logins", player)
			assert.EqualValues(t, 7, env.Admin.StrLen(t.Context(), key).Val())
			assert.Equal(t, 1, streak(t, log, player, march(1)).Current)
		}
		assert.Len(t, env.AllKeys(t), 4+3) // and the day, the month and the zone
	})
}

func TestDaysBeginInTheZoneThroughDaylightSaving(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(12))
		log, n := open(t, env.Client(t), zone, 0), counted(t)
		sunday := time.Date(2030, time.March, 10, 0, 0, 0, 0, zone) // 23 hours long
		monday := sunday.Add(23 * time.Hour)
		record(t, log, sunday.Add(-time.Nanosecond).UTC(), "amy")
		record(t, log, sunday.UTC(), "bob")
		record(t, log, monday.Add(-time.Nanosecond).UTC(), "amy")
		record(t, log, monday.UTC(), "amy", "cat", "dan")

		assert.Equal(t, 2, n(log.Day(t.Context(), sunday)))
		assert.Equal(t, 2, n(log.Week(t.Context(), sunday)))
		assert.Equal(t, 3, n(log.Week(t.Context(), monday)))
		assert.Equal(t, activity.Streak{Current: 3, Longest: 3, LastDay: monday}, streak(t, log, "amy", monday))
	})
}

func TestAStreakSurvivesUntilAWholeDayIsMissed(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(30))
		log := open(t, env.Client(t), time.UTC, 0)
		for _, day := range []int{21, 20, 1, 0, -1} { // each earlier than the bitmap's start
			record(t, log, march(day), "amy")
		}
		for day, want := range map[int]activity.Streak{
			-2: {},
			0:  {Current: 2, Longest: 2, LastDay: midnight(march(0))},
			21: {Current: 2, Longest: 3, LastDay: midnight(march(21))},
			22: {Current: 2, Longest: 3, LastDay: midnight(march(21))},
			23: {Current: 0, Longest: 3, LastDay: midnight(march(21))},
		} {
			assert.Equal(t, want, streak(t, log, "amy", march(day)), "day %d", day)
		}
		assert.Zero(t, streak(t, log, "bob", march(21)))
		days, err := log.Calendar(t.Context(), "amy", march(1), march(20))
		require.NoError(t, err)
		assert.Equal(t, []time.Time{midnight(march(1)), midnight(march(20))}, days)
	})
}

func TestEverythingExpiresAndSaysSo(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		log, ctx := open(t, env.Client(t), time.UTC, 20), t.Context()
		env.SetTime(march(15))
		require.NoError(t, log.Record(ctx, activity.Visit{Player: "amy", At: march(15), Joined: march(1)}))
		record(t, log, march(1), "amy")
		for key, days := range map[string]float64{
			env.Keys.Key(keys.ActivityDay, "logins", "2030-03-01"):          6.5,
			env.Keys.Key(keys.ActivityCohort, "logins", "2030-03-01", "14"): 6.5,
			env.Keys.Key(keys.ActivityPlayer, "logins", "amy"):              20.5,
			env.Keys.Key(keys.ActivityMonth, "logins", "2030-03"):           36.5,
			env.Keys.Key(keys.ActivityLedger, "logins"):                     36.5,
		} {
			assert.InDelta(t, days, env.Admin.PTTL(ctx, key).Val().Hours()/24, 0.01, key)
		}

		env.SetTime(midnight(march(22)).Add(-time.Millisecond))
		assert.Equal(t, 1, counted(t)(log.Day(ctx, march(1))))
		env.SetTime(midnight(march(22)))
		_, err := log.Range(ctx, march(1), march(15))
		require.ErrorIs(t, err, activity.ErrExpired)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, "2030-03-01, with Config.KeepDays of 20")
		_, err = log.Retention(ctx, march(1), 14)
		require.ErrorIs(t, err, activity.ErrExpired)
		require.ErrorIs(t, log.Record(ctx, activity.Visit{Player: "bob", At: march(1)}), activity.ErrExpired)
		assert.Equal(t, 1, counted(t)(log.Month(ctx, march(1))))

		require.NoError(t, log.Record(ctx, activity.Visit{Player: "veteran", At: march(22), Joined: march(-8)}))
		assert.NotContains(t, strings.Join(env.AllKeys(t), " "), "cohort:2030-02")
	})
}

func TestEstimatesKeepToTheStatedError(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		const threeSigma = 3 * 0.0081
		env.SetTime(march(8))
		log, ctx := open(t, env.Client(t), time.UTC, 0), t.Context()
		// 400 of 10,000 players are new on the 1st. Every fourth player is back on the 8th.
		visit := func(i, day int) activity.Visit {
			v := activity.Visit{Player: strconv.Itoa(i), At: march(day), Joined: march(-100)}
			if i < 400 {
				v.Joined = march(1)
			}
			return v
		}
		recordAll(t, log, 10_000, func(i int) activity.Visit { return visit(i, 1) })
		recordAll(t, log, 2500, func(i int) activity.Visit { return visit(4*i, 8) })

		assert.InEpsilon(t, 10_000, counted(t)(log.Range(ctx, march(1), march(8))), threeSigma)
		assert.InEpsilon(t, 2500, counted(t)(log.Day(ctx, march(8))), threeSigma)
		retention, err := log.Retention(ctx, march(1), 7)
		require.NoError(t, err)
		assert.InEpsilon(t, 400, retention.Joined, threeSigma)
		assert.InEpsilon(t, 0.25, retention.Rate(), threeSigma)
		assert.Zero(t, activity.Retention{}.Rate())
	})
}

func TestAnotherZoneIsRefusedByEveryCall(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		client, ctx := env.Client(t), t.Context()
		record(t, open(t, client, time.FixedZone("game", 3600), 0), march(1), "amy")
		before := env.AllKeys(t)

		other := open(t, client, time.FixedZone("game", 7200), 0)
		_, count := other.Week(ctx, march(1))
		_, streak := other.Streak(ctx, "amy", march(1))
		_, retention := other.Retention(ctx, march(1), 1)
		for _, err := range []error{count, streak, retention, other.Record(ctx, activity.Visit{Player: "bob", At: march(1)})} {
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, "Config.Zone is game(+0200,+0200), but the log was recorded in game(+0100,+0100)")
		}
		assert.Equal(t, before, env.AllKeys(t))
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	env.SetTime(march(1))
	var statuses []string
	client, ctx := env.Client(t, redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
			statuses = append(statuses, op.Action+" "+outcome.Status)
		},
	})), t.Context()
	refused := func(err error, want string) {
		t.Helper()
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	for want, cfg := range map[string]activity.Config{
		"Config.Name":     {Zone: time.UTC},
		"Config.Zone":     {Name: "x"},
		"every host":      {Name: "x", Zone: time.Local},
		"Config.KeepDays": {Name: "x", Zone: time.UTC, KeepDays: -1},
	} {
		_, err := activity.New(client, cfg)
		refused(err, want)
	}

	log := open(t, client, time.UTC, 40)
	for want, visit := range map[string]activity.Visit{
		"player's ID is empty": {At: march(1)},
		"Visit.At is not set":  {Player: "amy"},
		"year of Visit.At":     {Player: "amy", At: time.Unix(march(1).UnixMilli(), 0)},
		"24 hours ahead":       {Player: "amy", At: march(2).Add(time.Millisecond)},
		"after Visit.At":       {Player: "amy", At: march(1), Joined: march(2)},
	} {
		refused(log.Record(ctx, visit), want)
	}
	_, err := log.Month(ctx, time.Time{})
	refused(err, "not set")
	_, err = log.Range(ctx, march(2), march(1))
	refused(err, "before it starts")
	_, err = log.Range(ctx, march(1), march(1101))
	refused(err, "number of days is 1101")
	_, err = log.Calendar(ctx, "", march(1), march(2))
	refused(err, "player's ID")
	for n, want := range map[int]string{0: "not tracked", 31: "not tracked", 390: "not tracked", 60: "Config.KeepDays"} {
		_, err = log.Retention(ctx, march(1), n)
		refused(err, want)
	}
	_, err = open(t, client, time.UTC, 30).Retention(ctx, march(1), 30) // could only ever be partial
	refused(err, "Config.KeepDays above 30")
	assert.Empty(t, env.AllKeys(t))
	assert.Subset(t, statuses, []string{"record invalid", "month invalid", "range invalid", "calendar invalid", "retention invalid"})

	// Clocks that disagree across midnight are not bad input.
	day := midnight(march(2))
	require.NoError(t, log.Record(ctx, activity.Visit{Player: "amy", At: day.Add(-time.Second), Joined: day}))
}
