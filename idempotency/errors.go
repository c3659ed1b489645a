package idempotency

import (
	"context"
	"errors"
	"fmt"

	"github.com/redrally/redrally/internal/kit/errs"
)

var (
	// ErrInFlight means that another call is running the function for this key. Repeat
	// the call a little later.
	ErrInFlight = errors.New("a request with this key is in progress")

	// ErrMismatch means that the key has been used with another Fingerprint.
	ErrMismatch = errors.New("the key was used for a different request")

	// ErrNotStored comes with a good answer, which Redis has not confirmed. The Store goes
	// on trying to store it until the Client is closed; if another call gets there first,
	// the function runs again. The error also matches [redrally.ErrOutcomeUnknown], and
	// never [redrally.ErrUnavailable].
	ErrNotStored = errors.New("the function ran, but its answer may not be stored")

	// ErrUnstorable means that the function succeeded with an answer that cannot be kept:
	// it is over Config.MaxAnswerSize, or would not decode as it was. The call that ran the
	// function gets the answer with this error. Repeats get the error alone, and run
	// nothing. It also matches [redrally.ErrInvalid].
	ErrUnstorable = errors.New("the function ran, but its answer cannot be kept")
)

// The causes with which a function's context ends.
var (
	errLeaseLost  = errors.New("the lease on the request was lost")
	errRunTimeout = errs.Mark(context.DeadlineExceeded, errors.New("the function passed Config.RunTimeout"))
)

// notStored keeps only the text of cause, whose class would promise that a repeat is safe.
func notStored(cause error) error {
	err := errs.Mark(errs.ErrOutcomeUnknown, fmt.Errorf("%w: %s", ErrNotStored, cause.Error()))
	for _, class := range []error{errs.ErrNotReplicated, errs.ErrClosed} {
		if errors.Is(cause, class) {
			err = errs.Mark(class, err)
		}
	}
	return err
}

func unstorable(reason string) error { return errs.Invalidf("%w: %s", ErrUnstorable, reason) }
