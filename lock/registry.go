package lock

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

// reportInterval is how often a registry reports its gauges and sees if it is idle.
const reportInterval = 5 * time.Second

// handOver tells a waiter that it has been given its lock. The zero value only
// tells it to ask again.
type handOver struct {
	fence    int64
	placeEnd int64 // of the place that became the lease
}

// registry knows a manager's live claims. It passes hand-overs on to them, and releases
// them when the client is closed. Its goroutine and subscription last only while it has
// claims, so a Locker that is no longer used costs nothing and needs no Close.
type registry struct {
	h     *pattern.Handle
	inbox string

	wanted     run.Signal  // somebody waits, so the inbox should be subscribed to
	subscribed atomic.Bool // the subscription is live

	mu      sync.Mutex        // taken under the hub's lock, so never held while calling the hub
	claims  map[string]*claim // by token
	running bool
}

func newRegistry(h *pattern.Handle, inbox string) *registry {
	return &registry{h: h, inbox: inbox, wanted: run.NewSignal()}
}

// add must precede a claim's first request.
func (r *registry) add(c *claim) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.h.Life().Err() != nil {
		return errs.ErrAfterClose
	}
	if !r.running {
		if err := r.h.Go(r.run); err != nil {
			return err
		}
		r.running, r.claims = true, map[string]*claim{}
	}
	r.claims[c.token] = c
	return nil
}

func (r *registry) remove(c *claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.claims, c.token)
}

// listen reports whether hand-overs are being received. If not, it subscribes, and
// every waiter is told to ask again once they are.
func (r *registry) listen() bool {
	if r.subscribed.Load() {
		return true
	}
	r.wanted.Raise()
	return false
}

func (r *registry) run(life context.Context) {
	reports := time.NewTicker(reportInterval)
	defer reports.Stop()
	var unsubscribe func()
	for {
		select {
		case <-r.wanted:
			if unsubscribe == nil {
				unsubscribe = r.h.Hub.Listen(r.inbox, pubsub.Listener{Message: r.deliver, Live: r.setSubscribed})
			}
		case <-reports.C:
			if r.report(life) > 0 {
				continue
			}
			if unsubscribe != nil {
				unsubscribe()
				unsubscribe = nil
				r.setSubscribed(false)
			}
			if r.stopIfIdle() {
				return
			}
		case <-life.Done():
			r.shutDown(context.WithoutCancel(life))
			return
		}
	}
}

func (r *registry) stopIfIdle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = len(r.claims) > 0
	return !r.running
}

func (r *registry) snapshot() []*claim {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.claims))
}

// deliver reads "<token> <fence> <deadline>".
func (r *registry) deliver(message string) {
	token, numbers, _ := strings.Cut(message, " ")
	fence, placeEnd, _ := strings.Cut(numbers, " ")
	var grant handOver
	if n, err := strconv.ParseInt(fence, 10, 64); err == nil {
		grant.fence = n
		grant.placeEnd, _ = strconv.ParseInt(placeEnd, 10, 64) // if garbled it matches no place
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.claims[token]; c != nil {
		notify(c, grant)
	}
}

func (r *registry) setSubscribed(live bool) {
	r.subscribed.Store(live)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.claims {
		notify(c, handOver{})
	}
}

// notify drops a hand-over for a waiter that has one unread, which will make it ask anyway.
func notify(c *claim, grant handOver) {
	select {
	case c.handOvers <- grant:
	default:
	}
}

// report sends the gauges, and returns the number of claims.
func (r *registry) report(ctx context.Context) int {
	claims := r.snapshot()
	if r.h.WantsGauges() {
		var count [settled + 1]float64
		for _, c := range claims {
			stage, _ := c.status()
			count[stage]++
		}
		r.h.Gauge(ctx, "", "holding", count[holding])
		r.h.Gauge(ctx, "", "waiting", count[acquiring])
	}
	return len(claims)
}

// shutDown tells every holder and waiter before it gives anything back.
func (r *registry) shutDown(ctx context.Context) {
	claims := r.snapshot()
	for _, c := range claims {
		if c.retire(errShutDown) == acquiring {
			c.maybeInFlight.Store(true)
		}
	}
	r.report(ctx) // the gauges' last reading: zero
	var failed atomic.Int64
	var releases sync.WaitGroup
	for _, c := range claims {
		releases.Go(func() {
			if c.sendRelease(ctx) != nil {
				failed.Add(1)
			}
		})
	}
	if releases.Wait(); failed.Load() > 0 {
		r.h.Logger().Warn("redrally: locks could not be given back at Close, and were left to expire", "count", failed.Load())
	}
}
