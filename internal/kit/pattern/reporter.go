package pattern

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// Reporter speaks for one named instance of a pattern: in errors, in the log and
// to the Observer.
type Reporter struct {
	operation redrally.Operation // without its Action
	logger    *slog.Logger
	observer  redrally.Observer
}

// NewReporter is for patterns that work without a Client; others use [Open].
func NewReporter(pattern, name, tenant string, logger *slog.Logger, observer redrally.Observer) *Reporter {
	return &Reporter{
		operation: redrally.Operation{Pattern: pattern, Name: name, Tenant: tenant},
		logger:    logger,
		observer:  observer,
	}
}

// Logger returns a logger that names the instance.
func (r *Reporter) Logger() *slog.Logger {
	logger := r.logger.With("pattern", r.operation.Pattern, "name", r.operation.Name)
	if r.operation.Tenant != "" {
		logger = logger.With("tenant", r.operation.Tenant)
	}
	return logger
}

// Wrap puts the instance's name before an error's text, and passes nil through.
func (r *Reporter) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", r.operation.Pattern, r.operation.Name, err)
}

// Span is an operation in progress.
type Span struct {
	// Status, if set, replaces the status that End derives from the error.
	Status string

	reporter *Reporter
	action   string
	ctx      *transport.QueueTime // around what Observer.Start returned, for End
	start    time.Time
	items    map[string]int
}

// Begin starts an operation. Without an Observer it does not allocate or read the
// clock. An exported method with a named error result opens with:
//
//	ctx, span := h.Begin(ctx, "submit")
//	defer span.Finish(&err)
func (r *Reporter) Begin(ctx context.Context, action string) (context.Context, Span) {
	span := Span{reporter: r, action: action}
	if r.observer.Start != nil {
		ctx = r.start(ctx, span.operation())
	}
	if r.observer.End != nil {
		span.ctx, span.start = transport.WithQueueTime(ctx), time.Now()
		ctx = span.ctx
	}
	return ctx, span
}

// start is apart from Begin, whose variables its closure would move to the heap.
func (r *Reporter) start(ctx context.Context, op redrally.Operation) context.Context {
	return r.derive(ctx, func() context.Context { return r.observer.Start(ctx, op) })
}

// Count notes how one part of the operation ended.
func (s *Span) Count(status string) {
	if s.reporter.observer.End == nil {
		return
	}
	if s.items == nil {
		s.items = map[string]int{}
	}
	s.items[status]++
}

// Finish wraps *err with the instance's name and ends the operation.
func (s *Span) Finish(err *error) {
	*err = s.reporter.Wrap(*err)
	s.End(*err)
}

// End ends an operation whose error must reach the caller as it is.
func (s *Span) End(err error) {
	r := s.reporter
	if r.observer.End == nil {
		return
	}
	outcome := redrally.Outcome{Status: s.Status, Err: err, Duration: time.Since(s.start), Queued: s.ctx.Total(), Items: s.items}
	if outcome.Status == "" {
		outcome.Status = status(err)
	}
	ctx, op := s.ctx.Context, s.operation() // a closure over s would move every Span to the heap
	r.contain(ctx, func() { r.observer.End(ctx, op, outcome) })
}

func (s *Span) operation() redrally.Operation {
	op := s.reporter.operation
	op.Action = s.action
	return op
}

func status(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, errs.ErrInvalid):
		return "invalid"
	case errors.Is(err, errs.ErrDataLost):
		return "data_lost"
	case errors.Is(err, errs.ErrNotReplicated):
		return "not_replicated"
	case errors.Is(err, errs.ErrOutcomeUnknown):
		return "unknown"
	case errors.Is(err, errs.ErrOverloaded):
		return "overloaded"
	case errors.Is(err, errs.ErrUnavailable):
		return "unavailable"
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return "canceled"
	default:
		return "error"
	}
}

// WantsGauges reports whether measuring a level is worth any work.
func (r *Reporter) WantsGauges() bool { return r.observer.Gauge != nil }

// Gauge reports a level. The group may be empty.
func (r *Reporter) Gauge(ctx context.Context, group, metric string, value float64) {
	if !r.WantsGauges() {
		return
	}
	op := r.operation
	gauge := redrally.Gauge{Pattern: op.Pattern, Name: op.Name, Tenant: op.Tenant, Group: group, Metric: metric, Value: value}
	r.contain(ctx, func() { r.observer.Gauge(ctx, gauge) })
}

// Inject returns a message's fields with ctx's trace context added. The caller's
// map is not changed, and its entries win.
func (r *Reporter) Inject(ctx context.Context, fields map[string]string) map[string]string {
	if r.observer.Inject == nil {
		return fields
	}
	traced := make(map[string]string, len(fields)+2)
	r.contain(ctx, func() { r.observer.Inject(ctx, traced) })
	if len(traced) == 0 {
		return fields
	}
	maps.Copy(traced, fields)
	return traced
}

// Extract returns ctx joined to the trace in a message's fields.
func (r *Reporter) Extract(ctx context.Context, fields map[string]string) context.Context {
	if r.observer.Extract == nil {
		return ctx
	}
	return r.derive(ctx, func() context.Context { return r.observer.Extract(ctx, fields) })
}

// derive returns the context that an observer's function makes, or ctx if it fails to.
func (r *Reporter) derive(ctx context.Context, observe func() context.Context) context.Context {
	var derived context.Context
	r.contain(ctx, func() { derived = observe() })
	if derived == nil {
		return ctx
	}
	return derived
}

func (r *Reporter) contain(ctx context.Context, observe func()) {
	err := run.Guard(ctx, func() error {
		observe()
		return nil
	})
	if err != nil {
		r.Logger().Error("redrally: an Observer function panicked", "error", err)
	}
}
