package leaderboard

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

var (
	beginScript  = script("rebuild_begin")
	renewScript  = script("rebuild_renew")
	switchScript = script("rebuild_switch")
	cancelScript = script("rebuild_cancel")
)

const (
	// rebuildLease is how long a killed rebuild keeps the next one from starting.
	rebuildLease = 15 * time.Second
	renewEvery   = rebuildLease / 5
)

// Source is the record from which a board is rebuilt. Its functions are called one
// after another, once live results are being captured. They must read everything
// that was committed before they were called, so not from a lagging replica.
type Source struct {
	// Matches yields the matches with At >= since, in any order. It is required. Each
	// needs its At, and in ModeSum the ID that it is submitted with. Matches before
	// since, or outside a season, are skipped.
	Matches func(ctx context.Context, since time.Time) iter.Seq2[Match, error]

	// Totals spares an old board the replay of every match. It yields each player's
	// standing from the matches with At < before, which for a season means that
	// season's matches. Matches is then asked only for the rest, about one DedupWindow
	// of them. It relies on live matches being submitted with their At. In ModeSum a
	// second Total for a player is taken for a repeat, and is not added.
	Totals func(ctx context.Context, before time.Time) iter.Seq2[Total, error]

	// Banned yields players to ban, besides those whom the board has banned already.
	Banned func(ctx context.Context) iter.Seq2[string, error]

	// OnProgress is called after each batch has been loaded.
	OnProgress func(Progress)
}

// Total is one player's standing at a cutoff: the sum, or the best or latest result.
type Total struct {
	Result
	At time.Time // the player's time by the rule of the board's [Mode]; required
}

// Progress counts what a rebuild has loaded so far.
type Progress struct {
	Bans, Totals, Matches int64
}

// Rebuild makes the board anew from src while submissions and reads go on. Readers
// see the old board, then the new one, and never part of one. A match that is in the
// source, is submitted meanwhile, or both, counts once, also if it is submitted again
// later. Until the switch Redis holds both boards.
//
// Bans and a seal are kept. Corrections and removals that were made only in Redis
// are not.
//
// If it fails, is cancelled or its process dies, the old board stays as it was. A
// second rebuild at the same time is refused with [ErrRebuilding], for up to 15
// seconds after the first was killed. After [redrally.ErrUnavailable] the switch may
// or may not have happened. While the process is overloaded it waits, until ctx ends.
// For a season that has been removed the error is [ErrNoBoard].
func (b *Board) Rebuild(ctx context.Context, src Source) (err error) {
	ctx, span := b.h.Begin(ctx, "rebuild")
	defer span.Finish(&err)
	if src.Matches == nil {
		return errs.Invalidf("Source.Matches is nil")
	}

	owner := keys.NewToken()
	switched := false // err would not tell of a source that calls runtime.Goexit
	defer func() {
		if !switched {
			// If this fails too, the first call after the lease has run out does the same.
			_, _ = b.h.CleanUp(ctx, b.request(transport.Repeatable, cancelScript, owner))
		}
	}()
	begin := b.request(transport.Repeatable, beginScript, owner, lua.Millis(rebuildLease), lua.Flag(src.Totals != nil))
	r := b.persist(ctx, begin).List()
	id, cutoff := r.Text(), time.Unix(r.Int(), 0).UTC()
	if err := r.Err(); err != nil {
		return err
	}

	open, stopWatching := b.h.WhileOpen(ctx)
	defer stopWatching()
	leased, stopRenewing := b.lease(id).Hold(open)
	defer stopRenewing()
	l := &loader{board: b, id: id, source: src}
	err = run.Call(func() error { return l.load(leased, cutoff) })
	// A source may answer the end of its context by stopping early, without an error.
	if err = cmp.Or(ctx.Err(), context.Cause(leased), err); err != nil {
		return err
	}
	// The switch ends the lease, and so must not be cut short by its end.
	err = b.persist(ctx, b.replicated(b.request(transport.Repeatable, switchScript, id, lua.Int(l.batches)))).Err()
	switched = err == nil
	return err
}

func (b *Board) lease(id string) run.Lease {
	renew := b.request(transport.Repeatable, renewScript, id, lua.Millis(rebuildLease)).Urgent()
	return run.Lease{
		Every: renewEvery,
		Renew: func(ctx context.Context) error { return b.read(b.h.Do(ctx, renew)).Err() },
		Lost:  func(err error) bool { return errors.Is(err, ErrInterrupted) },
	}
}
