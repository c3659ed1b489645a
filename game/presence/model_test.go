package presence_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/test/redistest"
)

type modelDevice struct {
	seen  time.Time
	rooms []string
}

// modelPlayer is what the documentation says of one player.
type modelPlayer struct {
	state   presence.State
	devices map[string]modelDevice
	story   []string
}

// observe brings the state up to date with the devices, and tells the difference.
func (p *modelPlayer) observe(now time.Time, expired bool) {
	maps.DeleteFunc(p.devices, func(_ string, d modelDevice) bool { return now.Sub(d.seen) >= ttl })
	before := p.state
	p.state.Status, p.state.Rooms = presence.Offline, nil
	for _, d := range p.devices {
		p.state.Status, p.state.Rooms = presence.Online, append(p.state.Rooms, d.rooms...)
	}
	slices.Sort(p.state.Rooms)
	p.state.Rooms = slices.Compact(p.state.Rooms)

	tell := func(happened bool, kind presence.Kind, room string) {
		if happened {
			p.story = append(p.story, brief(kind, room, expired))
		}
	}
	changed := before.Status != p.state.Status
	tell(changed && p.state.Status == presence.Online, presence.CameOnline, "")
	for _, room := range before.Rooms {
		tell(!slices.Contains(p.state.Rooms, room), presence.Left, room)
	}
	for _, room := range p.state.Rooms {
		tell(!slices.Contains(before.Rooms, room), presence.Joined, room)
	}
	tell(changed && p.state.Status == presence.Offline, presence.WentOffline, "")
}

func (p *modelPlayer) act(t *testing.T, tracker *presence.Tracker, now time.Time, random *rand.Rand) {
	t.Helper()
	device := fmt.Sprint(random.IntN(3))
	if random.IntN(4) == 0 {
		require.NoError(t, tracker.Disconnect(t.Context(), p.state.Player, device))
		if _, live := p.devices[device]; live {
			p.state.LastSeen = now
		}
		delete(p.devices, device)
	} else {
		rooms := slices.DeleteFunc([]string{"a", "b", "c"}, func(string) bool { return random.IntN(2) == 0 })
		beat(t, tracker, p.state.Player, device, rooms...)
		p.devices[device], p.state.LastSeen = modelDevice{seen: now, rooms: rooms}, now
	}
	p.observe(now, false)
}

func runModel(t *testing.T, env *redistest.Env, random *rand.Rand) {
	now := noon
	env.SetTime(now)
	tracker := open(t, env.Client(t))
	events := watch(t, tracker)
	names, _ := crowd(4)
	players := make([]*modelPlayer, len(names))
	for i, name := range names {
		players[i] = &modelPlayer{state: presence.State{Player: name, Status: presence.Offline}, devices: map[string]modelDevice{}}
	}

	for step := range 100 {
		now = now.Add(time.Duration(random.IntN(20)) * time.Minute)
		env.SetTime(now)
		for _, p := range players {
			p.observe(now, true)
		}
		players[random.IntN(len(players))].act(t, tracker, now, random)

		states, err := tracker.Lookup(t.Context(), names...)
		require.NoError(t, err)
		var inRoom []string
		for i, p := range players {
			require.Equal(t, p.state, states[i], "step %d", step)
			if slices.Contains(p.state.Rooms, "a") {
				inRoom = append(inRoom, names[i])
			}
		}
		require.Equal(t, inRoom, members(t, tracker, "a", "", 10), "step %d", step)

		total := 0
		for _, p := range players {
			total += len(p.story)
		}
		stories := take(t, events, total)
		for _, p := range players {
			// The order of rooms within one change is not promised.
			require.ElementsMatch(t, p.story, stories[p.state.Player], "step %d", step)
			p.story = nil
		}
	}
}

func TestRandomHistoriesAgreeWithAModel(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				runModel(t, env, rand.New(rand.NewPCG(seed, 0)))
			})
		})
	}
}
