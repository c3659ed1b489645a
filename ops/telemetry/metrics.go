package telemetry

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redrally/redrally"
)

// secondsBuckets reach from a round trip on one host to a long wait for a lock.
var secondsBuckets = []float64{
	0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60,
}

// metrics are the instruments that finished operations feed.
type metrics struct {
	duration, queued, lockWait                         metric.Float64Histogram
	overloads, lookups, refusals, degraded, lockLosses metric.Int64Counter
}

func newMetrics(meter metric.Meter) (*metrics, error) {
	var failures []error
	seconds := func(name, description string) metric.Float64Histogram {
		histogram, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(secondsBuckets...))
		failures = append(failures, err)
		return histogram
	}
	counter := func(name, unit, description string) metric.Int64Counter {
		counter, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		failures = append(failures, err)
		return counter
	}
	m := &metrics{
		duration:   seconds("redrally.operation.duration", "How long operations took, by action and status."),
		queued:     seconds("redrally.operation.queued", "How long operations waited in this process to be sent, if they did."),
		overloads:  counter("redrally.overloaded", "{call}", "Calls that were refused because this process asks too much of Redis."),
		lockWait:   seconds("redrally.lock.wait", "How long callers waited for a lock or a permit."),
		lookups:    counter("redrally.cacheaside.lookups", "{key}", "Keys looked up in a cache, by where the answer came from."),
		refusals:   counter("redrally.ratelimit.refusals", "{call}", "Calls that were over a limit."),
		degraded:   counter("redrally.degraded", "{answer}", "Answers given without Redis, by a cache or a limiter."),
		lockLosses: counter("redrally.lock.losses", "{lease}", "Leases that were lost before their release."),
	}
	return m, errors.Join(failures...)
}

func (m *metrics) record(ctx context.Context, op redrally.Operation, outcome redrally.Outcome) {
	status := statusKey.String(outcome.Status)
	m.duration.Record(ctx, outcome.Duration.Seconds(), of(op, actionKey.String(op.Action), status))
	if outcome.Queued > 0 {
		m.queued.Record(ctx, outcome.Queued.Seconds(), of(op))
	}
	if outcome.Status == "overloaded" {
		m.overloads.Add(ctx, 1, of(op))
	}

	switch {
	case op.Pattern == "cacheaside" && op.Action == "get":
		m.countLookups(ctx, op, outcome.Status, 1)
	case op.Pattern == "cacheaside" && op.Action == "get_many":
		for status, keys := range outcome.Items {
			m.countLookups(ctx, op, status, keys)
		}
	case op.Pattern == "ratelimit" && op.Action != "peek":
		if strings.HasSuffix(outcome.Status, "refused") {
			m.refusals.Add(ctx, 1, of(op))
		}
		if strings.HasPrefix(outcome.Status, "degraded") {
			m.degraded.Add(ctx, 1, of(op))
		}
	case op.Pattern == "lock" && op.Action == "acquire":
		m.lockWait.Record(ctx, outcome.Duration.Seconds(), of(op, status))
	case op.Pattern == "lock" && op.Action == "lose":
		m.lockLosses.Add(ctx, 1, of(op))
	}
}

func (m *metrics) countLookups(ctx context.Context, op redrally.Operation, status string, keys int) {
	m.lookups.Add(ctx, int64(keys), of(op, statusKey.String(status)))
	if status == "degraded" {
		m.degraded.Add(ctx, int64(keys), of(op))
	}
}

func of(op redrally.Operation, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(labels(op.Pattern, op.Name, op.Tenant, more...)...))
}
