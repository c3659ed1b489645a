package transport

import (
	"context"
	"sync/atomic"
	"time"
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
	unsettled atomic.Int32
	done      chan struct{} // is sent to when unsettled reaches zero
	// admitted holds each lane's answer to the caller's first request, which stands for
	// the rest: half of an operation is wasted work. Only the caller's goroutine uses it.
	admitted []admission
	first    [1]admission // spares most callers an allocation
}

type admission struct {
	lane     *lane
	admitted bool
}

func newCaller(ctx context.Context) *caller {
	c := &caller{ctx: ctx, done: make(chan struct{}, 1)}
	c.admitted = c.first[:0]
	return c
}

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
		select {
		case c.done <- struct{}{}:
		default:
		}
	}
}

// wait returns when every call is settled, or ctx ends.
func (c *caller) wait(ctx context.Context) {
	ended := ctx.Done()
	for c.unsettled.Load() > 0 { // done may hold the signal of an earlier attempt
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

// QueueTime adds up how long the requests that are made under one context wait to be sent.
type QueueTime struct {
	context.Context //nolint:containedctx // it is that context
	total           atomic.Int64
}

type queueTimeKey struct{}

// WithQueueTime returns a context that starts a new sum.
func WithQueueTime(ctx context.Context) *QueueTime { return &QueueTime{Context: ctx} }

// Value implements [context.Context].
func (q *QueueTime) Value(key any) any {
	if key == (queueTimeKey{}) {
		return q
	}
	return q.Context.Value(key)
}

// Total returns the sum so far. Requests that waited together count once.
func (q *QueueTime) Total() time.Duration { return time.Duration(q.total.Load()) }

func addQueueTime(ctx context.Context, waited time.Duration) {
	if q, ok := ctx.Value(queueTimeKey{}).(*QueueTime); ok {
		q.total.Add(int64(waited))
	}
}
