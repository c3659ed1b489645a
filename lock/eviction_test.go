package lock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

func TestEvictingAnyOneKey(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	for what, tc := range map[string]struct {
		limit   int
		evicted *keys.Family
		lost    bool // the holders lose their leases
		opened  bool // and a newcomer gets in before their leases end
	}{
		"a lock's state":          {limit: 1, evicted: keys.LockState, lost: true, opened: true},
		"a lock's queue":          {limit: 1, evicted: keys.LockQueue},
		"a lock's deadlines":      {limit: 1, evicted: keys.LockDeadlines},
		"a semaphore's state":     {limit: 2, evicted: keys.LockState},
		"a semaphore's queue":     {limit: 2, evicted: keys.LockQueue},
		"a semaphore's deadlines": {limit: 2, evicted: keys.LockDeadlines},
		"a semaphore's holders":   {limit: 2, evicted: keys.LockHolders, lost: true},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
				env.SetTime(epoch)
				g := newGranter(t, env.Client(t), tc.limit, lock.Config{})
				var holder *lock.Lease
				for range tc.limit {
					holder = take(t, g, "amy")
				}
				waiter := queue(t.Context(), t, g, "amy")
				env.SetTime(epoch.Add(time.Second)) // first, since the waiter may notice the loss at once
				require.EqualValues(t, 1, env.Admin.Del(t.Context(), redisKey(env, tc.evicted, "amy")).Val())

				if tc.opened {
					assert.Greater(t, granted(t, waiter).Fence(), holder.Fence())
				}
				requireHeld(t, g, "amy")
				if tc.lost {
					require.ErrorIs(t, holder.Extend(t.Context(), long), lock.ErrLost)
					env.SetTime(epoch.Add(long))
				} else {
					require.NoError(t, holder.Extend(t.Context(), long))
					release(t, holder)
				}
				if !tc.opened {
					assert.Greater(t, granted(t, waiter).Fence(), holder.Fence())
				}
			})
		})
	}
}

func TestASemaphoreWithoutItsStateShortensNoLease(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		semaphore := newSemaphore(t, env.Client(t), 2)
		require.NoError(t, take(t, semaphore, "amy").Extend(t.Context(), 3*long))
		require.NoError(t, env.Admin.Del(t.Context(), redisKey(env, keys.LockState, "amy")).Err())
		take(t, semaphore, "amy")
		assert.Greater(t, env.Admin.PTTL(t.Context(), redisKey(env, keys.LockHolders, "amy")).Val(), 2*long)
	})
}

func TestAFullServerAdmitsNobodyNewToASemaphoreAndServesTheRest(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		semaphore := newSemaphore(t, env.Client(t), 2)
		first, second := take(t, semaphore, "amy"), take(t, semaphore, "amy")
		waiter := queue(t.Context(), t, semaphore, "amy")
		before := env.AllKeys(t)
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

		for _, key := range []string{"amy", "bob"} {
			err := semaphore.Do(t.Context(), key, func(context.Context, int64) error { return nil })
			require.ErrorIs(t, err, redrally.ErrUnavailable)
		}
		assert.Equal(t, before, env.AllKeys(t))
		require.NoError(t, first.Extend(t.Context(), long))
		release(t, first)
		release(t, second)
		release(t, granted(t, waiter))
		assert.Equal(t, lock.Status{}, inspect(t, semaphore, "amy"))
	})
}
