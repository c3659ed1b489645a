package telemetry_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ops/telemetry"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// recorder is an Observer with the real SDK behind it.
type recorder struct {
	redrally.Observer
	tracer trace.Tracer
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func newRecorder(tb testing.TB, cfg telemetry.Config) *recorder {
	tb.Helper()
	r := &recorder{spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	cfg.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
	cfg.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))
	r.tracer = cfg.TracerProvider.Tracer("test")
	var err error
	r.Observer, err = telemetry.New(cfg)
	require.NoError(tb, err)
	return r
}

// ended returns the finished spans of that name.
func (r *recorder) ended(name string) (found []sdktrace.ReadOnlySpan) {
	for _, span := range r.spans.Ended() {
		if span.Name() == name {
			found = append(found, span)
		}
	}
	return found
}

// point is one series: a counter's or a gauge's value, or a histogram's count and sum.
type point struct {
	metric, unit string
	labels       attribute.Set
	value, sum   float64
}

func (r *recorder) points(tb testing.TB) (points []point) {
	tb.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(tb, r.reader.Collect(tb.Context(), &collected))
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					points = append(points, point{m.Name, m.Unit, p.Attributes, float64(p.Value), 0})
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					points = append(points, point{m.Name, m.Unit, p.Attributes, p.Value, 0})
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					points = append(points, point{m.Name, m.Unit, p.Attributes, float64(p.Count), p.Sum})
				}
			default:
				tb.Fatalf("%s is a %T", m.Name, data)
			}
		}
	}
	return points
}

// by adds up a metric's series for each value of one label.
func (r *recorder) by(tb testing.TB, metric, label string) map[string]float64 {
	tb.Helper()
	totals := map[string]float64{}
	for _, p := range r.points(tb) {
		if p.metric == metric {
			value, _ := p.labels.Value(attribute.Key("redrally." + label))
			totals[value.AsString()] += p.value
		}
	}
	return totals
}

// only returns the one series of a metric.
func (r *recorder) only(tb testing.TB, metric string) point {
	tb.Helper()
	var found []point
	for _, p := range r.points(tb) {
		if p.metric == metric {
			found = append(found, p)
		}
	}
	require.Len(tb, found, 1, metric)
	return found[0]
}
