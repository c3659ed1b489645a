package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// loader is the form that the loaders of Get and GetMany share.
type loader[V any] func(ctx context.Context, keys []string) (map[string]V, error)

// errVagueNotFound must not match ErrNotFound, since it also goes to callers whose keys exist.
var errVagueNotFound = errs.Invalidf("the loader of several keys returned ErrNotFound; leave missing keys out of its map instead")

// load makes one call of the loader for the flights, and finishes them.
func (b *loadBatch[V]) load(ctx context.Context, flights []*flight) {
	leased, unleased := inStage(stageLeased, flights), inStage(stageUnleased, flights)
	stopRenewing := b.keepLeases(ctx, leased)
	defer stopRenewing()

	freePlace, err := b.takePlace(ctx, unleased)
	if err != nil {
		b.fail(unleased, err)
		unleased = nil
	}
	if flights = slices.Concat(leased, b.stillWanted(unleased)); len(flights) == 0 {
		freePlace()
		return
	}

	began := b.flights.clock.step()
	for _, f := range flights {
		f.loadBegan.Store(uint64(began))
	}
	outcomes := b.callLoader(ctx, flights, freePlace)
	for i, f := range flights {
		outcomes[i].began, outcomes[i].loaded, outcomes[i].from = began, began, fromLoad
		outcomes[i].record.stamps = f.stamps
		if f.stage == stageUnleased {
			outcomes[i].from = fromOutage
		}
		b.backoff.note(f.key, b.background, outcomes[i].err)
	}
	b.endLeases(context.WithoutCancel(ctx), leased, outcomes[:len(leased)])
	for i, f := range flights {
		b.flights.finish(f, outcomes[i])
	}
}

// takePlace waits for a place among the loads that Redis does not coordinate, if the
// batch needs one. free is never nil.
func (b *loadBatch[V]) takePlace(ctx context.Context, unleased []*flight) (free func(), err error) {
	if len(unleased) > 0 {
		select {
		case b.unleased <- struct{}{}:
			return func() { <-b.unleased }, nil
		case <-b.nesting.awaited:
		case <-ctx.Done():
			err = errs.ErrAfterClose
		case <-time.After(b.cfg.LoadTimeout):
			err = fmt.Errorf("%w, and the source was busy with Config.MaxLoads (%d) loads for %v",
				errs.ErrUnavailable, b.cfg.MaxLoads, b.cfg.LoadTimeout)
		}
	}
	return func() {}, err
}

// stillWanted spares the source the unleased loads whose callers have all left. One
// who joins at that very moment is sent on to the next flight.
func (b *loadBatch[V]) stillWanted(flights []*flight) []*flight {
	return filter(flights, func(f *flight) bool {
		wanted := f.callers.Load() > 0
		if !wanted {
			b.flights.finish(f, outcome{})
		}
		return wanted
	})
}

// callLoader returns each flight's record or error within the time limit, even if the
// loader or the codec overruns it. It calls returned once they have ended, however late.
func (b *loadBatch[V]) callLoader(ctx context.Context, flights []*flight, returned func()) []outcome {
	ctx, span := b.handle.Begin(b.flights.withCall(ctx, flights), "load")
	b.counts.loads.Add(1)
	deadline := time.Now().Add(b.cfg.LoadTimeout)
	outcomes, err := run.Within(ctx, b.cfg.LoadTimeout, func(ctx context.Context) ([]outcome, error) {
		return b.loadAndEncode(ctx, flights)
	}, func(err error) {
		returned()
		if run.IsPanic(err) { // logged here, since nobody hears from a loader that has passed its limit
			b.handle.Logger().Error("redrally: a loader panicked", "error", err)
		}
	})
	switch {
	case err == nil:
		span.End(nil)
		return outcomes
	case ctx.Err() != nil:
		err = errs.ErrAfterClose
	case !time.Now().Before(deadline):
		err = fmt.Errorf("the loader passed Config.LoadTimeout (%v): %w", b.cfg.LoadTimeout, context.DeadlineExceeded)
	default:
		err = fmt.Errorf("load: %w", err)
	}
	b.reportLoadError(err)
	span.End(err)
	return slices.Repeat([]outcome{{err: err}}, len(flights))
}

func (b *loadBatch[V]) loadAndEncode(ctx context.Context, flights []*flight) ([]outcome, error) {
	keys := make([]string, len(flights))
	for i, f := range flights {
		keys[i] = f.key
	}
	var values map[string]V
	err := run.Call(func() (err error) { // makes the error safe to match
		values, err = b.loader(ctx, keys)
		return err
	})
	switch {
	case err == nil:
	case !errors.Is(err, ErrNotFound):
		return nil, err
	case len(flights) > 1:
		return nil, errVagueNotFound
	default:
		values = nil
	}
	outcomes := make([]outcome, len(flights))
	for i, f := range flights {
		outcomes[i].record.text = notFoundText
		if value, found := values[f.key]; found {
			outcomes[i].record.text, outcomes[i].err = b.encode(value)
		}
	}
	return outcomes, nil
}

// closing reports whether the Client's Close has begun. A load's error cannot tell,
// since the loader may have used another Client.
func (b *loadBatch[V]) closing() bool { return b.handle.Life().Err() != nil }

// reportLoadError logs the failures that may reach no caller.
func (b *loadBatch[V]) reportLoadError(err error) {
	if b.closing() {
		return
	}
	b.counts.loadErrors.Add(1)
	if b.background || b.cfg.StaleIfError > 0 {
		b.logs.loadError.Do(func() {
			b.handle.Logger().Warn("redrally: a load failed; older values are served while they last", "error", err)
		})
	}
}
