// Package core holds what a redrally.Client is made of, out of users' reach.
package core

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// Engine is the part of a client that all its views share.
type Engine struct {
	Transport *transport.Transport
	Hub       *pubsub.Hub
	Logger    *slog.Logger

	life  context.Context //nolint:containedctx // ends background work at Close
	stop  context.CancelFunc
	close func() error

	mu   sync.Mutex // orders the start of work against Close
	work sync.WaitGroup
}

// NewEngine does no I/O and starts no goroutine.
func NewEngine(driver wire.Driver, timeout time.Duration, logger *slog.Logger) *Engine {
	e := &Engine{Transport: transport.New(driver, timeout, logger), Logger: logger}
	e.Hub = pubsub.New(driver, e.publish, timeout, logger)
	e.life, e.stop = context.WithCancel(run.Background(context.Background()))
	e.close = sync.OnceValue(e.shutDown)
	return e
}

func (e *Engine) publish(ctx context.Context, route, channel, payload string) error {
	_, err := e.Transport.Do(ctx, transport.Command(transport.Repeatable, route, "PUBLISH", channel, payload).Urgent())
	return err
}

// Life returns a context that ends when Close begins.
func (e *Engine) Life() context.Context { return e.life }

// Go runs work in the background with the Life context. When that ends, work may
// still send requests to clean up: Close waits for it, for a limited time. After
// Close has begun, Go starts nothing and returns an error.
func (e *Engine) Go(work func(ctx context.Context)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		return errs.ErrAfterClose
	}
	e.work.Go(func() { work(e.life) })
	return nil
}

// Close may be called more than once.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	defer e.Transport.Close()
	defer e.Hub.Close()

	finished := make(chan struct{})
	go func() {
		e.work.Wait()
		close(finished)
	}()
	// One round trip may be under way, and the clean-up needs another.
	limit := 2 * e.Transport.Timeout()
	select {
	case <-finished:
		return nil
	case <-time.After(limit):
		return fmt.Errorf("redrally: background work had not ended %v after Close", limit)
	}
}
