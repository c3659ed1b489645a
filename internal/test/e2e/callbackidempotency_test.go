package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/idempotency/httpidem"
)

func idempotentFunction(tr *trial) trialCall {
	store := made(idempotency.New[int](tr.client(), idempotency.Config{Name: "shop"}))(tr)
	return func(ctx context.Context) error {
		return onlyError(store.Do(ctx, idempotency.Request{Key: "k"}, func(context.Context) (int, error) { return 1, tr.act() }))
	}
}

func guardScope(tr *trial) trialCall {
	handler := made(httpidem.New(tr.client(), httpidem.Config{
		Name: "shop", Scope: func(*http.Request) (string, error) { return "amy", tr.act() },
	}))(tr).Middleware(http.NotFoundHandler())
	return func(ctx context.Context) error {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
		r.Header.Set("Idempotency-Key", "k")
		if handler.ServeHTTP(w, r); w.Code != http.StatusNotFound {
			return fmt.Errorf("status %d", w.Code)
		}
		return nil
	}
}
