package leaderboard

import (
	"cmp"
	"context"
	"slices"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/scores"
)

var voidScript = script("void")

// Void takes a match back for good, whether or not it has arrived: it never counts afterwards,
// nor in a rebuild. Pass it as it was submitted, or with only the results to take back. It needs
// the match's ID, works on a sealed board and for banned players, and is safe to repeat.
//
// In ModeSum the results are subtracted if they were counted. A player keeps their entry, with
// its time and metadata, until a rebuild works those out afresh. Once the board has forgotten
// the matches of that time, which is no sooner than a DedupWindow later, Void assumes that the
// match was counted. If it has no At, it then assumes that it was not. Void before a
// [Board.Correct] or [Board.Remove] of the player, or it may subtract what they took away.
//
// In the other modes a player whose standing came from the match leaves the board. Submit the
// player's other matches again to restore the right standing.
//
// While a rebuild with [Source.Totals] runs, a match before its cutoff gets [ErrRebuilding].
// Void moves a board to the present format, as [Board.Upgrade] does.
func (b *Board) Void(ctx context.Context, m Match) (err error) {
	ctx, span := b.h.Begin(ctx, "void")
	defer span.Finish(&err)
	if err := cmp.Or(b.cfg.checkNewFormat("Void"), errs.CheckText("Match.ID", m.ID, scores.MaxID)); err != nil {
		return err
	}
	args, err := b.encodeResults(m)
	if err == nil && b.cfg.Mode == ModeSum {
		args, err = b.encodeResults(negated(m))
	}
	if err != nil {
		return err
	}
	shares := b.split(nil, args)
	requests := make([]transport.Request, len(shares))
	for i, part := range shares {
		s := b.shards[part.shard]
		requests[i] = s.replicated(s.repeatable(voidScript, part.args...))
	}
	for i, reply := range b.write(ctx, promptly, requests) {
		if err := reply.Err(); err != nil {
			return explainMatch(err, m, shares[i])
		}
	}
	return nil
}

func negated(m Match) Match {
	m.Results = slices.Clone(m.Results)
	for i, r := range m.Results {
		m.Results[i].Score, m.Results[i].Tiebreak = -r.Score, -r.Tiebreak
	}
	return m
}
