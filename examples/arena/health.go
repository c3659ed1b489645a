package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/redrally/redrally"
)

// healthTimeout is short of the page's own patience, so that a frozen Redis is not taken for a frozen server.
const healthTimeout = time.Second

// health is what keeps the game from running, if anything. The page has a text for each.
type health string

const (
	healthy      health = "ok"
	overloaded   health = "overloaded"
	redisDown    health = "redis"
	databaseDown health = "database"
)

func (b *backend) checkHealth(ctx context.Context) health {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	var redisErr error
	either := together(
		func() error { _, redisErr = b.board.Status(ctx); return redisErr },
		func() error { return b.db.PingContext(ctx) },
	)
	switch {
	case errors.Is(redisErr, redrally.ErrOverloaded):
		return overloaded
	case redisErr != nil:
		return redisDown
	case either != nil:
		return databaseDown
	default:
		return healthy
	}
}

// serveHealth tells the page why its views have stopped, which a feed in Redis cannot.
func (b *backend) serveHealth(w http.ResponseWriter, r *http.Request) {
	state := b.checkHealth(r.Context())
	if state != healthy {
		tryLater(w, string(state))
		return
	}
	fmt.Fprintln(w, state)
}

func tryLater(w http.ResponseWriter, why string) {
	w.Header().Set("Retry-After", fmt.Sprint(retryAfter.Seconds()))
	http.Error(w, why, http.StatusServiceUnavailable)
}
