package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/outbox/internal/queue"
)

// linger is how long a relay with enough in hand lets results gather.
const linger = 25 * time.Millisecond

// pump moves claims from the database to a dispatcher, and results back. It is the
// only goroutine of a Run that does so, so each exchange knows the outcome of the last.
type pump struct {
	*Relay
	dispatcher *dispatcher
	owner      string

	leased   bool // the database may hold a lease of this owner
	started  bool // the database has answered once
	failures int  // in a row
}

func (r *Relay) pump(ctx context.Context, deliver func(context.Context, Event) error) error {
	// Work that is under way when ctx ends has stopGrace to finish.
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	p := &pump{Relay: r, owner: keys.NewToken(), dispatcher: newDispatcher(work, ctx.Done(), r, deliver)}
	grace := time.AfterFunc(maxDuration, abort)
	defer grace.Stop()
	defer context.AfterFunc(ctx, func() { grace.Reset(stopGrace) })()

	for expectWork := true; ctx.Err() == nil; {
		more, err := p.turn(work, expectWork)
		if errors.Is(err, queue.ErrNotMigrated) && !p.started {
			return err
		}
		p.note(err)
		if err != nil {
			_ = run.Sleep(ctx, min(reconnect.Delay(p.failures), p.renewal())) // the loop's condition sees the end
			continue
		}
		expectWork = more || p.await(ctx)
		p.gather(ctx)
	}
	return p.stop(work)
}

func (p *pump) renewal() time.Duration { return p.cfg.Lease / 3 }

// turn makes one exchange, unless a cheaper look shows that there is no need.
func (p *pump) turn(ctx context.Context, expectWork bool) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	if !expectWork && !p.leased {
		if found, err := p.queue.HasWork(ctx); err != nil || !found {
			return false, err
		}
	}

	report := p.dispatcher.report()
	grant, err := p.exchange(ctx, report)
	revoked := errors.Is(err, queue.ErrLeaseLost)
	if revoked || report.lapsed {
		p.logger.Warn("redrally: the relay lost its lease; some events may be delivered twice")
	}
	switch {
	case revoked:
		p.dispatcher.dropClaims()
		p.dispatcher.accept(report, nil)
		return true, nil
	case err != nil:
		return false, err
	}
	p.dispatcher.accept(report, grant.Claims)
	p.leased = len(report.Keep)+len(grant.Claims) > 0
	return grant.More, nil
}

func (p *pump) exchange(ctx context.Context, report report) (_ queue.Grant, err error) {
	ctx, span := p.reporter.Begin(ctx, "claim")
	defer func() { span.End(err) }()
	report.Owner, report.Lease = p.owner, p.cfg.Lease
	p.leased = true
	return p.queue.Exchange(ctx, report.Report)
}

// note logs the beginning and the end of trouble with the database.
func (p *pump) note(err error) {
	if err != nil {
		if p.failures++; p.failures == 1 {
			p.logger.Error("redrally: the relay cannot use its database, and keeps trying", "error", err)
		}
		return
	}
	if p.failures > 0 {
		p.logger.Info("redrally: the relay can use its database again")
	}
	p.started, p.failures = true, 0
}

// await returns true when there is news, and false when it is merely time to look.
func (p *pump) await(ctx context.Context) bool {
	interval := p.cfg.PollInterval
	if p.leased {
		interval = min(interval, p.renewal(), p.cfg.DeliverTimeout)
	}
	select {
	case <-p.wake:
		return true
	case <-p.dispatcher.progress:
		return true
	case <-time.After(interval):
	case <-ctx.Done():
	}
	return false
}

// gather waits a little for room, so that a backlog moves in whole batches.
func (p *pump) gather(ctx context.Context) {
	if !p.dispatcher.full() {
		return
	}
	limit := time.After(linger)
	for p.dispatcher.full() {
		select {
		case <-p.dispatcher.progress:
		case <-limit:
			return
		case <-ctx.Done():
			return
		}
	}
}

// stop waits for the deliveries, records their results and gives up the lease.
func (p *pump) stop(ctx context.Context) error {
	p.dispatcher.close()
	if !p.leased {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	report := p.dispatcher.report()
	_, err := p.exchange(ctx, report)
	if unrecorded := len(report.Sent) + len(report.Failed); err != nil && unrecorded > 0 {
		return fmt.Errorf("the results of %d deliveries were not recorded: %w", unrecorded, err)
	}
	return nil // a lease that could not be given up expires
}
