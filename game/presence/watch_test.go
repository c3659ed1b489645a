package presence_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

// watch returns the events after the first Resync. The handler waits for each to be taken.
func watch(t *testing.T, tracker *presence.Tracker) <-chan presence.Event {
	t.Helper()
	events, done := make(chan presence.Event), make(chan error, 1)
	go func() {
		done <- tracker.Watch(t.Context(), func(ctx context.Context, event presence.Event) error {
			select {
			case events <- event:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	t.Cleanup(func() { assert.NoError(t, redistest.Receive(t, done)) })
	require.Equal(t, presence.Event{Kind: presence.Resync}, redistest.Receive(t, events))
	return events
}

// take returns the next n events in brief, by player.
func take(t *testing.T, events <-chan presence.Event, n int) map[string][]string {
	t.Helper()
	stories := map[string][]string{}
	for range n {
		event := redistest.Receive(t, events)
		stories[event.Player] = append(stories[event.Player], brief(event.Kind, event.Room, event.Expired))
	}
	return stories
}

func brief(kind presence.Kind, room string, expired bool) string {
	text := string(kind)
	if room != "" {
		text += " " + room
	}
	if expired {
		text += " (expired)"
	}
	return text
}

func TestEventsTellOfPlayersNotDevices(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		tracker := open(t, env.Client(t))
		beat(t, tracker, "earlier", "")
		events := watch(t, open(t, env.Client(t)))
		beat(t, tracker, "amy", "pc", "main lobby")
		assert.Equal(t, presence.Event{Kind: presence.CameOnline, Player: "amy", At: noon}, redistest.Receive(t, events))

		beat(t, tracker, "amy", "pc", "main lobby")
		beat(t, tracker, "amy", "phone", "main lobby")
		beat(t, tracker, "amy", "pc", "match")
		require.NoError(t, tracker.Disconnect(t.Context(), "amy", "phone"))
		require.NoError(t, tracker.Disconnect(t.Context(), "amy", "pc"))
		assert.Equal(t, map[string][]string{
			"amy": {"join main lobby", "join match", "leave main lobby", "leave match", "offline"},
		}, take(t, events, 5))
	})
}

func TestADeadServersPlayersLeaveOnceAfterTheTTL(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		players, beats := crowd(10, "lobby")
		dead := env.Client(t)
		require.NoError(t, open(t, dead).Heartbeat(t.Context(), beats...))
		require.NoError(t, dead.Close())
		tracker := open(t, env.Client(t))
		watchers := []<-chan presence.Event{watch(t, tracker), watch(t, open(t, env.Client(t)))}

		expect := func(story ...string) {
			for _, events := range watchers {
				stories := take(t, events, len(story)*len(players))
				for _, player := range players {
					assert.Equal(t, story, stories[player])
				}
			}
		}
		env.SetTime(noon.Add(ttl))
		expect("leave lobby (expired)", "offline (expired)")
		// A repeated departure would come before these.
		require.NoError(t, tracker.Heartbeat(t.Context(), beats...))
		expect("online", "join lobby")
	})
}

func TestConcurrentServersMakeOneEventForEachChange(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		trackers := []*presence.Tracker{open(t, env.Client(t)), open(t, env.Client(t))}
		events := watch(t, trackers[0])
		players, _ := crowd(20)
		race := func(work func(tracker *presence.Tracker, player, device string) error) {
			var group sync.WaitGroup
			for i := range 8 {
				group.Go(func() {
					for _, player := range players {
						assert.NoError(t, work(trackers[i%2], player, fmt.Sprint(i)))
					}
				})
			}
			group.Wait()
		}
		arrive := func(tracker *presence.Tracker, player, device string) error {
			return tracker.Heartbeat(t.Context(), presence.Beat{Player: player, Device: device, Rooms: []string{"eu"}})
		}

		env.SetTime(noon)
		race(arrive)
		env.SetTime(noon.Add(ttl))
		race(arrive)
		race(func(tracker *presence.Tracker, player, device string) error {
			return tracker.Disconnect(t.Context(), player, device)
		})

		want := []string{"online", "join eu", "leave eu (expired)", "offline (expired)", "online", "join eu", "leave eu", "offline"}
		stories := take(t, events, len(want)*len(players))
		for _, player := range players {
			assert.Equal(t, want, stories[player])
		}
	})
}

func TestAWatcherThatFallsTooFarBehindIsToldSo(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tracker := open(t, env.Client(t))
		events := watch(t, tracker)
		rooms, _ := crowd(64)
		beat(t, tracker, "amy", "", "lobby")
		redistest.Receive(t, events) // the handler now waits with the second event
		for i := range 180 {         // 64 events each, all in one shard
			beat(t, tracker, "amy", "", rooms[i%2*32:][:32]...)
		}
		for redistest.Receive(t, events).Kind != presence.Resync {
			continue // through what it had read ahead
		}
		beat(t, tracker, "bob", "")
		assert.Equal(t, map[string][]string{"bob": {"online"}}, take(t, events, 1))
	})
}

func TestWatchEndsWithItsHandlerOrItsClient(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		run := func(handle func() error) error {
			return open(t, client).Watch(t.Context(), func(context.Context, presence.Event) error { return handle() })
		}
		errEnough := errors.New("enough")
		require.ErrorIs(t, run(func() error { return errEnough }), errEnough)
		require.ErrorContains(t, run(func() error { panic("no") }), "watch_test.go")
		require.ErrorIs(t, run(client.Close), redrally.ErrClosed)
		require.ErrorIs(t, run(func() error { return errEnough }), redrally.ErrClosed)
	})
}

func TestTheObserverSeesAWatchAndItsGaps(t *testing.T) {
	env := redistest.NewEnv(t, redistest.Pair[0])
	var seen []string
	tracker := open(t, env.Client(t, redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, o redrally.Outcome) {
			seen = append(seen, op.Action+" "+o.Status)
		},
	})))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	resyncs := 0
	require.NoError(t, tracker.Watch(ctx, func(ctx context.Context, _ presence.Event) error {
		if resyncs++; resyncs == 1 {
			return env.Admin.Del(ctx, env.Keys.Key(keys.PresenceEvents, "world", amysShard)).Err()
		}
		cancel()
		return nil
	}))
	assert.Equal(t, []string{"gap ok", "watch ok"}, seen)
}
