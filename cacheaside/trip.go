package cacheaside

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

const (
	// maxRecheck covers a lost wake-up and a holder that has died.
	maxRecheck = 500 * time.Millisecond
	// maxLostClaims is how many unanswered claims a flight follows with another.
	maxLostClaims = 3
)

// trip is the background work that lands the flights which one call has opened. It
// takes them through each step together, so that they share round trips and loads.
type trip[V any] struct {
	*Cache[V]
	loader     loader[V]
	background bool // a refresh, which holds one count of Cache.refreshes
	loads      sync.WaitGroup
}

// launch runs a trip under the values of the caller's context, but not its end.
func (c *Cache[V]) launch(ctx context.Context, t *trip[V], flights []*flight) {
	err := c.handle.Go(func(life context.Context) {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		t.run(ctx, flights)
		t.end()
	})
	if err != nil {
		t.fail(flights, err)
		t.end()
	}
}

func (t *trip[V]) end() {
	t.loads.Wait()
	if t.background {
		t.refreshes.Release(1)
	}
}

// run sees that every flight lands or is being loaded. ctx ends when the Client closes.
func (t *trip[V]) run(ctx context.Context, flights []*flight) {
	t.claim(ctx, inStage(stageClaiming, flights))
	waiting, ready := split(flights)
	if len(waiting) == 0 {
		t.load(ctx, ready)
		return
	}
	t.loadAside(ctx, ready)
	t.wait(ctx, waiting)
}

// split drops the flights that have landed, and sorts out those that are ready to load.
func split(flights []*flight) (waiting, ready []*flight) {
	return inStage(stageWaiting, flights),
		filter(flights, func(f *flight) bool { return f.stage == stageLeased || f.stage == stageUnleased })
}

// loadAside hands flights over to another goroutine.
func (t *trip[V]) loadAside(ctx context.Context, flights []*flight) {
	if len(flights) > 0 {
		t.loads.Go(func() { t.load(ctx, flights) })
	}
}

// wait claims again whenever another process's lease may have ended. It gives that
// up after as long as one load can hold a lease, since processes whose loaders hang
// could otherwise pass it among themselves for ever.
func (t *trip[V]) wait(ctx context.Context, waiting []*flight) {
	nudges := watch(waiting)
	for _, f := range waiting {
		defer t.listen(f)()
	}
	recheck := time.NewTicker(t.recheck)
	defer recheck.Stop()
	patience := time.NewTimer(t.cfg.LoadTimeout + t.cfg.Lease)
	defer patience.Stop()

	for len(waiting) > 0 {
		select {
		case <-nudges:
			t.claim(ctx, takeNudged(waiting))
		case <-recheck.C:
			t.claim(ctx, waiting)
		case <-patience.C:
			t.claim(ctx, waiting)
			for _, f := range inStage(stageWaiting, waiting) {
				f.stage = stageUnleased
			}
		case <-ctx.Done():
			t.fail(waiting, errs.ErrAfterClose)
		}
		var ready []*flight
		waiting, ready = split(waiting)
		t.loadAside(ctx, ready)
	}
}

// listen also nudges when the subscription starts, for what happened before it.
func (t *trip[V]) listen(f *flight) (stop func()) {
	return t.handle.Hub.Listen(t.remote.wakes.Key(f.key), pubsub.Listener{
		Message: func(string) { f.nudge() },
		Live:    func(bool) { f.nudge() },
	})
}

// claim asks Redis for each flight's lease, and moves it to the stage that follows.
func (t *trip[V]) claim(ctx context.Context, flights []*flight) {
	var margin time.Duration
	if t.background {
		margin = t.cfg.RefreshAhead
	}
	// A lease that is granted must be heard of, to be released at Close.
	ctx = context.WithoutCancel(ctx)
	for start := time.Now(); len(flights) > 0; flights = inStage(stageClaiming, flights) {
		claims := make([]request, len(flights))
		for i, f := range flights {
			f.token = keys.NewToken()
			claims[i] = t.remote.claim(f.entry, f.token, f.lostTokens, margin, f.undecodable)
		}
		began, asOf := t.flights.clock.step(), time.Now()
		results := t.remote.tryAll(ctx, claims)
		inTime := time.Since(start) < t.handle.Timeout()
		for i, f := range flights {
			t.claimed(f, results[i], began, asOf)
			if f.stage == stageClaiming && !inTime {
				f.stage = stageUnleased
			}
		}
	}
}

func (t *trip[V]) claimed(f *flight, result transport.Result, began moment, asOf time.Time) {
	switch verdict := result.Reply.At(0).Text; {
	case errors.Is(result.Err, errs.ErrOutcomeUnknown) && len(f.lostTokens) < maxLostClaims*keys.TokenLen:
		f.stage, f.lostTokens = stageClaiming, f.lostTokens+f.token
	case errs.IsOutage(result.Err):
		f.stage = stageUnleased
	case result.Err != nil:
		t.flights.land(f, outcome{err: result.Err, began: began})
	case verdict == "lease":
		f.stage = stageLeased
	case verdict == "wait":
		f.stage = stageWaiting
	default:
		rec := aged(result.Reply.At(1), result.Reply.At(2), asOf)
		if _, err := t.decode(rec.text); err != nil {
			t.reportUndecodable(f.key, err)
			f.stage, f.undecodable = stageClaiming, rec.text
			return
		}
		from := fromRedis
		if f.stage == stageWaiting {
			from = fromLoad
		}
		t.flights.land(f, outcome{record: rec, from: from, began: began})
	}
}

func (t *trip[V]) reportUndecodable(key string, err error) {
	t.counts.undecodable.Add(1)
	t.logs.undecodable.Do(func() {
		t.handle.Logger().Warn("redrally: replacing a cached value that does not decode; does Config.Schema need raising?",
			"key", key, "error", err)
	})
}

func (t *trip[V]) fail(flights []*flight, err error) {
	for _, f := range flights {
		t.flights.land(f, outcome{err: err, began: always})
	}
}
