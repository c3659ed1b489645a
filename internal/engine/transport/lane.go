package transport

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/breaker"
)

const (
	// maxInFlight is two so that Redis works on one batch while the callers of the
	// other build their next. More would only make the batches smaller.
	maxInFlight = 2
	// maxWaiting bounds the calls queued for one node.
	maxWaiting = 1 << 17
	// maxIdleSenders bounds the goroutines kept for reuse.
	maxIdleSenders = 8
)

// lane queues the calls for one node, so that a slow node delays only its own.
type lane struct {
	transport *Transport
	breaker   breaker.Breaker
	replicas  int // how many each batch waits for

	mu       sync.Mutex
	awaiting map[int]*lane // the node's lanes that wait for replicas, by their number
	queue    []*batch      // not yet sent; only the last may take more calls
	waiting  int           // calls in the queue
	senders  int           // not counting those stuck in a batch that has expired
	lastSize int           // of the batch sent last
}

// add puts c in a batch, or sets its error.
func (l *lane) add(c *call, now time.Time) {
	size := c.size()
	l.mu.Lock()
	if l.waiting >= maxWaiting {
		l.mu.Unlock()
		c.Err = errQueueFull
		return
	}
	opened := len(l.queue) == 0 || !l.queue[len(l.queue)-1].accepts(now)
	if opened && !l.open(now) {
		l.mu.Unlock()
		c.Err = errClosedUnsent
		return
	}
	b := l.queue[len(l.queue)-1]
	b.calls = append(b.calls, c)
	b.size += size
	c.batch = b
	l.waiting++
	start := opened && l.senders < maxInFlight
	if start {
		l.senders++
	}
	l.mu.Unlock()
	if start {
		l.transport.senders.start(l)
	}
}

// open queues an empty batch, unless the transport has closed.
func (l *lane) open(now time.Time) bool {
	b := &batch{
		lane: l, deadline: now.Add(l.transport.timeout),
		calls: make([]*call, 0, l.lastSize), done: make(chan struct{}),
	}
	if !l.transport.watchdog.watch(b) {
		return false
	}
	l.queue = append(l.queue, b)
	return true
}

// drain sends batches until none is left. The caller holds one count of l.senders.
func (l *lane) drain() {
	for {
		b := l.take()
		if b == nil || !b.send() {
			return
		}
	}
}

func (l *lane) take() *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastSize > 1 {
		// Callers that were answered a moment ago are about to return with more.
		// Letting them run first fills the batch with no timer; a lone caller
		// never comes here.
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
	if len(l.queue) == 0 {
		l.senders--
		return nil
	}
	b := l.queue[0]
	l.remove(0)
	b.sent = true
	l.lastSize = len(b.calls)
	return b
}

func (l *lane) remove(i int) {
	l.waiting -= len(l.queue[i].calls)
	l.queue = slices.Delete(l.queue, i, i+1)
}

// withdraw keeps c from being sent, unless it is too late for that.
func (l *lane) withdraw(c *call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.batch.sent {
		return false
	}
	c.withdrawn = true
	return true
}

// drop forgets a batch whose time is up, and reports whether it had been sent. Its
// sender may be stuck in a read that nothing can interrupt, so it is replaced.
func (l *lane) drop(b *batch) (sent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if b.sent {
		l.transport.senders.start(l)
		return true
	}
	l.remove(slices.Index(l.queue, b))
	return false
}

// senderPool reuses goroutines, whose stacks have already grown to fit the client.
type senderPool struct {
	work chan *lane
	idle atomic.Int32
}

func (p *senderPool) start(l *lane) {
	select {
	case p.work <- l:
	default:
		go p.serve(l.transport.life, l)
	}
}

func (p *senderPool) serve(life context.Context, l *lane) {
	for l != nil {
		l.drain()
		l = p.next(life)
	}
}

func (p *senderPool) next(life context.Context) *lane {
	defer p.idle.Add(-1)
	if p.idle.Add(1) > maxIdleSenders {
		return nil
	}
	select {
	case l := <-p.work:
		return l
	case <-life.Done():
		return nil
	}
}
