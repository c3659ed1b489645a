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
)

// roundInterval is how often a keeper reports its gauges and sees if it is idle.
const roundInterval = 5 * time.Second

// handOver is the news that a waiter has been given its lock. The zero value only
// tells it to ask again.
type handOver struct {
	fence    int64
	placeEnd int64 // of the place that became the lease
}

// keeper knows a desk's live claims. It brings them news, and gives them back when
// the client is closed. Its goroutine and subscription last only while it has claims,
// so a Locker that is no longer used costs nothing and needs no Close.
type keeper struct {
	h     *pattern.Handle
	inbox string

	wanted  chan struct{} // somebody waits, so the inbox should be subscribed to
	hearing atomic.Bool   // the subscription is live

	mu      sync.Mutex        // taken under the hub's lock, so never held while calling the hub
	claims  map[string]*claim // by token
	running bool
}

func newKeeper(h *pattern.Handle, inbox string) *keeper {
	return &keeper{h: h, inbox: inbox, wanted: make(chan struct{}, 1)}
}

// admit must precede a claim's first request.
func (k *keeper) admit(c *claim) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.h.Life().Err() != nil {
		return errs.ErrAfterClose
	}
	if !k.running {
		if err := k.h.Go(k.run); err != nil {
			return err
		}
		k.running, k.claims = true, map[string]*claim{}
	}
	k.claims[c.token] = c
	return nil
}

func (k *keeper) forget(c *claim) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.claims, c.token)
}

// listen reports whether hand-overs are being heard. If not, it sees to that, and
// every waiter is told to ask again once they are.
func (k *keeper) listen() bool {
	if k.hearing.Load() {
		return true
	}
	pubsub.Signal(k.wanted)
	return false
}

func (k *keeper) run(life context.Context) {
	rounds := time.NewTicker(roundInterval)
	defer rounds.Stop()
	var unsubscribe func()
	for {
		select {
		case <-k.wanted:
			if unsubscribe == nil {
				unsubscribe = k.h.Hub.Listen(k.inbox, pubsub.Listener{Message: k.deliver, Live: k.setHearing})
			}
		case <-rounds.C:
			if k.report(life) > 0 {
				continue
			}
			if unsubscribe != nil {
				unsubscribe()
				unsubscribe = nil
				k.setHearing(false)
			}
			if k.stopIfIdle() {
				return
			}
		case <-life.Done():
			k.shutDown(context.WithoutCancel(life))
			return
		}
	}
}

func (k *keeper) stopIfIdle() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running = len(k.claims) > 0
	return !k.running
}

func (k *keeper) snapshot() []*claim {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.claims))
}

// deliver reads "<token> <fence> <deadline>".
func (k *keeper) deliver(message string) {
	token, numbers, _ := strings.Cut(message, " ")
	fence, placeEnd, _ := strings.Cut(numbers, " ")
	var news handOver
	if n, err := strconv.ParseInt(fence, 10, 64); err == nil {
		news.fence = n
		news.placeEnd, _ = strconv.ParseInt(placeEnd, 10, 64) // if garbled it matches no place
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if c := k.claims[token]; c != nil {
		tell(c, news)
	}
}

func (k *keeper) setHearing(live bool) {
	k.hearing.Store(live)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.claims {
		tell(c, handOver{})
	}
}

// tell drops news for a waiter that has some unread, which will make it ask anyway.
func tell(c *claim, news handOver) {
	select {
	case c.news <- news:
	default:
	}
}

// report sends the gauges, and returns the number of claims.
func (k *keeper) report(ctx context.Context) int {
	claims := k.snapshot()
	if k.h.WantsGauges() {
		var count [settled + 1]float64
		for _, c := range claims {
			stage, _ := c.status()
			count[stage]++
		}
		k.h.Gauge(ctx, "", "holding", count[holding])
		k.h.Gauge(ctx, "", "waiting", count[asking])
	}
	return len(claims)
}

// shutDown tells every holder and waiter before it gives anything back.
func (k *keeper) shutDown(ctx context.Context) {
	claims := k.snapshot()
	for _, c := range claims {
		if c.retire(errShutDown) == asking {
			c.stray.Store(true)
		}
	}
	var failed atomic.Int64
	var surrenders sync.WaitGroup
	for _, c := range claims {
		surrenders.Go(func() {
			if c.surrender(ctx) != nil {
				failed.Add(1)
			}
		})
	}
	if surrenders.Wait(); failed.Load() > 0 {
		k.h.Logger().Warn("redrally: locks could not be given back at Close, and were left to expire", "count", failed.Load())
	}
}
