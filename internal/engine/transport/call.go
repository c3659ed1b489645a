package transport

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
)

// call is a Request on its way.
type call struct {
	Request
	Result
	caller *caller

	load       bool // send the script's source
	alone      bool // do not merge
	uncertain  bool // the last attempt may have run
	mayHaveRun bool // some attempt may have

	// The rest describes one attempt. The lane's mutex guards it until settled is set.
	lane     *lane
	cost     int
	queuedAt time.Time
	waited   time.Duration // in the queue
	stage    stage
	outcome  Result
	settled  atomic.Bool

	// Only the sender uses these.
	command int // index in the batch's commands
	part    int // index in a merged reply
}

type stage uint8

const (
	queued stage = iota
	withdrawn
	sent
)

// settle ends c's attempt. Whoever took c off its lane calls it, once.
func (c *call) settle(outcome Result) {
	c.outcome = outcome
	c.settled.Store(true)
	c.caller.countDown()
}

// patience returns how long after now c's caller will wait for it, up to timeout.
func (c *call) patience(now time.Time, timeout time.Duration) time.Duration {
	if c.caller.deadline.IsZero() {
		return timeout
	}
	return min(c.caller.deadline.Sub(now), timeout)
}

// collect sets the result of c's attempt, which it ends if nothing else has.
func (c *call) collect() (waited time.Duration) {
	if !c.settled.Load() {
		unsent, waited := c.lane.withdraw(c)
		switch {
		case c.settled.Load(): // a reply is worth more than a cancellation that came with it
		case unsent:
			c.Result = Result{Err: errWithdrawn}
			return waited
		default:
			c.Result = Result{Err: errTimedOut}
			return waited
		}
	}
	c.Result = c.outcome
	return c.waited
}

// caller is one Do or DoAll.
type caller struct {
	ctx       context.Context //nolint:containedctx // its values reach the client's hooks
	deadline  time.Time       // of ctx, or zero
	unsettled atomic.Int32
	done      run.Signal // is raised when unsettled reaches zero
	// admitted holds each lane's answer to the caller's first request, which stands for
	// the rest: half of an operation is wasted work. Only the caller's goroutine uses it.
	admitted []admission
	first    [1]admission // spares most callers an allocation
}

type admission struct {
	lane     *lane
	admitted bool
}

// begin prepares c, which must be passed to end.
func (t *Transport) begin(ctx context.Context, c *caller) {
	c.ctx, c.admitted = ctx, c.first[:0]
	c.deadline, _ = ctx.Deadline()
	if c.done, _ = t.signals.Get().(run.Signal); c.done == nil {
		c.done = run.NewSignal()
	}
}

// end lets another caller have c's signal, though a call that c has left may still raise it.
func (t *Transport) end(c *caller) { t.signals.Put(c.done) }

// admit returns l's first answer to this caller, which is hasRoom if there was none.
func (c *caller) admit(l *lane, hasRoom bool) bool {
	for _, a := range c.admitted {
		if a.lane == l {
			return a.admitted
		}
	}
	c.admitted = append(c.admitted, admission{l, hasRoom})
	return hasRoom
}

func (c *caller) countDown() {
	if c.unsettled.Add(-1) == 0 {
		c.done.Raise()
	}
}

// wait returns when every call is settled, or ctx ends.
func (c *caller) wait(ctx context.Context) {
	ended := ctx.Done()
	for c.unsettled.Load() > 0 { // done may have been raised for an earlier call
		if ended == nil {
			<-c.done
			continue
		}
		select {
		case <-c.done:
		case <-ended:
			return
		}
	}
}
