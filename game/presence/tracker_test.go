package presence_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

const ttl = time.Hour

var noon = time.Date(2030, time.March, 1, 12, 0, 0, 123456000, time.UTC)

func open(tb testing.TB, client *redrally.Client) *presence.Tracker {
	tb.Helper()
	tracker, err := presence.New(client, presence.Config{Name: "world", TTL: ttl})
	require.NoError(tb, err)
	return tracker
}

func beat(tb testing.TB, tracker *presence.Tracker, player, device string, rooms ...string) {
	tb.Helper()
	require.NoError(tb, tracker.Heartbeat(tb.Context(), presence.Beat{Player: player, Device: device, Rooms: rooms}))
}

// crowd returns n players in order, and a beat for each.
func crowd(n int, rooms ...string) (players []string, beats []presence.Beat) {
	for i := range n {
		players = append(players, fmt.Sprintf("p%06d", i))
		beats = append(beats, presence.Beat{Player: players[i], Rooms: rooms})
	}
	return players, beats
}

func stateOf(tb testing.TB, tracker *presence.Tracker, player string) presence.State {
	tb.Helper()
	states, err := tracker.Lookup(tb.Context(), player)
	require.NoError(tb, err)
	return states[0]
}

func count(tb testing.TB, tracker *presence.Tracker, room string) int {
	tb.Helper()
	n, err := tracker.Count(tb.Context(), room)
	require.NoError(tb, err)
	return int(n)
}

func members(tb testing.TB, tracker *presence.Tracker, room, after string, limit int) []string {
	tb.Helper()
	page, err := tracker.Members(tb.Context(), room, after, limit)
	require.NoError(tb, err)
	return page
}

func TestAPlayerIsOnlineWhileAnyDeviceIs(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		env.SetTime(noon)
		beat(t, tracker, "amy", "pc", "lobby", "eu")
		beat(t, tracker, "bob", "", "lobby")
		later := noon.Add(time.Minute)
		env.SetTime(later)
		beat(t, tracker, "amy", "phone", "eu")
		require.NoError(t, tracker.Disconnect(t.Context(), "bob", ""))
		require.NoError(t, tracker.Disconnect(t.Context(), "cat", ""))
		env.AssertKeysDeclared(t)

		env.SetTime(noon.Add(ttl - time.Microsecond))
		states, err := tracker.Lookup(t.Context(), "cat", "amy", "bob")
		require.NoError(t, err)
		assert.Equal(t, []presence.State{
			{Player: "cat", Status: presence.Offline},
			{Player: "amy", Status: presence.Online, LastSeen: later, Rooms: []string{"eu", "lobby"}},
			{Player: "bob", Status: presence.Offline, LastSeen: later},
		}, states)
		assert.Equal(t, 1, count(t, tracker, "eu"))

		env.SetTime(noon.Add(ttl))
		assert.Equal(t, []string{"eu"}, stateOf(t, tracker, "amy").Rooms)
		assert.Zero(t, count(t, tracker, "lobby"))
		env.SetTime(later.Add(ttl))
		assert.Equal(t, presence.State{Player: "amy", Status: presence.Offline, LastSeen: later}, stateOf(t, tracker, "amy"))
	})
}

func TestNamesStayText(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		names := []string{"\x00", "+", "a", "a b", "a!", "a%20b", "a+b", "a,b", "x 1 y,\n", "{*}:é\xff"}
		var beats []presence.Beat
		for _, name := range names {
			beats = append(beats, presence.Beat{Player: name, Device: name, Rooms: []string{name, "all", name}})
		}
		require.NoError(t, tracker.Heartbeat(t.Context(), beats...))
		assert.Equal(t, names, members(t, tracker, "all", "", 100))
		for _, name := range names {
			assert.Equal(t, []string{name}, members(t, tracker, name, "", 100))
			assert.ElementsMatch(t, []string{name, "all"}, stateOf(t, tracker, name).Rooms)
			require.NoError(t, tracker.Disconnect(t.Context(), name, name))
		}
		assert.Zero(t, count(t, tracker, "all"))
	})
}

func TestPagesListWhoeverStaysOnce(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		players, beats := crowd(250, "lobby")
		require.NoError(t, tracker.Heartbeat(t.Context(), beats...))
		assert.Equal(t, 250, count(t, tracker, "lobby"))

		var listed []string
		for page := members(t, tracker, "lobby", "", 40); len(page) > 0; {
			assert.LessOrEqual(t, len(page), 40)
			listed = append(listed, page...)
			last := page[len(page)-1]
			require.NoError(t, tracker.Disconnect(t.Context(), last, ""))
			page = members(t, tracker, "lobby", last, 40)
		}
		assert.Equal(t, players, listed)
	})
}

func TestCountsAreExactAfterMoreExpiriesThanOneSweepTakes(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		_, beats := crowd(2000, "lobby")
		for i, read := range []func(){
			func() { assert.Equal(t, 1, count(t, tracker, "lobby")) },
			func() { assert.Equal(t, []string{"zed"}, members(t, tracker, "lobby", "", 10)) },
		} {
			start := noon.Add(time.Duration(i) * 2 * ttl)
			env.SetTime(start)
			require.NoError(t, tracker.Heartbeat(t.Context(), beats...))
			env.SetTime(start.Add(ttl))
			beat(t, tracker, "zed", "", "lobby")
			read()
		}
	})
}

func TestHeartbeatsAloneClearExpiredPlayersAway(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		_, beats := crowd(600, "lobby")
		env.SetTime(noon)
		require.NoError(t, tracker.Heartbeat(t.Context(), beats[:200]...))
		env.SetTime(noon.Add(ttl))
		require.NoError(t, tracker.Heartbeat(t.Context(), beats[200:]...))

		var stored int64
		for shard := range 16 {
			stored += env.Admin.HLen(t.Context(), env.Keys.Key(keys.PresenceDevices, "world", fmt.Sprint(shard))).Val()
		}
		assert.EqualValues(t, 400+16, stored, "the arrivals, and a placeholder in each shard")
	})
}

func TestOneDeviceTooManyReplacesTheStalest(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		names, _ := crowd(17)
		for i, name := range names {
			env.SetTime(noon.Add(time.Duration(i) * time.Second))
			beat(t, tracker, "amy", name, name)
		}
		assert.Equal(t, names[1:], stateOf(t, tracker, "amy").Rooms)
		assert.Zero(t, count(t, tracker, names[0]))
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	client, ctx := env.Client(t), t.Context()
	refused := func(err error, want string) {
		t.Helper()
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	for want, cfg := range map[string]presence.Config{
		"Config.Name":      {},
		"Config.TTL":       {Name: "x", TTL: 30},
		"Config.Retention": {Name: "x", Retention: time.Second},
	} {
		_, err := presence.New(client, cfg)
		refused(err, want)
	}

	tracker, long := open(t, client), strings.Repeat("x", 257)
	for want, bad := range map[string]presence.Beat{
		"beat 1: the player's ID is empty": {},
		"device's name is 257 bytes":       {Player: "bob", Device: long},
		"room's name is empty":             {Player: "bob", Rooms: []string{""}},
		"number of rooms is 33":            {Player: "bob", Rooms: slices.Repeat([]string{"a"}, 33)},
	} {
		refused(tracker.Heartbeat(ctx, presence.Beat{Player: "amy"}, bad), want)
	}
	players, beats := crowd(10_001)
	refused(tracker.Heartbeat(ctx, beats...), "number of beats")
	refused(tracker.Disconnect(ctx, long, ""), "player's ID")
	refused(tracker.Watch(ctx, nil), "nil")
	_, err := tracker.Lookup(ctx, players...)
	refused(err, "number of players")
	_, err = tracker.Lookup(ctx, "amy", "")
	refused(err, "player 1")
	_, err = tracker.Count(ctx, "")
	refused(err, "room's name")
	_, err = tracker.Members(ctx, "lobby", "", -1)
	refused(err, "the limit is -1")
	_, err = tracker.Members(ctx, "lobby", long, 1)
	refused(err, "player's ID")
	assert.Empty(t, env.AllKeys(t))
}

func TestAnUnreadableStateIsUnknownAndSparesTheOthers(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		beat(t, tracker, "bob", "", "lobby")
		require.NoError(t, env.Admin.Set(t.Context(), env.Keys.Key(keys.PresenceSeen, "world", amysShard, "amy"), "soon", ttl).Err())
		states, err := tracker.Lookup(t.Context(), "amy", "bob")
		require.ErrorIs(t, err, redrally.ErrUnreadable)
		assert.Equal(t, presence.State{Player: "amy", Status: presence.Unknown}, states[0])
		assert.Equal(t, presence.Online, states[1].Status)

		none, err := tracker.Members(t.Context(), "lobby", "", 0)
		require.NoError(t, err)
		assert.Empty(t, none)
	})
}
