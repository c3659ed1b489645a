package lock

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	// maxRetryRound is how many releases are retried at once.
	maxRetryRound = 256
	// maxUnanswered bounds the releases kept for acquires that Redis never answered. The
	// others need no bound: nothing is granted or queued while Redis is down.
	maxUnanswered = 1024
)

var releaseRetry = run.Backoff{Min: 20 * time.Millisecond, Max: time.Second}

// releaseRetries holds the releases that have failed. One goroutine works through them.
type releaseRetries struct {
	mu      sync.Mutex
	queue   []failedRelease
	running bool
	dropped int // since that was last logged
}

type failedRelease struct {
	claim *claim
	until time.Time // when to give up
	err   error     // of the latest attempt
}

// retryRelease goes on releasing c until that works, or can no longer matter.
func (m *manager) retryRelease(c *claim) {
	r, until := &m.retries, time.Now().Add(c.retryLimit())
	r.mu.Lock()
	defer r.mu.Unlock()
	if !c.recorded && len(r.queue) >= maxUnanswered {
		m.dropRelease(c)
		return
	}
	r.queue = append(r.queue, failedRelease{claim: c, until: until})
	if !r.running {
		err := m.h.Go(func(life context.Context) {
			_ = run.Loop{Retry: releaseRetry, Fatal: run.Never}.Run(life, m.retryRound) // it ends when idle, or at Close
		})
		r.running = err == nil
	}
}

// dropRelease leaves a claim to expire in Redis. m.retries.mu is held.
func (m *manager) dropRelease(c *claim) {
	m.registry.remove(c)
	m.retries.dropped++
}

// retryRound tries the releases that have waited longest. It fails if they all do.
func (m *manager) retryRound(ctx context.Context) (time.Duration, error) {
	round, dropped := m.nextRound()
	if dropped > 0 {
		m.h.Logger().Warn("redrally: locks could not be given back, and were left to expire", "count", dropped)
	}
	if len(round) == 0 {
		return 0, run.Stop
	}
	var releases sync.WaitGroup
	for i := range round {
		releases.Go(func() { round[i].err = round[i].claim.sendRelease(ctx) })
	}
	if releases.Wait(); ctx.Err() != nil {
		return 0, ctx.Err()
	}

	failed := slices.DeleteFunc(slices.Clone(round), func(f failedRelease) bool { return f.err == nil })
	m.retries.mu.Lock()
	defer m.retries.mu.Unlock()
	if m.retries.queue = append(m.retries.queue[len(round):], failed...); len(failed) == len(round) {
		return 0, failed[0].err
	}
	return 0, nil
}

// nextRound drops what is not worth another attempt, and copies the head of the queue.
// If that is empty, the caller must stop.
func (m *manager) nextRound() (round []failedRelease, dropped int) {
	r, now := &m.retries, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = slices.DeleteFunc(r.queue, func(f failedRelease) bool {
		hopeless := now.After(f.until) || f.err != nil && !errs.IsOutage(f.err)
		if hopeless {
			m.dropRelease(f.claim)
		}
		return hopeless
	})
	dropped, r.dropped, r.running = r.dropped, 0, len(r.queue) > 0
	return slices.Clone(r.queue[:min(len(r.queue), maxRetryRound)]), dropped
}
