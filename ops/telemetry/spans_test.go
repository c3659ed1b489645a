package telemetry_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	_ "modernc.org/sqlite"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/ops/telemetry"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/sqlstore"
	"github.com/redrally/redrally/stream"
)

// background calls run until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, redistest.Receive(t, done)) })
}

// relayOf commits events under ctx, and returns a relay that has yet to run.
func relayOf(ctx context.Context, t *testing.T, r *recorder, events ...outbox.Event) *outbox.Relay {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "game.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	db.SetMaxOpenConns(1)
	store, err := sqlstore.New(db, sqlstore.Config{Observer: r.Observer})
	require.NoError(t, err)
	require.NoError(t, store.Migrate(t.Context()))
	tx, err := db.BeginTx(ctx, nil)
	require.NoError(t, err)
	require.NoError(t, store.Add(ctx, tx, events...))
	require.NoError(t, tx.Commit())
	relay, err := outbox.NewRelay(store, outbox.Config{Observer: r.Observer, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return relay
}

func TestATraceFollowsAMatchThroughTheOutboxAndTheStreamToItsHandler(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		client := env.Client(t, redistest.Observe(r.Observer))
		matches, err := stream.New(client, stream.Config{Name: "matches"})
		require.NoError(t, err)
		board, err := leaderboard.New(client, leaderboard.Config{Name: "weekly"})
		require.NoError(t, err)
		worker, err := matches.NewWorker(stream.WorkerConfig{Group: "scoring"})
		require.NoError(t, err)

		ctx, request := r.tracer.Start(t.Context(), "request")
		relay := relayOf(ctx, t, r, outbox.Event{ID: "777"})
		request.End()
		background(t, func(ctx context.Context) error {
			return relay.Run(ctx, func(ctx context.Context, e outbox.Event) error {
				_, err := matches.Publish(ctx, stream.Message{ID: e.ID})
				return err
			})
		})
		background(t, func(ctx context.Context) error {
			return worker.Run(ctx, func(ctx context.Context, d stream.Delivery) error {
				_, err := board.Submit(ctx, leaderboard.Match{ID: d.ID, Results: []leaderboard.Result{{Player: "amy"}}})
				return err
			})
		})

		parent := request.SpanContext()
		for _, step := range []struct {
			name string
			kind trace.SpanKind
		}{
			{"outbox.add", trace.SpanKindProducer}, {"outbox.deliver", trace.SpanKindConsumer},
			{"stream.publish", trace.SpanKindProducer}, {"stream.handle", trace.SpanKindConsumer},
			{"leaderboard.submit", trace.SpanKindInternal},
		} {
			redistest.Eventually(t, step.name+" has ended", func() bool { return len(r.ended(step.name)) > 0 })
			span := r.ended(step.name)[0]
			assert.Equal(t, parent.TraceID(), span.SpanContext().TraceID(), step.name)
			assert.Equal(t, parent.SpanID(), span.Parent().SpanID(), step.name)
			assert.Equal(t, step.kind, span.SpanKind(), step.name)
			parent = span.SpanContext()
		}
		assert.Positive(t, r.by(t, "redrally.operation.duration", "action")["claim"])
		assert.Empty(t, r.ended("outbox.claim"), "polling starts no trace")
	})
}

func TestPollingForSeasonsStartsNoTraceButATrimByHandDoes(t *testing.T) {
	r := newRecorder(t, telemetry.Config{})
	client := redistest.NewEnv(t, redistest.All[0]).Client(t, redistest.Observe(r.Observer))
	seasons, err := leaderboard.NewSeasons(client, leaderboard.SeasonsConfig{
		Board: leaderboard.Config{Name: "weekly"}, Period: leaderboard.Weekly(),
	})
	require.NoError(t, err)
	require.NoError(t, seasons.HandOver(t.Context(), nil))
	assert.Positive(t, r.by(t, "redrally.operation.duration", "action")["hand_over"])
	assert.Empty(t, r.ended("leaderboard.hand_over"))

	matches, err := stream.New(client, stream.Config{Name: "matches"})
	require.NoError(t, err)
	_, err = matches.Trim(t.Context())
	require.NoError(t, err)
	assert.Len(t, r.ended("stream.trim"), 1)
}

func TestUpkeepInsideATraceIsASpanOfItsOwn(t *testing.T) {
	r := newRecorder(t, telemetry.Config{})
	ctx, request := r.tracer.Start(t.Context(), "request")
	op := redrally.Operation{Pattern: "leaderboard", Name: "weekly", Action: "hand_over"}
	r.End(r.Start(ctx, op), op, redrally.Outcome{Status: "ok"})
	assert.Len(t, r.ended("leaderboard.hand_over"), 1)
	assert.True(t, request.IsRecording())
}

func TestOnlyFailuresMarkASpanAndTheirTextIsKeptBackUnlessAskedFor(t *testing.T) {
	for _, errorText := range []bool{false, true} {
		r := newRecorder(t, telemetry.Config{ErrorText: errorText})
		client := redistest.NewEnv(t, redistest.All[0]).Client(t, redistest.Observe(r.Observer))
		board, err := leaderboard.New(client, leaderboard.Config{Name: "weekly"})
		require.NoError(t, err)

		_, err = board.Get(t.Context(), "amy")
		require.ErrorIs(t, err, leaderboard.ErrNotFound)
		assert.Equal(t, sdktrace.Status{}, r.ended("leaderboard.get")[0].Status())

		results := []leaderboard.Result{{Player: "amy", Score: math.NaN()}}
		_, err = board.Submit(t.Context(), leaderboard.Match{ID: "1", Results: results})
		require.ErrorContains(t, err, "amy")
		want := sdktrace.Status{Code: codes.Error, Description: "invalid"}
		if errorText {
			want.Description = err.Error()
		}
		span := r.ended("leaderboard.submit")[0]
		assert.Equal(t, want, span.Status())
		assert.Contains(t, span.Attributes(), attribute.String("redrally.status", "invalid"))
		assert.NotContains(t, fmt.Sprint(span.Attributes(), span.Events()), "amy")
	}
}

func TestWithoutAnSDKATraceIsStillPassedOn(t *testing.T) {
	observer, err := telemetry.New(telemetry.Config{})
	require.NoError(t, err)
	received := map[string]string{"traceparent": "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"}
	op := redrally.Operation{Pattern: "stream", Name: "matches", Action: "handle"}
	ctx := observer.Start(observer.Extract(t.Context(), received), op)
	sent := map[string]string{}
	observer.Inject(ctx, sent)
	observer.End(ctx, op, redrally.Outcome{Status: "ok"})
	assert.Equal(t, received, sent)
}
