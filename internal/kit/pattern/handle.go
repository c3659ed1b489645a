// Package pattern is a pattern's way in to a Client: the transport, the shared
// subscription, the key builder, background work and reporting.
package pattern

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/core"
	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

// Handle is what one board, cache, limiter or the like holds of its Client.
type Handle struct {
	*Reporter
	Keys keys.Space
	Hub  *pubsub.Hub

	engine      *core.Engine
	urgentBytes atomic.Int64 // see Expedite
}

// Open checks the client and the Config.Name that every pattern has.
func Open(c *redrally.Client, pattern, name string) (*Handle, error) {
	client := (*core.Client[redrally.Observer])(c)
	if err := cmp.Or(client.Err(), errs.CheckText("Config.Name", name, core.MaxName)); err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	engine := client.Engine()
	return &Handle{
		Reporter: NewReporter(pattern, name, client.Tenant(), engine.Logger, client.Observer()),
		Keys:     client.Space(),
		Hub:      engine.Hub,
		engine:   engine,
	}, nil
}

// Do is [transport.Transport.Do].
func (h *Handle) Do(ctx context.Context, request transport.Request) (wire.Value, error) {
	return h.engine.Transport.Do(ctx, request)
}

// DoAll is [transport.Transport.DoAll].
func (h *Handle) DoAll(ctx context.Context, requests []transport.Request) []transport.Result {
	return h.engine.Transport.DoAll(ctx, requests)
}

// Block is [transport.Transport.Block].
func (h *Handle) Block(ctx context.Context, wait time.Duration, key string, args ...string) (wire.Value, error) {
	return h.engine.Transport.Block(ctx, wait, key, args...)
}

// Timeout returns the limit on one round trip.
func (h *Handle) Timeout() time.Duration { return h.engine.Transport.Timeout() }

// Life is [core.Engine.Life].
func (h *Handle) Life() context.Context { return h.engine.Life() }

// WhileOpen returns a context that also ends at the Client's Close, with ErrAfterClose as
// its cause.
func (h *Handle) WhileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	stop := context.AfterFunc(h.Life(), func() { end(errs.ErrAfterClose) })
	return ctx, func() {
		stop()
		end(nil)
	}
}

// Go is [core.Engine.Go].
func (h *Handle) Go(work func(ctx context.Context)) error { return h.engine.Go(work) }

// CleanUp is Do for a request that must be tried even though ctx has ended. It is
// urgent, and like any round trip it is limited by the client's timeout.
func (h *Handle) CleanUp(ctx context.Context, request transport.Request) (wire.Value, error) {
	return h.Do(context.WithoutCancel(ctx), request.Urgent())
}
