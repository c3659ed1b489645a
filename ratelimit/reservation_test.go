package ratelimit_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// sleepingContext tells when a context is derived from it, as Wait does in order to sleep.
type sleepingContext struct {
	context.Context //nolint:containedctx // it is that context
	asleep          run.Signal
}

// Value hides the cancellable parent, so that package context calls AfterFunc.
func (sleepingContext) Value(any) any { return nil }

func (c sleepingContext) AfterFunc(f func()) (stop func() bool) {
	c.asleep.Raise()
	return context.AfterFunc(c.Context, f)
}

// joinQueue starts a Wait, and returns once it has its slot and knows that: one that is
// cancelled before the reply has nothing to give back. leave cancels it.
func joinQueue(t *testing.T, l *ratelimit.Limiter) (leave func()) {
	t.Helper()
	before := peek(t, l, "amy").RetryAfter
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	result, asleep := make(chan error, 1), run.NewSignal()
	go func() { result <- l.Wait(sleepingContext{ctx, asleep}, "amy") }()
	redistest.Receive(t, asleep)
	require.Greater(t, peek(t, l, "amy").RetryAfter, before, "the slot is reserved")
	return func() {
		cancel()
		require.ErrorIs(t, redistest.Receive(t, result), context.Canceled)
	}
}

func TestWaitersThatLeaveInAnyOrderSpendNoSlot(t *testing.T) {
	plans := [][]ratelimit.Limit{algorithms(1, day), {ratelimit.LeakyBucket(1, day, 9), ratelimit.SlidingLog(5, time.Hour)}}
	for _, limit := range algorithms(1, day) {
		plans = append(plans, []ratelimit.Limit{limit})
	}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(origin)
		client, random := env.Client(t), rand.New(rand.NewPCG(1, 0))
		for _, limits := range plans {
			l := open(t, client, ratelimit.Config{OnOutage: ratelimit.FailClosed, MaxWait: year}, limits...)
			require.NoError(t, l.Reset(t.Context(), "amy"))
			take(t, l, "amy", 1)
			before, leaves := peek(t, l, "amy"), make([]func(), 4)
			for i := range leaves {
				leaves[i] = joinQueue(t, l)
			}
			for _, i := range random.Perm(len(leaves)) {
				leaves[i]()
			}
			redistest.Eventually(t, "every slot is back", func() bool { return peek(t, l, "amy") == before })
		}
		env.AssertKeysDeclared(t)
	})
}

func TestAWaiterThatLeavesFreesNoSlotOfThoseBehindIt(t *testing.T) {
	for name, available := range map[string]bool{"in Redis": true, "in an outage": false} {
		t.Run(name, func(t *testing.T) {
			for _, limit := range []ratelimit.Limit{ratelimit.LeakyBucket(1, time.Second, 9), ratelimit.SlidingLog(1, time.Second)} {
				inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
					l := open(t, client, ratelimit.Config{}, limit)
					server.SetAvailable(available)
					admitted(t, l, "opens the breaker", 3)
					take(t, l, "amy", 1)
					first, second := joinQueue(t, l), joinQueue(t, l)
					queueEnd := time.Now().Add(peek(t, l, "amy").RetryAfter)
					first()
					assert.Equal(t, time.Until(queueEnd), peek(t, l, "amy").RetryAfter, limit)
					second()
					assert.Equal(t, time.Until(queueEnd)-2*time.Second, peek(t, l, "amy").RetryAfter, limit)
				})
			}
		})
	}
}

func TestWaitersThatLeaveTogetherSpendNoSlot(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		l := open(t, client, strict, ratelimit.LeakyBucket(1, time.Minute, 50))
		take(t, l, "amy", 1)
		ctx, cancel := context.WithCancel(t.Context())
		for range 20 {
			go func() { assert.ErrorIs(t, l.Wait(ctx, "amy"), context.Canceled) }()
		}
		synctest.Wait()
		require.Equal(t, 21*time.Minute, peek(t, l, "amy").RetryAfter)
		cancel()
		synctest.Wait()
		assert.Equal(t, time.Minute, peek(t, l, "amy").RetryAfter)
	})
}

func TestASlotThatASlowReplyPutsPastTheDeadlineIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, link := redistest.NewBubble(t).Client(t)
		l := open(t, client, strict, ratelimit.LeakyBucket(1, time.Minute, 9))
		require.NoError(t, l.Wait(t.Context(), "amy"))
		link.DelayReplies(2*time.Second, "take ")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Second)
		defer cancel()
		require.ErrorIs(t, l.Wait(ctx, "amy"), ratelimit.ErrWaitTooLong)
		assert.Equal(t, time.Minute-2*time.Second, peek(t, l, "amy").RetryAfter)
	})
}
