package transport

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// Failures of the transport's own making, which no retry can mend.
var (
	errOwn = errors.New("ended by the transport")

	errTimedOut     = errs.Mark(errOwn, errors.New("no reply within Config.Timeout"))
	errClosedSent   = errs.Mark(errOwn, errs.ErrClosed)
	errClosedUnsent = wire.NotSent(errClosedSent)
	errWithdrawn    = wire.NotSent(errs.Mark(errOwn, errors.New("not sent within Config.Timeout")))
	errQueueFull    = wire.NotSent(errs.Mark(errOwn, fmt.Errorf("%d calls are waiting already", maxWaiting)))
)

// call is a Request on its way.
type call struct {
	Request
	Result

	load      bool // send the script's source
	alone     bool // do not merge
	uncertain bool // the last attempt may have run

	batch     *batch
	withdrawn bool // guarded by the lane's mutex
	// Set by the sender, and read only after the batch has been answered.
	command int // index in the batch's commands
	part    int // index in a merged reply
}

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
		c.uncertain = !errors.Is(c.Err, wire.ErrNotSent)
		if errors.Is(c.Err, errOwn) || c.uncertain && c.kind == Once {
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
	case "MOVED", "ASK", "LOADING", "BUSY", "READONLY", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED":
		return retry
	case "OOM", "MISCONF", "NOAUTH", "WRONGPASS":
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

// giveUp turns the last attempt's failure into the caller's error.
func (c *call) giveUp(ctx context.Context) {
	cause := c.Err
	if errors.Is(cause, context.DeadlineExceeded) || errors.Is(cause, context.Canceled) {
		// That context was the transport's, and must not pass for the caller's.
		cause = errTimedOut
	}
	unknown := c.uncertain && c.kind == Once
	switch ended := ctx.Err(); {
	case ended != nil && unknown:
		c.Err = fmt.Errorf("%w: %w", errs.ErrOutcomeUnknown, ended)
	case ended != nil:
		c.Err = ended
	case unknown:
		c.Err = fmt.Errorf("%w: %w", errs.ErrOutcomeUnknown, cause)
	default:
		c.Err = fmt.Errorf("%w: %w", errs.ErrUnavailable, cause)
	}
}
