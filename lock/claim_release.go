package lock

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// release ends the lease and returns its loss, or why Redis could not be told yet.
func (c *claim) release(ctx context.Context) error {
	c.checkExpiry()
	c.retire(nil)
	switch stage, loss := c.status(); {
	case stage == settled:
		return loss
	case loss != nil:
		c.cleanUp(nil)
		return loss
	}
	err := c.sendRelease(ctx)
	if err != nil {
		c.cleanUp(err)
	}
	if stage, loss := c.status(); stage == settled {
		return loss
	}
	return err
}

// sendRelease makes one attempt to remove a retired claim from Redis.
func (c *claim) sendRelease(ctx context.Context) error {
	c.releases.Add(1)
	held, maybeInFlight, err := c.manager.store.release(ctx, c.ticket, c.maybeInFlight.Load())
	if err != nil {
		if !maybeInFlight {
			c.releases.Add(-1)
		}
		return err
	}
	c.manager.registry.remove(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	// Finding the lock gone shows a loss only if no other release can have run.
	if !held && !maybeInFlight && c.releases.Load() == 1 && c.loss == nil {
		c.loss = errUnknownHolder
	}
	c.stage = settled
	return nil
}

// cleanUp releases a retired claim in the background, and waits a moment for that unless
// the claim's last request, which ended in failure, found Redis down. If the client is
// closed meanwhile, the registry makes the last attempt.
func (c *claim) cleanUp(failure error) {
	if c.cleaningUp.Swap(true) {
		return
	}
	m := c.manager
	if errs.IsDown(failure) {
		m.retryRelease(c)
		return
	}
	run.Briefly(m.h.Go, func(life context.Context) {
		if c.sendRelease(life) != nil {
			m.retryRelease(c)
		}
	})
}

// retryLimit is how long a retired claim can still matter to Redis.
func (c *claim) retryLimit() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(tombstoneLife, c.manager.ttl, time.Until(c.end))
}
