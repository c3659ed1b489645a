package cacheaside

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// endLeases stores what was loaded and releases the leases of what was not. It
// amends each outcome with what Redis then says. Stores wait their turn like other work, so
// that a flood of misses is refused at its reads; the leases are renewed meanwhile.
func (b *loadBatch[V]) endLeases(ctx context.Context, flights []*flight, outcomes []outcome) {
	requests := make([]request, len(flights))
	ttls := make([]time.Duration, len(flights)) // zero where nothing is stored
	for i, f := range flights {
		if f.ending.Store(true); outcomes[i].err != nil {
			requests[i] = b.remote.release(f.entry, f.token)
			continue
		}
		text := b.storable(f.key, outcomes[i].record.text)
		life := b.cfg.drawLifetime(text)
		if requests[i] = b.remote.store(f.entry, f.token, f.stamps.attach(text), life); text != "" {
			ttls[i] = life.ttl.Truncate(time.Millisecond)
		}
	}

	var refused []request
	began, asOf := b.flights.clock.step(), time.Now()
	results := b.remote.tryAll(ctx, requests)
	known := b.remote.recheck(ctx, flights)
	for i, result := range results {
		out := &outcomes[i]
		switch stood, err := readFlag(result.Reply, result.Err); {
		case errors.Is(err, errs.ErrOverloaded):
			refused = append(refused, b.remote.release(flights[i].entry, flights[i].token))
		case err != nil:
			out.from = fromOutage
		case stood && out.err == nil && known.confirm(flights[i].stamps):
			if out.began = began; ttls[i] > 0 {
				out.record.left, out.record.asOf = ttls[i], asOf
			}
		}
	}
	b.remote.tryAll(ctx, refused) // a lease that is left only delays the next load
	b.replaceErrors(ctx, flights, outcomes)
}

// replaceErrors puts stale values in place of the loader's failures, where
// Config.StaleIfError allows. It reads them afresh, so none has been invalidated.
func (b *loadBatch[V]) replaceErrors(ctx context.Context, flights []*flight, outcomes []outcome) {
	if b.cfg.StaleIfError == 0 || b.closing() {
		return
	}
	var failed []*outcome
	var entries []string
	for i, f := range flights {
		if out := &outcomes[i]; out.err != nil && out.from != fromOutage {
			failed, entries = append(failed, out), append(entries, f.entry)
		}
	}
	began := b.flights.clock.step()
	for i, found := range b.remote.readAll(ctx, entries, b.tags) {
		if rec := found.record; found.err == nil && b.canFallBackOn(rec, 0) && b.checkDecodes(ctx, rec) == nil {
			*failed[i] = outcome{record: rec, from: fromStale, began: began}
		}
	}
}
