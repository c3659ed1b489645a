package outbox

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/outbox/internal/queue"
)

// lane is the claims of one key in order, or one claim that has no key.
type lane struct {
	claims []queue.Claim
	since  time.Time // when the call for the first claim began; zero between calls
}

// dispatcher delivers claims: lanes side by side, and each lane in order.
type dispatcher struct {
	relay    *Relay
	deliver  func(context.Context, Event) error
	work     context.Context //nolint:containedctx // the parent of every term
	stopping <-chan struct{} // once closed, no call begins
	progress signal          // there are results to report
	workers  sync.WaitGroup

	mu       sync.Mutex
	term     *term
	lanes    map[*lane]struct{} // those with claims; a worker whose lane is gone is ignored
	byKey    map[string]*lane
	runnable []*lane
	weight   int // of all claims
	working  int // goroutines
	overdue  int // goroutines in calls that were given up on

	// Results stay until the database has them.
	sent   []int64
	failed []queue.Failure
	// stopped has the key of each failure. Claims granted before the database knew of
	// it are refused, or they would overtake the event that failed.
	stopped []string
	// putOff raises progress for results that can wait, unless a report comes first.
	putOff *time.Timer
}

// term is a stretch of time for which the relay holds its lease without a break.
type term struct {
	ctx    context.Context //nolint:containedctx // the parent of the term's calls
	cancel context.CancelFunc
	until  time.Time
	timer  *time.Timer // cancels at until
}

// report is a queue.Report with the moment from which its lease counts.
type report struct {
	queue.Report
	at     time.Time
	lapsed bool // claims were dropped because the lease was not renewed in time
}

func newDispatcher(
	work context.Context, stopping <-chan struct{}, relay *Relay, deliver func(context.Context, Event) error,
) *dispatcher {
	return &dispatcher{
		relay: relay, deliver: deliver, work: work, stopping: stopping,
		progress: newSignal(), lanes: map[*lane]struct{}{}, byKey: map[string]*lane{},
	}
}

// live reads the clock too, since a process that was frozen may get here before its timer.
func (t *term) live(now time.Time) bool {
	return t != nil && now.Before(t.until) && t.ctx.Err() == nil
}

func (d *dispatcher) stoppingNow() bool {
	select {
	case <-d.stopping:
		return true
	default:
		return false
	}
}

// full reports whether a whole batch is in hand.
func (d *dispatcher) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.weight >= queue.Batch
}

// report returns the results so far, and the claims still in hand.
func (d *dispatcher) report() report {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, concurrency := time.Now(), d.relay.cfg.Concurrency
	r := report{at: now, lapsed: len(d.lanes) > 0 && !d.term.live(now)}
	if !r.lapsed { // or else the whole process may have been frozen, which is no fault of a call
		d.giveUpOnOverdue(now)
	}
	jammed := d.overdue >= concurrency
	if jammed || r.lapsed {
		d.endTerm()
	}

	r.Sent, r.Failed = d.sent, d.failed // later results are appended beyond these
	if d.putOff != nil {
		d.putOff.Stop()
		d.putOff = nil
	}
	r.Loads = make(map[string]int, len(d.byKey))
	for l := range d.lanes {
		for i := range l.claims {
			claim := &l.claims[i]
			r.Keep = append(r.Keep, claim.Seq)
			r.Loads[claim.Event.Key] += claim.Weight
		}
	}
	hasRoom := d.weight < queue.Batch || len(d.lanes)+d.overdue < concurrency
	r.WantMore = hasRoom && !jammed && !d.stoppingNow()
	return r
}

// giveUpOnOverdue fails the calls that ignore their deadline, or else a live relay
// would renew its lease on their keys for ever.
func (d *dispatcher) giveUpOnOverdue(now time.Time) {
	limit := 2 * d.relay.cfg.DeliverTimeout
	for l := range d.lanes {
		if !l.since.IsZero() && now.Sub(l.since) > limit {
			reason := fmt.Sprintf("the deliver function did not return within %v", limit)
			d.fail(l, d.relay.failure(&l.claims[0], run.Verdict{Kind: run.Retry}, reason))
		}
	}
}

// accept notes that the database has recorded r, and starts on the new claims.
func (d *dispatcher) accept(r report, claims []queue.Claim) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sent, d.failed, d.stopped = d.sent[len(r.Sent):], d.failed[len(r.Failed):], d.stopped[len(r.Failed):]
	if len(claims) == 0 && len(d.lanes) == 0 {
		return
	}
	if !d.extendTerm(r) {
		d.term.cancel()
		d.progress.raise() // for the next report to drop the claims
		return
	}

	stopped := make(map[string]bool, len(d.stopped))
	for _, key := range d.stopped {
		stopped[key] = key != ""
	}
	for _, claim := range claims {
		if !stopped[claim.Event.Key] {
			d.enqueue(claim)
		}
	}
	for range min(len(d.runnable), d.relay.cfg.Concurrency-d.working) {
		d.working++
		d.workers.Go(d.serve)
	}
}

// extendTerm reports false if the claims that r kept did not last until now. New
// claims may depend on those, so they cannot be used either.
func (d *dispatcher) extendTerm(r report) bool {
	until := r.at.Add(d.relay.cfg.Lease)
	if len(r.Keep) == 0 {
		d.endTerm()
		ctx, cancel := context.WithCancel(d.work)
		d.term = &term{ctx: ctx, cancel: cancel, until: until, timer: time.AfterFunc(time.Until(until), cancel)}
		return true
	}
	if !d.term.live(time.Now()) || !d.term.timer.Stop() {
		return false
	}
	d.term.until = until
	d.term.timer.Reset(time.Until(until))
	return true
}

func (d *dispatcher) enqueue(claim queue.Claim) {
	key := claim.Event.Key
	l := d.byKey[key]
	if l == nil {
		l = &lane{}
		d.lanes[l] = struct{}{}
		d.runnable = append(d.runnable, l)
		if key != "" {
			d.byKey[key] = l
		}
	}
	l.claims = append(l.claims, claim)
	d.weight += claim.Weight
}

// serve makes calls until no lane is runnable.
func (d *dispatcher) serve() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.runnable) > 0 && !d.stoppingNow() {
		now := time.Now()
		if !d.term.live(now) {
			break
		}
		l := d.runnable[0]
		d.runnable = d.runnable[1:]
		l.since = now
		d.call(d.term.ctx, l)
	}
	d.working--
}

// call delivers a lane's first claim, without the mutex meanwhile, and notes the result.
func (d *dispatcher) call(ctx context.Context, l *lane) {
	claim := l.claims[0]
	var (
		failure *queue.Failure
		err     error
	)
	d.unlocked(func() { failure, err = d.relay.attempt(ctx, d.deliver, &claim) })
	defer d.announce(l, d.weight >= queue.Batch)

	if _, current := d.lanes[l]; !current {
		d.overdue--
		return
	}
	l.since = time.Time{}
	switch {
	case failure != nil:
		d.fail(l, *failure)
	case err != nil: // the term ended; its lanes go with it
	case len(l.claims) == 1:
		d.sent = append(d.sent, claim.Seq)
		d.remove(l)
	default:
		d.sent = append(d.sent, claim.Seq)
		l.claims[0] = queue.Claim{} // for its payload to be collected
		l.claims = l.claims[1:]
		d.weight -= claim.Weight
		d.runnable = append(d.runnable, l)
	}
}

// announce tells the pump of a result in l. While l has more to do and no room has
// opened up, an exchange would bring little, so results gather for a while.
func (d *dispatcher) announce(l *lane, wasFull bool) {
	_, goesOn := d.lanes[l]
	switch {
	case !goesOn || wasFull && d.weight < queue.Batch:
		d.progress.raise()
	case d.putOff == nil:
		d.putOff = time.AfterFunc(linger, d.progress.raise)
	}
}

func (d *dispatcher) unlocked(work func()) {
	d.mu.Unlock()
	defer d.mu.Lock()
	work()
}

// fail notes the failure of a lane's first claim, and gives up the rest.
func (d *dispatcher) fail(l *lane, failure queue.Failure) {
	d.failed = append(d.failed, failure)
	d.stopped = append(d.stopped, l.claims[0].Event.Key)
	d.remove(l)
}

func (d *dispatcher) remove(l *lane) {
	if !l.since.IsZero() {
		d.overdue++
	}
	for i := range l.claims {
		d.weight -= l.claims[i].Weight
	}
	delete(d.byKey, l.claims[0].Event.Key)
	delete(d.lanes, l)
}

// dropClaims gives up every claim, and cancels the calls under way.
func (d *dispatcher) dropClaims() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endTerm()
}

func (d *dispatcher) endTerm() {
	if d.term == nil {
		return
	}
	d.term.timer.Stop()
	d.term.cancel()
	for l := range d.lanes {
		d.remove(l)
	}
	d.term, d.runnable = nil, nil
}

// close waits for the calls under way, after stopping is closed, and drops the other claims.
func (d *dispatcher) close() {
	d.workers.Wait()
	d.dropClaims()
}
