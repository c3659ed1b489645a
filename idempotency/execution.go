package idempotency

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

var storeRetry = run.Backoff{Min: 50 * time.Millisecond, Max: time.Second}

// execution is one run of a function, from its lease to its stored answer. It is background
// work of the Client, and its caller may leave at any point.
type execution[R any] struct {
	*Store[R]
	lease lease
	fn    func(context.Context) (R, error)

	result    chan outcome[R] // unbuffered, so that the sender knows whether it was heard
	abandoned chan struct{}   // closed when the caller has left
}

// await is the caller's part.
func (e *execution[R]) await(ctx context.Context) outcome[R] {
	select {
	case out := <-e.result:
		return out
	case <-ctx.Done():
	}
	select {
	case out := <-e.result:
		return out
	case <-time.After(run.Brief):
		close(e.abandoned)
		return outcome[R]{err: fmt.Errorf("%w: the function is still running: %w", errs.ErrOutcomeUnknown, ctx.Err())}
	}
}

// report gives the caller its outcome, or logs a failure that nobody is left to hear.
func (e *execution[R]) report(out outcome[R]) {
	select {
	case e.result <- out:
	case <-e.abandoned:
		if out.err != nil {
			e.handle.Logger().Warn("redrally: a request failed after its caller had left", "error", out.err)
		}
	}
}

// run takes a context that never ends.
func (e *execution[R]) run(ctx context.Context) {
	held, stopRenewing := e.lease.keep(ctx)
	defer stopRenewing()

	value, err := e.call(held)
	if err != nil {
		stopRenewing()
		e.lease.release(ctx)
		e.report(outcome[R]{err: err})
		return
	}

	answer, out := e.encode(value)
	e.remote.answerSize.Observe(len(answer))
	switch found, err := e.finish(ctx, answer); {
	case err != nil:
		e.report(outcome[R]{value: out.value, err: errors.Join(notStored(err), out.err)})
		e.retryFinish(ctx, answer)
	case found.kind != yours:
		e.report(e.superseded(found))
	default:
		e.report(out)
	}
}

// call runs the function. If that fails for the end of its context, the error says why it ended.
func (e *execution[R]) call(held context.Context) (value R, _ error) {
	open, cancel := e.handle.WhileOpen(held)
	defer cancel()
	ctx, cancel := context.WithTimeoutCause(open, e.cfg.RunTimeout, errRunTimeout)
	defer cancel()

	err := run.Isolate(func() (err error) {
		if value, err = e.fn(ctx); ctx.Err() != nil && err == ctx.Err() { //nolint:errorlint // others may already say why
			err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		return err
	})
	return value, err
}

func (e *execution[R]) finish(ctx context.Context, answer string) (verdict, error) {
	found, err := e.lease.finish(ctx, answer)
	if err == nil && found.kind != yours {
		e.handle.Logger().Warn("redrally: another call took over a request whose function was still running; "+
			"its effect may have happened twice", "key", e.lease.record)
	}
	return found, err
}

// retryFinish keeps on until the answer would have expired, and tries a last time at Close.
// Little can pile up here, since whatever stops these writes also stops new leases.
func (e *execution[R]) retryFinish(ctx context.Context, answer string) {
	try := func(ctx context.Context) error {
		_, err := e.finish(ctx, answer)
		return err
	}
	open, cancel := e.handle.WhileOpen(ctx)
	defer cancel()
	limited, cancel := context.WithTimeout(open, e.cfg.TTL)
	defer cancel()

	err := run.Loop{First: storeRetry.Min, Retry: storeRetry}.Until(limited, try)
	if errors.Is(err, errs.ErrClosed) {
		err = try(ctx)
	}
	if err != nil {
		e.handle.Logger().Error("redrally: an answer was not stored, so a repeat will run its function again",
			"key", e.lease.record, "error", err)
	}
}

// superseded returns what a repeat would get. That decodes, which may end a goroutine.
func (e *execution[R]) superseded(found verdict) (out outcome[R]) {
	err := run.Isolate(func() error {
		out = e.repeat(found)
		return out.err
	})
	return outcome[R]{value: out.value, err: err, status: "superseded"}
}
