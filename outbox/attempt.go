package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/outbox/internal/queue"
)

// maxOutageBackoff bounds how long events wait once their destination is back.
const maxOutageBackoff = 30 * time.Second

// attempt makes one delivery. An error without a failure means that ctx ended,
// which is no fault of the event.
func (r *Relay) attempt(
	ctx context.Context, deliver func(context.Context, Event) error, claim *queue.Claim,
) (*queue.Failure, error) {
	traced, span := r.reporter.Begin(r.reporter.Extract(ctx, claim.Event.Headers), "deliver")
	err := Permanent(claim.Damage)
	if err == nil {
		limited, cancel := context.WithTimeout(traced, r.cfg.DeliverTimeout)
		err = run.Call(func() error { return deliver(limited, Event(claim.Event)) })
		cancel()
	}
	if err == nil {
		span.End(nil)
		return nil, nil
	}
	defer func() { span.End(err) }()

	if _, panicked := errors.AsType[*errs.PanicError](err); panicked {
		r.logger.Error("redrally: the deliver function panicked", "id", claim.Event.ID, "error", err)
	}
	if ctx.Err() != nil {
		span.Status = "canceled"
		return nil, err
	}
	v := run.Judge(err)
	failure := r.failure(claim, v, fmt.Sprint(err)) // which survives a nil pointer's Error method
	switch {
	case failure.Park:
		span.Status = "parked"
	case v.Kind == run.Wait:
		span.Status = "outage"
	default:
		span.Status = "retry"
	}
	return &failure, err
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
