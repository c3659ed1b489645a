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

var (
	errLoaderExited = errors.New("the loader ended its goroutine without returning")
	// It must not match ErrNotFound, since it also goes to callers whose keys exist.
	errVagueNotFound = errs.Invalidf("the loader of several keys returned ErrNotFound; leave missing keys out of its map instead")
)

// load makes one call of the loader for the flights, and lands them.
func (t *trip[V]) load(ctx context.Context, flights []*flight) {
	if len(flights) == 0 {
		return
	}
	leased := inStage(stageLeased, flights)
	stopRenewing := t.keepLeases(ctx, leased)

	returned := func() {}
	if len(leased) < len(flights) {
		if err := t.admit(ctx); err != nil {
			t.fail(inStage(stageUnleased, flights), err)
		} else {
			// The place is held until the loader returns, however long after its limit.
			returned = func() { t.unleased.Release(1) }
		}
		flights = slices.Concat(leased, t.stillWanted(inStage(stageUnleased, flights)))
	}
	if len(flights) == 0 {
		returned()
		return
	}

	began := t.flights.clock.step()
	keys := make([]string, len(flights))
	for i, f := range flights {
		keys[i] = f.key
		f.loadBegan.Store(uint64(began))
	}
	values, err := t.callLoader(ctx, keys, returned)
	outcomes := make([]outcome, len(flights))
	for i, f := range flights {
		outcomes[i] = t.outcomeOf(f, values, err)
		outcomes[i].began = began
		if t.background {
			t.setbacks.note(f.key, outcomes[i].err)
		}
	}
	stopRenewing()

	t.endLeases(context.WithoutCancel(ctx), leased, outcomes[:len(leased)])
	for i, f := range flights {
		t.flights.land(f, outcomes[i])
	}
}

// admit waits for a place among the loads that Redis does not coordinate.
func (t *trip[V]) admit(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, t.cfg.LoadTimeout)
	defer cancel()
	switch err := t.unleased.Acquire(limited, 1); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errs.ErrAfterClose
	default:
		return fmt.Errorf("%w, and the source was busy with Config.MaxLoads (%d) loads for %v",
			errs.ErrUnavailable, t.cfg.MaxLoads, t.cfg.LoadTimeout)
	}
}

// stillWanted spares the source the unleased loads whose callers have all left. One
// who joins at that very moment is sent on to the next flight.
func (t *trip[V]) stillWanted(flights []*flight) []*flight {
	return filter(flights, func(f *flight) bool {
		wanted := f.callers.Load() > 0
		if !wanted {
			t.flights.land(f, outcome{})
		}
		return wanted
	})
}

// callLoader ends within the time limit, even if the loader does not.
func (t *trip[V]) callLoader(ctx context.Context, keys []string, returned func()) (map[string]V, error) {
	ctx, span := t.handle.Begin(ctx, "load")
	limited, cancel := context.WithTimeout(ctx, t.cfg.LoadTimeout)
	defer cancel()
	t.counts.loads.Add(1)

	type result struct {
		values map[string]V
		err    error
	}
	results := make(chan result, 1)
	go func() {
		r := result{err: errLoaderExited}
		defer func() {
			returned()
			results <- r
		}()
		r.err = run.Call(func() (err error) {
			r.values, err = t.loader(limited, keys)
			return err
		})
		// Logged here, since nobody hears from a loader that has passed its limit.
		if _, panicked := errors.AsType[*errs.PanicError](r.err); panicked {
			t.handle.Logger().Error("redrally: a loader panicked", "error", r.err)
		}
	}()

	var r result
	select {
	case r = <-results:
	case <-limited.Done():
		r.err = limited.Err()
	}
	switch {
	case r.err == nil:
	case errors.Is(r.err, ErrNotFound) && len(keys) == 1:
		r = result{}
	case errors.Is(r.err, ErrNotFound):
		r.err = errVagueNotFound
	case ctx.Err() != nil:
		r.err = errs.ErrAfterClose
	case limited.Err() != nil:
		r.err = fmt.Errorf("the loader passed Config.LoadTimeout (%v): %w", t.cfg.LoadTimeout, context.DeadlineExceeded)
	default:
		r.err = fmt.Errorf("load: %w", r.err)
	}
	t.reportLoad(r.err)
	span.End(r.err)
	return r.values, r.err
}

// closing reports whether the Client's Close has begun. A load's error cannot tell,
// since the loader may have used another Client.
func (t *trip[V]) closing() bool { return t.handle.Life().Err() != nil }

// reportLoad logs the failures that may reach no caller.
func (t *trip[V]) reportLoad(err error) {
	if err == nil || t.closing() {
		return
	}
	t.counts.loadErrors.Add(1)
	if t.background || t.cfg.StaleIfError > 0 {
		t.logs.loadError.Do(func() {
			t.handle.Logger().Warn("redrally: a load failed; older values are served while they last", "error", err)
		})
	}
}

func (t *trip[V]) outcomeOf(f *flight, values map[string]V, err error) outcome {
	out := outcome{from: fromLoad}
	if f.stage == stageUnleased {
		out.from = fromOutage
	}
	if err != nil {
		out.err = err
	} else if value, found := values[f.key]; found {
		out.record.text, out.err = t.encode(value)
	} else {
		out.record.text = notFoundText
	}
	return out
}

// endLeases stores what was loaded and releases the leases of what was not. It
// amends each outcome with what Redis then says.
func (t *trip[V]) endLeases(ctx context.Context, flights []*flight, outcomes []outcome) {
	requests := make([]request, len(flights))
	ttls := make([]time.Duration, len(flights)) // zero where nothing is stored
	for i, f := range flights {
		if outcomes[i].err != nil {
			requests[i] = t.remote.release(f.entry, f.token)
			continue
		}
		text := t.storable(f.key, outcomes[i].record.text)
		life := t.cfg.drawLifetime(text)
		if requests[i] = t.remote.store(f.entry, f.token, text, life); text != "" {
			ttls[i] = life.ttl.Truncate(time.Millisecond)
		}
	}

	began, asOf := t.flights.clock.step(), time.Now()
	for i, result := range t.remote.tryAll(ctx, requests) {
		switch out, reply := &outcomes[i], result.Reply; {
		case result.Err != nil:
			out.from = fromOutage
		case out.err != nil:
			if rec := aged(reply.At(0), reply.At(1), asOf); t.canFallBackOn(rec) && !t.closing() {
				*out = outcome{record: rec, from: fromStale, began: began}
			}
		case reply.Int == 1:
			out.began = began
			if ttls[i] > 0 {
				out.record.left, out.record.asOf = ttls[i], asOf
			}
		}
	}
}

func (t *trip[V]) canFallBackOn(rec record) bool {
	if t.cfg.StaleIfError == 0 || rec.text == "" || rec.expiredFor(t.cfg.StaleIfError) {
		return false
	}
	_, err := t.decode(rec.text)
	return err == nil
}
