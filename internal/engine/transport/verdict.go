package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// Failures of the transport's own making, which no retry can mend.
var (
	errOwn = errors.New("ended by the transport")

	errTimedOut     = errs.Mark(errOwn, errors.New("no reply within Config.Timeout"))
	errTimedOutBusy = fmt.Errorf("%w: %w", errTimedOut, errs.ErrOwnLoad)
	errClosedSent   = errs.Mark(errOwn, errs.ErrClosed)
	errClosedUnsent = wire.NotSent(errClosedSent)
	errWithdrawn    = wire.NotSent(errs.Mark(errOwn, errors.New("not sent within Config.Timeout")))
	errOverloaded   = wire.NotSent(errs.Mark(errOwn, errs.ErrOverloaded))

	// errAnswered marks a failure that is Redis's last word, though no error reply.
	errAnswered = errors.New("answered")
)

// The replies by which a server refuses a request for a moment, and until someone acts.
var (
	passing = []string{"MOVED", "ASK", "LOADING", "BUSY", "READONLY", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED"}
	lasting = []string{"OOM", "MISCONF", "NOAUTH", "WRONGPASS"}
)

type verdict uint8

const (
	answered verdict = iota // the error is Redis's last word
	retry
	abandon // an outage that another attempt must not or cannot mend
)

// judge decides what follows a failed attempt, and prepares c for it.
func (t *Transport) judge(c *call) verdict {
	code, _ := wire.Reason(c.Err)
	c.uncertain = false
	switch code {
	case "":
		if errors.Is(c.Err, errAnswered) {
			return answered
		}
		c.uncertain = !errors.Is(c.Err, wire.ErrNotSent)
		c.mayHaveRun = c.mayHaveRun || c.uncertain
		if errors.Is(c.Err, errOwn) || errors.Is(c.Err, errs.ErrOverloaded) || c.uncertain && c.kind == Once {
			return abandon
		}
		return retry
	case "NOSCRIPT":
		c.load = true
		return retry
	case "CROSSSLOT":
		if c.group != nil && !c.alone {
			t.slotted.Store(true)
			c.alone = true
			return retry
		}
	case "TRYAGAIN":
		// While a slot migrates, a neighbour's missing key is enough to cause this.
		c.alone = true
		return retry
	}
	switch {
	case slices.Contains(passing, code):
		return retry
	case slices.Contains(lasting, code):
		return abandon
	}
	switch text := c.Err.Error(); {
	case strings.HasPrefix(text, "max number of clients"):
		return retry
	case strings.Contains(text, "WRONGTYPE"): // some servers prefix errors from scripts
		c.Err = errs.Unreadablef("a key near %q holds another type of value: %w", c.key, c.Err)
	}
	return answered
}

// lacksScript reports whether the last attempt failed only for want of the source. That
// is how an outage ends when another node takes over, so it earns one attempt more.
func (c *call) lacksScript() bool {
	code, _ := wire.Reason(c.Err)
	return code == "NOSCRIPT"
}

// unsentAfter returns the failure of a call that is not sent because another failed with err.
func unsentAfter(err error) error {
	switch {
	case errors.Is(err, errs.ErrOverloaded):
		return errOverloaded
	case errors.Is(err, errs.ErrClosed):
		return errClosedUnsent
	default:
		return errWithdrawn
	}
}

// giveUp turns the last attempt's failure into the caller's error.
func (c *call) giveUp(ctx context.Context) {
	cause := c.Err
	if errors.Is(cause, context.DeadlineExceeded) || errors.Is(cause, context.Canceled) {
		// That context was the transport's, and must not pass for the caller's.
		cause = errTimedOut
	}
	if errors.Is(cause, errTimedOut) && c.lane != nil && c.lane.overloaded() {
		cause = errTimedOutBusy
	}
	unknown := c.uncertain && c.kind == Once
	switch ended := ctx.Err(); {
	case ended != nil && unknown:
		c.Err = fmt.Errorf("%w: %w", errs.ErrOutcomeUnknown, ended)
	case ended != nil:
		c.Err = ended
	case unknown:
		c.Err = fmt.Errorf("%w: %w", errs.ErrOutcomeUnknown, cause)
	case errors.Is(cause, errs.ErrOverloaded) && !c.mayHaveRun:
		c.Err = errs.ErrOverloaded
	case errors.Is(cause, errs.ErrOverloaded): // which would promise that it was not sent
		c.Err = fmt.Errorf("%w: %w", errs.ErrUnavailable, errTimedOutBusy)
	default:
		c.Err = fmt.Errorf("%w: %w", errs.ErrUnavailable, cause)
	}
}
