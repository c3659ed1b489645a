package ratelimit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// Wait is [Limiter.WaitN] with a cost of 1.
func (l *Limiter) Wait(ctx context.Context, key string) error {
	return l.WaitN(ctx, key, 1)
}

// WaitN reserves the first slot at which n fits all of key's limits, and sleeps
// until then. It makes one round trip and never polls. Callers in every process
// line up in the order in which they reach Redis.
//
// If the slot lies past ctx's deadline or the end of the queue ([Config.MaxWait]),
// it reserves nothing and returns [ErrWaitTooLong] at once.
//
// A caller whose ctx ends during the sleep gives its slot back, once nobody holds a
// later one. While somebody does, the slot stays empty: those behind it keep theirs.
//
// A view with members cannot wait, since one member's slot would hold up the rest.
func (l *Limiter) WaitN(ctx context.Context, key string, n int) (err error) {
	ctx, span := l.handle.Begin(ctx, "wait")
	defer span.Finish(&err)
	if slices.ContainsFunc(l.plan.rules, isMember) {
		return errs.Invalidf("a view with members cannot wait; use Allow and its RetryAfter")
	}
	queue := l.queueLength()
	d := demand{cost: n, maxWait: queue, peek: n == 0}
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline {
		d.maxWait = max(min(queue, time.Until(deadline)), 0)
	}
	v, err := l.decide(ctx, key, d)
	if err != nil || n == 0 {
		return err
	}

	switch {
	case !v.allowed && v.wait > queue:
		err = fmt.Errorf("%w: the next slot is in %v, and the queue ends at %v", ErrWaitTooLong, v.wait, queue)
	case !v.allowed, hasDeadline && v.wait > max(time.Until(deadline), 0):
		// The second case is a slot that fitted until the round trip used up the margin.
		l.cancel(v.reservation)
		err = errs.Mark(context.DeadlineExceeded,
			fmt.Errorf("%w: the next slot is in %v, past the context's deadline", ErrWaitTooLong, v.wait))
	default:
		if err := l.sleep(ctx, v.wait); err != nil {
			l.cancel(v.reservation)
			return err
		}
	}
	span.Status = Decision{Allowed: err == nil, Degraded: v.degraded}.status()
	return err
}

// queueLength returns how far off a slot may be.
func (l *Limiter) queueLength() time.Duration {
	length, bounded := l.config.MaxWait, l.config.MaxWait > 0
	for _, r := range l.plan.rules {
		if queue := r.timeFor(r.queue); r.algorithm == leakyBucket && (!bounded || queue < length) {
			length, bounded = queue, true
		}
	}
	if !bounded {
		return defaultMaxWait
	}
	return length
}

func (l *Limiter) sleep(ctx context.Context, d time.Duration) error {
	if d == 0 {
		return nil
	}
	open, stop := l.handle.WhileOpen(ctx)
	defer stop()
	if run.Sleep(open, d) != nil {
		return cmp.Or(ctx.Err(), errs.ErrAfterClose)
	}
	return nil
}
