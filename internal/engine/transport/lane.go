package transport

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

// maxWaiting bounds the calls in one lane's queue, whatever is known of its node.
const maxWaiting = 1 << 17

// class is what the calls of one lane have in common. Each lane has its own queue and its
// own connections, so no class waits behind another.
type class struct {
	urgent   bool
	large    bool
	replicas int // how many each batch waits for
}

// lane queues the calls of one class for one node, and sends them in batches.
//
// A call's time runs from when it is queued, so what cannot be answered in time must be
// refused here: at once if the measured rate foretells that, and otherwise when its turn
// comes too late.
type lane struct {
	class
	node *node

	mu         sync.Mutex
	queue      []*call // oldest first; may hold withdrawn calls
	queuedCost int
	inFlight   []*batch // until the client returns, even if they have expired
	flightCost int
	senders    int // goroutines in send: one for each batch in flight, and any about to take one

	window     window
	drain      drain
	lastSize   int // of the batch sent last
	lastSent   time.Time
	lastAnswer time.Time

	// One timer serves every deadline and the gap between batches. Starting a timer can wake
	// another of the runtime's threads, which a lone caller would pay for on every call.
	timer   *time.Timer
	timerAt time.Time // zero unless it is running
}

func (l *lane) timeout() time.Duration { return l.node.transport.timeout }
func (l *lane) closed() bool           { return l.node.transport.life.Err() != nil }

// add queues c, or returns why it does not.
func (l *lane) add(c *call, cost int, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed():
		return errClosedUnsent
	case len(l.queue) >= maxWaiting:
		return l.refusal(now)
	case !l.urgent && !c.caller.admit(l, l.drain.hasRoom(l.queuedCost+l.flightCost)):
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

// refusal tells the process's own queue from a node that has stopped answering.
func (l *lane) refusal(now time.Time) error {
	if now.Sub(l.lastAnswer) < l.timeout()/2 {
		return errOverloaded
	}
	return errWithdrawn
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

// dispatch starts a sender if the queue needs one.
func (l *lane) dispatch(now time.Time) {
	spare := l.senders > len(l.inFlight)
	if len(l.queue) > 0 && (l.senders < minBatches || !spare && l.maySend(now)) {
		l.senders++
		l.node.transport.senders.start(l)
	}
}

// maySend reports whether the queue's head can go now. If not, the end of a batch or the
// timer will ask again.
func (l *lane) maySend(now time.Time) bool {
	most := l.node.transport.maxBatches
	switch {
	case len(l.inFlight) < minBatches:
		return true
	case l.flightCost >= l.window.limit, int(l.node.inFlight.Load()) >= most:
		return false
	case len(l.queue) >= maxBatchCalls, l.queuedCost >= l.batchLimit():
		return true
	}
	due := l.lastSent.Add(l.window.gap(len(l.inFlight), most))
	if !now.Before(due) {
		return true
	}
	if l.window.latency < 2*minGap {
		// An answer will most likely come first. The timer is only for when none does.
		due = due.Add(20 * minGap)
	}
	l.wakeBy(due)
	return false
}

func (l *lane) batchLimit() int { return min(l.window.limit/minBatches, maxBatchCost) }

// send sends batches for as long as it may. The caller holds one count of l.senders.
func (l *lane) send() {
	for b := l.take(); b != nil; b = l.take() {
		b.send()
	}
}

// take returns the next batch, or gives up the sender's count.
func (l *lane) take() *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastSize > 1 {
		// Callers that were answered a moment ago are about to return with more. Letting
		// them run first fills the batch with no timer; a lone caller never comes here.
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
	var now time.Time
	if len(l.queue) > 0 {
		now = time.Now()
		l.refuseUntil(now.Add(l.window.needed()-l.timeout()), now)
	}
	if len(l.queue) == 0 || !l.maySend(now) {
		l.senders--
		return nil
	}
	first := l.queue[0]
	b := &batch{lane: l, key: first.key, sentAt: now, deadline: first.queuedAt.Add(l.timeout()), over: make(chan struct{})}
	if !l.node.inDoubt.Load() {
		l.fill(b)
	}
	l.inFlight = append(l.inFlight, b)
	l.wakeBy(b.deadline)
	l.node.countSent()
	l.flightCost += b.cost
	b.load = l.flightCost
	l.lastSize, l.lastSent = len(b.calls), now
	if len(b.calls) > 0 {
		l.dispatch(now)
	}
	return b
}

// fill moves calls from the head of the queue to b.
func (l *lane) fill(b *batch) {
	// A latecomer would inherit a deadline that is mostly used up.
	first, limit, n := l.queue[0], l.batchLimit(), 0
	latest := first.queuedAt.Add(l.timeout() / 16)
	for ; n < min(len(l.queue), maxBatchCalls) && b.cost < limit; n++ {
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
	}
	b.calls = slices.DeleteFunc(l.queue[:n:n], func(c *call) bool { return c.stage == withdrawn })
	l.shift(n)
}

func (l *lane) shift(n int) {
	if l.queue = l.queue[n:]; len(l.queue) == 0 {
		l.queue, l.drain = nil, drain{}
	}
}

// refuseUntil fails the calls at the head of the queue that were queued no later than cutoff.
func (l *lane) refuseUntil(cutoff, now time.Time) {
	for len(l.queue) > 0 && (l.queue[0].stage == withdrawn || !l.queue[0].queuedAt.After(cutoff)) {
		l.failHead(l.refusal(now), now)
	}
}

func (l *lane) failHead(err error, now time.Time) {
	c := l.queue[0]
	l.queue[0] = nil
	l.shift(1)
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

// finish takes b out of flight, and reports whether its callers still wait for it.
func (l *lane) finish(b *batch, answered bool, now time.Time) (awaited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.inFlight, b)
	l.inFlight = slices.Delete(l.inFlight, i, i+1)
	l.node.inFlight.Add(-1)
	l.flightCost -= b.cost
	switch {
	case b.expired:
		return false
	case answered:
		l.lastAnswer = now
		l.window.observe(b, now)
		if len(l.queue) > 0 {
			l.drain.observe(b.cost, now, &l.window)
		}
	case !now.Before(b.deadline): // the client's clock was a moment ahead of the timer
		l.expire(b, errTimedOut, now)
		return false
	}
	close(b.over)
	return true
}

// expire fails the calls of a batch that is in flight. It keeps its place in the window
// until the client returns, so a node that is silent is not sent more and more.
func (l *lane) expire(b *batch, err error, now time.Time) {
	b.expired = true
	close(b.over)
	for _, c := range b.calls {
		c.settle(Result{Err: err})
	}
	l.window.observe(b, now)
	if l.lastAnswer.Before(b.sentAt) {
		l.drain = drain{} // what follows is an outage, and no overload
	}
	l.node.timedOut(b, now)
}

// wakeBy has tick called no later than at.
func (l *lane) wakeBy(at time.Time) {
	switch {
	case !l.timerAt.IsZero() && !at.Before(l.timerAt):
		return
	case l.timer == nil:
		l.timer = time.AfterFunc(time.Until(at), l.tick)
	default:
		l.timer.Reset(time.Until(at))
	}
	l.timerAt = at
}

// tick ends what is out of time, and sends what is due.
func (l *lane) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.timerAt = time.Time{}
	for _, b := range l.inFlight {
		switch {
		case b.expired:
		case now.Before(b.deadline):
			l.wakeBy(b.deadline)
		default:
			l.expire(b, errTimedOut, now)
		}
	}
	if l.refuseUntil(now.Add(-l.timeout()), now); len(l.queue) > 0 {
		l.wakeBy(l.queue[0].queuedAt.Add(l.timeout()))
		l.dispatch(now)
	}
}

// close fails every call. The transport's life must have ended, so that no more are added.
func (l *lane) close() {
	l.failQueue(errClosedUnsent)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.inFlight {
		if !b.expired {
			l.expire(b, errClosedSent, time.Now())
		}
	}
	if l.timer != nil {
		l.timer.Stop()
	}
}
