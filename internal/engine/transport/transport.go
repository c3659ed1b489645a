// Package transport carries every pattern's requests to Redis.
//
// It pipelines the calls that wait together, merges those of one [Group], loads
// scripts that Redis has forgotten, re-sends only what is safe to re-send, and
// ends each call in time whatever the client's own settings are.
//
// The router finds a call's node. The node has a lane for each class of call, which queues
// calls and sends them in batches, as many at a time as its window allows.
//
// An error from it is one of:
//   - the context's own error;
//   - ErrUnavailable: the request is safe to repeat. With ErrOverloaded, it was not sent;
//   - ErrOutcomeUnknown, for a [Once] request only, joined with the context's
//     error if that was the cause;
//   - a [wire.ServerError], which also matches ErrInvalid for a key of the wrong type.
package transport

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/breaker"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// A call rides out about a quarter of a second of refusals. A longer outage is
// better met by the caller's own policy.
const (
	maxAttempts = 8
	// dialPatience counts time rather than attempts, since go-redis redials by itself.
	dialPatience = 250 * time.Millisecond
)

// DoAll sends its requests in parts, each of which is a round trip with a time limit of its own.
const (
	firstPartCost = 2 << 20
	maxPartCost   = 32 << 20
)

var retryDelay = run.Backoff{Min: 2 * time.Millisecond, Max: 200 * time.Millisecond}

// Transport is safe for concurrent use.
type Transport struct {
	driver  wire.Driver
	timeout time.Duration
	logger  *slog.Logger
	started time.Time
	life    context.Context //nolint:containedctx // ends the work of every caller at Close
	stop    context.CancelFunc
	// maxBatches is how many may be in flight to a node, beyond which each lane has only
	// its minBatches. It leaves those, and the application, room in the client's pool.
	maxBatches int

	router  *router
	senders senderPool
	signals sync.Pool // of run.Signal
	// slotted is set on a Cluster, and once a proxy that poses as a single server
	// has refused keys of different slots.
	slotted   atomic.Bool
	logNoWait sync.Once
}

// New does no I/O and starts no goroutine.
func New(driver wire.Driver, timeout time.Duration, logger *slog.Logger) *Transport {
	t := &Transport{
		driver: driver, timeout: timeout, logger: logger, started: time.Now(),
		maxBatches: min(max(driver.Connections()/2, minBatches), 32),
	}
	t.life, t.stop = context.WithCancel(context.Background())
	t.senders.work = make(chan *lane)
	t.slotted.Store(driver.Clustered())
	t.router = newRouter(t)
	return t
}

// Close fails the calls in progress and all later ones.
func (t *Transport) Close() {
	t.stop()
	for _, n := range t.router.all() {
		for _, l := range n.allLanes() {
			l.close()
		}
	}
}

// Timeout returns the limit on one round trip, its retries included.
func (t *Transport) Timeout() time.Duration { return t.timeout }

// MaxBatches returns how many pipelines may be in flight to a node before lanes must wait.
func (t *Transport) MaxBatches() int { return t.maxBatches }

// Do sends one request and waits for its reply.
func (t *Transport) Do(ctx context.Context, request Request) (wire.Value, error) {
	var both struct { // in one allocation
		call
		from caller
	}
	c := &both.call
	c.Request, c.caller = request, &both.from
	t.begin(ctx, c.caller)
	t.run(ctx, []*call{c})
	t.end(c.caller)
	return c.Reply, c.Err
}

// DoAll sends the requests together, to whichever nodes serve them, and returns
// their results in the same order. They may run in any order. Callers should
// pass no more than a few thousand at a time, since they share one time limit unless
// they or their replies are large.
func (t *Transport) DoAll(ctx context.Context, requests []Request) []Result {
	switch len(requests) {
	case 0:
		return nil
	case 1: // which is quicker
		reply, err := t.Do(ctx, requests[0])
		return []Result{{Reply: reply, Err: err}}
	}
	calls := make([]call, len(requests))
	pending := make([]*call, len(requests))
	from := &caller{}
	t.begin(ctx, from)
	defer t.end(from)
	for i, request := range requests {
		calls[i].Request, calls[i].caller = request, from
		pending[i] = &calls[i]
	}
	t.runInParts(ctx, pending)
	results := make([]Result, len(calls))
	for i := range calls {
		results[i] = calls[i].Result
	}
	return results
}

// runInParts settles every call. The first part has few replies of unknown size, which tell
// it for the rest. Each later one is sized to take a quarter of the timeout.
func (t *Transport) runInParts(ctx context.Context, calls []*call) {
	for limit, unknown := firstPartCost, sampleSize; len(calls) > 0; unknown = len(calls) {
		n := 0
		for cost := 0; n < len(calls) && cost < limit && unknown > 0; n++ {
			if cost += calls[n].Request.cost(); calls[n].learn.unknown() {
				unknown--
			}
		}
		part, start := calls[:n], time.Now()
		t.run(ctx, slices.Clone(part))
		calls = t.dropHopeless(ctx, part, calls[n:])
		pace := min(float64(t.timeout/4)/float64(time.Since(start)+1), maxGrowth)
		limit = min(max(int(float64(limit)*pace), firstPartCost/2), maxPartCost)
	}
}

// dropHopeless fails those of the rest whose node answered nothing of part, so that an
// outage costs one timeout. It returns the others.
func (t *Transport) dropHopeless(ctx context.Context, part, rest []*call) []*call {
	if len(rest) == 0 {
		return nil
	}
	failures := map[*node]error{} // nil for a node that answered
	for _, c := range part {
		n := t.router.settled(c.key)
		if _, seen := failures[n]; !errs.IsOutage(c.Err) {
			failures[n] = nil
		} else if !seen {
			failures[n] = c.Err
		}
	}
	return slices.DeleteFunc(rest, func(c *call) bool {
		failure := failures[t.router.settled(c.key)]
		if failure != nil {
			c.Err = unsentAfter(failure)
			c.giveUp(ctx)
		}
		return failure != nil
	})
}

// run settles every call. It reorders the slice.
func (t *Transport) run(ctx context.Context, calls []*call) {
	start := time.Now()
	if calls = t.attempt(ctx, ctx, calls, start, start); len(calls) == 0 {
		return
	}
	// A lane times its calls out, so only retries pay for a timer of their own.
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
	from := calls[0].caller
	from.unsettled.Add(int32(len(calls)))
	for _, c := range calls {
		c.settled.Store(false)
		if err := t.enqueue(limited, c, now); err != nil {
			c.waited = 0
			c.settle(Result{Err: err})
		}
	}
	from.wait(limited)

	var longest time.Duration
	again := calls[:0]
	for _, c := range calls {
		longest = max(longest, c.collect())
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
	addQueueTime(ctx, longest)
	return again
}

func (t *Transport) enqueue(ctx context.Context, c *call, now time.Time) error {
	if ctx.Err() != nil {
		return errWithdrawn
	}
	cost := c.Request.cost()
	return t.router.node(c.key, now).lane(c.class(cost)).add(c, cost, now)
}

// Block sends a read that Redis may hold for up to wait, such as XREAD BLOCK, on
// a connection of its own. It is tried once. After a cancellation the command may
// stay at the server until wait is over, so it should consume nothing.
func (t *Transport) Block(ctx context.Context, wait time.Duration, key string, args ...string) (wire.Value, error) {
	ended, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()

	c := call{Request: Command(Repeatable, key, args...)}
	command := wire.Command{Key: key, Args: args}
	if c.Err = t.useDriver(ended, wait+t.timeout, func(ctx context.Context) { t.driver.Block(ctx, &command, wait) }); c.Err == nil {
		c.Result = Result{Reply: command.Reply, Err: command.Err}
	}
	if c.Err != nil && t.life.Err() != nil {
		c.Err = errClosedSent
	}
	if c.Err != nil && t.judge(&c) != answered {
		c.giveUp(ctx)
	}
	return c.Reply, c.Err
}

// useDriver calls the driver outside any lane. The client runs the user's hooks, which may
// panic, and it may ignore its context. After an error, use may still be running.
func (t *Transport) useDriver(ctx context.Context, limit time.Duration, use func(context.Context)) error {
	_, err := run.Within(ctx, limit, func(ctx context.Context) (struct{}, error) {
		use(ctx)
		return struct{}{}, nil
	}, nil)
	return err
}

// Behind reports whether err, the failure of a request for key, shows only that this process
// asks too much: the request was refused, or ran out of time while its node answered others.
func (t *Transport) Behind(key string, err error) bool {
	if errors.Is(err, errs.ErrOverloaded) || errors.Is(err, errs.ErrOwnLoad) {
		return true
	}
	if errors.Is(err, errTimedOut) || errors.Is(err, errWithdrawn) {
		last := time.Duration(t.router.settled(key).lastAnswer.Load())
		return last > 0 && time.Since(t.started)-last < t.timeout/4
	}
	return false
}

// Breaker returns the breaker of the node that serves key. The transport neither
// feeds nor obeys it: that is left to patterns that have somewhere else to turn.
func (t *Transport) Breaker(key string) *breaker.Breaker {
	return &t.router.settled(key).breaker
}
