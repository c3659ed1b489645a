package matchmaking_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

const lossWarning = "lost a matchmaking key"

func TestAnEvictedKeyEmptiesThePoolWithAWarning(t *testing.T) {
	redistest.RunEvictions(t, "matchmaking", func(t *testing.T, env *redistest.Env, lost *keys.Family) {
		var log redistest.Log
		env.SetTime(epoch)
		pool := newPool(t, env.Client(t, log.Attach), matchmaking.Config{})
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{})
		enqueueAll(t, pool, "amy", "bob", "cy")
		require.Equal(t, []string{"amy v bob"}, pass(t, matcher))
		env.Evict(t, lost)

		for _, player := range []string{"amy", "cy"} {
			require.ErrorIs(t, errorOf(pool.Status(t.Context(), player)), matchmaking.ErrNoTicket)
		}
		assert.True(t, log.Has(lossWarning))
		assert.Empty(t, env.AllKeys(t))
		enqueueAll(t, pool, "cy", "amy")
		assert.Equal(t, 2, count(t, pool))
		assert.Equal(t, []string{"cy v amy"}, pass(t, matcher))
	}, keys.MatchmakingClaims)
}

func TestAnEvictionDuringAPassMatchesNobodyTwice(t *testing.T) {
	redistest.RunEvictions(t, "matchmaking", func(t *testing.T, env *redistest.Env, lost *keys.Family) {
		pool := frozenPool(t, env, matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		assert.Empty(t, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{
			Propose: pairAfter(func() { env.Evict(t, lost) }),
		})))
		enqueueAll(t, pool, "amy", "bob")
		assert.Equal(t, []string{"amy v bob"}, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})))
		assert.Zero(t, count(t, pool))
	})
}

func TestAPoolThatEmptiesIsNotTakenForLost(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		pool := newPool(t, env.Client(t, log.Attach), matchmaking.Config{MaxTickets: 2})
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{})
		for day := range 2 {
			env.SetTime(epoch.AddDate(0, 0, day))
			enqueueAll(t, pool, "amy", "bob")
			require.Equal(t, []string{"amy v bob"}, pass(t, matcher))
			env.SetTime(epoch.AddDate(0, 0, day).Add(2 * time.Hour))
			assert.Empty(t, pass(t, matcher))
			assert.Empty(t, env.AllKeys(t))
		}
		assert.False(t, log.Has(lossWarning))
	})
}
