package httplimit_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/ratelimit/httplimit"
)

func TestMain(m *testing.M) { redistest.Main(m) }

var (
	origin    = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
)

func newLimiter(t *testing.T, c *redrally.Client, policy ratelimit.OutagePolicy, limits ...ratelimit.Limit) *ratelimit.Limiter {
	t.Helper()
	limiter, err := ratelimit.New(c, ratelimit.Config{Name: "api", Limits: limits, OnOutage: policy})
	require.NoError(t, err)
	return limiter
}

// stopped returns a limiter that fails closed, with the scripts' clock at origin.
func stopped(t *testing.T, env *redistest.Env, limits ...ratelimit.Limit) *ratelimit.Limiter {
	t.Helper()
	env.SetTime(origin)
	return newLimiter(t, env.Client(t), ratelimit.FailClosed, limits...)
}

func wrap(t *testing.T, limiter *ratelimit.Limiter, cfg httplimit.Config, next http.Handler) http.Handler {
	t.Helper()
	gate, err := httplimit.New(limiter, cfg)
	require.NoError(t, err)
	return gate.Middleware(next)
}

// get sends a request from a peer, with headers written as "Name: value".
func get(t *testing.T, handler http.Handler, peer string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", http.NoBody)
	r.RemoteAddr = peer
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

const peer = "192.0.2.1:5000"

func TestResponsesDescribeTheQuota(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		limiter := stopped(t, env, ratelimit.FixedWindow(1000, time.Hour), ratelimit.TokenBucket(1, time.Minute, 2))
		handler := wrap(t, limiter, httplimit.Config{}, noContent)

		before := time.Now()
		w := get(t, handler, peer)
		assert.Equal(t, http.StatusNoContent, w.Code)
		reset, err := strconv.ParseInt(w.Header().Get("X-RateLimit-Reset"), 10, 64)
		require.NoError(t, err)
		assert.WithinRange(t, time.Unix(reset, 0), before.Add(time.Minute), time.Now().Add(61*time.Second))
		w.Header().Del("X-RateLimit-Reset")
		assert.Equal(t, http.Header{
			"Ratelimit":             {`"2-in-120s";r=1;t=60`},
			"Ratelimit-Policy":      {`"1000-in-3600s";q=1000;w=3600, "2-in-120s";q=2;w=120`},
			"X-Ratelimit-Limit":     {"2"},
			"X-Ratelimit-Remaining": {"1"},
		}, w.Header())

		get(t, handler, peer)
		env.SetTime(origin.Add(time.Minute - 1200*time.Millisecond))
		w = get(t, handler, peer)
		assert.Equal(t, http.StatusTooManyRequests, w.Code)
		assert.Equal(t, "2", w.Header().Get("Retry-After"))
		assert.Equal(t, `"2-in-120s";r=0;t=2`, w.Header().Get("RateLimit"))
		assert.Equal(t, http.StatusNoContent, get(t, handler, "192.0.2.2:5000").Code)

		env.SetTime(origin.Add(time.Minute))
		assert.Equal(t, http.StatusNoContent, get(t, handler, peer).Code)
	})
}

func TestStackedMiddlewaresReportTheTightestLimit(t *testing.T) {
	limiter := stopped(t, redistest.NewEnv(t, redistest.All[0]), ratelimit.FixedWindow(5, time.Hour))
	inner := wrap(t, limiter.WithLimits(ratelimit.FixedWindow(9, time.Minute)), httplimit.Config{}, noContent)
	header := get(t, wrap(t, limiter, httplimit.Config{}, inner), peer).Header()
	assert.Equal(t, []string{`"5-in-3600s";r=4;t=3600`, `"9-in-60s";r=8;t=60`}, header.Values("RateLimit"))
	assert.Equal(t, "4", header.Get("X-RateLimit-Remaining"))
}

func TestAnOutageIsAnsweredByThePolicy(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
		proxy.Refuse()
		for policy, want := range map[ratelimit.OutagePolicy][]int{
			ratelimit.FailLocal:  {http.StatusNoContent, http.StatusTooManyRequests},
			ratelimit.FailOpen:   {http.StatusNoContent, http.StatusNoContent},
			ratelimit.FailClosed: {http.StatusServiceUnavailable, http.StatusServiceUnavailable},
		} {
			handler := wrap(t, newLimiter(t, client, policy, ratelimit.FixedWindow(1, time.Hour)), httplimit.Config{}, noContent)
			for _, status := range want {
				w := get(t, handler, peer)
				assert.Equal(t, status, w.Code)
				assert.Equal(t, status != http.StatusNoContent, w.Header().Get("Retry-After") != "")
				assert.Empty(t, w.Header().Get("RateLimit"))
			}
		}
	})
}

func TestShadowModeCountsAndNeverRefuses(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		client, proxy := env.FaultyClient(t)
		loseReply := func() { proxy.DropReply(faultproxy.Any) }
		var wouldBe []int
		handler := wrap(t, newLimiter(t, client, ratelimit.FailClosed, ratelimit.FixedWindow(1, time.Hour)), httplimit.Config{
			Shadow:   true,
			OnResult: func(_ *http.Request, result httplimit.Result) { wouldBe = append(wouldBe, result.Status) },
		}, noContent)
		for _, event := range []func(){func() {}, func() {}, loseReply} {
			event()
			w := get(t, handler, peer)
			assert.Equal(t, http.StatusNoContent, w.Code)
			assert.Empty(t, w.Header())
		}
		assert.Equal(t, []int{http.StatusOK, http.StatusTooManyRequests, http.StatusServiceUnavailable}, wouldBe)
	})
}

func TestPlansCostsAndRefusalsAreTheCallersChoice(t *testing.T) {
	free := stopped(t, redistest.NewEnv(t, redistest.All[0]), ratelimit.FixedWindow(5, time.Hour))
	plans := map[string]*ratelimit.Limiter{"paid": free.WithLimits(ratelimit.FixedWindow(50, time.Hour))}
	cfg := httplimit.Config{
		Plan: func(r *http.Request) *ratelimit.Limiter { return plans[r.Header.Get("Plan")] },
		Cost: func(r *http.Request) int {
			cost, err := strconv.Atoi(r.Header.Get("Cost"))
			assert.NoError(t, err)
			return cost
		},
	}
	handler := wrap(t, free, cfg, noContent)
	assert.Equal(t, "44", get(t, handler, peer, "Plan: paid", "Cost: 6").Header().Get("X-RateLimit-Remaining"))
	assert.Equal(t, http.StatusTooManyRequests, get(t, handler, peer, "Cost: 1").Code)
	assert.Equal(t, http.StatusInternalServerError, get(t, handler, peer, "Cost: -1").Code)
	w := get(t, handler, peer, "Cost: 6")
	assert.Equal(t, http.StatusBadRequest, w.Code)
	assert.Empty(t, w.Header().Get("Retry-After"))

	cfg.Refuse = func(w http.ResponseWriter, _ *http.Request, result httplimit.Result) {
		http.Error(w, "slow down", result.Status)
	}
	w = get(t, wrap(t, free, cfg, noContent), peer, "Cost: 1")
	assert.Equal(t, "slow down\n", w.Body.String())
	assert.Equal(t, "3600", w.Header().Get("Retry-After"))
}

func TestBadSettingsAreNamed(t *testing.T) {
	limiter := stopped(t, redistest.NewEnv(t, redistest.All[0]), ratelimit.FixedWindow(5, time.Hour))
	for cause, cfg := range map[string]httplimit.Config{
		`Config.Key: "X Key" is not`:           {Key: httplimit.ByAPIKey("X Key")},
		"ByUser is nil":                        {Key: httplimit.ByUser(nil)},
		`Config.TrustedProxies: "10.0.0.0/40"`: {TrustedProxies: []string{"10.0.0.0/40"}},
		`Config.ForwardedHeader: "a:b"`:        {TrustedProxies: []string{"unix"}, ForwardedHeader: "a:b"},
		"Config.TrustedProxies is empty":       {ForwardedHeader: "X-Real-IP"},
	} {
		_, err := httplimit.New(limiter, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	_, err := httplimit.New(nil, httplimit.Config{})
	require.ErrorIs(t, err, redrally.ErrInvalid)
}

func TestAnOverloadLetsNoRequestPassUnderAnyPolicy(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		refuse.Store(true)
		for _, policy := range []ratelimit.OutagePolicy{ratelimit.FailLocal, ratelimit.FailOpen, ratelimit.FailClosed} {
			handler := wrap(t, newLimiter(t, client, policy, ratelimit.FixedWindow(100, time.Hour)), httplimit.Config{}, noContent)
			w := get(t, handler, peer)
			assert.Equal(t, http.StatusServiceUnavailable, w.Code, policy)
			assert.Equal(t, "1", w.Header().Get("Retry-After"))
		}
	})
}
