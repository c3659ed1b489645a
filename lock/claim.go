package lock

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// stage is how far a claim has come. It only moves forward.
type stage uint8

const (
	acquiring stage = iota // see claim_acquire.go
	holding                // this file and claim_renew.go
	ended                  // lost or given up, though Redis may not know; see claim_release.go
	settled                // Redis has confirmed that nothing is left
)

// claim is one acquisition of one lock, from the first request to the last.
type claim struct {
	ticket
	manager   *manager
	hold      *holdContext
	fence     int64         // constant once holding
	handOvers chan handOver // nil unless the claim may queue
	recorded  bool          // Redis has given it a place or the lock; constant once obtain has returned

	maybeInFlight atomic.Bool  // an acquire may still be on its way to Redis
	releases      atomic.Int32 // how many may have run
	cleaningUp    atomic.Bool

	mu       sync.Mutex
	stage    stage
	renewing bool
	end      time.Time // of the lease, on this process's monotonic clock
	timer    *time.Timer
	renewal  *renewal // nil unless one is under way
	loss     error    // why the lease was lost, if it was
}

// startLease reports false if the claim was ended meanwhile.
func (c *claim) startLease(fence int64, end time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage != acquiring {
		return false
	}
	c.stage, c.fence, c.end = holding, fence, end
	c.timer = time.AfterFunc(c.untilDue(), c.onTimer)
	return true
}

// extend returns the loss if there has been one. After a release it does nothing.
func (c *claim) extend(ctx context.Context, d time.Duration) error {
	sent := time.Now()
	held, err := c.manager.store.renew(ctx, c.ticket, d)
	if err == nil && !held {
		c.lose(errUnknownHolder)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage != holding {
		return c.loss
	}
	if end := safeEnd(sent, d); err == nil && end.After(c.end) {
		c.end = end
		c.timer.Reset(c.untilDue())
	}
	return err
}

// extendOnRequest is extend for a caller, who must hear if the lease is over.
func (c *claim) extendOnRequest(ctx context.Context, d time.Duration) error {
	if err := c.whyOver(); err != nil {
		return err
	}
	if err := c.extend(ctx, d); err != nil {
		return err
	}
	return c.whyOver()
}

func (c *claim) whyOver() error {
	c.checkExpiry()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.loss != nil:
		return c.loss
	case c.stage != holding:
		return errReleased
	}
	return nil
}

func (c *claim) stopRenewing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewing = false
}

// checkExpiry reads the clock, because after a stall the timer may not have run yet.
func (c *claim) checkExpiry() {
	c.mu.Lock()
	expired := c.stage == holding && time.Until(c.end) <= 0
	c.mu.Unlock()
	if expired {
		c.lose(errExpired)
	}
}

// lose ends a lease that is still held. Redis is left to expire it, which gives the
// holder the rest of the margin to stop in.
func (c *claim) lose(why error) {
	if c.retire(why) != holding {
		return
	}
	c.manager.registry.remove(c)
	_, span := c.manager.begin(context.WithoutCancel(c.hold.ctx), "lose")
	err := forKey(c.key, why)
	finish(&span, &err)
}

// retire ends the claim and its hold, and returns the stage that it was at. The
// loss is nil for a release.
func (c *claim) retire(loss error) stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.stage
	if was >= ended {
		return was
	}
	c.stage, c.loss = ended, loss
	if c.timer != nil {
		c.timer.Stop()
	}
	c.dropRenewal()
	if loss != nil {
		c.hold.end(ErrLost)
	} else {
		c.hold.end(nil)
	}
	return was
}

func (c *claim) status() (_ stage, loss error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stage, c.loss
}
