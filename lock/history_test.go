package lock_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// event is something that a worker saw happen under a fence.
type event struct {
	kind  eventKind
	fence int64
}

type eventKind uint8

const (
	acquired         eventKind = iota
	acquiredToFreeze           // by a holder that will let its lease run out
	confirmed                  // Redis renewed the lease
	freed                      // released, whatever came of it
)

type lockState struct {
	fence       int64 // the latest granted
	replaceable bool  // its holder has released it or is frozen
}

// fencedLock accepts a history in which fences rise, a holder is replaced only after it
// has released or frozen, and Redis confirms nobody but the latest holder.
var fencedLock = porcupine.Model{
	Init: func() any { return lockState{replaceable: true} },
	Step: func(state, input, _ any) (bool, any) {
		s, e := state.(lockState), input.(event)
		switch e.kind {
		case acquired, acquiredToFreeze:
			return s.replaceable && e.fence > s.fence, lockState{fence: e.fence, replaceable: e.kind == acquiredToFreeze}
		case confirmed:
			return e.fence == s.fence, s
		default:
			return true, lockState{fence: s.fence, replaceable: s.replaceable || e.fence == s.fence}
		}
	},
}

// trial records what the workers that share one lock see.
type trial struct {
	bystander *lock.Locker
	ticks     atomic.Int64 // orders calls and returns
	lost      atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
}

func (tr *trial) record(called int64, kind eventKind, fence int64) {
	operation := porcupine.Operation{Input: event{kind, fence}, Call: called, Return: tr.ticks.Add(1)}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.history = append(tr.history, operation)
}

// turn takes the lock and gives it back. A holder that freezes does so until somebody
// else has had the lock, and then goes on as if nothing had happened.
func (tr *trial) turn(ctx context.Context, locker *lock.Locker, freeze bool) error {
	called := tr.ticks.Add(1)
	lease, err := locker.Acquire(ctx, "amy")
	if err != nil {
		return err
	}
	if freeze {
		tr.record(called, acquiredToFreeze, lease.Fence())
		if err := tr.turn(ctx, tr.bystander, false); err != nil {
			return err
		}
	} else {
		tr.record(called, acquired, lease.Fence())
	}

	called = tr.ticks.Add(1)
	if lease.Extend(ctx, time.Minute) == nil {
		tr.record(called, confirmed, lease.Fence())
	}
	called = tr.ticks.Add(1)
	err = lease.Release(ctx)
	tr.record(called, freed, lease.Fence())
	if freeze && errors.Is(err, lock.ErrLost) {
		tr.lost.Add(1)
		return nil
	}
	return err
}

func TestHistoriesAreLinearizableUnderDroppedRepliesAndFrozenHolders(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		tr := &trial{bystander: process(t, env)}
		var dropped atomic.Int64
		var workers sync.WaitGroup
		for worker := range uint64(4) {
			client, proxy := env.FaultyClient(t)
			lockers := map[bool]*lock.Locker{ // by whether the holder freezes
				false: newLocker(t, client, lock.Config{}),
				true:  newLocker(t, client, lock.Config{TTL: 200 * time.Millisecond, FixedLease: true}),
			}
			drops := proxy.DropReplies(faultproxy.OneIn(8, worker))
			random := rand.New(rand.NewPCG(3, worker))
			workers.Go(func() {
				for range 25 {
					freeze := random.IntN(8) == 0
					if err := tr.turn(t.Context(), lockers[freeze], freeze); !errors.Is(err, redrally.ErrUnavailable) {
						assert.NoError(t, err)
					}
				}
				dropped.Add(drops.Hits())
				proxy.Disarm()
			})
		}
		workers.Wait()

		require.Positive(t, dropped.Load())
		require.Positive(t, tr.lost.Load())
		assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(fencedLock, tr.history, proc.Patience))
	})
}
