package telemetry

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redrally/redrally"
)

const (
	// A reading is stale once so many of its successors are overdue, and never before minLifetime.
	missedReadings = 3
	minLifetime    = time.Minute
	// maxInterval is beyond any reporter's. A longer silence means that it had stopped.
	maxInterval = 2 * time.Hour
)

// gauges makes an instrument for each level as it is first reported.
type gauges struct {
	meter metric.Meter

	mu     sync.Mutex
	byName map[string]*gauge
}

func (g *gauges) record(_ context.Context, r redrally.Gauge) {
	gauge, err := g.instrument(r)
	if err != nil {
		otel.Handle(err)
		return
	}
	gauge.set(r)
}

func (g *gauges) instrument(r redrally.Gauge) (*gauge, error) {
	name := "redrally." + r.Pattern + "." + r.Metric
	g.mu.Lock()
	defer g.mu.Unlock()
	if known, ok := g.byName[name]; ok {
		return known, nil
	}
	instrument, err := g.meter.Float64ObservableGauge(name, metric.WithUnit(unit(r.Metric)))
	if err != nil {
		return nil, err
	}
	made := &gauge{instrument: instrument, readings: map[series]reading{}}
	if _, err := g.meter.RegisterCallback(made.collect, instrument); err != nil {
		return nil, err
	}
	g.byName[name] = made
	return made, nil
}

func unit(level string) string {
	if level == "oldest_age" || level == "reserve" {
		return "s"
	}
	return ""
}

// gauge holds the latest readings of one level.
type gauge struct {
	instrument metric.Float64ObservableGauge

	mu       sync.Mutex
	readings map[series]reading
}

type series struct{ name, tenant, group string }

type reading struct {
	redrally.Gauge
	at       time.Time
	interval time.Duration // since the one before
}

func (g *gauge) set(r redrally.Gauge) {
	g.mu.Lock()
	defer g.mu.Unlock()
	key, next := series{r.Name, r.Tenant, r.Group}, reading{Gauge: r, at: time.Now()}
	if last, ok := g.readings[key]; ok {
		next.interval = next.at.Sub(last.at)
	}
	g.readings[key] = next
}

// collect keeps a stale reading for a while, unreported, so that a slow reporter's next one
// finds its interval.
func (g *gauge) collect(_ context.Context, observer metric.Observer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for key, r := range g.readings {
		switch age := time.Since(r.at); {
		case r.lasting(), age < max(minLifetime, missedReadings*r.interval):
			observer.ObserveFloat64(g.instrument, r.Value, metric.WithAttributes(r.labels()...))
		case age > maxInterval:
			delete(g.readings, key)
		}
	}
	return nil
}

// lasting reports whether r holds until the next reading, however long that takes. A feed
// reports only changes, and a locker stops reporting when it is idle.
func (r reading) lasting() bool {
	return r.Pattern == "feed" || r.Pattern == "lock" && r.Value == 0
}

func (r reading) labels() []attribute.KeyValue {
	if r.Group == "" {
		return labels(r.Pattern, r.Name, r.Tenant)
	}
	return labels(r.Pattern, r.Name, r.Tenant, groupKey.String(validText(r.Group)))
}
