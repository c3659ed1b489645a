package presence_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// amysShard also pins the choice of shard, which is part of the stored format.
const amysShard = "7"

func TestAnOutageGivesUnknownNotOffline(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
		tracker := open(t, client)
		proxy.Freeze()
		states, err := tracker.Lookup(t.Context(), "amy", "bob")
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		assert.Equal(t, []presence.State{{Player: "amy", Status: presence.Unknown}, {Player: "bob", Status: presence.Unknown}}, states)
		_, err = tracker.Count(t.Context(), "lobby")
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		_, err = tracker.Members(t.Context(), "lobby", "", 10)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
	})
}

func TestOneFailingShardLeavesTheOthersKnown(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		beat(t, tracker, "bob", "")
		require.NoError(t, env.Admin.Set(t.Context(), env.Keys.Key(keys.PresenceDevices, "world", amysShard), "x", ttl).Err())
		states, err := tracker.Lookup(t.Context(), "amy", "bob")
		require.ErrorContains(t, err, "another type")
		assert.Equal(t, presence.Unknown, states[0].Status)
		assert.Equal(t, presence.Online, states[1].Status)
	})
}

func TestLostRepliesNeitherRepeatNorDropEvents(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		client, proxy := env.FaultyClient(t)
		watcherClient, watcherProxy := env.FaultyClient(t)
		tracker, events := open(t, client), watch(t, open(t, watcherClient))
		reads := watcherProxy.DropReplies(faultproxy.Script("events.lua"))

		proxy.DropReply(faultproxy.Script("heartbeat.lua"))
		require.ErrorIs(t, tracker.Heartbeat(t.Context(), presence.Beat{Player: "amy"}), redrally.ErrOutcomeUnknown)
		beat(t, tracker, "amy", "")
		proxy.DropReply(faultproxy.Script("disconnect.lua"))
		require.ErrorIs(t, tracker.Disconnect(t.Context(), "amy", ""), redrally.ErrOutcomeUnknown)
		beat(t, tracker, "amy", "", "eu")
		env.SetTime(noon.Add(ttl))
		proxy.DropReply(faultproxy.Script("count.lua"))
		assert.Zero(t, count(t, tracker, "eu"))
		beat(t, tracker, "amy", "")

		reads.Wait(t)
		watcherProxy.Disarm()
		want := []string{"online", "offline", "online", "join eu", "leave eu (expired)", "offline (expired)", "online"}
		assert.Equal(t, map[string][]string{"amy": want}, take(t, events, len(want)))
	})
}

func TestAWatcherCatchesUpAfterAnOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, proxy := env.FaultyClient(t, log.Attach)
		events := watch(t, open(t, client))
		proxy.Refuse()
		redistest.Eventually(t, "it has noticed", func() bool { return log.Has("a watcher is waiting") })
		players, beats := crowd(50)
		require.NoError(t, open(t, env.Client(t)).Heartbeat(t.Context(), beats...))
		proxy.Accept()

		stories := take(t, events, len(players))
		for _, player := range players {
			assert.Equal(t, []string{"online"}, stories[player])
		}
	})
}

func TestAfterALossOfDataWatchersResyncAndHeartbeatsRefill(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		tracker := open(t, env.Client(t))
		beat(t, tracker, "amy", "", "lobby")
		events := watch(t, tracker)
		require.NoError(t, env.Admin.FlushAll(t.Context()).Err())
		assert.Equal(t, presence.Resync, redistest.Receive(t, events).Kind)
		assert.Equal(t, presence.State{Player: "amy", Status: presence.Offline}, stateOf(t, tracker, "amy"))

		beat(t, tracker, "amy", "", "lobby")
		assert.Equal(t, map[string][]string{"amy": {"online", "join lobby"}}, take(t, events, 2))
	})
}

func TestAnEventUndoneByAFailoverCausesAResync(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		events := watch(t, tracker)
		beat(t, tracker, "amy", "")
		take(t, events, 1)

		key := env.Keys.Key(keys.PresenceEvents, "world", amysShard)
		last := env.Admin.XRevRangeN(t.Context(), key, "+", "-", 1).Val()[0]
		require.NoError(t, env.Admin.XDel(t.Context(), key, last.ID).Err())
		beat(t, tracker, "amy", "", "lobby")
		assert.Equal(t, presence.Resync, redistest.Receive(t, events).Kind)
	})
}

func TestAChangeIsAnnounced(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		subscription := env.Admin.Subscribe(t.Context(), env.Keys.Key(keys.PresenceChanges, "world"))
		defer subscription.Close()
		_, err := subscription.Receive(t.Context())
		require.NoError(t, err)
		beat(t, open(t, env.Client(t)), "amy", "")
		assert.Equal(t, amysShard, redistest.Receive(t, subscription.Channel()).Payload)
	})
}

func TestAFullServerStillLetsPlayersLeave(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		tracker := open(t, env.Client(t))
		env.SetTime(noon)
		beat(t, tracker, "amy", "pc", "lobby")
		env.SetTime(noon.Add(time.Minute))
		beat(t, tracker, "amy", "phone")
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

		env.SetTime(noon.Add(ttl))
		require.ErrorIs(t, tracker.Heartbeat(t.Context(), presence.Beat{Player: "bob"}), redrally.ErrUnavailable)
		assert.Zero(t, count(t, tracker, "lobby"))
		require.NoError(t, tracker.Disconnect(t.Context(), "amy", "phone"))
		online, err := tracker.CountOnline(t.Context())
		require.NoError(t, err)
		assert.Zero(t, online)
	})
}

func TestAUserWhoMayNotPublishLosesNothing(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		require.NoError(t, env.Admin.Do(t.Context(), "ACL", "SETUSER", "default", "resetchannels").Err())
		tracker := open(t, env.Client(t))
		events := watch(t, tracker)
		beat(t, tracker, "amy", "", "lobby")
		assert.Equal(t, 1, count(t, tracker, "lobby"))
		assert.Equal(t, map[string][]string{"amy": {"online", "join lobby"}}, take(t, events, 2))
	})
}

func TestAnOverloadGivesUnknownAndAWatcherWaitsItOut(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, refuse := env.OverloadedClient(t, log.Attach)
		tracker := open(t, client)
		events := watch(t, tracker)
		refuse.Store(true)
		beat(t, open(t, env.Client(t)), "amy", "")
		states, err := tracker.Lookup(t.Context(), "amy")
		require.ErrorIs(t, err, redrally.ErrOverloaded)
		assert.Equal(t, []presence.State{{Player: "amy", Status: presence.Unknown}}, states)
		_, err = tracker.CountOnline(t.Context())
		require.ErrorIs(t, err, redrally.ErrOverloaded)

		redistest.Eventually(t, "the watcher has been refused", func() bool { return log.Has("a watcher is waiting") })
		refuse.Store(false)
		assert.Equal(t, map[string][]string{"amy": {"online"}}, take(t, events, 1))
	})
}

func TestHeartbeatsLeaveADemotedPrimary(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		client, proxy := env.FaultyClient(t)
		tracker := open(t, client)
		beat(t, tracker, "amy", "")
		pair.Switch(t)
		proxy.Move(pair.Addr, pair.Primary.Addr)
		redistest.Eventually(t, "a heartbeat has reached the new primary", func() bool {
			err := tracker.Heartbeat(t.Context(), presence.Beat{Player: "amy", Rooms: []string{"lobby"}})
			if err != nil {
				require.ErrorIs(t, err, redrally.ErrUnavailable)
			}
			return err == nil
		})
		assert.Equal(t, 1, count(t, tracker, "lobby"))
	})
}
