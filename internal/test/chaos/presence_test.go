//go:build chaos

package chaos_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var presenceWorkload = workload.Workload{
	Name: "presence", Run: presenceRun, Check: presenceCheck,
	Sabotages: []workload.Sabotage{
		{Name: "stay connected", Want: "though they had left"},
		{Name: "disconnect in secret", Want: "within the TTL of a heartbeat"},
		{Name: "miss an event", Want: "out of turn"},
		{Name: "hear an event twice", Want: "out of turn"},
	},
}

const presenceTTL = time.Second

// Each player sends one heartbeat, from a room of their own name, and then disconnects or expires.
var (
	presenceBeat       = workload.Op[string, workload.None]("heartbeat")
	presenceDisconnect = workload.Op[string, workload.None]("disconnect")
	presenceLook       = workload.Op[string, bool]("look")
	presenceHeard      = workload.Op[presence.Event, workload.None]("heard")

	presenceLife = []presence.Kind{presence.CameOnline, presence.Joined, presence.Left, presence.WentOffline}
)

func presenceRun(ctx context.Context, env *workload.Env) error {
	tracker, err := presence.New(env.Client, presence.Config{Name: "online", TTL: presenceTTL})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return tracker.Watch(ctx, func(_ context.Context, e presence.Event) error {
			if e.Kind == presence.Joined && env.Sabotage == "miss an event" {
				return nil
			}
			if e.Kind == presence.Joined && env.Sabotage == "hear an event twice" {
				presenceHeard.Note(env, e)
			}
			presenceHeard.Note(env, e)
			if e.Kind == presence.CameOnline && strings.HasPrefix(e.Player, fmt.Sprint(env.Process, "-")) {
				env.Progressed()
			}
			return nil
		})
	})
	group.Go(func() error { return presencePlay(ctx, env, tracker) })
	return group.Wait()
}

func presencePlay(ctx context.Context, env *workload.Env, tracker *presence.Tracker) (err error) {
	name := func(n int) string { return fmt.Sprint(env.Process, "-", max(n, 0)) }
	for random, n := env.Rand(0), 0; err == nil && workload.Pace(ctx, random, 80*time.Millisecond); n++ {
		player := name(n)
		_, err = presenceBeat.Do(env, player, func() (none workload.None, _ error) {
			return none, tracker.Heartbeat(ctx, presence.Beat{Player: player, Rooms: []string{player}})
		})
		switch {
		case err != nil:
		case env.Sabotage == "disconnect in secret":
			err = tracker.Disconnect(ctx, player, "")
		case random.IntN(2) == 0:
			_, err = presenceDisconnect.Do(env, player, func() (none workload.None, _ error) {
				if env.Sabotage == "stay connected" {
					return none, nil
				}
				return none, tracker.Disconnect(ctx, player, "")
			})
		}
		if err = inexcusable(ctx, err); err == nil {
			earlier := name(n - random.IntN(25))
			_, err = presenceLook.Do(env, earlier, func() (bool, error) { return presenceSees(ctx, tracker, earlier, n) })
			err = inexcusable(ctx, err)
		}
	}
	return err
}

// presenceSees asks whether a player is online, in one of three ways.
func presenceSees(ctx context.Context, tracker *presence.Tracker, player string, way int) (bool, error) {
	switch way % 3 {
	case 0:
		count, err := tracker.Count(ctx, player)
		return count > 0, err
	case 1:
		members, err := tracker.Members(ctx, player, "", 1)
		return len(members) > 0, err
	}
	states, err := tracker.Lookup(ctx, player)
	return err == nil && states[0].Status == presence.Online, err
}

func presenceCheck(_ context.Context, _ *workload.Env, h *workload.History) error {
	var found workload.Findings
	beats, disconnects := groupCalls(presenceBeat.Calls(h), itself), groupCalls(presenceDisconnect.Calls(h), itself)
	for _, look := range presenceLook.Calls(h) {
		beat, left := beats[look.In][0], disconnects[look.In]
		switch {
		case look.Err != nil:
		case look.Out && look.Start.After(h.Effect(beat.Span, beat.Err).End.Add(presenceTTL)):
			found.Addf("%s was online at %v, though they had left by falling silent", look.In, look.Start.Sub(h.Start))
		case look.Out && len(left) > 0 && left[0].Err == nil && !failoversOf(h).MayForget(left[0].Span, look.End):
			found.Addf("%s was online at %v, though they had left by disconnecting", look.In, look.Start.Sub(h.Start))
		case !look.Out && beat.Err == nil && len(left) == 0 &&
			look.End.Before(beat.Start.Add(presenceTTL)) && !h.MayForget(beat.Span, look.End):
			found.Addf("%s was offline at %v, within the TTL of a heartbeat", look.In, look.End.Sub(h.Start))
		}
	}

	// What each process's watcher has heard since its last Resync.
	resynced, heard := map[int]time.Time{}, map[int]map[string]presence.Kind{}
	for _, note := range presenceHeard.Calls(h) {
		e := note.In
		if e.Kind == presence.Resync {
			resynced[note.Process], heard[note.Process] = note.End, map[string]presence.Kind{}
			continue
		}
		last, known := heard[note.Process][e.Player]
		fromTheStart := beats[e.Player][0].Start.After(resynced[note.Process])
		if (known || fromTheStart) && slices.Index(presenceLife, e.Kind) != slices.Index(presenceLife, last)+1 {
			found.Addf("process %d heard %q of %s out of turn, after %q, at %v",
				note.Process, e.Kind, e.Player, last, note.End.Sub(h.Start))
		}
		heard[note.Process][e.Player] = e.Kind
	}
	return found.Err()
}
