package transport

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
)

const (
	// mapMaxAge is how long a slot map is used before a call has it read again.
	mapMaxAge = 2 * time.Second
	// mapRetry is the pause after a failed attempt to read one.
	mapRetry = 100 * time.Millisecond
	// standIns is how many ranges of slots pass for nodes until the map is known. Waiting for
	// the map, or sharing one node, could put a call behind a slow server.
	standIns = 32
)

// router finds a key's node. The client does the real routing, so a stale map costs some
// batching or isolation for a moment, never correctness.
type router struct {
	transport *Transport
	clustered bool
	only      *node // a single server, or a Cluster that does not tell its slots

	slots      atomic.Pointer[slotMap]
	due        atomic.Int64 // time after transport.started at which to refresh
	refreshing atomic.Bool

	mu    sync.Mutex
	named map[string]*node // by address, or by a stand-in's number
}

type slotMap [slotCount]*node

func newRouter(t *Transport) *router {
	clustered := t.driver.Clustered()
	return &router{transport: t, clustered: clustered, only: &node{transport: t, mixed: clustered}, named: map[string]*node{}}
}

func (r *router) node(key string, now time.Time) *node {
	if !r.clustered {
		return r.only
	}
	if int64(now.Sub(r.transport.started)) >= r.due.Load() && r.refreshing.CompareAndSwap(false, true) {
		go r.refresh()
	}
	if n := r.known(key); n != nil {
		return n
	}
	return r.lookUp(strconv.Itoa(int(slot(key))*standIns/slotCount), true)
}

// settled returns key's node if that is known, and otherwise one that all such keys share.
func (r *router) settled(key string) *node {
	if n := r.known(key); n != nil {
		return n
	}
	return r.only
}

func (r *router) known(key string) *node {
	if slots := r.slots.Load(); slots != nil {
		return slots[slot(key)]
	}
	return nil
}

func (r *router) lookUp(name string, mixed bool) *node {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.named[name] == nil {
		r.named[name] = &node{transport: r.transport, mixed: mixed}
	}
	return r.named[name]
}

func (r *router) all() []*node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(slices.Collect(maps.Values(r.named)), r.only)
}

func (r *router) refresh() {
	defer r.refreshing.Store(false)
	ranges, err := r.query()
	pause := mapMaxAge
	switch code, _ := wire.Reason(err); {
	case err == nil:
		r.adopt(ranges)
	case code != "" && r.slots.Load() == nil:
		// The server will not tell, as behind a Cluster client that is fed by Sentinel.
		whole := &slotMap{}
		whole.assign(0, slotCount-1, r.only)
		r.slots.Store(whole)
	default:
		pause = mapRetry
	}
	r.due.Store(int64(time.Since(r.transport.started) + pause))
}

func (r *router) query() ([]slotRange, error) {
	t := r.transport
	// A random key asks a random node, so one that is down is not asked for ever.
	commands := []wire.Command{{Key: keys.NewToken(), Args: []string{"CLUSTER", "SLOTS"}}}
	if err := t.useDriver(t.life, t.timeout, func(ctx context.Context) { t.driver.Send(ctx, commands) }); err != nil {
		return nil, err
	}
	return readSlots(commands[0].Reply, commands[0].Err)
}

// adopt replaces the map. It forgets the nodes that neither map has, once they are idle.
func (r *router) adopt(ranges []slotRange) {
	next, used := &slotMap{}, map[*node]bool{}
	for _, served := range ranges {
		n := r.lookUp(served.addr, false)
		next.assign(served.first, served.last, n)
		used[n] = true
	}
	r.slots.Store(next)

	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.named, func(_ string, n *node) bool {
		unused := n.unused
		n.unused = !used[n]
		return unused && n.unused && n.inFlight.Load() == 0
	})
}

func (m *slotMap) assign(first, last int64, n *node) {
	for i := max(first, 0); i <= min(last, slotCount-1); i++ {
		m[i] = n
	}
}

// slotRange is the slots from first to last, and their primary.
type slotRange struct {
	first, last int64
	addr, id    string
}

// readSlots reads CLUSTER SLOTS: rows of [first, last, [host, port, ID, ...], replicas...].
func readSlots(reply wire.Value, err error) ([]slotRange, error) {
	var ranges []slotRange
	r := lua.Read(reply, err)
	for row := range r.Rows() {
		served := slotRange{first: row.Int(), last: row.Int()}
		primary, host := row.List(), ""
		if !primary.Nil() { // which stands for the host that was asked
			host = primary.Text()
		}
		served.addr = net.JoinHostPort(host, lua.Int(primary.Int()))
		if primary.Len() > 0 {
			served.id = primary.Text()
		}
		ranges = append(ranges, served)
	}
	return ranges, r.Err()
}
