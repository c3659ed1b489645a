// Package telemetry turns what the library tells its Observer into OpenTelemetry
// spans and metrics.
//
//	observer, err := telemetry.New(telemetry.Config{})
//	client, err := goredisdriver.New(rdb, redrally.Config{Observer: observer})
//
// Give an outbox's store and relay the same Observer, and one trace follows an event
// from its transaction, through the relay and a stream, to its handler.
//
// Spans and metrics are split by pattern, name and tenant, and never by a player or
// another key of a call. docs/telemetry.md lists them.
package telemetry

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/redrally/redrally"
)

const scope = "github.com/redrally/redrally/ops/telemetry"

const (
	patternKey attribute.Key = "redrally.pattern"
	nameKey    attribute.Key = "redrally.name"
	tenantKey  attribute.Key = "redrally.tenant"
	actionKey  attribute.Key = "redrally.action"
	statusKey  attribute.Key = "redrally.status"
	groupKey   attribute.Key = "redrally.group"
	queuedKey  attribute.Key = "redrally.queued"
)

// Config says where telemetry goes. The zero value is ready to use.
type Config struct {
	// TracerProvider makes the spans. Default: OpenTelemetry's global one.
	TracerProvider trace.TracerProvider

	// MeterProvider makes the metrics. Default: OpenTelemetry's global one.
	MeterProvider metric.MeterProvider

	// Propagator carries a trace in the headers of outbox events and the fields of
	// stream messages. Default: W3C Trace Context, without baggage.
	Propagator propagation.TextMapPropagator

	// ErrorText puts the text of its error on a failed span. That text can name a
	// player or a key, so by default a span tells only its status.
	ErrorText bool
}

// New returns an Observer for a Client, an outbox store or a relay. Any number of
// them can share one.
func New(cfg Config) (redrally.Observer, error) {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if cfg.Propagator == nil {
		cfg.Propagator = propagation.TraceContext{}
	}
	meter := cfg.MeterProvider.Meter(scope)
	metrics, err := newMetrics(meter)
	if err != nil {
		return redrally.Observer{}, fmt.Errorf("telemetry: %w", err)
	}
	spans := spans{tracer: cfg.TracerProvider.Tracer(scope), errorText: cfg.ErrorText}
	return redrally.Observer{
		Start: spans.start,
		End: func(ctx context.Context, op redrally.Operation, outcome redrally.Outcome) {
			metrics.record(ctx, op, outcome)
			spans.end(ctx, outcome)
		},
		Gauge: (&gauges{meter: meter, byName: map[string]*gauge{}}).record,
		Inject: func(ctx context.Context, fields map[string]string) {
			cfg.Propagator.Inject(ctx, propagation.MapCarrier(fields))
		},
		Extract: func(ctx context.Context, fields map[string]string) context.Context {
			return cfg.Propagator.Extract(ctx, propagation.MapCarrier(fields))
		},
	}, nil
}

// labels returns the attributes of one instance of a pattern, and more.
func labels(pattern, name, tenant string, more ...attribute.KeyValue) []attribute.KeyValue {
	all := make([]attribute.KeyValue, 0, 3+len(more))
	all = append(all, patternKey.String(pattern), nameKey.String(validText(name)))
	if tenant != "" {
		all = append(all, tenantKey.String(validText(tenant)))
	}
	return append(all, more...)
}

// validText mends what is not UTF-8, for which OTLP would drop a whole export.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
