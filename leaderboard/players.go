package leaderboard

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
)

var (
	playersScript = script("players")
	rankForScript = script("rank_for")
)

const (
	maxFriends    = 10_000
	friendsPerRun = 250
)

// Get returns a player's entry, or [ErrNotFound].
func (b *Board) Get(ctx context.Context, player string) (_ Entry, err error) {
	ctx, span := b.h.Begin(ctx, "get")
	defer span.Finish(&err)
	entry, _, err := b.get(ctx, player)
	span.Status = missStatus(err)
	return entry, err
}

// Percentile returns the percentage of the board that ranks no higher than the
// player: 100 for the leader, and 1 for the last of a hundred. The error may be
// [ErrNotFound].
func (b *Board) Percentile(ctx context.Context, player string) (_ float64, err error) {
	ctx, span := b.h.Begin(ctx, "percentile")
	defer span.Finish(&err)
	entry, count, err := b.get(ctx, player)
	if span.Status = missStatus(err); err != nil {
		return 0, err
	}
	return 100 * float64(count-entry.Rank+1) / float64(count), nil
}

func (b *Board) get(ctx context.Context, player string) (entry Entry, count int64, err error) {
	if err := checkPlayer(player); err != nil {
		return Entry{}, 0, err
	}
	r := b.eval(ctx, playersScript, player).List()
	count, rank, record := r.Int(), r.Int(), r.Text()
	switch {
	case r.Err() != nil:
		return Entry{}, 0, r.Err()
	case rank == 0:
		return Entry{}, 0, fmt.Errorf("%q: %w", player, ErrNotFound)
	}
	entry, err = b.parseRecord(player, rank, record)
	return entry, count, err
}

// Count returns the number of players on the board.
func (b *Board) Count(ctx context.Context) (_ int64, err error) {
	ctx, span := b.h.Begin(ctx, "count")
	defer span.Finish(&err)
	r := b.eval(ctx, playersScript).List()
	return r.Int(), r.Err()
}

// RankFor returns the rank that a player who is not on the board would get by
// achieving this score and tiebreak now. It writes nothing.
func (b *Board) RankFor(ctx context.Context, score float64, tiebreak int64) (_ int64, err error) {
	ctx, span := b.h.Begin(ctx, "rank_for")
	defer span.Finish(&err)
	if math.IsNaN(score) || math.IsInf(score, 0) {
		return 0, errs.Invalidf("the score is %v", score)
	}
	r := b.eval(ctx, rankForScript, formatScore(score), b.tiebreak(tiebreak))
	return r.Int(), r.Err()
}

// Friend is an entry that is also ranked within a list of players.
type Friend struct {
	Entry       // Rank is that on the whole board
	Place int64 // the rank among the listed players, numbered by the same Ties
}

// Friends returns those of up to 10,000 players who are on the board, best first.
// Each 250 are read at one moment.
func (b *Board) Friends(ctx context.Context, players ...string) (_ []Friend, err error) {
	ctx, span := b.h.Begin(ctx, "friends")
	defer span.Finish(&err)
	if len(players) > maxFriends {
		return nil, errs.Invalidf("%d players were listed; the limit is %d", len(players), maxFriends)
	}
	for _, player := range players {
		if err := checkPlayer(player); err != nil {
			return nil, err
		}
	}
	players = slices.Compact(slices.Sorted(slices.Values(players)))

	var requests []transport.Request
	for chunk := range slices.Chunk(players, friendsPerRun) {
		requests = append(requests, b.request(transport.Repeatable, playersScript, chunk...).Expect(b.replyBytes(len(chunk))))
	}
	friends := make([]Friend, 0, len(players))
	for i, result := range b.h.DoAll(ctx, requests) {
		r := b.read(result.Reply, result.Err).List()
		r.Int() // the board's size
		for _, player := range players[i*friendsPerRun : min((i+1)*friendsPerRun, len(players))] {
			if rank, record := r.Int(), r.Text(); rank > 0 {
				entry, err := b.parseRecord(player, rank, record)
				if err != nil {
					return nil, cmp.Or(r.Err(), err)
				}
				friends = append(friends, Friend{Entry: entry})
			}
		}
		if err := r.Err(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(friends, func(x, y Friend) int { return b.compare(x.Entry, y.Entry) })
	for i := range friends {
		if friends[i].Place = int64(i + 1); i > 0 && b.sharesRank(friends[i-1].Entry, friends[i].Entry) {
			friends[i].Place = friends[i-1].Place
		}
	}
	return friends, nil
}

// compare is the board's order.
func (b *Board) compare(x, y Entry) int {
	return cmp.Or(
		directed(b.cfg.Order, x.Score, y.Score),
		directed(b.cfg.TiebreakOrder, x.Tiebreak, y.Tiebreak),
		x.AchievedAt.Compare(y.AchievedAt),
		cmp.Compare(x.Player, y.Player),
	)
}

func directed[T cmp.Ordered](order Order, x, y T) int {
	if order == Descending {
		return cmp.Compare(y, x)
	}
	return cmp.Compare(x, y)
}

func (b *Board) sharesRank(x, y Entry) bool {
	return b.cfg.Ties == TiesShared && x.Score == y.Score && x.Tiebreak == y.Tiebreak
}
