package presence

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

// usualID is the length of a player's ID that a page's size is estimated by.
const usualID = 36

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
	for _, result := range t.askShards(ctx, countScript, 0, args...) {
		r := lua.Read(result.Reply, result.Err)
		if total += r.Int(); r.Err() != nil {
			return 0, r.Err()
		}
	}
	return total, nil
}

// Members returns up to limit of a room's players, at most 1,000, in the byte order of
// their IDs. Pass an empty after for the first page, and a page's last ID for the next; a
// page shorter than limit is the last. Whoever stays in the room throughout is listed once.
//
// Membership is for showing, and must not decide permissions.
func (t *Tracker) Members(ctx context.Context, room, after string, limit int) (_ []string, err error) {
	ctx, span := t.handle.Begin(ctx, "members")
	defer span.Finish(&err)
	err = cmp.Or(checkRoom(room), errs.CheckSize("the player's ID", after, maxText), errs.CheckRange("the limit", limit, 0, maxPage))
	if err != nil || limit == 0 {
		return nil, err
	}
	from, to := memberRange(room, after)
	var players []string
	for _, result := range t.askShards(ctx, membersScript, limit*(len(to)+usualID), from, to, lua.Int(limit)) {
		r := lua.Read(result.Reply, result.Err)
		for _, member := range r.Texts() {
			_, player, _ := strings.Cut(member, " ")
			players = append(players, player)
		}
		if err := r.Err(); err != nil {
			return nil, err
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

// askShards returns every shard's answer, each of which may have so many bytes.
func (t *Tracker) askShards(ctx context.Context, script *lua.Script, bytes int, args ...string) []transport.Result {
	requests := make([]transport.Request, shardCount)
	for i, s := range t.shards {
		requests[i] = s.read(script, args...).Expect(bytes)
	}
	return t.doAll(ctx, requests)
}
