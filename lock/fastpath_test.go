package lock_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// watchScripts returns a function that lists the scripts run since its last call.
func watchScripts(proxy *faultproxy.Proxy) func() []string {
	var mu sync.Mutex
	var files []string
	proxy.DropReply(func(args []string) bool { // records, and never strikes
		if strings.EqualFold(args[0], "EVAL") {
			mu.Lock()
			defer mu.Unlock()
			files = append(files, strings.Fields(args[1])[1])
		}
		return false
	})
	return func() (seen []string) {
		mu.Lock()
		defer mu.Unlock()
		seen, files = files, nil
		return seen
	}
}

func TestOnlyAContendedKeyPaysForItsQueue(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		locker, proxy := faulty(t, env, lock.Config{})
		other, scripts := process(t, env), watchScripts(proxy)
		turnAt := func(clock time.Duration) []string {
			env.SetTime(epoch.Add(clock))
			release(t, take(t, locker, "amy"))
			return scripts()
		}
		cheap, general := []string{"fast_acquire.lua", "fast_release.lua"}, []string{"acquire.lua", "release.lua"}
		assert.Equal(t, cheap, turnAt(0))
		assert.Equal(t, cheap, turnAt(time.Second), "the last fence is still stored")

		env.SetTime(epoch.Add(2 * time.Second))
		lease := take(t, locker, "amy")
		waiter := queue(t.Context(), t, other, "amy")
		release(t, lease)
		release(t, granted(t, waiter))
		assert.Equal(t, []string{"fast_acquire.lua", "fast_release.lua", "release.lua"}, scripts())

		assert.Equal(t, general, turnAt(3*time.Second))
		assert.Equal(t, general, turnAt(2*time.Second+placeLife), "which finds that the queue has lapsed")
		assert.Equal(t, cheap, turnAt(3*time.Second+placeLife))
	})
}

func TestARenewalKeepsTheQueueAndRevivesNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		locker := process(t, env)
		env.SetTime(epoch)
		lease, lapsed := take(t, locker, "amy"), take(t, locker, "bob")
		waiter := queue(t.Context(), t, locker, "amy")
		require.NoError(t, lease.Extend(t.Context(), 2*long))
		assert.Greater(t, env.Admin.PTTL(t.Context(), redisKey(env, keys.LockState, "amy")).Val(), long+long/2)
		release(t, lease)
		assert.Equal(t, 1, inspect(t, locker, "amy").Holding, "it was handed over")
		assert.Equal(t, lease.Fence()+1, granted(t, waiter).Fence())

		env.SetTime(epoch.Add(long))
		require.ErrorIs(t, lapsed.Extend(t.Context(), long), lock.ErrLost)
	})
}
