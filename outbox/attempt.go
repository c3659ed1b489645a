package outbox

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/outbox/internal/queue"
)

// maxOutageBackoff bounds how long events wait once their destination is back.
const maxOutageBackoff = 30 * time.Second

// attempt makes one delivery, and passes the result to done as [run.Then] does. An error
// without a failure means that ctx ended, which is no fault of the event.
func (r *Relay) attempt(
	ctx context.Context, deliver func(context.Context, Event) error, claim *queue.Claim,
	done func(failure *queue.Failure, err error, exited bool),
) {
	traced, span := r.reporter.Begin(r.reporter.Extract(ctx, claim.Event.Headers), "deliver")
	limited, cancel := context.WithTimeout(traced, r.cfg.DeliverTimeout)
	run.Then(func() error {
		if claim.Damage != nil {
			return Permanent(claim.Damage)
		}
		return deliver(limited, Event(claim.Event))
	}, func(err error, exited bool) {
		cancel()
		var failure *queue.Failure
		if err != nil {
			failure, span.Status = r.classify(ctx, claim, err)
		}
		span.End(err)
		done(failure, err, exited)
	})
}

// classify returns what a delivery's error means for the event, and for the Observer.
func (r *Relay) classify(ctx context.Context, claim *queue.Claim, err error) (_ *queue.Failure, status string) {
	if run.IsPanic(err) {
		r.logger.Error("redrally: the deliver function panicked", "id", claim.Event.ID, "error", err)
	}
	if ctx.Err() != nil {
		return nil, "canceled"
	}
	v := run.Judge(err)
	switch failure := r.failure(claim, v, err.Error()); {
	case failure.Park:
		return &failure, "parked"
	case v.Kind == run.Wait:
		return &failure, "outage"
	default:
		return &failure, "retry"
	}
}

// failure decides when, if ever, a claim is tried again.
func (r *Relay) failure(claim *queue.Claim, v run.Verdict, reason string) queue.Failure {
	f := queue.Failure{Seq: claim.Seq, Attempts: claim.Attempts, Reason: reason}
	policy := run.Backoff{Min: r.cfg.MinBackoff, Max: r.cfg.MaxBackoff}
	if v.Kind == run.Wait {
		policy.Max = max(policy.Min, min(policy.Max, maxOutageBackoff))
		f.Delay = policy.Delay(claim.Failures + 1)
	} else {
		f.Attempts++
		f.Park = v.Kind == run.GiveUp || f.Attempts >= r.cfg.MaxAttempts
		f.Delay = policy.Delay(f.Attempts)
	}
	if v.HasDelay {
		f.Delay = v.Delay
	}
	if f.Park {
		r.logger.Error("redrally: an event is parked, and its key waits until it is redriven or purged",
			"id", claim.Event.ID, "topic", claim.Event.Topic, "attempts", f.Attempts, "error", reason)
	}
	return f
}
