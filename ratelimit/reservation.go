package ratelimit

import (
	"cmp"
	"context"

	"github.com/maypok86/otter/v2"

	"github.com/redrally/redrally/internal/kit/run"
)

// maxUndoRecords bounds the cancelled reservations that a limiter remembers.
const maxUndoRecords = 10_000

// reservation is a charge for a slot in the future. It can be undone only while it is the
// key's latest: otherwise the next caller would share the slot of one who is behind it.
type reservation struct {
	// before and after name the keys and their states on either side of the charge, so
	// one reservation's before is the after of the one ahead of it.
	before, after string
	// undo restores before if the state is still after, and reports whether it was.
	undo func(context.Context) (bool, error)
}

// undoRecords is where cancelled reservations that are neighbours find each other, by the
// state between them. A record is the one ahead, which could not be undone yet, or nil if
// the one behind has been.
type undoRecords = otter.Cache[string, *reservation]

func newUndoRecords() *undoRecords {
	return otter.Must(&otter.Options[string, *reservation]{MaximumSize: maxUndoRecords})
}

// cancel gives back the slot of a waiter that has left, and then those of this process's
// waiters ahead of it that left earlier. A request that fails is not repeated.
func (l *Limiter) cancel(r *reservation) {
	if r == nil {
		return
	}
	records := l.undoRecords()
	run.Briefly(l.handle.Go, func(ctx context.Context) {
		for r != nil {
			switch undone, err := r.undo(ctx); {
			case err != nil:
				return
			case undone:
				r = exchange(records, r.before, nil)
			default:
				r = exchange(records, r.after, r)
			}
		}
	})
}

// exchange stores a record, unless its counterpart is there. It then removes that, and
// returns the reservation that can now be undone.
func exchange(records *undoRecords, state string, ours *reservation) (next *reservation) {
	records.Compute(state, func(theirs *reservation, found bool) (*reservation, otter.ComputeOp) {
		if !found || (ours == nil) == (theirs == nil) {
			return ours, otter.WriteOp
		}
		next = cmp.Or(ours, theirs)
		return nil, otter.InvalidateOp
	})
	return next
}
