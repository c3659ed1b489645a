// Package transport carries every pattern's requests to Redis.
//
// It pipelines the calls that wait together, merges those of one [Group], loads
// scripts that Redis has forgotten, re-sends only what is safe to re-send, and
// ends each call in time whatever the client's own settings are.
//
// An error from it is one of:
//   - the context's own error;
//   - ErrUnavailable: the request is safe to repeat;
//   - ErrOutcomeUnknown, for a [Once] request only, joined with the context's
//     error if that was the cause;
//   - a [wire.ServerError], which also matches ErrInvalid for a key of the wrong type.
package transport

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/breaker"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/run"
)

// A call rides out about a quarter of a second of refusals. A longer outage is
// better met by the caller's own policy.
const (
	maxAttempts = 8
	// dialPatience counts time rather than attempts, since go-redis redials by itself.
	dialPatience = 250 * time.Millisecond
)

var retryDelay = run.Backoff{Min: 2 * time.Millisecond, Max: 200 * time.Millisecond}

// Transport is safe for concurrent use.
type Transport struct {
	driver  wire.Driver
	timeout time.Duration
	life    context.Context //nolint:containedctx // ends the work of every caller at Close
	stop    context.CancelFunc

	router   *router
	senders  senderPool
	watchdog watchdog
	// slotted is set on a Cluster, and once a proxy that poses as a single server
	// has refused keys of different slots.
	slotted atomic.Bool
}

// New does no I/O and starts no goroutine.
func New(driver wire.Driver, timeout time.Duration) *Transport {
	t := &Transport{driver: guarded{driver}, timeout: timeout}
	t.life, t.stop = context.WithCancel(context.Background())
	t.senders.work = make(chan *lane)
	t.watchdog.watched = map[*batch]struct{}{}
	t.slotted.Store(driver.Clustered())
	t.router = newRouter(t)
	return t
}

// Close fails the calls in progress and all later ones.
func (t *Transport) Close() {
	t.stop()
	t.watchdog.close()
}

// Timeout returns the limit on one round trip, its retries included.
func (t *Transport) Timeout() time.Duration { return t.timeout }

// Do sends one request and waits for its reply.
func (t *Transport) Do(ctx context.Context, request Request) (wire.Value, error) {
	c := &call{Request: request}
	t.run(ctx, []*call{c})
	return c.Reply, c.Err
}

// DoAll sends the requests together, to whichever nodes serve them, and returns
// their results in the same order. They may run in any order. Callers should
// pass no more than a few thousand at a time, since they share one time limit.
func (t *Transport) DoAll(ctx context.Context, requests []Request) []Result {
	calls := make([]call, len(requests))
	pending := make([]*call, len(requests))
	for i, request := range requests {
		calls[i].Request = request
		pending[i] = &calls[i]
	}
	t.run(ctx, pending)
	results := make([]Result, len(calls))
	for i := range calls {
		results[i] = calls[i].Result
	}
	return results
}

// run settles every call. It reorders the slice.
func (t *Transport) run(ctx context.Context, calls []*call) {
	start := time.Now()
	if calls = t.attempt(ctx, ctx, calls, start, start); len(calls) == 0 {
		return
	}
	// A batch times itself out, so only retries pay for a timer of their own.
	limited, cancel := context.WithDeadline(ctx, start.Add(t.timeout))
	defer cancel()
	for failures := 1; len(calls) > 0 && failures <= maxAttempts; failures++ {
		if failures == maxAttempts && !slices.ContainsFunc(calls, (*call).lacksScript) {
			break
		}
		// The first retry is immediate: it mostly loads a script or replaces a
		// stale connection.
		if failures > 1 && run.Sleep(limited, retryDelay.Delay(failures-1)) != nil {
			break
		}
		calls = t.attempt(ctx, limited, calls, start, time.Now())
	}
	for _, c := range calls {
		c.giveUp(ctx)
	}
}

// attempt sends the calls once, waiting no longer than limited allows, and
// returns those that are worth another try.
func (t *Transport) attempt(ctx, limited context.Context, calls []*call, start, now time.Time) []*call {
	for _, c := range calls {
		t.enqueue(limited, c, now)
	}
	again := calls[:0]
	for _, c := range calls {
		if c.batch != nil {
			c.batch.wait(limited, c)
		}
		if c.Err == nil {
			continue
		}
		switch verdict := t.judge(c); {
		case verdict == abandon, wire.IsDialError(c.Err) && time.Since(start) > dialPatience:
			c.giveUp(ctx)
		case verdict == retry:
			again = append(again, c)
		}
	}
	return again
}

func (t *Transport) enqueue(ctx context.Context, c *call, now time.Time) {
	c.batch = nil
	switch {
	case ctx.Err() != nil:
		c.Err = errWithdrawn
	case t.life.Err() != nil:
		c.Err = errClosedUnsent
	case c.replicas > 0:
		t.router.awaitingLane(c.key, c.replicas, now).add(c, now)
	default:
		t.router.lane(c.key, now).add(c, now)
	}
}

// Block sends a read that Redis may hold for up to wait, such as XREAD BLOCK, on
// a connection of its own. It is tried once. After a cancellation the command may
// stay at the server until wait is over, so it should consume nothing.
func (t *Transport) Block(ctx context.Context, wait time.Duration, key string, args ...string) (wire.Value, error) {
	limited, cancel := context.WithTimeout(ctx, wait+t.timeout)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()

	c := call{Request: Command(Repeatable, key, args...)}
	command := wire.Command{Key: key, Args: args}
	done := make(chan struct{})
	go func() {
		defer close(done)
		t.driver.Block(limited, &command, wait)
	}()
	select {
	case <-done:
		c.Result = Result{Reply: command.Reply, Err: command.Err}
	case <-limited.Done():
		c.Err = errTimedOut
	}
	if c.Err != nil && t.life.Err() != nil {
		c.Err = errClosedSent
	}
	if c.Err != nil && t.judge(&c) != answered {
		c.giveUp(ctx)
	}
	return c.Reply, c.Err
}

// Breaker returns the breaker of the node that serves key. The transport neither
// feeds nor obeys it: that is left to patterns that have somewhere else to turn.
func (t *Transport) Breaker(key string) *breaker.Breaker {
	return t.router.breaker(key)
}
