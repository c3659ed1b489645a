package presence

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// Status says whether a player is online.
type Status string

// The statuses.
const (
	Unknown Status = "unknown" // Redis could not be asked
	Offline Status = "offline"
	Online  Status = "online"
)

// State is what is known of a player.
type State struct {
	Player string
	Status Status
	// LastSeen is the time of the latest heartbeat or disconnection, by Redis's clock. It
	// is zero if the status is Unknown, or there was none within [Config.Retention].
	LastSeen time.Time
	// Rooms has the rooms of all the player's devices, sorted.
	Rooms []string
}

// Lookup returns the states of up to 10,000 players, such as a list of friends, in the
// order given.
//
// Unless the error matches [redrally.ErrInvalid], the states come with it too: [Unknown]
// for the players whom Redis could not be asked about, and right for the rest.
func (t *Tracker) Lookup(ctx context.Context, players ...string) (_ []State, err error) {
	ctx, span := t.handle.Begin(ctx, "lookup")
	defer span.Finish(&err)
	if err := errs.CheckRange("the number of players", len(players), 0, maxBatch); err != nil {
		return nil, err
	}
	requests := make([]transport.Request, len(players))
	for i, player := range players {
		if err := checkPlayer(player); err != nil {
			return nil, fmt.Errorf("player %d: %w", i, err)
		}
		s := t.shards[shardOf(player)]
		requests[i] = s.lookups.Call(1, []string{s.seen.Key(player)}, player)
	}

	results := t.doAll(ctx, requests)
	states := make([]State, len(players))
	for i, result := range results {
		states[i] = State{Player: players[i], Status: Unknown}
		if result.Err == nil {
			states[i] = parseState(players[i], result.Reply)
		}
	}
	return states, firstError(results)
}

func parseState(player string, reply wire.Value) State {
	state := State{Player: player, Status: Offline, LastSeen: parseTime(reply.At(1).Text)}
	if reply.At(0).Int > 0 {
		state.Status = Online
	}
	for _, room := range reply.At(2).Items {
		state.Rooms = append(state.Rooms, unescape(room.Text))
	}
	slices.Sort(state.Rooms)
	return state
}

// parseTime gives the zero time for a time that is missing.
func parseTime(micros string) time.Time {
	n, err := strconv.ParseInt(micros, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(n).UTC()
}
