package cacheaside

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	// maxRecheck covers a lost wake-up and a holder that has died.
	maxRecheck = 500 * time.Millisecond
	// maxLostClaims is how many unanswered claims a flight follows with another.
	maxLostClaims = 3
)

// loadBatch is the background work for the flights which one call has opened. It takes
// them through each step together, so that they share round trips and loads.
type loadBatch[V any] struct {
	*Cache[V]
	loader     loader[V]
	background bool // a refresh, which holds one count of Cache.refreshes
	nesting    nesting
	loads      sync.WaitGroup
}

func (c *Cache[V]) newBatch(load loader[V], background bool) *loadBatch[V] {
	return &loadBatch[V]{Cache: c, loader: load, background: background, nesting: nesting{awaited: make(chan struct{})}}
}

// start runs the batch under the values of the caller's context, but not its end.
func (b *loadBatch[V]) start(ctx context.Context, flights []*flight) {
	if len(flights) == 0 {
		b.end()
		return
	}
	err := b.handle.Go(func(context.Context) {
		ctx, cancel := b.handle.WhileOpen(run.Background(context.WithoutCancel(ctx)))
		defer cancel()
		b.run(ctx, flights)
		b.end()
	})
	if err != nil {
		b.fail(flights, err)
		b.end()
	}
}

func (b *loadBatch[V]) end() {
	b.loads.Wait()
	if b.background {
		b.refreshes.Release(1)
	}
}

// run sees that every flight is finished or is being loaded. ctx ends when the Client closes.
func (b *loadBatch[V]) run(ctx context.Context, flights []*flight) {
	b.claim(ctx, inStage(stageClaiming, flights))
	waiting, ready := split(flights)
	if len(waiting) == 0 {
		b.load(ctx, ready)
		return
	}
	b.startLoad(ctx, ready)
	b.wait(ctx, waiting)
}

// split drops the flights that are done, and sorts out those that are ready to load.
func split(flights []*flight) (waiting, ready []*flight) {
	return inStage(stageWaiting, flights),
		filter(flights, func(f *flight) bool { return f.stage == stageLeased || f.stage == stageUnleased })
}

// startLoad hands flights over to another goroutine.
func (b *loadBatch[V]) startLoad(ctx context.Context, flights []*flight) {
	if len(flights) > 0 {
		b.loads.Go(func() { b.load(ctx, flights) })
	}
}

// wait claims again whenever another process's lease may have ended. It gives that
// up after as long as one load can hold a lease, since processes whose loaders hang
// could otherwise pass it among themselves for ever.
func (b *loadBatch[V]) wait(ctx context.Context, waiting []*flight) {
	checks := watch(waiting)
	for _, f := range waiting {
		defer b.listen(f)()
	}
	recheck := time.NewTicker(b.recheck)
	defer recheck.Stop()
	waitLimit := time.NewTimer(b.cfg.LoadTimeout + b.cfg.Lease)
	defer waitLimit.Stop()

	for len(waiting) > 0 {
		select {
		case <-checks:
			b.claim(ctx, takeCheckWanted(waiting))
		case <-recheck.C:
			b.claim(ctx, waiting)
		case <-waitLimit.C:
			b.claim(ctx, waiting)
			for _, f := range inStage(stageWaiting, waiting) {
				f.stage = stageUnleased
			}
		case <-ctx.Done():
			b.fail(waiting, errs.ErrAfterClose)
		}
		var ready []*flight
		waiting, ready = split(waiting)
		b.startLoad(ctx, ready)
	}
}

// listen also asks for a check when the subscription starts, for what happened before it.
func (b *loadBatch[V]) listen(f *flight) (stop func()) {
	return b.handle.Hub.Listen(b.remote.wakes.Key(f.key), pubsub.Listener{
		Message: func(string) { f.requestCheck() },
		Live:    func(bool) { f.requestCheck() },
	})
}

// claim asks Redis for each flight's lease, and moves it to the stage that follows.
func (b *loadBatch[V]) claim(ctx context.Context, flights []*flight) {
	var margin time.Duration
	if b.background {
		margin = b.cfg.RefreshAhead
	}
	// A lease that is granted must be heard of, to be released at Close.
	ctx = context.WithoutCancel(ctx)
	defer b.stamp(ctx, flights)
	for start := time.Now(); len(flights) > 0; flights = inStage(stageClaiming, flights) {
		claims := make([]request, len(flights))
		for i, f := range flights {
			f.token = keys.NewToken()
			claims[i] = b.remote.claim(f.entry, f.token, f.lostTokens, margin, f.rejected)
		}
		began, asOf := b.flights.clock.step(), time.Now()
		verdicts, found := make([]string, len(flights)), make([]finding, len(flights))
		for i, result := range b.remote.tryAll(ctx, claims) {
			verdicts[i], found[i] = readClaim(result, asOf)
		}
		b.remote.verify(ctx, found, nil)
		inTime := time.Since(start) < b.handle.Timeout()
		for i, f := range flights {
			b.advance(ctx, f, verdicts[i], found[i], began)
			if f.stage == stageClaiming && !inTime {
				f.stage = stageUnleased
			}
		}
	}
}

// advance moves a flight on by the result of its claim.
func (b *loadBatch[V]) advance(ctx context.Context, f *flight, verdict string, found finding, began moment) {
	switch rec, err := found.record, found.err; {
	case errors.Is(err, errs.ErrOutcomeUnknown) && len(f.lostTokens) < maxLostClaims*keys.TokenLen:
		f.stage, f.lostTokens = stageClaiming, f.lostTokens+f.token
	case err != nil:
		b.goWithout(f, err, began)
	case verdict == claimGranted:
		f.stage = stageLeased
	case verdict == claimHeld:
		f.stage = stageWaiting
	case !rec.serves(b.tags):
		f.stage, f.rejected, f.tags = stageClaiming, rec.stored, replacing(rec, f.tags)
	default:
		if err := b.checkDecodes(ctx, rec); err != nil {
			b.reportUndecodable(f.key, err)
			f.stage, f.rejected = stageClaiming, rec.stored
			return
		}
		from := fromRedis
		if f.stage == stageWaiting {
			from = fromLoad
		}
		b.flights.finish(f, outcome{record: rec, from: from, began: began})
	}
}

// goWithout moves on a flight that Redis has failed: to the source in an outage, and
// otherwise to its end.
func (b *loadBatch[V]) goWithout(f *flight, err error, began moment) {
	if errs.IsDown(err) {
		f.stage = stageUnleased
		return
	}
	err = asOverload(err)
	b.flights.finish(f, outcome{err: err, began: began, refused: errors.Is(err, errs.ErrOverloaded)})
}

// stamp takes the tags' versions for the flights that have just been granted a lease. One
// that cannot have them could store nothing, and gives its lease back.
func (b *loadBatch[V]) stamp(ctx context.Context, flights []*flight) {
	flights = filter(flights, func(f *flight) bool { return f.stage == stageLeased && len(f.tags) > 0 })
	if len(flights) == 0 {
		return
	}
	began := b.flights.clock.step()
	known := b.remote.takeVersions(ctx, tagsOf(flights), true)
	failures := map[*flight]error{}
	var releases []request
	for _, f := range flights {
		var err error
		if f.stamps, err = known.stamp(f.tags); err != nil {
			failures[f], releases = err, append(releases, b.remote.release(f.entry, f.token))
		}
	}
	b.remote.tryAll(ctx, releases) // a lease that is left only delays the next load
	for f, err := range failures {
		b.goWithout(f, err, began)
	}
}

// checkDecodes runs the codec where it can neither end nor hang the batch's goroutine.
func (b *loadBatch[V]) checkDecodes(ctx context.Context, rec record) error {
	_, err := run.Within(ctx, b.cfg.LoadTimeout, func(context.Context) (answer[V], error) { return b.decode(rec.text) }, nil)
	return err
}

func (b *loadBatch[V]) reportUndecodable(key string, err error) {
	b.counts.undecodable.Add(1)
	b.logs.undecodable.Do(func() {
		b.handle.Logger().Warn("redrally: replacing a cached value that does not decode; does Config.Schema need raising?",
			"key", key, "error", err)
	})
}

func (b *loadBatch[V]) fail(flights []*flight, err error) {
	for _, f := range flights {
		b.flights.finish(f, outcome{err: err, began: always})
	}
}
