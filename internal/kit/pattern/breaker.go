package pattern

import (
	"context"
	"fmt"

	"github.com/redrally/redrally/internal/engine/breaker"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// ErrBreakerOpen is the ErrUnavailable of a request that was not even tried.
var ErrBreakerOpen = fmt.Errorf("%w: recent calls failed, so it is not being asked", errs.ErrUnavailable)

// Try is Do behind the breaker of the node that serves key, for patterns that
// have somewhere else to turn. While the breaker is open it fails at once.
func (h *Handle) Try(ctx context.Context, key string, request transport.Request) (wire.Value, error) {
	if !h.Healthy(key) {
		return wire.Value{}, ErrBreakerOpen
	}
	reply, err := h.Do(ctx, request)
	h.Record(ctx, key, err)
	return reply, err
}

// Healthy reports whether the breaker of key's node is closed. If it is not, the
// node is probed in the background, so that no caller pays for finding out.
func (h *Handle) Healthy(key string) bool {
	b := h.engine.Transport.Breaker(key)
	if !b.Open() || h.Life().Err() != nil { // a closed client should say so, and does at once
		return true
	}
	h.probe(b, key)
	return false
}

// Record tells the breaker of key's node how a request made under ctx ended.
func (h *Handle) Record(ctx context.Context, key string, err error) {
	if err != nil && h.engine.Transport.Behind(key, err) {
		return
	}
	b := h.engine.Transport.Breaker(key)
	if err != nil && ctx.Err() != nil {
		// The caller's haste proves nothing. But if every deadline is shorter than
		// the timeout, only a probe can ever find that the server is frozen.
		h.probe(b, key)
		return
	}
	h.record(b, err)
}

func (h *Handle) probe(b *breaker.Breaker, key string) {
	if !b.StartProbe() {
		return
	}
	err := h.Go(func(ctx context.Context) {
		defer b.EndProbe()
		for range breaker.Threshold {
			_, err := h.Do(ctx, transport.Command(transport.Repeatable, key, "EXISTS", key).Urgent())
			if ctx.Err() != nil {
				return
			}
			if h.record(b, err); !errs.IsOutage(err) || b.Open() {
				return
			}
		}
	})
	if err != nil {
		b.EndProbe()
	}
}

func (h *Handle) record(b *breaker.Breaker, err error) {
	switch changed := b.Record(err); {
	case !changed:
	case errs.IsOutage(err):
		h.Logger().Warn("redrally: Redis is failing; falling back until it answers again", "error", err)
	default:
		h.Logger().Info("redrally: Redis answers again")
	}
}
