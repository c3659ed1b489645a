package lock

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
)

// holdContext lasts for as long as a caller holds one lock, or several together.
type holdContext struct {
	ctx         context.Context //nolint:containedctx // it is what Lease.Context returns
	cancel      context.CancelCauseFunc
	cancelBound atomic.Pointer[context.CancelCauseFunc]
}

// newHoldContext keeps ctx's values but not its end.
func newHoldContext(ctx context.Context) *holdContext {
	h := &holdContext{}
	h.ctx, h.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return h
}

// end takes ErrLost, or nil for a release. Only the first call counts.
func (h *holdContext) end(cause error) {
	h.cancel(cause)
	if cancel := h.cancelBound.Load(); cancel != nil {
		(*cancel)(context.Cause(h.ctx))
	}
}

func (h *holdContext) over() bool { return h.ctx.Err() != nil }

func (h *holdContext) lost() bool { return errors.Is(context.Cause(h.ctx), ErrLost) }

// bind returns a child of ctx that also ends with the hold on claims. Unlike one
// cancelled through context.AfterFunc, it has ended by the time that end returns, and
// so before the locks are given back. It may be called once.
func (h *holdContext) bind(ctx context.Context, claims []*claim) context.Context {
	bound, cancel := context.WithCancelCause(ctx)
	h.cancelBound.Store(&cancel)
	if h.over() {
		cancel(context.Cause(h.ctx))
	}
	return &boundContext{Context: bound, claims: claims, outer: boundOf(ctx)}
}

// boundContext is what a function that runs under locks is given.
type boundContext struct {
	context.Context //nolint:containedctx // it is that context, with one value more
	claims          []*claim
	outer           *boundContext // of an enclosing function, whose end also ends this
}

type boundKey struct{}

func (b *boundContext) Value(key any) any {
	if key == (boundKey{}) {
		return b
	}
	return b.Context.Value(key)
}

// boundOf returns the boundContext that ctx ends with, or nil. A context with an end of
// its own does not count, since it may be meant to outlast the hold.
func boundOf(ctx context.Context) *boundContext {
	if b, ok := ctx.Value(boundKey{}).(*boundContext); ok && b.Done() == ctx.Done() {
		return b
	}
	return nil
}

// waitsForItself reports whether ctx ends before m's lock on key can come free.
func (m *manager) waitsForItself(ctx context.Context, key string) bool {
	for b := boundOf(ctx); b != nil && m.store.limit == 1; b = b.outer {
		if slices.ContainsFunc(b.claims, func(c *claim) bool { return c.manager == m && c.key == key }) {
			return true
		}
	}
	return false
}
