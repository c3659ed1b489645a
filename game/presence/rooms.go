package presence

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

// CountOnline returns how many players are online.
func (t *Tracker) CountOnline(ctx context.Context) (_ int64, err error) {
	ctx, span := t.handle.Begin(ctx, "count_online")
	defer span.Finish(&err)
	return t.count(ctx)
}

// Count returns how many players are in a room. Its cost hardly grows with their number.
func (t *Tracker) Count(ctx context.Context, room string) (_ int64, err error) {
	ctx, span := t.handle.Begin(ctx, "count")
	defer span.Finish(&err)
	if err := checkRoom(room); err != nil {
		return 0, err
	}
	from, to := memberRange(room, "")
	return t.count(ctx, from, to)
}

func (t *Tracker) count(ctx context.Context, args ...string) (total int64, _ error) {
	results, err := t.askShards(ctx, countScript, args...)
	for _, result := range results {
		total += result.Reply.Int
	}
	return total, err
}

// Members returns up to limit of a room's players, at most 1,000, in the byte order of
// their IDs. Pass an empty after for the first page, and a page's last ID for the next; a
// page shorter than limit is the last. Whoever stays in the room throughout is listed once.
//
// Membership is for showing, and must not decide permissions.
func (t *Tracker) Members(ctx context.Context, room, after string, limit int) (_ []string, err error) {
	ctx, span := t.handle.Begin(ctx, "members")
	defer span.Finish(&err)
	err = cmp.Or(checkRoom(room), errs.CheckSize("the player's ID", after, maxText), errs.CheckRange("the limit", limit, 1, maxPage))
	if err != nil {
		return nil, err
	}
	from, to := memberRange(room, after)
	results, err := t.askShards(ctx, membersScript, from, to, strconv.Itoa(limit))
	if err != nil {
		return nil, err
	}
	var players []string
	for _, result := range results {
		for _, member := range result.Reply.Items {
			_, player, _ := strings.Cut(member.Text, " ")
			players = append(players, player)
		}
	}
	slices.Sort(players)
	return slices.Clone(players[:min(limit, len(players))]), nil
}

// memberRange returns the lexical range of the members "<room> <player>" that come after
// a player. The byte that follows a space is "!".
func memberRange(room, after string) (from, to string) {
	room = escape(room)
	return "(" + room + " " + after, "(" + room + "!"
}

// askShards returns every shard's answer.
func (t *Tracker) askShards(ctx context.Context, script *lua.Script, args ...string) ([]transport.Result, error) {
	requests := make([]transport.Request, shardCount)
	for i, s := range t.shards {
		requests[i] = s.read(script, args...)
	}
	results := t.doAll(ctx, requests)
	if err := firstError(results); err != nil {
		return nil, err
	}
	return results, nil
}
