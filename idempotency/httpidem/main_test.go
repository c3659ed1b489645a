package httpidem_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency/httpidem"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

type config = httpidem.Config

func inMemory(t *testing.T, options ...redistest.Option) *redrally.Client {
	t.Helper()
	return redistest.NewEnv(t, redistest.All[0]).Client(t, options...)
}

func newGuard(tb testing.TB, client *redrally.Client, cfg config) *httpidem.Guard {
	tb.Helper()
	cfg.Name, cfg.Lease = "shop", time.Hour
	if cfg.Scope == nil {
		cfg.Scope = func(r *http.Request) (string, error) { return r.Header.Get("Player"), nil }
	}
	guard, err := httpidem.New(client, cfg)
	require.NoError(tb, err)
	return guard
}

// shop is a guarded handler on a loopback port, behind middleware that numbers the requests.
type shop struct {
	*httptest.Server
	t    *testing.T
	runs atomic.Int64
}

// newShop's handler, if nil, answers with the number of its run and the request's body.
func newShop(t *testing.T, client *redrally.Client, cfg config, handler http.HandlerFunc) *shop {
	t.Helper()
	s := &shop{t: t}
	guarded := newGuard(t, client, cfg).Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if run := s.runs.Add(1); handler == nil {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "run %d: %x", run, body)
			return
		}
		handler(w, r)
	}))
	var requests atomic.Int64
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Request-Id", fmt.Sprint(requests.Add(1)))
		w.Header().Set("X-Frame-Options", "DENY")
		guarded.ServeHTTP(w, r)
	}))
	s.Client().Transport.(*http.Transport).DisableKeepAlives = true // or the client itself repeats keyed requests
	t.Cleanup(s.Close)
	return s
}

// call is a request. Its zero value is amy's POST, without a key.
type call struct {
	method, target, player, body string
	keys                         []string
}

func keyed(keys ...string) call { return call{keys: keys} }

type reply struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func (s *shop) send(c call) reply { return s.sendWithin(s.t.Context(), c) }

func (s *shop) sendWithin(ctx context.Context, c call) reply {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+c.target, strings.NewReader(c.body))
	if err != nil {
		return reply{err: err}
	}
	r.Header["Idempotency-Key"], r.Header["Player"] = c.keys, []string{"amy"}
	if c.method != "" {
		r.Method = c.method
	}
	if c.player != "" {
		r.Header.Set("Player", c.player)
	}
	response, err := s.Client().Do(r)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, response.Trailer, string(body), err}
}

func (r reply) replayed() bool { return r.header.Get("Idempotent-Replayed") == "true" }

type problem struct {
	Type, Title, Detail string
	Status              int
}

func (r reply) isProblem(t *testing.T, status int, detail string) (p problem) {
	t.Helper()
	require.NoError(t, r.err)
	require.Equal(t, status, r.status, r.body)
	assert.Equal(t, "application/problem+json", r.header.Get("Content-Type"))
	require.NoError(t, json.Unmarshal([]byte(r.body), &p))
	assert.Equal(t, status, p.Status)
	assert.Equal(t, http.StatusText(status), p.Title)
	assert.Contains(t, p.Detail, detail)
	return p
}
