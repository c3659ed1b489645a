package leaderboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redrally/redrally/internal/engine/transport"
)

var moderateScript = script("moderate")

// Remove erases a player's entry, also from a sealed board. The player can return with
// a new result, and returns with a rebuild unless the source has been changed too.
//
// It is no error if there is no entry, so that the call can be repeated. To catch a
// misspelt player, call [Board.Get] first. During a rebuild the error is [ErrRebuilding],
// and for a season that has been removed [ErrNoBoard].
func (b *Board) Remove(ctx context.Context, player string) error {
	return b.moderate(ctx, "remove", player)
}

// Ban takes a player out of the ranking and has their results ignored, while the
// rest of their matches count. The player need not be on the board. A ban outlasts
// rebuilds, but not a loss of the board: see [Source.Banned]. For a season that has
// been removed the error is [ErrNoBoard].
func (b *Board) Ban(ctx context.Context, player string) error {
	return b.moderate(ctx, "ban", player)
}

// Unban lifts a ban. The player gets back the standing from before it or, if the
// board has been rebuilt since, what the source had for them.
//
// It is no error if there is no ban, so that the call can be repeated. To catch a misspelt
// player, call [Board.Get] afterwards: it finds one who has a standing. During a rebuild the
// error is [ErrRebuilding], and for a season that has been removed [ErrNoBoard].
func (b *Board) Unban(ctx context.Context, player string) error {
	return b.moderate(ctx, "unban", player)
}

func (b *Board) moderate(ctx context.Context, action, player string) (err error) {
	ctx, span := b.h.Begin(ctx, action)
	defer span.Finish(&err)
	if err := checkPlayer(player); err != nil {
		return err
	}
	return b.commit(ctx, b.request(transport.Once, moderateScript, action, player)).Err()
}

// Correct replaces a player's score and tiebreak, keeping the entry's time and
// metadata, and returns the new entry. The error may be [ErrNotFound], or
// [ErrRebuilding].
//
// A correction made only here does not survive a rebuild, and on a ModeBest board
// not a repeat of the better result either. Correct the source first.
func (b *Board) Correct(ctx context.Context, player string, score float64, tiebreak int64) (_ Entry, err error) {
	ctx, span := b.h.Begin(ctx, "correct")
	defer span.Finish(&err)
	if err := cmp.Or(checkPlayer(player), b.checkScore(player, score, tiebreak)); err != nil {
		return Entry{}, err
	}
	r := b.commit(ctx, b.request(transport.Once, moderateScript, "correct", player, formatScore(score), b.tiebreak(tiebreak))).List()
	rank, record := r.Int(), r.Text()
	if err = r.Err(); errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%q: %w", player, err)
	}
	if err != nil {
		return Entry{}, err
	}
	return b.parseRecord(player, rank, record)
}
