package activity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

// weekend is the visits of two players who joined on Friday 1 March.
var weekend = []activity.Visit{
	{Player: "amy", At: march(1), Joined: march(1)},
	{Player: "bob", At: march(1), Joined: march(1)},
	{Player: "amy", At: march(2), Joined: march(1)},
	{Player: "bob", At: march(2), Joined: march(1)},
}

func replay(t *testing.T, log *activity.Log, visits []activity.Visit) {
	t.Helper()
	for _, visit := range visits {
		require.NoError(t, log.Record(t.Context(), visit))
	}
}

// assertWeekend checks that the questions that need the lost family fail, and that all
// others are answered rightly.
func assertWeekend(t *testing.T, log *activity.Log, lost *keys.Family) {
	t.Helper()
	check := func(needs *keys.Family) func(int64, error) {
		return func(n int64, err error) {
			t.Helper()
			if needs == lost {
				require.ErrorIs(t, err, redrally.ErrDataLost)
				return
			}
			require.NoError(t, err)
			assert.EqualValues(t, 2, n)
		}
	}
	check(keys.ActivityDay)(log.Day(t.Context(), march(2)))
	check(keys.ActivityDay)(log.Week(t.Context(), march(2)))
	check(keys.ActivityMonth)(log.Month(t.Context(), march(2)))
	check(keys.ActivityMonth)(log.Range(t.Context(), march(-3), march(35)))
	retention, err := log.Retention(t.Context(), march(1), 1)
	check(keys.ActivityCohort)(retention.Returned, err)
}

func TestNoCountIsTooLowAfterAnEviction(t *testing.T) {
	redistest.RunEvictions(t, "activity", func(t *testing.T, env *redistest.Env, lost *keys.Family) {
		env.SetTime(march(2))
		log := open(t, env.Client(t), time.UTC, 0)
		replay(t, log, weekend)
		env.Evict(t, lost)
		assertWeekend(t, log, lost)
		replay(t, log, weekend[2:3]) // which makes the key again, without bob
		assertWeekend(t, log, lost)

		replay(t, log, weekend)
		require.NoError(t, log.MarkRepaired(t.Context(), march(1), march(31)))
		assertWeekend(t, log, nil)
		assert.Equal(t, 2, streak(t, log, "bob", march(2)).Current)
		env.AssertKeysDeclared(t)
	}, keys.ActivityUnion)
}

func TestARepairCoversOnlyTheCountsWithinItsDays(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(2))
		ctx, log := t.Context(), open(t, env.Client(t), time.UTC, 0)
		replay(t, log, weekend)
		require.NoError(t, log.MarkRepaired(ctx, march(1), march(31)), "which must not hide a later loss")
		for _, family := range []*keys.Family{keys.ActivityDay, keys.ActivityMonth, keys.ActivityCohort} {
			env.Evict(t, family)
		}
		require.NoError(t, log.MarkRepaired(ctx, march(1), march(1)))

		assert.Zero(t, counted(t)(log.Day(ctx, march(1))))
		_, err := log.Week(ctx, march(1))
		require.ErrorContains(t, err, "from 2030-03-02 to 2030-03-02")
		_, err = log.Retention(ctx, march(1), 1)
		require.ErrorContains(t, err, "from 2030-03-02 to 2030-03-02")
		_, err = log.Month(ctx, march(1))
		require.ErrorContains(t, err, "from 2030-03-01 to 2030-03-31")
		require.ErrorIs(t, log.MarkRepaired(ctx, march(1), march(1101)), redrally.ErrInvalid)
	})
}

func TestTheLedgerForgetsCountsThatHaveExpired(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		log := open(t, env.Client(t), time.UTC, 2)
		for day := 1; day <= 9; day++ {
			env.SetTime(march(day))
			record(t, log, march(day), "amy")
		}
		assert.Equal(t, []string{"day:2030-03-07", "day:2030-03-08", "day:2030-03-09", "month:2030-03"},
			env.Admin.ZRange(t.Context(), env.Keys.Key(keys.ActivityLedger, "logins"), 0, -2).Val())
	})
}
