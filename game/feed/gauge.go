package feed

import (
	"context"
	"sync"

	"github.com/redrally/redrally/internal/kit/pattern"
)

// followerCount is the gauge "followers". Its readings reach the Observer in order, and
// under no lock, since the Observer may use the Feed.
type followerCount struct {
	mu                sync.Mutex
	current, reported int
	reporting         bool
}

// add reports the new count, or leaves that to a goroutine that is reporting already.
func (c *followerCount) add(ctx context.Context, h *pattern.Handle, change int) {
	if !h.WantsGauges() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current += change; c.reporting {
		return
	}
	c.reporting = true
	defer func() { c.reporting = false }()
	for c.reported != c.current {
		c.reported = c.current
		c.report(ctx, h, c.current)
	}
}

// report releases c.mu while the Observer runs.
func (c *followerCount) report(ctx context.Context, h *pattern.Handle, count int) {
	c.mu.Unlock()
	defer c.mu.Lock()
	h.Gauge(ctx, "", "followers", float64(count))
}
