package idempotency_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// The link sets the capacity, so that it is the same on every machine.
func TestAtTwiceCapacityCallsAreRefusedBeforeTheyRun(t *testing.T) {
	redistest.Slow(t) // it runs alone, since a stall would bunch its arrivals

	const capacity, seconds = 25, 5 // calls a second
	for _, size := range []int{4 << 10, 40 << 10} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
				client, proxy := env.FaultyClient(t, redistest.Timeout(2*time.Second))
				s, answer := openOf[string](t, client, config{Lease: 10 * time.Second}), strings.Repeat("x", size)
				var ran, refused atomic.Int64
				var stored [seconds]atomic.Int64
				call := func(n int) error {
					_, err := s.Do(t.Context(), request{Key: strconv.Itoa(n)}, func(context.Context) (string, error) {
						ran.Add(1)
						return answer, nil
					})
					return err
				}
				assert.NoError(t, call(-1))
				proxy.Limit(capacity * size)

				var calls sync.WaitGroup
				arrivals := time.NewTicker(time.Second / (2 * capacity))
				defer arrivals.Stop()
				for n := range 2 * capacity * seconds {
					<-arrivals.C
					calls.Go(func() {
						if err := call(n); errors.Is(err, redrally.ErrOverloaded) {
							refused.Add(1)
						} else if assert.NoError(t, err) {
							stored[n/(2*capacity)].Add(1)
						}
					})
				}
				calls.Wait()

				assert.Positive(t, refused.Load())
				assert.Positive(t, stored[seconds-1].Load(), "successes go on to the end")
				assert.Equal(t, 1+2*capacity*seconds-refused.Load(), ran.Load())
			})
		})
	}
}

func TestALockIsRenewedAheadOfABurstOfEndingsOnANarrowLink(t *testing.T) {
	redistest.Slow(t) // it runs alone, since its burst would stall tests that have short timeouts
	const calls, callBytes = 2000, 300
	for name, failure := range map[string]error{"answers": nil, "failures": errShop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
				client, proxy := env.FaultyClient(t, redistest.Timeout(time.Minute))
				locker, err := lock.New(client, lock.Config{Name: "locks", TTL: time.Hour})
				require.NoError(t, err)
				held, err := locker.Acquire(t.Context(), "amy")
				require.NoError(t, err)
				require.NoError(t, held.Extend(t.Context(), time.Hour))

				s, scope := open(t, client, config{}), strings.Repeat("x", callBytes)
				var ended atomic.Int64
				var running, all sync.WaitGroup
				resume := make(chan struct{})
				running.Add(calls)
				for n := range calls {
					all.Go(func() {
						_, err := s.Do(t.Context(), request{Scope: scope, Key: strconv.Itoa(n)}, func(context.Context) (int, error) {
							running.Done()
							<-resume
							return 1, failure
						})
						assert.ErrorIs(t, err, failure)
						ended.Add(1)
					})
				}
				defer all.Wait()
				running.Wait()
				_, _ = s.Do(t.Context(), request{Key: "loads the scripts"}, func(context.Context) (int, error) { return 1, failure })

				proxy.Limit(calls * callBytes / 18)
				defer proxy.Limit(0)
				close(resume)
				redistest.Eventually(t, "the endings are under way", func() bool { return ended.Load() > calls/20 })
				before := ended.Load()
				require.NoError(t, held.Extend(t.Context(), time.Hour))
				assert.Less(t, ended.Load()-before, int64(calls/10), "endings that the renewal waited for")
			})
		})
	}
}
