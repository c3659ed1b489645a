package lock_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

var (
	anAcquire = eitherScript("acquire.lua")
	aRenewal  = eitherScript("renew.lua")
	aRelease  = eitherScript("release.lua")
	// anAsk is an acquire that can join the queue.
	anAsk = faultproxy.Script("acquire.lua")
)

// eitherScript matches a general script and its fast counterpart.
func eitherScript(file string) faultproxy.Match {
	general, fast := faultproxy.Script(file), faultproxy.Script("fast_"+file)
	return func(args []string) bool { return general(args) || fast(args) }
}

// faulty returns a Locker behind a proxy.
func faulty(t *testing.T, env *redistest.Env, cfg lock.Config, options ...redistest.Option) (*lock.Locker, *faultproxy.Proxy) {
	t.Helper()
	client, proxy := env.FaultyClient(t, options...)
	return newLocker(t, client, cfg), proxy
}

func awaitTombstone(t *testing.T, env *redistest.Env, key string) {
	t.Helper()
	redistest.Eventually(t, "there is a tombstone", func() bool {
		return env.Admin.ZCount(t.Context(), redisKey(env, keys.LockDeadlines, key), "-inf", "0").Val() > 0
	})
}

func TestLostRepliesChangeNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(epoch)
		client, proxy := env.FaultyClient(t)
		for key, g := range map[string]granter{"lock": newLocker(t, client, lock.Config{}), "permit": newSemaphore(t, client, 2)} {
			fault := proxy.DropReply(anAcquire)
			lease := take(t, g, key)
			fault.Wait(t)
			assert.Equal(t, 1, inspect(t, g, key).Holding)
			if key == "lock" {
				assert.Equal(t, epoch.UnixMicro(), lease.Fence())
			}

			fault = proxy.DropReply(aRenewal)
			require.NoError(t, lease.Extend(t.Context(), long))
			fault.Wait(t)

			fault = proxy.DropReply(aRelease)
			release(t, lease)
			fault.Wait(t)
			assert.Equal(t, lock.Status{}, inspect(t, g, key))
		}
	})
}

func TestARepeatedReleaseLeavesTheNextHolderAlone(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker, proxy := faulty(t, env, lock.Config{})
		other := process(t, env)
		lease := take(t, locker, "amy")
		waiter := queue(t.Context(), t, other, "amy")
		fault := proxy.DropReply(aRelease)
		release(t, lease)
		fault.Wait(t)
		next := granted(t, waiter)
		requireHeld(t, other, "amy")
		release(t, next)
	})
}

func TestALateAcquireLeavesNothingBehind(t *testing.T) {
	// Each case makes an acquire whose first copy is held back, and is done with it.
	cases := map[string]func(t *testing.T, locker, other *lock.Locker, late *faultproxy.Fault){
		"cancelled": func(t *testing.T, locker, _ *lock.Locker, late *faultproxy.Fault) {
			ctx, cancel := context.WithCancel(t.Context())
			result := acquireAsync(ctx, locker, "amy")
			late.Wait(t)
			cancel()
			err := redistest.Receive(t, result).err
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
			late.CutClient(t)
		},
		"repeated and released": func(t *testing.T, locker, _ *lock.Locker, late *faultproxy.Fault) {
			result := acquireAsync(t.Context(), locker, "amy")
			late.CutClient(t)
			release(t, granted(t, result))
		},
		"repeated and refused": func(t *testing.T, locker, other *lock.Locker, late *faultproxy.Fault) {
			lease := take(t, other, "amy")
			result := async(func() error { return errorOf(locker.TryAcquire(t.Context(), "amy")) })
			late.CutClient(t)
			require.ErrorIs(t, redistest.Receive(t, result), lock.ErrHeld)
			release(t, lease)
		},
	}
	for name, abandon := range cases {
		t.Run(name, func(t *testing.T) {
			redistest.Run(t, func(t *testing.T, env *redistest.Env) {
				locker, proxy := faulty(t, env, lock.Config{})
				other := process(t, env)
				late := proxy.HoldRequest(anAcquire)
				abandon(t, locker, other, late)
				awaitTombstone(t, env, "amy")
				late.Release(t)
				assert.Equal(t, lock.Status{}, inspect(t, other, "amy"))
				env.AssertKeysDeclared(t)
				take(t, other, "amy")
			})
		})
	}
}

func TestAnAcquireCancelledAfterItsGrantIsTakenBack(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker, proxy := faulty(t, env, lock.Config{})
		other := process(t, env)
		late := proxy.HoldReply(anAcquire)
		ctx, cancel := context.WithCancel(t.Context())
		result := acquireAsync(ctx, locker, "amy")
		awaitStatus(t, other, "amy", 1, 0)
		cancel()
		require.ErrorIs(t, redistest.Receive(t, result).err, context.Canceled)
		late.Release(t)
		awaitStatus(t, other, "amy", 0, 0)
	})
}

func TestAFrozenServerIsUnavailableAndIsLeftClean(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker, proxy := faulty(t, env, lock.Config{}, redistest.Timeout(2*time.Second))
		proxy.Freeze()
		_, err := locker.Acquire(t.Context(), "amy")
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		for _, other := range []error{redrally.ErrOutcomeUnknown, context.DeadlineExceeded, lock.ErrHeld, lock.ErrLost} {
			require.NotErrorIs(t, err, other)
		}
		proxy.Thaw()
		awaitTombstone(t, env, "amy")
		take(t, process(t, env), "amy")
	})
}

func TestACutOffHolderIsToldBeforeAnotherIsGranted(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker, proxy := faulty(t, env, lock.Config{TTL: realLease})
		lease := take(t, locker, "amy")
		ctx := lease.Context()
		proxy.Freeze()

		next := granted(t, acquireAsync(t.Context(), process(t, env), "amy"))
		assert.Equal(t, lock.ErrLost, context.Cause(lease.Context()))
		redistest.Receive(t, ctx.Done())
		require.ErrorIs(t, lease.Release(t.Context()), lock.ErrLost)
		proxy.Thaw()
		release(t, next)
	})
}

func TestALeaseOutlivesARenewalThatFails(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		seen := newRecorder()
		client, refuse := env.OverloadedClient(t, seen.option())
		lease := take(t, newLocker(t, client, lock.Config{TTL: realLease}), "amy")
		refuse.Store(true)
		redistest.Eventually(t, "a renewal has failed", func() bool { return seen.count("renew overloaded") > 0 })
		refuse.Store(false)
		redistest.Eventually(t, "a renewal has worked", func() bool { return seen.count("renew ok") > 0 })
		require.NoError(t, lease.Context().Err())
		release(t, lease)
	})
}

func TestALeaseOutlivesARenewalThatHangs(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	// rueidis would send the next renewal down the same stuck connection.
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		seen := newRecorder()
		locker, proxy := faulty(t, env, lock.Config{TTL: realLease}, seen.option())
		lease := take(t, locker, "amy")
		hung := proxy.HoldRequest(aRenewal)
		hung.Wait(t)
		redistest.Eventually(t, "a renewal has worked", func() bool { return seen.count("renew ok") > 0 })
		release(t, lease)

		hung.Release(t)
		assert.Equal(t, lock.Status{}, inspect(t, locker, "amy"), "a late renewal revives nothing")
	})
}

func TestAGrantThatArrivesAfterItsLeaseIsNotReported(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker, proxy := faulty(t, env, lock.Config{TTL: time.Second})
		late := proxy.HoldReply(anAcquire)
		result := async(func() error { return errorOf(locker.TryAcquire(t.Context(), "amy")) })
		late.Wait(t)
		redistest.Eventually(t, "the grant was made", func() bool { return len(env.AllKeys(t)) > 0 })
		next := granted(t, acquireAsync(t.Context(), process(t, env), "amy"))
		late.Release(t)
		require.ErrorIs(t, redistest.Receive(t, result), lock.ErrHeld)
		release(t, next)
	})
}

func TestNewsOfAnEarlierPlaceIsNotTakenForAGrant(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		ctx := t.Context()
		holder := process(t, env)
		locker, proxy := faulty(t, env, lock.Config{TTL: ttl})
		env.SetTime(epoch)
		lease := take(t, holder, "amy")
		waiter := queue(ctx, t, locker, "amy")
		id := env.Admin.ZRange(ctx, redisKey(env, keys.LockQueue, "amy"), 0, 0).Val()[0]
		token, inbox := id[:22], env.Keys.Key(keys.LockGrants, name, id[22:44])

		// What a hand-over of a minute ago would say, had it been held up until now.
		stale := fmt.Sprintf("%s %d %d", token, lease.Fence()-1, epoch.Add(-time.Minute).UnixMicro())
		for range 5 {
			asked := proxy.HoldReply(anAcquire)
			redistest.Eventually(t, "the waiter has heard and asked", func() bool {
				require.Empty(t, waiter)
				return env.Admin.Publish(ctx, inbox, stale).Val() > 0 && asked.Hits() > 0
			})
			asked.Release(t)
		}
		release(t, lease)
		next := granted(t, waiter)
		assert.Equal(t, lease.Fence()+1, next.Fence())
		release(t, next)
	})
}

func TestAReleaseBeforeTheWaiterListensIsNotMissed(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		holder := process(t, env)
		locker, proxy := faulty(t, env, lock.Config{TTL: ttl})
		lease := take(t, holder, "amy")
		refusal := proxy.HoldReply(anAsk)
		waiter := acquireAsync(t.Context(), locker, "amy")
		awaitStatus(t, holder, "amy", 1, 1)
		release(t, lease)
		refusal.Release(t)
		release(t, granted(t, waiter))
	})
}

func TestWaitersGoOnWhenPubSubIsForbidden(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		require.NoError(t, env.Admin.Do(t.Context(), "ACL", "SETUSER", "default", "resetchannels").Err())
		locker := process(t, env)
		lease := take(t, locker, "amy")
		waiter := queue(t.Context(), t, locker, "amy")
		release(t, lease)
		release(t, granted(t, waiter))
	})
}
