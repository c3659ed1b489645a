package lock

import (
	"errors"
	"fmt"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

var (
	// ErrHeld means that a lock was not granted because others hold it or are ahead
	// in its queue.
	ErrHeld = errors.New("the lock is held")

	// ErrLost means that a lease ended without being released, so that somebody else
	// may hold the lock by now.
	ErrLost = errors.New("the lock was lost")
)

var errNilFunc = errs.Invalidf("the function is nil")

// Why a lock was not granted.
var (
	errNotReentrant = errs.Invalidf("the function that asks for this lock already holds it, and locks are not re-entrant")
	errQueueFull    = fmt.Errorf("%w, and its queue is full", ErrHeld)
	errNoReply      = fmt.Errorf("%w: no reply within Config.Timeout", errs.ErrUnavailable)
	errUnconfirmed  = fmt.Errorf("%w: %w within Config.Timeout", errs.ErrUnavailable, errs.ErrNotReplicated)
	errTooSlow      = fmt.Errorf("%w: leases ran out before they could be used; raise Config.TTL", errs.ErrUnavailable)
)

// Why a lease is over.
var (
	errExpired       = fmt.Errorf("%w: its lease ran out", ErrLost)
	errUnknownHolder = fmt.Errorf("%w: Redis no longer knows this holder", ErrLost)
	errShutDown      = fmt.Errorf("%w: the client was closed", ErrLost)
	errReleased      = errs.Invalidf("the lease has been released")
)

// forKey names the key in an error, and passes nil through.
func forKey(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("key %q: %w", key, err)
}

// finish is span.Finish with this package's own statuses.
func finish(span *pattern.Span, err *error) {
	switch {
	case errors.Is(*err, ErrHeld):
		span.Status = "held"
	case errors.Is(*err, ErrLost):
		span.Status = "lost"
	}
	span.Finish(err)
}
