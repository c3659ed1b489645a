package transport

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/breaker"
)

// reconnectGap is the least time between two replacements of all a node's connections. An
// address may lead to a replica for a while, and a fleet must not flood it with dials.
const reconnectGap = 100 * time.Millisecond

// node is one server, with lanes of its own so that it delays no calls to the others.
type node struct {
	transport *Transport
	breaker   breaker.Breaker
	// mixed is set on a stand-in for Cluster nodes that are not known, whose keys may lie on
	// several of them.
	mixed bool
	// unused is set if the last slot map did not name it. The router's mutex guards it.
	unused bool

	inFlight   atomic.Int32 // batches, each on a connection of its own
	lastAnswer atomic.Int64 // time after transport.started
	quickest   atomic.Int64 // of its round trips, or zero
	// inDoubt is set from when a connection fails until the node answers again. Meanwhile
	// lanes send it only PING, so the calls that wait are known not to have run, whatever the
	// client's errors say, and are not spent on other connections that broke while idle.
	inDoubt atomic.Bool

	lanes         atomic.Pointer[[]*lane]
	mu            sync.Mutex // for adding a lane, and for nextReconnect
	nextReconnect time.Time
}

func (n *node) lane(c class) *lane {
	if l := n.find(c); l != nil {
		return l
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.find(c)
	if l == nil {
		l = &lane{class: c, node: n, window: newWindow(n.transport.timeout)}
		lanes := append(slices.Clone(n.allLanes()), l)
		n.lanes.Store(&lanes)
	}
	return l
}

func (n *node) find(c class) *lane {
	for _, l := range n.allLanes() {
		if l.class == c {
			return l
		}
	}
	return nil
}

func (n *node) allLanes() []*lane {
	if lanes := n.lanes.Load(); lanes != nil {
		return *lanes
	}
	return nil
}

func (n *node) fastest() time.Duration { return time.Duration(n.quickest.Load()) }

func (n *node) answered(b *batch, now time.Time) {
	if took := now.Sub(b.sentAt); took < n.fastest() || n.fastest() == 0 {
		n.quickest.Store(int64(took))
	}
	n.lastAnswer.Store(int64(now.Sub(n.transport.started)))
	n.inDoubt.Store(false)
}

// timedOut replaces the idle connections too, unless another one has been answered since b
// was sent: what silenced one, such as a firewall that forgot it, may have silenced them all.
func (n *node) timedOut(b *batch, now time.Time) {
	if n.lastAnswer.Load() <= int64(b.sentAt.Sub(n.transport.started)) {
		go n.reconnect(b.key, now)
	}
}

// reconnect has the client close its idle connections to the node that serves key, so that
// the next calls dial its address anew. If it has just done so, it closes only the one that
// was used last, which was in flight then.
func (n *node) reconnect(key string, now time.Time) {
	t, count := n.transport, 1
	n.mu.Lock()
	if !now.Before(n.nextReconnect) {
		n.nextReconnect, count = now.Add(reconnectGap), t.driver.Connections()
	}
	n.mu.Unlock()
	if t.life.Err() == nil {
		// If it fails, the next call finds out as this one did.
		_ = t.useDriver(t.life, t.timeout/8, func(ctx context.Context) { t.driver.Reconnect(ctx, key, count) })
	}
}
