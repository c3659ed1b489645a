package transport

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/breaker"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/keys"
)

const (
	// mapMaxAge is how long a slot map is used before a call has it read again.
	mapMaxAge = 2 * time.Second
	// mapRetry is the pause after a failed attempt to read one.
	mapRetry = 100 * time.Millisecond
)

// router finds the lane of a key's node. The client does the real routing, so a
// stale map costs some batching or isolation for a moment, never correctness.
type router struct {
	transport *Transport
	clustered bool
	only      *lane // the lane of a single server

	started    time.Time
	slots      atomic.Pointer[slotMap]
	due        atomic.Int64 // time after started at which to refresh
	refreshing atomic.Bool
}

type slotMap struct {
	bySlot [slotCount]*lane
	byAddr map[string]*lane
}

func newRouter(t *Transport) *router {
	return &router{transport: t, clustered: t.driver.Clustered(), only: &lane{transport: t}, started: time.Now()}
}

func (r *router) lane(key string, now time.Time) *lane {
	if !r.clustered {
		return r.only
	}
	if int64(now.Sub(r.started)) >= r.due.Load() && r.refreshing.CompareAndSwap(false, true) {
		go r.refresh()
	}
	if l := r.known(key); l != nil {
		return l
	}
	// Waiting for the map, or sharing a lane, could put this call behind a slow node.
	return &lane{transport: r.transport}
}

func (r *router) breaker(key string) *breaker.Breaker {
	if l := r.known(key); l != nil {
		return &l.breaker
	}
	return &r.only.breaker
}

func (r *router) known(key string) *lane {
	if slots := r.slots.Load(); slots != nil {
		return slots.bySlot[slot(key)]
	}
	return nil
}

func (r *router) refresh() {
	defer r.refreshing.Store(false)
	reply, err := r.query()
	pause := mapMaxAge
	switch code, _ := wire.Reason(err); {
	case err == nil:
		r.slots.Store(r.parse(reply))
	case code != "" && r.slots.Load() == nil:
		// The server will not tell, as behind a Cluster client that is fed by Sentinel.
		whole := &slotMap{}
		whole.assign(0, slotCount-1, r.only)
		r.slots.Store(whole)
	default:
		pause = mapRetry
	}
	r.due.Store(int64(time.Since(r.started) + pause))
}

// query asks for the slot map, and gives up in time even if the client does not.
func (r *router) query() (wire.Value, error) {
	ctx, cancel := context.WithTimeout(r.transport.life, r.transport.timeout)
	defer cancel()
	// A random key asks a random node, so one that is down is not asked for ever.
	commands := []wire.Command{{Key: keys.NewToken(), Args: []string{"CLUSTER", "SLOTS"}}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.transport.driver.Send(ctx, commands)
	}()
	select {
	case <-done:
		return commands[0].Reply, commands[0].Err
	case <-ctx.Done():
		return wire.Value{}, ctx.Err()
	}
}

// parse reads rows of [first slot, last slot, [host, port, ...], replicas...].
func (r *router) parse(reply wire.Value) *slotMap {
	next := &slotMap{byAddr: map[string]*lane{}}
	previous := r.slots.Load()
	for _, row := range reply.Items {
		addr := fmt.Sprintf("%s:%d", row.At(2).At(0).Text, row.At(2).At(1).Int)
		l := next.byAddr[addr]
		if l == nil && previous != nil {
			l = previous.byAddr[addr]
		}
		if l == nil {
			l = &lane{transport: r.transport}
		}
		next.byAddr[addr] = l
		next.assign(row.At(0).Int, row.At(1).Int, l)
	}
	return next
}

func (m *slotMap) assign(first, last int64, l *lane) {
	for i := max(first, 0); i <= min(last, slotCount-1); i++ {
		m.bySlot[i] = l
	}
}
