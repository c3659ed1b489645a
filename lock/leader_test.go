package lock_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// term is one call of a leader's function.
type term struct {
	fence int64
	over  <-chan struct{}
}

// stand runs Lead with a function that reports its terms and serves each to the end.
func stand(ctx context.Context, locker *lock.Locker) (terms <-chan term, result <-chan error) {
	served := make(chan term, 16)
	return served, async(func() error {
		return locker.Lead(ctx, "cron", func(ctx context.Context, fence int64) error {
			served <- term{fence, ctx.Done()}
			<-ctx.Done()
			return ctx.Err()
		})
	})
}

func TestOneServerLeadsAtATime(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, stop := context.WithCancel(t.Context())
		a, client := process(t, env), env.Client(t)
		termsOfA, resultOfA := stand(ctx, a)
		first := redistest.Receive(t, termsOfA)
		termsOfB, resultOfB := stand(t.Context(), newLocker(t, client, lock.Config{}))
		awaitStatus(t, a, "cron", 1, 1)
		require.Empty(t, termsOfB)

		stop()
		require.NoError(t, redistest.Receive(t, resultOfA))
		assert.Greater(t, redistest.Receive(t, termsOfB).fence, first.fence)

		require.NoError(t, client.Close())
		require.ErrorIs(t, redistest.Receive(t, resultOfB), redrally.ErrClosed)
	})
}

func TestALeaderStandsAgainAfterALossOrAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newMemory(t)
		ctx, stop := context.WithCancel(t.Context())
		terms, result := stand(ctx, newLocker(t, server.client(t), lock.Config{TTL: ttl, FixedLease: true}))
		first := <-terms
		time.Sleep(5 * ttl)
		require.Empty(t, terms, "a leader's lease is always renewed")

		server.LoseData()
		second := <-terms
		<-first.over
		assert.Greater(t, second.fence, first.fence)

		server.SetAvailable(false)
		time.Sleep(10 * ttl)
		<-second.over
		require.Empty(t, terms)
		server.SetAvailable(true)
		assert.Greater(t, (<-terms).fence, second.fence)

		stop()
		require.NoError(t, <-result)
	})
}

func TestLeadEndsWithItsFunctionUnlessTheLockWasLost(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		failure, terms := errors.New("the job failed"), 0
		err := locker.Lead(t.Context(), "cron", func(context.Context, int64) error {
			if terms++; terms == 1 {
				env.LoseData(t)
			}
			return failure
		})
		assert.Same(t, failure, err)
		assert.Equal(t, 2, terms)
		require.NoError(t, locker.Lead(t.Context(), "cron", nothing))
		take(t, locker, "cron")
	})
}
