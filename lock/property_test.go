package lock_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/lock"
)

// model is what one key should look like, beside the semaphore under test.
type model struct {
	t         *testing.T
	env       *redistest.Env
	semaphore *lock.Semaphore
	key       string
	limit     int

	now     time.Time
	fence   int64
	holders []modelLease
	expired []*lock.Lease
	waiters []modelWaiter
}

type modelLease struct {
	*lock.Lease
	end time.Time
}

type modelWaiter struct {
	result <-chan attempt
	giveUp context.CancelFunc
}

func (m *model) admit(lease *lock.Lease) {
	require.Greater(m.t, lease.Fence(), m.fence)
	m.fence = lease.Fence()
	m.holders = append(m.holders, modelLease{lease, m.now.Add(long)})
}

func (m *model) acquire(int) {
	if len(m.holders) < m.limit {
		m.admit(take(m.t, m.semaphore, m.key))
		return
	}
	requireHeld(m.t, m.semaphore, m.key)
	ctx, giveUp := context.WithCancel(m.t.Context())
	m.waiters = append(m.waiters, modelWaiter{queue(ctx, m.t, m.semaphore, m.key), giveUp})
}

func (m *model) release(pick int) {
	if len(m.holders) == 0 {
		return
	}
	i := pick % len(m.holders)
	release(m.t, m.holders[i].Lease)
	m.holders = slices.Delete(m.holders, i, i+1)
	if len(m.waiters) > 0 {
		m.admit(granted(m.t, m.waiters[0].result))
		m.waiters = m.waiters[1:]
	}
}

func (m *model) giveUp(pick int) {
	if len(m.waiters) == 0 {
		return
	}
	i := pick % len(m.waiters)
	m.waiters[i].giveUp()
	require.ErrorIs(m.t, redistest.Receive(m.t, m.waiters[i].result).err, context.Canceled)
	m.waiters = slices.Delete(m.waiters, i, i+1)
	awaitStatus(m.t, m.semaphore, m.key, len(m.holders), len(m.waiters))
}

func (m *model) extend(pick int) {
	if len(m.holders) == 0 {
		return
	}
	holder, d := &m.holders[pick%len(m.holders)], time.Duration(1+pick%90)*time.Minute
	require.NoError(m.t, holder.Extend(m.t.Context(), d))
	if end := m.now.Add(d); end.After(holder.end) {
		holder.end = end
	}
}

// passTime does so only while nobody waits: places would lapse, and be retaken in any order.
func (m *model) passTime(pick int) {
	if len(m.waiters) > 0 {
		return
	}
	m.now = m.now.Add(time.Duration(pick%4) * long / 2)
	m.env.SetTime(m.now)
	m.holders = slices.DeleteFunc(m.holders, func(holder modelLease) bool {
		over := !holder.end.After(m.now)
		if over {
			m.expired = append(m.expired, holder.Lease)
		}
		return over
	})
}

func (m *model) useExpired(pick int) {
	if len(m.expired) == 0 {
		return
	}
	lease := m.expired[0]
	m.expired = m.expired[1:]
	if pick%2 == 0 {
		require.ErrorIs(m.t, lease.Extend(m.t.Context(), long), lock.ErrLost)
	}
	require.ErrorIs(m.t, lease.Release(m.t.Context()), lock.ErrLost)
}

func (m *model) check() {
	var want, got []time.Duration
	for _, holder := range m.holders {
		want = append(want, holder.end.Sub(m.now))
	}
	slices.Sort(want)
	status := inspect(m.t, m.semaphore, m.key)
	for _, holder := range status.Holders {
		got = append(got, holder.TimeLeft)
	}
	require.Equal(m.t, want, got)
	require.Equal(m.t, len(m.holders), status.Holding)
	require.Equal(m.t, len(m.waiters), status.Waiting)
}

func TestRandomCallsAgreeWithAModel(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		for seed := range 6 {
			t.Run("seed="+strconv.Itoa(seed), func(t *testing.T) {
				m := &model{t: t, env: env, key: t.Name(), limit: 1 + seed%3, now: epoch}
				m.semaphore = newSemaphore(t, env.Client(t), m.limit)
				env.SetTime(epoch)
				steps := []func(pick int){m.acquire, m.acquire, m.release, m.giveUp, m.extend, m.passTime, m.useExpired}
				random := rand.New(rand.NewPCG(4, uint64(seed)))
				for range 100 {
					steps[random.IntN(len(steps))](random.IntN(1000))
					m.check()
				}
			})
		}
	})
}
