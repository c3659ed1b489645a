package lock_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestOneHolderAtATime(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		a, b := process(t, env), process(t, env)
		first := take(t, a, "amy")
		requireHeld(t, b, "amy")
		requireHeld(t, a, "amy") // not re-entrant
		take(t, b, "bob")
		take(t, newLocker(t, env.Client(t), lock.Config{Name: "mail"}), "amy")
		take(t, newLocker(t, env.Client(t).WithPrefix("eu"), lock.Config{}), "amy")
		require.NoError(t, first.Context().Err())

		release(t, first)
		assert.Equal(t, context.Canceled, context.Cause(first.Context()))
		second := take(t, b, "amy")
		assert.Greater(t, second.Fence(), first.Fence())

		release(t, first) // again
		requireHeld(t, a, "amy")
		require.ErrorIs(t, first.Extend(t.Context(), long), redrally.ErrInvalid)
	})
}

func TestAcquiresContextBoundsTheWaitNotTheHold(t *testing.T) {
	type traceKey struct{}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), traceKey{}, "trace"))
		lease, err := locker.Acquire(ctx, "amy")
		require.NoError(t, err)
		waiter := queue(ctx, t, locker, "amy")
		cancel()

		err = redistest.Receive(t, waiter).err
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, lock.ErrHeld)
		require.NotErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
		awaitStatus(t, locker, "amy", 1, 0)
		require.NoError(t, lease.Context().Err())
		assert.Equal(t, "trace", lease.Context().Value(traceKey{}))

		_ = lease.Release(ctx) // on a slow machine it reports the cancellation, but still releases
		awaitStatus(t, locker, "amy", 0, 0)
	})
}

func TestAStalledHolderCannotDisturbItsSuccessor(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		a, b := process(t, env), process(t, env)
		env.SetTime(epoch)
		stalled, alsoStalled := take(t, a, "amy"), take(t, a, "bob")
		env.SetTime(epoch.Add(long - time.Microsecond))
		requireHeld(t, b, "amy")

		env.SetTime(epoch.Add(long))
		successor := take(t, b, "amy")
		take(t, b, "bob")
		assert.Greater(t, successor.Fence(), stalled.Fence())
		require.ErrorIs(t, stalled.Release(t.Context()), lock.ErrLost)
		require.ErrorIs(t, stalled.Release(t.Context()), lock.ErrLost)
		requireHeld(t, a, "amy")
		release(t, successor)

		require.ErrorIs(t, alsoStalled.Extend(t.Context(), 2*long), lock.ErrLost)
		assert.Equal(t, lock.ErrLost, context.Cause(alsoStalled.Context()))
		assert.Equal(t, long, inspect(t, b, "bob").Holders[0].TimeLeft)
	})
}

func TestFencesRiseWhileTheClockStandsStillOrStepsBack(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		for _, step := range []struct {
			clock time.Duration
			fence int64
		}{{0, 0}, {0, 1}, {-5 * time.Second, 2}, {time.Millisecond, 1000}} {
			env.SetTime(epoch.Add(step.clock))
			lease := take(t, locker, "amy")
			assert.Equal(t, epoch.UnixMicro()+step.fence, lease.Fence())
			release(t, lease)
		}
	})
}

func TestExtendLengthensAndNeverShortens(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(epoch)
		for key, g := range map[string]granter{"lock": process(t, env), "permit": newSemaphore(t, env.Client(t), 2)} {
			lease := take(t, g, key)
			require.NoError(t, lease.Extend(t.Context(), 3*long))
			require.NoError(t, lease.Extend(t.Context(), time.Minute))
			assert.Equal(t, 3*long, inspect(t, g, key).Holders[0].TimeLeft)
			require.ErrorIs(t, lease.Extend(t.Context(), 0), redrally.ErrInvalid)
		}
	})
}

func TestInspect(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const label, key = "game 7\x00\n%s \xff{x}", "a:{b}* \x00"
		env.SetTime(epoch)
		holder, other := newLocker(t, env.Client(t), lock.Config{Label: label}), process(t, env)
		assert.Equal(t, lock.Status{}, inspect(t, other, key))
		assert.Empty(t, env.AllKeys(t))

		lease := take(t, holder, key)
		waiter := queue(t.Context(), t, other, key)
		env.SetTime(epoch.Add(time.Second))
		want := lock.Status{Holding: 1, Holders: []lock.Holder{{Label: label, TimeLeft: long - time.Second}}, Waiting: 1}
		assert.Equal(t, want, inspect(t, other, key))
		env.AssertKeysDeclared(t)

		release(t, lease)
		granted(t, waiter)
		assert.Regexp(t, `:\d+$`, inspect(t, other, key).Holders[0].Label)
	})
}

func TestDo(t *testing.T) {
	failure := errors.New("not enough gold")
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		env.SetTime(epoch)
		do := func(fn func(ctx context.Context) error) error {
			return locker.Do(t.Context(), "amy", func(ctx context.Context, fence int64) error {
				assert.GreaterOrEqual(t, fence, epoch.UnixMicro())
				assert.Equal(t, 1, inspect(t, locker, "amy").Holding)
				return fn(ctx)
			})
		}

		require.NoError(t, do(func(context.Context) error { return nil }))
		assert.Same(t, failure, do(func(context.Context) error { return failure }))

		err := do(func(context.Context) error { panic("oops") })
		require.ErrorContains(t, err, "oops")
		require.ErrorContains(t, err, "locker_test.go")

		exited := make(chan struct{})
		go func() {
			defer close(exited)
			_ = do(func(context.Context) error { runtime.Goexit(); return nil })
		}()
		redistest.Receive(t, exited)
		assert.Zero(t, inspect(t, locker, "amy").Holding)

		require.NoError(t, do(func(context.Context) error { env.LoseData(t); return nil }), "the work was committed")
		err = do(func(context.Context) error { env.LoseData(t); return failure })
		require.ErrorIs(t, err, failure)
		require.ErrorIs(t, err, lock.ErrLost)
	})
}

func TestDoKeepsTheLockUntilItsCancelledFunctionReturns(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		ctx, cancel := context.WithCancel(t.Context())
		err := locker.Do(ctx, "amy", func(ctx context.Context, _ int64) error {
			cancel()
			requireHeld(t, locker, "amy")
			return ctx.Err()
		})
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, lock.ErrLost)
		awaitStatus(t, locker, "amy", 0, 0)
	})
}

func TestCloseGivesEverythingBack(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(epoch) // nothing lapses by itself
		client, other := env.Client(t), process(t, env)
		locker := newLocker(t, client, lock.Config{})
		lease := take(t, locker, "amy")
		take(t, other, "bob")
		ours, theirs := queue(t.Context(), t, locker, "bob"), queue(t.Context(), t, other, "amy")

		require.NoError(t, client.Close())
		assert.Equal(t, lock.ErrLost, context.Cause(lease.Context()))
		assert.Zero(t, inspect(t, other, "bob").Waiting)
		granted(t, theirs)
		require.ErrorIs(t, redistest.Receive(t, ours).err, redrally.ErrClosed)
		require.ErrorIs(t, lease.Release(t.Context()), lock.ErrLost)
		_, err := locker.TryAcquire(t.Context(), "zed")
		require.ErrorIs(t, err, redrally.ErrClosed)
		_, err = locker.AcquireAll(t.Context(), "zed")
		require.ErrorIs(t, err, redrally.ErrClosed)
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	client := newMemory(t).client(t)
	for want, cfg := range map[string]lock.Config{
		"Config.Name is empty":  {},
		"Config.TTL is -1s":     {Name: name, TTL: -time.Second},
		"Config.TTL is 10ns":    {Name: name, TTL: 10},
		"Config.TTL is 721h":    {Name: name, TTL: 721 * time.Hour},
		"Config.Label is 257 b": {Name: name, Label: strings.Repeat("x", 257)},
		"WaitReplicas is -1":    {Name: name, WaitReplicas: -1},
	} {
		_, err := lock.New(client, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	for _, limit := range []int{-1, 0, 10_001} {
		_, err := lock.NewSemaphore(client, lock.SemaphoreConfig{Name: name, Limit: limit})
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, "Limit")
	}
	_, err := lock.New(nil, lock.Config{Name: name})
	require.ErrorIs(t, err, redrally.ErrInvalid)
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadArgumentsAreRefusedBeforeAnythingIsSent(t *testing.T) {
	server := newMemory(t)
	server.SetAvailable(false)
	locker, ctx := newLocker(t, server.client(t), lock.Config{}), t.Context()
	for want, err := range map[string]error{
		`lock "trade": the key is empty`: errorOf(locker.Acquire(ctx, "")),
		"1025 bytes":                     errorOf(locker.TryAcquire(ctx, strings.Repeat("x", 1025))),
		"key is empty":                   errorOf(locker.Status(ctx, "")),
		"is empty":                       errorOf(locker.AcquireAll(ctx, "amy", "")),
		"empty":                          locker.Lead(ctx, "", func(context.Context, int64) error { return nil }),
		"number of keys is 0":            errorOf(locker.AcquireAll(ctx)),
		"number of keys is 257":          errorOf(locker.TryAcquireAll(ctx, make([]string, 257)...)),
		"the function is nil":            locker.Do(ctx, "amy", nil),
		"function is nil":                locker.DoAll(ctx, []string{"amy"}, nil),
		"is nil":                         locker.Lead(ctx, "amy", nil),
	} {
		require.ErrorIs(t, err, redrally.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

func TestAForeignKeyFailsOnlyItsOwnCalls(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker, ctx := process(t, env), t.Context()
		require.NoError(t, env.Admin.Set(ctx, redisKey(env, keys.LockState, "text"), "hello", 0).Err())
		require.NoError(t, env.Admin.LPush(ctx, redisKey(env, keys.LockState, "list"), "hello").Err())

		var good, bad []<-chan attempt
		for i := range 20 {
			good = append(good, acquireAsync(ctx, locker, strings.Repeat("x", i+1)))
			bad = append(bad, acquireAsync(ctx, locker, "text"), acquireAsync(ctx, locker, "list"))
		}
		for _, result := range good {
			granted(t, result)
		}
		for _, result := range bad {
			require.ErrorIs(t, redistest.Receive(t, result).err, redrally.ErrInvalid)
		}
		assert.Equal(t, "hello", env.Admin.Get(ctx, redisKey(env, keys.LockState, "text")).Val())
	})
}
