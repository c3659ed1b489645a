package telemetry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/ops/telemetry"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/stream"
)

type totals = map[string]float64

func loadOne(context.Context) (int, error) { return 1, nil }

func loadNone(context.Context, []string) (map[string]int, error) { return nil, nil }

func newLimiter(t *testing.T, client *redrally.Client) *ratelimit.Limiter {
	t.Helper()
	limiter, err := ratelimit.New(client, ratelimit.Config{
		Name: "api", Limits: []ratelimit.Limit{ratelimit.TokenBucket(1, time.Hour, 2)}, LocalShare: 1,
	})
	require.NoError(t, err)
	return limiter
}

func TestOperationsAreTimedByNameAndTenantAndNeverByKey(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		client := env.Client(t, redistest.Observe(r.Observer))
		for tenant, players := range map[string][]string{"eu": {"amy", "bob", "cyd"}, "us": {"dee"}} {
			board, err := leaderboard.New(client.WithPrefix(tenant), leaderboard.Config{Name: "weekly"})
			require.NoError(t, err)
			for _, player := range players {
				_, err = board.Submit(t.Context(), leaderboard.Match{ID: player, Results: []leaderboard.Result{{Player: player}}})
				require.NoError(t, err)
			}
			_, err = board.Get(t.Context(), "nobody")
			require.ErrorIs(t, err, leaderboard.ErrNotFound)
		}

		series := totals{}
		for _, p := range r.points(t) {
			if p.metric == "redrally.operation.queued" {
				continue
			}
			assert.Equal(t, "redrally.operation.duration s", p.metric+" "+p.unit)
			assert.Positive(t, p.sum)
			series[p.labels.Encoded(attribute.DefaultEncoder())] = p.value
		}
		const board = "redrally.name=weekly,redrally.pattern=leaderboard"
		assert.Equal(t, totals{
			"redrally.action=submit," + board + ",redrally.status=ok,redrally.tenant=eu":     3,
			"redrally.action=submit," + board + ",redrally.status=ok,redrally.tenant=us":     1,
			"redrally.action=get," + board + ",redrally.status=not_found,redrally.tenant=eu": 1,
			"redrally.action=get," + board + ",redrally.status=not_found,redrally.tenant=us": 1,
		}, series)
	})
}

func TestCacheLookupsCountEveryKeyOfGetAndGetMany(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		cache, err := cacheaside.New[int](env.Client(t, redistest.Observe(r.Observer)), cacheaside.Config{Name: "c", TTL: time.Hour})
		require.NoError(t, err)
		for _, key := range []string{"a", "a", "b"} {
			_, err = cache.Get(t.Context(), key, loadOne)
			require.NoError(t, err)
		}
		_, err = cache.GetMany(t.Context(), []string{"a", "b", "c", "d", "e"}, loadNone)
		require.NoError(t, err)
		assert.Equal(t, totals{"hit": 3, "miss": 5}, r.by(t, "redrally.cacheaside.lookups", "status"))
		assert.Empty(t, r.by(t, "redrally.degraded", "pattern"))
	})
}

func TestKeysThatGetManyCouldNotReadAreCountedAsErrors(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		cache, err := cacheaside.New[int](env.Client(t, redistest.Observe(r.Observer)), cacheaside.Config{Name: "c", TTL: time.Hour})
		require.NoError(t, err)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err = cache.GetMany(ended, []string{"a", "b"}, loadNone)
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, totals{"error": 2}, r.by(t, "redrally.cacheaside.lookups", "status"))
	})
}

func TestRefusalsCountCallsButNotPeeks(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		limiter := newLimiter(t, env.Client(t, redistest.Observe(r.Observer)))
		for range 5 {
			_, err := limiter.Allow(t.Context(), "amy")
			require.NoError(t, err)
		}
		_, err := limiter.Peek(t.Context(), "amy")
		require.NoError(t, err)
		assert.Equal(t, totals{"api": 3}, r.by(t, "redrally.ratelimit.refusals", "name"))
		assert.Empty(t, r.by(t, "redrally.degraded", "pattern"))
	})
}

func TestAnswersGivenInAnOutageAreCountedAsDegraded(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		client, proxy := env.FaultyClient(t, redistest.Observe(r.Observer), redistest.Timeout(50*time.Millisecond))
		proxy.Freeze()
		limiter := newLimiter(t, client)
		for range 3 {
			_, err := limiter.Allow(t.Context(), "amy")
			require.NoError(t, err)
		}
		cache, err := cacheaside.New[int](client, cacheaside.Config{Name: "c", TTL: time.Hour})
		require.NoError(t, err)
		_, err = cache.GetMany(t.Context(), []string{"a", "b"}, loadNone)
		require.NoError(t, err)

		assert.Equal(t, totals{"ratelimit": 3, "cacheaside": 2}, r.by(t, "redrally.degraded", "pattern"))
		assert.Equal(t, totals{"api": 1}, r.by(t, "redrally.ratelimit.refusals", "name"))
	})
}

func TestLockWaitsAndLossesAreCounted(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		locker, err := lock.New(env.Client(t, redistest.Observe(r.Observer)), lock.Config{Name: "trade", TTL: time.Hour})
		require.NoError(t, err)
		lease, err := locker.Acquire(t.Context(), "amy")
		require.NoError(t, err)
		_, err = locker.TryAcquire(t.Context(), "amy")
		require.ErrorIs(t, err, lock.ErrHeld)
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err = locker.Acquire(brief, "amy")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, totals{"ok": 1, "canceled": 1}, r.by(t, "redrally.lock.wait", "status"))
		assert.Empty(t, r.by(t, "redrally.lock.losses", "name"))

		env.LoseData(t)
		require.ErrorIs(t, lease.Extend(t.Context(), time.Hour), lock.ErrLost)
		redistest.Eventually(t, "the loss is counted", func() bool { return r.by(t, "redrally.lock.losses", "name")["trade"] == 1 })
	})
}

func TestAWorkerReportsLagAndDeadLetters(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		r := newRecorder(t, telemetry.Config{})
		matches, err := stream.New(env.Client(t, redistest.Observe(r.Observer)), stream.Config{Name: "matches"})
		require.NoError(t, err)
		_, err = matches.PublishBatch(t.Context(), []stream.Message{{Key: "bad"}, {}, {}, {}, {}, {}, {}})
		require.NoError(t, err)
		worker, err := matches.NewWorker(stream.WorkerConfig{
			Group: "scoring", Concurrency: 1, Prefetch: 1, ClaimAfter: time.Second, HandlerTimeout: time.Hour,
		})
		require.NoError(t, err)
		blocked := make(chan struct{})
		defer close(blocked)
		background(t, func(ctx context.Context) error {
			return worker.Run(ctx, func(_ context.Context, d stream.Delivery) error {
				if d.Key == "bad" {
					return stream.Permanent(errors.New("malformed"))
				}
				<-blocked
				return nil
			})
		})
		level := func(name string) float64 { return r.by(t, "redrally.stream."+name, "group")["scoring"] }
		redistest.Eventually(t, "the gauges show one dead letter and six to go", func() bool {
			return level("dead_letters") == 1 && level("lag") > 0 && level("lag")+level("pending") == 6
		})
		assert.Equal(t, "s", r.only(t, "redrally.stream.oldest_age").unit)
	})
}

func TestARelayReportsTheAgeOfItsBacklog(t *testing.T) {
	r := newRecorder(t, telemetry.Config{})
	relay := relayOf(t.Context(), t, r, outbox.Event{Key: "a"}, outbox.Event{Key: "a"})
	redistest.Eventually(t, "the events have an age", func() bool {
		stats, err := relay.Stats(t.Context())
		require.NoError(t, err)
		return stats.OldestAge > 0
	})
	background(t, func(ctx context.Context) error {
		return relay.Run(ctx, func(context.Context, outbox.Event) error { return redrally.ErrUnavailable })
	})
	redistest.Eventually(t, "the age is reported", func() bool { return len(r.by(t, "redrally.outbox.oldest_age", "name")) > 0 })
	age := r.only(t, "redrally.outbox.oldest_age")
	assert.Positive(t, age.value)
	assert.Equal(t, "s", age.unit)
	assert.Equal(t, totals{"outbox": 2}, r.by(t, "redrally.outbox.unsent", "name"))
}

func TestNamesThatAreNotUTF8AreMended(t *testing.T) {
	r := newRecorder(t, telemetry.Config{})
	r.Gauge(t.Context(), redrally.Gauge{Pattern: "stream", Name: "n\xff", Tenant: "t\xff", Group: "g\xff", Metric: "lag", Value: 7})
	for label, want := range map[string]string{"name": "n\uFFFD", "tenant": "t\uFFFD", "group": "g\uFFFD"} {
		assert.Equal(t, totals{want: 7}, r.by(t, "redrally.stream.lag", label))
	}
}

func TestQueueTimeAndOverloadAreShown(t *testing.T) {
	r := newRecorder(t, telemetry.Config{})
	op := redrally.Operation{Pattern: "leaderboard", Name: "weekly", Action: "submit"}
	for _, outcome := range []redrally.Outcome{
		{Status: "ok"},
		{Status: "ok", Queued: time.Second / 4},
		{Status: "overloaded", Err: redrally.ErrOverloaded, Queued: time.Second / 2},
	} {
		r.End(r.Start(t.Context(), op), op, outcome)
	}
	queued := r.only(t, "redrally.operation.queued")
	assert.Equal(t, []float64{2, 0.75}, []float64{queued.value, queued.sum})
	assert.Equal(t, totals{"weekly": 1}, r.by(t, "redrally.overloaded", "name"))
	refused := r.ended("leaderboard.submit")[2]
	assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "overloaded"}, refused.Status())
	assert.Contains(t, refused.Attributes(), attribute.Float64("redrally.queued", 0.5))
}

func TestAGaugeIsForgottenUnlessItIsRefreshedOrReportedOnChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder(t, telemetry.Config{})
		lag := func(group string) {
			r.Gauge(t.Context(), redrally.Gauge{Pattern: "stream", Name: "matches", Group: group, Metric: "lag", Value: 7})
		}
		lagAfter := func(d time.Duration) totals {
			time.Sleep(d)
			return r.by(t, "redrally.stream.lag", "group")
		}
		r.Gauge(t.Context(), redrally.Gauge{Pattern: "feed", Name: "inbox", Metric: "followers", Value: 3})
		r.Gauge(t.Context(), redrally.Gauge{Pattern: "lock", Name: "idle", Metric: "holding"})
		r.Gauge(t.Context(), redrally.Gauge{Pattern: "lock", Name: "closed", Metric: "holding", Value: 1})
		lag("stopped")
		lag("slow")
		assert.Equal(t, totals{"stopped": 7, "slow": 7}, lagAfter(time.Minute-1))
		assert.Empty(t, lagAfter(1))

		time.Sleep(9 * time.Minute)
		lag("slow")
		assert.Equal(t, totals{"slow": 7}, lagAfter(30*time.Minute-1), "three times its interval")
		assert.Empty(t, lagAfter(1))

		assert.Empty(t, lagAfter(24*time.Hour))
		assert.Equal(t, totals{"inbox": 3}, r.by(t, "redrally.feed.followers", "name"))
		assert.Equal(t, totals{"idle": 0}, r.by(t, "redrally.lock.holding", "name"))
	})
}

func BenchmarkOperation(b *testing.B) {
	observer, err := telemetry.New(telemetry.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())),
	})
	require.NoError(b, err)
	op := redrally.Operation{Pattern: "leaderboard", Name: "weekly", Action: "submit"}
	b.ReportAllocs()
	for b.Loop() {
		observer.End(observer.Start(b.Context(), op), op, redrally.Outcome{Status: "ok", Duration: time.Millisecond})
	}
}
