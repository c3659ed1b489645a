package formats_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/idempotency/httpidem"
	"github.com/redrally/redrally/internal/test/redistest"
)

func purchases(t *testing.T, f *fixture) *idempotency.Store[profile] {
	t.Helper()
	cfg := idempotency.Config{Name: "purchases", Lease: time.Hour, MaxAnswerSize: 100}
	return of(idempotency.New[profile](f.client, cfg)).must(t)
}

func purchase(key string) idempotency.Request {
	return idempotency.Request{Scope: odd, Key: key, Fingerprint: []byte("a sword")}
}

func giving(p profile) func(context.Context) (profile, error) {
	return func(context.Context) (profile, error) { return p, nil }
}

type keptResponse struct {
	Status int
	Header http.Header
	Body   string
}

// postOrder sends a request with the key to a handler that answers with body.
func postOrder(t *testing.T, f *fixture, key, body string) keptResponse {
	t.Helper()
	guard := of(httpidem.New(f.client, httpidem.Config{
		Name: "orders", MaxResponseSize: 100, Scope: func(*http.Request) (string, error) { return odd, nil },
	})).must(t)
	w := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/orders?n=1", strings.NewReader(odd))
	r.Header.Set("Idempotency-Key", key)
	guard.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Link"] = []string{"</a>", "</b>"}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, body)
	})).ServeHTTP(w, r)
	return keptResponse{w.Code, w.Header(), w.Body.String()}
}

func storeAnswers(t *testing.T, f *fixture) {
	ctx, s := t.Context(), purchases(t, f)
	of(s.Do(ctx, purchase(odd), giving(profile{odd, 7}))).must(t)
	require.ErrorIs(t, of(s.Do(ctx, purchase("failed"), down)).err, errSourceDown)
	large := giving(profile{Region: strings.Repeat("x", 100)})
	require.ErrorIs(t, of(s.Do(ctx, purchase("large"), large)).err, idempotency.ErrUnstorable)
	postOrder(t, f, "whole", odd)
	postOrder(t, f, "large", strings.Repeat("x", 101))

	running := make(chan struct{})
	background(t, func(test context.Context) {
		_, _ = s.Do(test, purchase("running"), func(context.Context) (profile, error) {
			close(running)
			<-test.Done()
			return profile{}, errSourceDown
		})
	})
	redistest.Receive(t, running)
}

func useAnswers(t *testing.T, f *fixture) {
	ctx, s := t.Context(), purchases(t, f)
	of(s.Do(ctx, purchase(odd), down)).expect(f, "an answer")
	require.ErrorIs(t, of(s.Do(ctx, idempotency.Request{Scope: odd, Key: odd}, down)).err, idempotency.ErrMismatch)
	require.ErrorIs(t, of(s.Do(ctx, purchase("large"), down)).err, idempotency.ErrUnstorable)
	of(s.Do(ctx, purchase("failed"), giving(profile{Coins: 1}))).expect(f, "after a failure")
	of(postOrder(t, f, "whole", "again"), nil).expect(f, "a response")
	require.Equal(t, http.StatusGone, postOrder(t, f, "large", "again").Status)

	require.ErrorIs(t, of(s.Do(ctx, purchase("running"), down)).err, idempotency.ErrInFlight)
	f.at(time.Hour)
	of(s.Do(ctx, purchase("running"), giving(profile{Coins: 2}))).expect(f, "taken over")
}
