package transport

import (
	"slices"
	"sync"
	"time"
)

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

	window      window
	drain       drain
	callers     int  // the most calls that were lately queued or in flight at once
	lastSize    int  // of the batch sent last
	lastShared  bool // it had the calls of several callers
	lastSent    time.Time
	lastAnswer  time.Time
	lastRefusal time.Time // for want of room

	// One timer serves every deadline and the gap between batches. Starting a timer can wake
	// another of the runtime's threads, which a lone caller would pay for on every call.
	timer   *time.Timer
	timerAt time.Time // zero unless it is running
}

func (l *lane) timeout() time.Duration { return l.node.transport.timeout }
func (l *lane) closed() bool           { return l.node.transport.life.Err() != nil }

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
	case l.stalled(now):
		// Either too much is in flight already, or those connections are silent. A small
		// batch now and then does no harm in the one case, and finds a way in the other.
		return l.reached(l.lastSent.Add(l.window.target()), now)
	case len(l.queue) >= maxBatchCalls, l.queuedCost >= l.batchLimit(now):
		return true
	}
	due := l.lastSent.Add(l.window.gap(len(l.inFlight), most))
	if now.Before(due) && l.window.latency < 2*minGap {
		// An answer will most likely come first. The timer is only for when none does.
		due = due.Add(20 * minGap)
	}
	return l.reached(due, now)
}

// reached reports whether due has come, and otherwise sets the timer for it.
func (l *lane) reached(due, now time.Time) bool {
	if now.Before(due) {
		l.wakeBy(due)
	}
	return !now.Before(due)
}

// stalled reports whether batches have been in flight for too long with no answer to any.
func (l *lane) stalled(now time.Time) bool {
	target := l.window.target()
	return len(l.inFlight) >= minBatches && now.Sub(l.inFlight[0].sentAt) > target && now.Sub(l.lastAnswer) > target
}

func (l *lane) batchLimit(now time.Time) int {
	if l.stalled(now) {
		return minWindow
	}
	return min(l.window.limit/minBatches, maxBatchCost)
}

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
	l.gather()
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
		l.countCallers()
		l.fill(b)
	}
	l.inFlight = append(l.inFlight, b)
	l.wakeBy(b.deadline)
	l.node.inFlight.Add(1)
	l.flightCost += b.cost
	b.load = l.flightCost
	l.lastSize, l.lastShared, l.lastSent = len(b.calls), severalCallers(b.calls), now
	if len(b.calls) > 0 {
		l.dispatch(now)
	}
	return b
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
		b.compareWith(l.inFlight[:i], l.inFlight[i:], now)
		l.window.countSpent(b)
		if l.window.observe(b, now); l.behind(now) {
			l.drain.observe(b.cost, l.window.limit, now, l.timeout())
		} else {
			l.drain = drain{}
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
