package cacheaside

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redrally/redrally/internal/kit/run"
)

// moment orders callers' arrivals against the steps of flights. Unlike a time, it
// has no ties.
type moment uint64

type clock struct{ steps atomic.Uint64 }

// now is for arrivals, and writes nothing.
func (c *clock) now() moment { return moment(c.steps.Load()) }

// step returns a moment later than every arrival so far. Take it before the step.
func (c *clock) step() moment { return moment(c.steps.Add(1)) }

// outcome is how a flight ended.
type outcome struct {
	record  record
	err     error
	from    origin
	refused bool // err is the claim's ErrOverloaded, so nothing was loaded
	// began is when the latest step that vouches for the outcome began: the load, a
	// read, or a store that found its lease and its tags unchanged. It answers only those
	// who arrived earlier.
	began moment
	// loaded is when the load began that made the record, if one did.
	loaded moment
}

// answers reports whether the outcome holds for a caller who reads through a view with the
// given tags. Only the load itself vouches for a record against tags that it does not carry.
func (o *outcome) answers(arrived moment, tags []string) bool {
	if o.err == nil && !o.record.stamps.cover(tags) {
		return o.loaded > arrived
	}
	return o.began > arrived
}

// always vouches for a failure that holds for every caller.
const always = ^moment(0)

// stage is how far a flight's dealings with Redis have come.
type stage uint8

const (
	stageClaiming stage = iota
	stageWaiting        // another process holds the lease
	stageLeased
	stageUnleased // it loads without Redis, and stores nothing
	stageDone
)

// flight is the one attempt to get a key's value that a Cache's callers share.
type flight struct {
	key, entry string
	batch      *nesting // of its batch

	// These belong to the batch.
	stage      stage
	token      string   // of the lease
	lostTokens string   // of the claims that went unanswered
	rejected   string   // a stored text to replace
	tags       []string // for the value that it loads
	stamps     stamps   // of those tags, once it has the lease

	callers     atomic.Int64
	loadBegan   atomic.Uint64 // a moment, or zero
	checkWanted atomic.Bool
	ending      atomic.Bool // its store or release is on its way
	watcher     atomic.Pointer[run.Signal]

	revoked chan struct{} // closed when the lease is found gone
	done    chan struct{} // closed when outcome is set
	outcome outcome
}

func newFlight(key, entry string, batch *nesting) *flight {
	return &flight{key: key, entry: entry, batch: batch, revoked: make(chan struct{}), done: make(chan struct{})}
}

// await reports false if the caller must join the next flight instead.
func (f *flight) await(ctx context.Context, arrived moment, tags []string) (outcome, bool) {
	defer f.callers.Add(-1)
	for revoked := f.revoked; ; revoked = nil {
		select {
		case <-f.done:
			return f.outcome, f.outcome.answers(arrived, tags)
		case <-ctx.Done():
			return outcome{err: ctx.Err()}, true
		case <-revoked:
			if f.loadPrecedes(arrived) {
				return outcome{}, false
			}
		}
	}
}

func (f *flight) loadPrecedes(arrived moment) bool {
	began := moment(f.loadBegan.Load())
	return began != 0 && began <= arrived
}

// requestCheck asks the batch to look at the key in Redis without waiting for its timer.
func (f *flight) requestCheck() {
	f.checkWanted.Store(true)
	if watcher := f.watcher.Load(); watcher != nil {
		watcher.Raise()
	}
}

// watch returns a channel that is ready when any of the flights wants a check.
func watch(flights []*flight) <-chan struct{} {
	checks := run.NewSignal()
	for _, f := range flights {
		if f.watcher.Store(&checks); f.checkWanted.Load() {
			checks.Raise()
		}
	}
	return checks
}

// flightTable holds the flights that callers can join. The zero value is empty.
type flightTable struct {
	clock clock

	mu    sync.Mutex
	byKey map[string]*flight
}

// join returns the key's flight, which the caller must await, and start if it is new. If that
// flight and its lease wait for the enclosing call, the caller gets a flight apart.
func (t *flightTable) join(key, entry string, arrived moment, batch *nesting, enclosing *loaderCall) (f *flight, isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch f = t.byKey[key]; {
	case enclosing.loading(key) > 0, enclosing != nil && f != nil && f.batch.waitsFor(enclosing.batch):
		f, isNew = newFlight(key, entry, batch), true
		f.stage = stageUnleased
	case f == nil:
		f, isNew = t.add(newFlight(key, entry, batch)), true
	}
	if enclosing != nil {
		enclosing.batch.await(f)
	}
	f.callers.Add(1)
	if f.loadPrecedes(arrived) {
		// If the key has been invalidated, this caller should not sit out that load.
		f.requestCheck()
	}
	return f, isNew
}

// openIfIdle returns a new flight without callers, or nil if the key has one.
func (t *flightTable) openIfIdle(key, entry string, batch *nesting) *flight {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey[key] != nil {
		return nil
	}
	return t.add(newFlight(key, entry, batch))
}

func (t *flightTable) add(f *flight) *flight {
	if t.byKey == nil {
		t.byKey = map[string]*flight{}
	}
	t.byKey[f.key] = f
	return f
}

// revoke makes way for the next flight while f's load runs on for its first callers.
func (t *flightTable) revoke(f *flight) {
	t.remove(f)
	close(f.revoked)
}

// finish ends a flight, and wakes its callers.
func (t *flightTable) finish(f *flight, out outcome) {
	t.remove(f)
	f.stage, f.outcome = stageDone, out
	close(f.done)
}

func (t *flightTable) remove(f *flight) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey[f.key] == f {
		delete(t.byKey, f.key)
	}
}

// inStage returns the flights that are in the given stage.
func inStage(s stage, flights []*flight) []*flight {
	return filter(flights, func(f *flight) bool { return f.stage == s })
}

// takeCheckWanted returns the flights that want a check, and forgets that they did.
func takeCheckWanted(flights []*flight) []*flight {
	return filter(flights, func(f *flight) bool { return f.checkWanted.Swap(false) })
}

func filter(flights []*flight, keep func(*flight) bool) (kept []*flight) {
	for _, f := range flights {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
