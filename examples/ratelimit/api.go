package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/ratelimit/httplimit"
)

// A plan has a bucket against bursts and a daily quota.
var (
	freePlan = []ratelimit.Limit{ratelimit.TokenBucket(30, time.Hour, 3), ratelimit.FixedWindow(100, 24*time.Hour)}
	paidPlan = []ratelimit.Limit{ratelimit.TokenBucket(600, time.Hour, 50), ratelimit.FixedWindow(10_000, 24*time.Hour)}
)

const exportCost = 10

type account struct {
	plan []ratelimit.Limit
}

// accounts stands in for a database, by API key.
var accounts = map[string]account{
	"free-key": {plan: freePlan},
	"paid-key": {plan: paidPlan},
}

type accountKey struct{}

func accountOf(r *http.Request) account {
	found, _ := r.Context().Value(accountKey{}).(account)
	return found
}

// newAPI limits by address first, so that guessing keys is limited too, then checks
// the key, and then applies its account's plan.
func newAPI(client *redrally.Client) (http.Handler, error) {
	addresses, err := ratelimit.New(client, ratelimit.Config{
		Name:   "address",
		Limits: []ratelimit.Limit{ratelimit.TokenBucket(100, time.Second, 200)},
	})
	if err != nil {
		return nil, err
	}
	byAddress, err := httplimit.New(addresses, httplimit.Config{})
	if err != nil {
		return nil, err
	}

	plans, err := ratelimit.New(client, ratelimit.Config{Name: "plan", Limits: freePlan})
	if err != nil {
		return nil, err
	}
	byPlan, err := httplimit.New(plans, httplimit.Config{
		Key:  httplimit.ByAPIKey("X-API-Key"),
		Plan: func(r *http.Request) *ratelimit.Limiter { return plans.WithLimits(accountOf(r).plan...) },
		Cost: func(r *http.Request) int {
			if r.URL.Path == "/export" {
				return exportCost
			}
			return 1
		},
	})
	if err != nil {
		return nil, err
	}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /scores", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "amy 120") })
	routes.HandleFunc("GET /export", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "amy,120\nbob,95") })
	return byAddress.Middleware(authenticate(byPlan.Middleware(routes))), nil
}

func authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A shared cache knows nothing of X-API-Key, and would serve one account's answer to all, uncounted.
		w.Header().Set("Cache-Control", "no-store")
		found, ok := accounts[r.Header.Get("X-API-Key")]
		if !ok {
			http.Error(w, "unknown API key", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accountKey{}, found)))
	})
}
