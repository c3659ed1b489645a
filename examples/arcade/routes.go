package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency/httpidem"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/ratelimit/httplimit"
)

func newHandler(store storage, cfg settings) (http.Handler, error) {
	a, err := newAPI(store, cfg.createToken)
	if err != nil {
		return nil, err
	}
	limit, err := limitByAddress(store.client, cfg)
	if err != nil {
		return nil, err
	}
	once, err := guardCreations(store.client)
	if err != nil {
		return nil, err
	}

	routes := http.NewServeMux()
	routes.Handle("GET /{$}", endpoint(a.alive))
	routes.Handle("POST /{$}", endpoint(a.ready))
	routes.Handle("/{$}", allowOnly("GET, HEAD, OPTIONS, POST")) // the mux would refuse the rest too, but not in JSON

	// Without its slash a path would get a redirect, which curl takes for success.
	for _, end := range []string{"/{$}", ""} {
		routes.Handle("GET /board"+end, endpoint(a.listBoard))
		routes.Handle("POST /board"+end, a.forCreators(once.Middleware(endpoint(a.createBoard))))
		routes.Handle("/board"+end, allowOnly("GET, HEAD, OPTIONS, POST"))
		routes.Handle("GET /score"+end, endpoint(a.getScore))
		routes.Handle("PUT /score"+end, endpoint(a.putScore))
		routes.Handle("/score"+end, allowOnly("GET, HEAD, OPTIONS, PUT"))
	}
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusNotFound, "no such route") })

	return http.MaxBytesHandler(uncached(allowAnyOrigin(limit.Middleware(routes))), maxBodyBytes), nil
}

func allowOnly(methods string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", methods)
		writeJSON(w, http.StatusMethodNotAllowed, "the method must be one of "+methods)
	})
}

// uncached keeps a proxy from storing a token, an old score, or the 404 of a board that is about to be made.
func uncached(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// allowAnyOrigin opens the service to browser games. That is safe because tokens travel
// in a header, which a browser never adds by itself.
func allowAnyOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", "*")
		if r.Method != http.MethodOptions {
			header.Set("Access-Control-Expose-Headers", "Retry-After, Idempotent-Replayed")
			next.ServeHTTP(w, r)
			return
		}
		header.Set("Access-Control-Allow-Methods", "GET, POST, PUT")
		header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key")
		w.WriteHeader(http.StatusNoContent)
	})
}

// guardCreations lets a client whose answer was lost ask again, and get the board's token
// rather than 409. Redis holds that token until the answer expires, so the time is short.
func guardCreations(client *redrally.Client) (*httpidem.Guard, error) {
	return httpidem.New(client, httpidem.Config{
		Name: "creations", TTL: 10 * time.Minute, Optional: true,
		Scope: func(*http.Request) (string, error) { return "creator", nil }, // there is one create token
	})
}

// limitByAddress runs before any token is checked, so it limits guessing too.
func limitByAddress(client *redrally.Client, cfg settings) (*httplimit.Gate, error) {
	limiter, err := ratelimit.New(client, ratelimit.Config{
		Name:   "address",
		Limits: []ratelimit.Limit{ratelimit.TokenBucket(cfg.rate, time.Second, 2*cfg.rate)},
		// A game server sends everything from one address. Taking up to 10 ms of its
		// quota at a time spares most of its requests a round trip.
		Hybrid: ratelimit.Hybrid{BlockSize: cfg.rate / 100},
	})
	if err != nil {
		return nil, fmt.Errorf("RATE_LIMIT: %w", err)
	}
	middleware, err := httplimit.New(limiter, httplimit.Config{
		TrustedProxies: cfg.trustedProxies,
		Refuse: func(w http.ResponseWriter, _ *http.Request, result httplimit.Result) {
			writeJSON(w, result.Status, http.StatusText(result.Status))
		},
	})
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "Config.TrustedProxies", "TRUSTED_PROXIES", 1))
	}
	return middleware, nil
}
