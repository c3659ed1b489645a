package cacheaside

import (
	"context"
	"sync"

	"github.com/redrally/redrally/internal/kit/errs"
)

var errLoadCycle = errs.Invalidf("the key's loader needs the key's own value")

// loaderCall is a call of a loader, as the lookups that it makes in the same Cache find
// it in their context. They must not wait for anything that the call holds.
type loaderCall struct {
	outer *loaderCall // the call whose lookup started this one, if any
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
	return context.WithValue(ctx, loaderKey{t}, &loaderCall{outer: t.enclosingCall(ctx), byKey: byKey})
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

// capWaiver exempts a batch from Config.MaxLoads once a loader waits for it. That loader
// may hold the very place that the batch would wait for.
type capWaiver struct {
	once    sync.Once
	granted chan struct{}
}

func (w *capWaiver) grant() { w.once.Do(func() { close(w.granted) }) }
