package run

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is a delay that doubles from Min to Max. It holds no state.
type Backoff struct {
	Min, Max time.Duration
}

// Delay returns the pause after the given number of failures, counted from 1.
// It is drawn from the upper half of the step, but is never under Min, so that
// callers who failed together do not return together.
func (b Backoff) Delay(failures int) time.Duration {
	step := b.Min
	for ; failures > 0 && step > 0 && step < b.Max; failures-- {
		step += min(step, b.Max-step)
	}
	low := max(b.Min, step/2)
	if step <= low {
		return low
	}
	return low + rand.N(step-low)
}

// Sleep pauses for d, or returns the context's error if it ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
