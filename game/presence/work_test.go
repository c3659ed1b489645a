package presence_test

import (
	"fmt"
	"hash/crc32"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

// neighbors is crowd for players of one shard, whose calls are merged into few scripts.
func neighbors(n int, rooms ...string) (players []string, beats []presence.Beat) {
	for i := 0; len(players) < n; i++ {
		if player := fmt.Sprint("p", i); fmt.Sprint(crc32.ChecksumIEEE([]byte(player))%16) == amysShard {
			players, beats = append(players, player), append(beats, presence.Beat{Player: player, Rooms: rooms})
		}
	}
	return players, beats
}

func TestSmallBeatsThatLeaveManyRoomsAreSpreadOverScripts(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		rooms, _ := crowd(32)
		players, join := neighbors(100, rooms...)
		require.NoError(t, tracker.Heartbeat(t.Context(), join...))
		events := watch(t, tracker)
		_, leave := neighbors(100)
		require.NoError(t, tracker.Heartbeat(t.Context(), leave...))

		left, byRun := map[presence.Event]bool{}, map[time.Time]int{} // a script reads the clock once
		for range len(players) * len(rooms) {
			event := redistest.Receive(t, events)
			require.Equal(t, presence.Left, event.Kind)
			left[presence.Event{Player: event.Player, Room: event.Room}] = true
			byRun[event.At]++
		}
		assert.Len(t, left, len(players)*len(rooms))
		for _, made := range byRun {
			assert.Less(t, made, 500)
		}
	})
}

func TestALookupOfLargeRecordsIsSpreadOverScripts(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		rooms, _ := crowd(32)
		for i := range rooms {
			rooms[i] += strings.Repeat("x", 240)
		}
		players, beats := neighbors(100, rooms...)
		require.NoError(t, open(t, env.Client(t)).Heartbeat(t.Context(), beats...))

		client, proxy := env.FaultyClient(t)
		tracker := open(t, client)
		stateOf(t, tracker, players[0]) // loading the script must not add to the runs
		var runs atomic.Int64
		proxy.DropReplies(func(args []string) bool {
			if faultproxy.Script("lookup.lua")(args) {
				runs.Add(1)
			}
			return false
		})
		states, err := tracker.Lookup(t.Context(), players...)
		require.NoError(t, err)
		for i, state := range states {
			require.Equal(t, players[i], state.Player)
			require.Equal(t, rooms, state.Rooms)
		}
		assert.Greater(t, runs.Load(), int64(10), "the records come to 800 KB")
	})
}

func TestArrivalsClearExpiredPlayersAwayEvenInFullBatches(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		_, beats := neighbors(400, "lobby")
		env.SetTime(noon)
		require.NoError(t, tracker.Heartbeat(t.Context(), beats[:200]...))
		env.SetTime(noon.Add(ttl))
		require.NoError(t, tracker.Heartbeat(t.Context(), beats[200:]...))
		fields := env.Admin.HLen(t.Context(), env.Keys.Key(keys.PresenceDevices, "world", amysShard)).Val()
		assert.EqualValues(t, 200+1, fields, "the arrivals and the placeholder")
	})
}
