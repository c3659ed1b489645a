package cacheaside

import (
	"context"
	"slices"
	"sync"

	"github.com/redrally/redrally/internal/kit/errs"
)

var errLoadCycle = errs.Invalidf("the key's loader needs the key's own value")

// loaderCall is a call of a loader, as the lookups that it makes in the same Cache find
// it in their context. They must not wait for anything that the call holds.
type loaderCall struct {
	outer *loaderCall // the call whose lookup started this one, if any
	batch *nesting
	byKey func() map[string]*flight
}

// loaderKey is the context key of one Cache's loaderCall.
type loaderKey struct{ cache *flightTable }

// enclosingCall returns nil unless ctx comes from one of this Cache's loaders.
func (t *flightTable) enclosingCall(ctx context.Context) *loaderCall {
	call, _ := ctx.Value(loaderKey{t}).(*loaderCall)
	return call
}

// withCall returns the context for the loader of flights.
func (t *flightTable) withCall(ctx context.Context, flights []*flight) context.Context {
	byKey := sync.OnceValue(func() map[string]*flight {
		byKey := make(map[string]*flight, len(flights))
		for _, f := range flights {
			byKey[f.key] = f
		}
		return byKey
	})
	return context.WithValue(ctx, loaderKey{t}, &loaderCall{outer: t.enclosingCall(ctx), batch: flights[0].batch, byKey: byKey})
}

// loading returns how many of the enclosing calls are still loading key.
func (c *loaderCall) loading(key string) (calls int) {
	for ; c != nil; c = c.outer {
		if f := c.byKey()[key]; f != nil && !isClosed(f.done) {
			calls++
		}
	}
	return calls
}

// nesting is how a batch stands to other batches, through loaders that call the Cache again.
// The flightTable's mutex guards it.
type nesting struct {
	// awaited is closed once a loader waits for the batch, which exempts it from
	// Config.MaxLoads: that loader may hold the very place that the batch would wait for.
	awaited chan struct{}
	awaits  []*flight // by the batch's own loaders; some may be done
}

func (n *nesting) await(f *flight) {
	if len(n.awaits) == cap(n.awaits) {
		n.awaits = slices.DeleteFunc(n.awaits, func(f *flight) bool { return isClosed(f.done) })
	}
	n.awaits = append(n.awaits, f)
	if !isClosed(f.batch.awaited) {
		close(f.batch.awaited)
	}
}

// waitsFor reports whether n's loaders wait for other, directly or through further batches.
func (n *nesting) waitsFor(other *nesting) bool {
	seen := map[*nesting]bool{}
	for queue := []*nesting{n}; len(queue) > 0; queue = queue[1:] {
		for _, f := range queue[0].awaits {
			if !isClosed(f.done) && !seen[f.batch] {
				seen[f.batch], queue = true, append(queue, f.batch)
			}
		}
	}
	return seen[other]
}
