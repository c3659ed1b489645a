package telemetry

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/redrally/redrally"
)

type spans struct {
	tracer    trace.Tracer
	errorText bool
}

func (s spans) start(ctx context.Context, op redrally.Operation) context.Context {
	name := op.Pattern + "." + op.Action
	if isUpkeep(name) && !trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	ctx, _ = s.tracer.Start(ctx, name, trace.WithSpanKind(kind(name)),
		trace.WithAttributes(labels(op.Pattern, op.Name, op.Tenant, actionKey.String(op.Action))...))
	return ctx
}

func (s spans) end(ctx context.Context, outcome redrally.Outcome) {
	span := trace.SpanFromContext(ctx)
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(statusKey.String(outcome.Status))
	if outcome.Queued > 0 {
		span.SetAttributes(queuedKey.Float64(outcome.Queued.Seconds()))
	}
	if !isFailure(outcome.Status) {
		return
	}
	description := outcome.Status
	if s.errorText && outcome.Err != nil {
		description = validText(fmt.Sprint(outcome.Err)) // which survives a panic in a handler's Error method
	}
	span.SetStatus(codes.Error, description)
}

// isUpkeep tells the work that an idle process repeats on a timer. It starts no
// trace, as those would outnumber the real ones.
func isUpkeep(name string) bool {
	switch name {
	case "outbox.claim", "leaderboard.hand_over", "lock.renew", "idgen.renew", "matchmaking.pass":
		return true
	default:
		return false
	}
}

func kind(name string) trace.SpanKind {
	switch name {
	case "outbox.add", "stream.publish", "stream.publish_batch":
		return trace.SpanKindProducer
	case "outbox.deliver", "stream.handle":
		return trace.SpanKindConsumer
	default:
		return trace.SpanKindInternal
	}
}

// isFailure leaves out the errors that are answers, such as "held" and "not_found".
func isFailure(status string) bool {
	switch status {
	case "invalid", "overloaded", "unavailable", "unknown", "not_replicated", "data_lost", "error",
		"lost", "full", "retry", "outage", "dead", "parked":
		return true
	default:
		return false
	}
}
