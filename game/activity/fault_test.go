package activity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestConcurrentVisitsInAnyOrderAreAllKept(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		done := make(chan struct{})
		for client := range 2 {
			log := open(t, env.Client(t), time.UTC, 0)
			go func() {
				defer func() { done <- struct{}{} }()
				recordAll(t, log, 100, func(i int) activity.Visit { return activity.Visit{Player: "amy", At: march(1 - 2*i - client)} })
			}()
		}
		redistest.Receive(t, done)
		redistest.Receive(t, done)
		assert.Equal(t, 200, streak(t, open(t, env.Client(t), time.UTC, 0), "amy", march(1)).Current)
		env.AssertKeysDeclared(t)
	})
}

func TestABadVisitDoesNotFailThoseMergedWithIt(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		log := open(t, env.Client(t), time.UTC, 0)
		require.NoError(t, env.Admin.LPush(t.Context(), env.Keys.Key(keys.ActivityPlayer, "logins", "broken"), "x").Err())
		visits := []activity.Visit{
			{Player: "amy", At: march(1), Joined: march(0)},
			{Player: "broken", At: march(1)},
			{Player: "early", At: march(9), Joined: march(1)},
			{Player: "late", At: march(-500)},
		}
		done := make(chan struct{})
		for i := range 64 {
			go func() {
				defer func() { done <- struct{}{} }()
				if err := log.Record(t.Context(), visits[i%4]); i%4 == 0 {
					assert.NoError(t, err)
				} else {
					assert.ErrorIs(t, err, redrally.ErrInvalid)
				}
			}()
		}
		for range 64 {
			redistest.Receive(t, done)
		}
		assert.Equal(t, 1, counted(t)(log.Month(t.Context(), march(1))))
	})
}

func TestACalendarInAnotherFormatIsUnreadable(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		log := open(t, env.Client(t), time.UTC, 0)
		record(t, log, march(1), "amy", "bob")
		require.NoError(t, env.Admin.SetRange(t.Context(), env.Keys.Key(keys.ActivityPlayer, "logins", "bob"), 0, "broken").Err())
		_, err := log.Streak(t.Context(), "bob", march(1))
		require.ErrorIs(t, err, redrally.ErrUnreadable)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, `"bob"`)
		assert.Equal(t, 1, streak(t, log, "amy", march(1)).Current)
	})
}

func TestACopyThatArrivesAfterMidnightCountsForItsOwnDay(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(2))
		client, proxy := env.FaultyClient(t)
		log, n := open(t, client, time.UTC, 0), counted(t)
		late := proxy.HoldRequest(faultproxy.Script("record.lua"))
		done := make(chan error, 1)
		go func() { done <- log.Record(t.Context(), activity.Visit{Player: "amy", At: march(1)}) }()
		late.CutClient(t)
		require.NoError(t, redistest.Receive(t, done))

		dropped := proxy.DropReply(faultproxy.Script("record.lua"))
		record(t, log, march(2), "bob")
		dropped.Wait(t)
		late.Release(t)
		assert.Equal(t, 1, n(log.Day(t.Context(), march(1))))
		assert.Equal(t, 1, n(log.Day(t.Context(), march(2))))
		assert.Equal(t, 1, streak(t, log, "amy", march(2)).Longest)
	})
}

func TestAnOutageIsAnErrorAndALossCanBeReplayed(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		client, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
		proxy.Freeze()
		frozen := open(t, client, time.UTC, 0)
		require.ErrorIs(t, frozen.Record(t.Context(), activity.Visit{Player: "amy", At: march(1)}), redrally.ErrUnavailable)
		_, err := frozen.Streak(t.Context(), "amy", march(1))
		require.ErrorIs(t, err, redrally.ErrUnavailable)

		log := open(t, env.Client(t), time.UTC, 0)
		for range 2 {
			assert.Zero(t, counted(t)(log.Week(t.Context(), march(1))))
			record(t, log, march(1), "amy", "bob")
			assert.Equal(t, 2, counted(t)(log.Week(t.Context(), march(1))))
			env.LoseData(t)
		}
	})
}

func TestAnOverloadIsAnErrorAndNeverACountOfZero(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(march(1))
		client, refuse := env.OverloadedClient(t)
		log := open(t, client, time.UTC, 0)
		record(t, log, march(1), "amy")

		refuse.Store(true)
		require.ErrorIs(t, log.Record(t.Context(), activity.Visit{Player: "bob", At: march(1)}), redrally.ErrOverloaded)
		_, err := log.Day(t.Context(), march(1))
		require.ErrorIs(t, err, redrally.ErrOverloaded)

		refuse.Store(false)
		assert.Equal(t, 1, counted(t)(log.Day(t.Context(), march(1))))
	})
}

func TestAFullServerRecordsNothingButStillCounts(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		env.SetTime(march(1))
		log := open(t, env.Client(t), time.UTC, 0)
		record(t, log, march(1), "amy")
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		require.ErrorIs(t, log.Record(t.Context(), activity.Visit{Player: "bob", At: march(1)}), redrally.ErrUnavailable)
		assert.Equal(t, 1, counted(t)(log.Week(t.Context(), march(1))))
		assert.Zero(t, streak(t, log, "bob", march(1)))
	})
}
