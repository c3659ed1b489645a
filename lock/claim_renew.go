package lock

import (
	"context"
	"sync"
	"time"
)

// renewal is the attempts to renew one lease once. When one of them works or the lease
// ends, the rest are withdrawn, so that they do not delay the renewals of other leases.
type renewal struct {
	ctx      context.Context //nolint:containedctx // shared by the attempts
	withdraw context.CancelFunc
	sent     time.Time // of the latest attempt; zero if one has failed since
}

// untilDue returns the time until the next renewal or else the end. c.mu is held.
//
// It is never zero or less: under testing/synctest such a timer fires on the thread that
// sets it, and two threads that do so at once can crash Go 1.26's race detector.
func (c *claim) untilDue() time.Duration {
	due := c.end
	if c.renewing {
		due = renewalTime(c.end, c.manager.ttl)
	}
	return max(time.Until(due), time.Nanosecond)
}

func (c *claim) onTimer() {
	c.checkExpiry()
	now := time.Now()
	r := c.beginAttempt(now)
	if r == nil {
		return
	}
	ctx, span := c.manager.begin(r.ctx, "renew")
	err := forKey(c.key, c.extend(ctx, c.manager.ttl))
	c.endAttempt(r, now, err)
	finish(&span, &err)
}

// beginAttempt returns nil unless an attempt is wanted. The timer is set before that
// is sent, so that one which hangs delays neither the next nor the loss.
func (c *claim) beginAttempt(now time.Time) *renewal {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage != holding {
		return nil
	}
	if !c.renewing || c.hold.over() {
		c.timer.Reset(c.end.Sub(now))
		return nil
	}
	c.timer.Reset(min(c.end.Sub(now), retryTime(now, c.manager.ttl).Sub(now)))

	if c.renewal == nil {
		c.renewal = &renewal{}
		c.renewal.ctx, c.renewal.withdraw = context.WithCancel(context.Background())
	}
	if sent := c.renewal.sent; !sent.IsZero() && !c.manager.progress.stuck(sent, now, c.manager.ttl/ticksPerLease) {
		return nil
	}
	c.renewal.sent = now
	return c.renewal
}

func (c *claim) endAttempt(r *renewal, sent time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.renewal != r: // another attempt has worked, or the lease is over
	case err != nil:
		r.sent = time.Time{}
	default:
		c.manager.progress.note(sent)
		c.dropRenewal()
		c.timer.Reset(c.untilDue())
	}
}

// dropRenewal withdraws the attempts that are under way. c.mu is held.
func (c *claim) dropRenewal() {
	if c.renewal != nil {
		c.renewal.withdraw()
		c.renewal = nil
	}
}

// progress tells an attempt that is stuck from one that is waiting its turn. Repeating
// the second kind would lengthen the very queue that delays it, until no lease is left.
type progress struct {
	mu       sync.Mutex
	answered time.Time // when a renewal last worked
	sent     time.Time // the latest at which one that worked was sent
}

func (p *progress) note(sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answered = time.Now()
	if sent.After(p.sent) {
		p.sent = sent
	}
}

// stuck reports whether an unanswered attempt has been overtaken by one of a later
// tick, or nothing has been answered for a whole tick.
func (p *progress) stuck(sent, now time.Time, tick time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sent.Sub(sent) > tick/2 || now.Sub(p.answered) >= tick
}
