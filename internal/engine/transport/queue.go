package transport

import (
	"slices"
	"time"
)

// maxWaiting bounds the calls in one lane's queue, whatever is known of its node.
const maxWaiting = 1 << 17

// add queues c, or returns why it does not.
func (l *lane) add(c *call, cost int, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed():
		return errClosedUnsent
	case len(l.queue) >= maxWaiting:
		return l.refusal(now)
	case !l.urgent && !c.caller.admit(l, l.hasRoom(c, now)):
		l.lastRefusal = now
		return errOverloaded
	}
	c.lane, c.cost, c.queuedAt, c.waited, c.stage = l, cost, now, 0, queued
	if len(l.queue) == cap(l.queue) {
		l.queue = slices.Grow(l.queue, l.lastSize)
	}
	l.queue = append(l.queue, c)
	l.queuedCost += cost
	l.wakeBy(now.Add(l.timeout()))
	l.dispatch(now)
	return nil
}

// The shares of the timeout that a backlog may take to clear. Calls are admitted well within
// goodShare, since Redis may turn out slower than it was measured.
const (
	goodShare  = 0.5
	burstShare = 0.4
	floodShare = 0.2
)

// hasRoom reports whether c can be answered in good time. Once a burst's share has proved too
// little, the calls are a flood.
func (l *lane) hasRoom(c *call, now time.Time) bool {
	switch backlog := l.queuedCost + l.flightCost; {
	case l.drain.rate == 0:
		return true
	case l.drain.clears(backlog, l.allowance(floodShare)):
	case l.drain.flooded:
		l.cutBack(goodShare, now)
		return false
	case !l.drain.clears(backlog, l.allowance(burstShare)):
		l.drain.flooded = true
		l.cutBack(burstShare, now)
		return false
	}
	return l.drain.clears(l.queuedCost+l.flightCost, c.patience(now, l.timeout())*3/4)
}

// allowance is the round trip and a share of the timeout.
func (l *lane) allowance(share float64) time.Duration {
	return min(l.window.base+time.Duration(share*float64(l.timeout())), l.timeout()*3/4)
}

// refusal tells the process's own queue from a node that has stopped answering.
func (l *lane) refusal(now time.Time) error {
	if l.answering(now) {
		return errOverloaded
	}
	return errWithdrawn
}

func (l *lane) answering(now time.Time) bool { return now.Sub(l.lastAnswer) < l.timeout()/2 }

// overloaded reports whether the lane has lately refused calls though its node is answering.
func (l *lane) overloaded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	return now.Sub(l.lastRefusal) < l.timeout() && l.answering(now)
}

// withdraw keeps c from being sent, unless it is too late for that.
func (l *lane) withdraw(c *call) (unsent bool, waited time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.stage == sent || c.settled.Load() {
		return false, c.waited
	}
	c.stage = withdrawn
	l.queuedCost -= c.cost
	c.caller.countDown()
	return true, time.Since(c.queuedAt)
}

// fill moves calls from the head of the queue to b.
func (l *lane) fill(b *batch) {
	// A latecomer would inherit a deadline that is mostly used up.
	first, limit, n := l.queue[0], l.batchLimit(b.sentAt), 0
	latest := first.queuedAt.Add(l.timeout() / 16)
	var patience time.Duration
	for ; n < min(len(l.queue), l.halfOfCallers()) && b.cost < limit; n++ {
		c := l.queue[n]
		if c.queuedAt.After(latest) || l.replicas > 0 && l.node.mixed && slot(c.key) != slot(first.key) {
			break
		}
		if c.stage == withdrawn {
			continue
		}
		l.queuedCost -= c.cost
		if c.learn != nil {
			c.cost = c.Request.cost() // more may be known by now
		}
		c.stage, c.waited = sent, max(b.sentAt.Sub(c.queuedAt), 0)
		b.cost += c.cost
		b.expected += c.replyCost()
		patience += c.patience(c.queuedAt, l.timeout())
	}
	b.calls = slices.DeleteFunc(l.queue[:n:n], func(c *call) bool { return c.stage == withdrawn })
	l.window.patience += (patience/time.Duration(len(b.calls)) - l.window.patience) / 4
	l.shift(n, b.sentAt)
}

func (l *lane) shift(n int, now time.Time) {
	if l.queue = l.queue[n:]; len(l.queue) == 0 {
		l.queue = nil
	}
	if !l.behind(now) {
		l.drain = drain{}
	}
}

// behind reports whether calls wait, or would if they had not just been refused.
func (l *lane) behind(now time.Time) bool {
	return len(l.queue) > 0 || l.drain.rate > 0 && len(l.inFlight) > 0 && now.Sub(l.lastRefusal) < l.timeout()/16
}

// refuseUntil fails the calls at the head of the queue that were queued no later than cutoff.
func (l *lane) refuseUntil(cutoff, now time.Time) {
	for len(l.queue) > 0 && (l.queue[0].stage == withdrawn || !l.queue[0].queuedAt.After(cutoff)) {
		l.failHead(l.refusal(now), now)
	}
}

// cutBack refuses the newest calls, as it would have had it known the rate when they came.
func (l *lane) cutBack(share float64, now time.Time) {
	for last := len(l.queue) - 1; last > 0 && !l.drain.clears(l.queuedCost+l.flightCost, l.allowance(share)); last-- {
		l.fail(l.queue[last], errOverloaded, now)
		l.queue = slices.Delete(l.queue, last, last+1)
	}
}

func (l *lane) failHead(err error, now time.Time) {
	l.fail(l.queue[0], err, now)
	l.queue[0] = nil
	l.shift(1, now)
}

// fail settles a call that is leaving the queue unsent.
func (l *lane) fail(c *call, err error, now time.Time) {
	if c.stage == queued {
		l.queuedCost -= c.cost
		c.waited = now.Sub(c.queuedAt)
		c.settle(Result{Err: err})
	}
}

// failQueue fails every call that has not been sent.
func (l *lane) failQueue(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for now := time.Now(); len(l.queue) > 0; {
		l.failHead(err, now)
	}
}
