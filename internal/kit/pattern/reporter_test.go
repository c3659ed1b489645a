package pattern_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/pattern"
)

type traceKey struct{}

func operate(ctx context.Context, r *pattern.Reporter, result error) (err error) {
	_, span := r.Begin(ctx, "act")
	defer span.Finish(&err)
	return result
}

func TestAnUnsetObserverCostsNoAllocation(t *testing.T) {
	r, ctx := pattern.NewReporter("p", "n", "", slog.Default(), redrally.Observer{}), t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_ = operate(r.Extract(ctx, r.Inject(ctx, nil)), r, nil)
		r.Gauge(ctx, "", "lag", 1)
	}))
}

func TestAnObserverSeesEachOperationWithItsContextAndStatus(t *testing.T) {
	var ended string
	r := pattern.NewReporter("p", "n", "t", slog.Default(), redrally.Observer{
		Start: func(ctx context.Context, op redrally.Operation) context.Context {
			return context.WithValue(ctx, traceKey{}, op.Action)
		},
		End: func(ctx context.Context, op redrally.Operation, outcome redrally.Outcome) {
			ended = fmt.Sprintf("%v %v %s", ctx.Value(traceKey{}), op, outcome.Status)
		},
	})
	for status, err := range map[string]error{
		"ok": nil, "invalid": redrally.ErrInvalid, "unavailable": redrally.ErrUnavailable, "canceled": context.DeadlineExceeded,
		"unknown": errors.Join(redrally.ErrOutcomeUnknown, context.Canceled), "error": errors.New("other"),
		"not_replicated": errors.Join(redrally.ErrUnavailable, redrally.ErrNotReplicated),
		"data_lost":      errors.Join(redrally.ErrUnavailable, redrally.ErrDataLost),
	} {
		require.ErrorIs(t, operate(t.Context(), r, err), err)
		assert.Equal(t, "act {p n t act} "+status, ended)
	}
	require.EqualError(t, operate(t.Context(), r, errors.New("why")), `p "n": why`)
}

func TestTraceContextTravelsWithoutChangingTheCallersFields(t *testing.T) {
	r := pattern.NewReporter("p", "n", "", slog.Default(), redrally.Observer{
		Inject: func(_ context.Context, fields map[string]string) { fields["trace"], fields["own"] = "7", "overwritten" },
		Extract: func(ctx context.Context, fields map[string]string) context.Context {
			return context.WithValue(ctx, traceKey{}, fields["trace"])
		},
	})
	own := map[string]string{"own": "1"}
	sent := r.Inject(t.Context(), own)
	assert.Equal(t, map[string]string{"own": "1", "trace": "7"}, sent)
	assert.Len(t, own, 1)
	assert.Equal(t, "7", r.Extract(t.Context(), sent).Value(traceKey{}))
}

func TestAnObserversPanicIsLoggedWithItsStack(t *testing.T) {
	var log strings.Builder
	r := pattern.NewReporter("p", "n", "", slog.New(slog.NewTextHandler(&log, nil)), redrally.Observer{
		Start: func(context.Context, redrally.Operation) context.Context { panic("in Start") },
		End:   func(context.Context, redrally.Operation, redrally.Outcome) { panic("in End") },
	})
	require.NoError(t, operate(t.Context(), r, nil))
	assert.Regexp(t, `(?s)in Start.*reporter_test\.go.*in End`, log.String())
}
