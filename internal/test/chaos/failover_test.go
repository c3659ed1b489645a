package chaos_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// These show the losses that the checkers excuse, in patterns that cannot wait for replicas.

func TestAFailoverForgetsALimitersLastCharges(t *testing.T) {
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		remaining := func() int {
			limiter, err := ratelimit.New(env.Client(t), ratelimit.Config{
				Name: "login", Limits: []ratelimit.Limit{ratelimit.SlidingLog(5, time.Hour)}, OnOutage: ratelimit.FailClosed,
			})
			require.NoError(t, err)
			d, err := limiter.Allow(t.Context(), "amy")
			require.NoError(t, err)
			return d.Remaining
		}
		require.Equal(t, 4, remaining())
		pair.Lag(t)
		require.Equal(t, 3, remaining())
		pair.Failover(t)
		assert.Equal(t, 3, remaining())
	})
}

func TestAFailoverUndoesAMatchAndItsTicketsAreMatchedAgain(t *testing.T) {
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		open := func() *matchmaking.Pool {
			pool, err := matchmaking.New(env.Client(t), matchmaking.Config{Name: "europe"})
			require.NoError(t, err)
			return pool
		}
		match := func() matchmaking.Match {
			matcher, err := open().NewMatcher(matchmaking.MatcherConfig{Mode: "duel", Lease: time.Hour})
			require.NoError(t, err)
			matches, err := matcher.Pass(t.Context())
			require.NoError(t, err)
			require.Len(t, matches, 1)
			return matches[0]
		}
		for _, player := range []string{"amy", "bob"} {
			_, err := open().Enqueue(t.Context(), matchmaking.Request{Mode: "duel", Players: []string{player}})
			require.NoError(t, err)
		}
		pair.Lag(t)
		undone := match()
		pair.Failover(t)
		again := match()
		assert.NotEqual(t, undone.ID, again.ID)
		assert.Equal(t, undone.Players(), again.Players())
	})
}

func TestAFailoverLowersACountUntilItsVisitsAreRecordedAgain(t *testing.T) {
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		now := time.Now()
		countAfter := func(players ...string) int64 {
			log, err := activity.New(env.Client(t), activity.Config{Name: "logins", Zone: time.UTC})
			require.NoError(t, err)
			for _, player := range players {
				require.NoError(t, log.Record(t.Context(), activity.Visit{Player: player, At: now}))
			}
			count, err := log.Day(t.Context(), now)
			require.NoError(t, err)
			return count
		}
		require.EqualValues(t, 1, countAfter("amy"))
		pair.Lag(t)
		require.EqualValues(t, 2, countAfter("bob"))
		pair.Failover(t)
		assert.EqualValues(t, 1, countAfter())
		assert.EqualValues(t, 2, countAfter("amy", "bob"))
	})
}
