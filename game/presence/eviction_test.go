package presence_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

const lossWarning = "lost a presence key"

func TestAfterAnyKeyIsEvictedHeartbeatsPutEverythingRight(t *testing.T) {
	redistest.RunEvictions(t, "presence", func(t *testing.T, env *redistest.Env, lost *keys.Family) {
		var log redistest.Log
		tracker := open(t, env.Client(t, log.Attach))
		players, _ := neighbors(3)
		stays, moves, vanishes := players[0], players[1], players[2]
		env.SetTime(noon)
		for _, player := range players {
			beat(t, tracker, player, "", "lobby")
		}
		env.Evict(t, lost)

		later := noon.Add(time.Minute)
		env.SetTime(later)
		beat(t, tracker, stays, "", "lobby")
		beat(t, tracker, moves, "", "arena")
		env.SetTime(noon.Add(ttl))
		assert.Equal(t, []string{stays}, members(t, tracker, "lobby", "", 10))
		assert.Equal(t, []string{moves}, members(t, tracker, "arena", "", 10))
		online, err := tracker.CountOnline(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 2, online)
		assert.Equal(t, presence.State{Player: stays, Status: presence.Online, LastSeen: later, Rooms: []string{"lobby"}},
			stateOf(t, tracker, stays))
		assert.Equal(t, presence.Offline, stateOf(t, tracker, vanishes).Status)
		assert.Equal(t, lost != keys.PresenceEvents && lost != keys.PresenceSeen, log.Has(lossWarning))
	})
}

func TestAWatcherIsToldOfAnEviction(t *testing.T) {
	for name, lost := range map[string][]*keys.Family{
		"devices":        {keys.PresenceDevices},
		"deadlines":      {keys.PresenceDeadlines},
		"members":        {keys.PresenceMembers},
		"events":         {keys.PresenceEvents},
		"all but events": {keys.PresenceDevices, keys.PresenceDeadlines, keys.PresenceMembers},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				tracker := open(t, env.Client(t))
				beat(t, tracker, "amy", "", "lobby")
				events := watch(t, tracker)
				var names []string
				for _, family := range lost {
					names = append(names, env.Keys.Key(family, "world", amysShard))
				}
				require.NoError(t, env.Admin.Del(t.Context(), names...).Err())
				assert.Equal(t, presence.Resync, redistest.Receive(t, events).Kind)
			})
		})
	}
}

func TestAShardThatEmptiesIsNotTakenForLost(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		tracker := open(t, env.Client(t, log.Attach))
		events := watch(t, tracker)
		for range 2 {
			beat(t, tracker, "amy", "")
			online, err := tracker.CountOnline(t.Context())
			require.NoError(t, err)
			assert.EqualValues(t, 1, online, "a placeholder is not a player")
			require.NoError(t, tracker.Disconnect(t.Context(), "amy", ""))
			assert.Equal(t, map[string][]string{"amy": {"online", "offline"}}, take(t, events, 2))
		}
		assert.False(t, log.Has(lossWarning))
	})
}
