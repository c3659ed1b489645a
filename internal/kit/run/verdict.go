package run

import (
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// Kind is what should become of a piece of work.
type Kind int

// The kinds.
const (
	Done   Kind = iota // it succeeded
	Retry              // try again, at the cost of an attempt
	Wait               // something it needs is down: try again, at no cost
	GiveUp             // no attempt can succeed
)

// Verdict is the meaning of a handler's error. The stream and outbox packages export
// [Permanent], [Outage] and [RetryAfter], and each understands the other's.
type Verdict struct {
	Kind Kind

	// Delay replaces the backoff of a Retry or a Wait if HasDelay is set. It is
	// never negative.
	Delay    time.Duration
	HasDelay bool
}

// Permanent marks err as a failure that no retry can mend. It passes nil through.
func Permanent(err error) error { return mark(err, Verdict{Kind: GiveUp}) }

// Outage marks err as the fault of a dependency, not of the work. It passes nil through.
func Outage(err error) error { return mark(err, Verdict{Kind: Wait}) }

// RetryAfter asks for the next try to come after d. It passes nil through.
func RetryAfter(err error, d time.Duration) error {
	return mark(err, Verdict{Kind: Retry, Delay: max(d, 0), HasDelay: true})
}

// Judge classifies a handler's error. An unmarked error is a Wait if it matches
// ErrUnavailable or ErrOutcomeUnknown, and otherwise a Retry. Judge several marks the
// outermost wins, except that a delay and an outage combine in either order.
func Judge(err error) Verdict {
	if err == nil {
		return Verdict{Kind: Done}
	}
	m, ok := errors.AsType[*markedError](err)
	if !ok {
		if errs.IsOutage(err) {
			return Verdict{Kind: Wait}
		}
		return Verdict{Kind: Retry}
	}
	outer, inner := m.verdict, Judge(m.err)
	switch {
	case outer.Kind == Retry && inner.Kind == Wait:
		outer.Kind = Wait
	case outer.Kind == Wait:
		outer.Delay, outer.HasDelay = inner.Delay, inner.HasDelay
	}
	return outer
}

func mark(err error, v Verdict) error {
	if err == nil {
		return nil
	}
	return &markedError{err: err, verdict: v}
}

type markedError struct {
	err     error
	verdict Verdict
}

func (m *markedError) Error() string { return m.err.Error() }
func (m *markedError) Unwrap() error { return m.err }
