package lock

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// cleanUpGrace is how long a call waits for a clean-up that it leaves to the
// background: enough for a healthy Redis, and little to a caller that has given up.
const cleanUpGrace = 100 * time.Millisecond

var cleanUpDelay = run.Backoff{Min: 20 * time.Millisecond, Max: time.Second}

// release ends the lease and returns its loss, or why Redis could not be told yet.
func (c *claim) release(ctx context.Context) error {
	c.checkExpiry()
	c.retire(nil)
	var err error
	switch stage, loss := c.status(); {
	case stage == settled:
		return loss
	case loss != nil:
		awaitBriefly(c.cleanUp())
		return loss
	default:
		err = c.surrender(ctx)
	}
	if err != nil {
		if cleaned := c.cleanUp(); ctx.Err() != nil {
			awaitBriefly(cleaned)
		}
	}
	if stage, loss := c.status(); stage == settled {
		return loss
	}
	return err
}

// surrender makes one attempt to remove a retired claim from Redis.
func (c *claim) surrender(ctx context.Context) error {
	c.releases.Add(1)
	held, stray, err := c.desk.store.release(ctx, c.ticket, c.stray.Load())
	if err != nil {
		if !stray {
			c.releases.Add(-1)
		}
		return err
	}
	c.desk.keeper.forget(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	// Finding the lock gone shows a loss only if no other release can have run.
	if !held && !stray && c.releases.Load() == 1 && c.loss == nil {
		c.loss = errDisowned
	}
	c.stage = settled
	return nil
}

// cleanUp surrenders the claim in the background, for as long as that can matter. If
// the client is closed meanwhile, the keeper makes the last attempt.
func (c *claim) cleanUp() (stopped <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cleaned != nil {
		return c.cleaned
	}
	cleaned := make(chan struct{})
	c.cleaned = cleaned
	patience := max(tombstoneLife, c.desk.ttl, time.Until(c.end))
	err := c.desk.h.Go(func(life context.Context) {
		defer close(cleaned)
		if err := c.insist(life, patience); err != nil && life.Err() == nil {
			c.desk.keeper.forget(c)
			c.desk.h.Logger().Warn("redrally: a lock could not be given back, and was left to expire", "key", c.key, "error", err)
		}
	})
	if err != nil {
		close(cleaned)
	}
	return cleaned
}

func (c *claim) insist(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for failures := 1; ; failures++ {
		err := c.surrender(ctx)
		if !errs.IsOutage(err) || run.Sleep(ctx, cleanUpDelay.Delay(failures)) != nil {
			return err
		}
	}
}

func awaitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(cleanUpGrace):
	}
}
