package cacheaside_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

type verb uint8

const (
	verbWrite verb = iota
	verbInvalidate
	verbGet
)

// window is the revisions of one key that a Get may return: none older than the
// source's at the last invalidation, and none that is not written yet.
type window struct{ oldest, newest int }

var windowModel = porcupine.Model{
	Init: func() any { return window{} },
	Step: func(state, input, output any) (bool, any) {
		w, revision := state.(window), output.(int)
		switch input.(verb) {
		case verbWrite:
			return revision == w.newest+1, window{w.oldest, revision}
		case verbInvalidate:
			return true, window{w.newest, w.newest}
		default:
			return w.oldest <= revision && revision <= w.newest, w
		}
	},
}

// history is a source with one key, and a record of what was done with it.
type history struct {
	revision, clock atomic.Int64
	invalidate      func(context.Context, *cache) error

	mu         sync.Mutex
	operations []porcupine.Operation
}

// record leaves out an operation that fails, since that promises nothing.
func (h *history) record(v verb, do func() (int, error)) error {
	call := h.clock.Add(1)
	revision, err := do()
	if err == nil {
		operation := porcupine.Operation{Input: v, Output: revision, Call: call, Return: h.clock.Add(1)}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.operations = append(h.operations, operation)
	}
	return err
}

// act returns the error of a Get, which no lost reply excuses.
func (h *history) act(ctx context.Context, c *cache, random *rand.Rand) error {
	pause := time.Duration(random.IntN(3000)) * time.Microsecond
	if random.IntN(5) == 0 {
		_ = h.record(verbWrite, func() (int, error) { return int(h.revision.Add(1)), nil })
		_ = h.record(verbInvalidate, func() (int, error) { return 0, h.invalidate(ctx, c) })
		return nil
	}
	defer time.Sleep(pause)
	return h.record(verbGet, func() (int, error) {
		return c.Get(ctx, "amy", func(context.Context) (int, error) {
			defer time.Sleep(pause)
			return int(h.revision.Load()), nil
		})
	})
}

func TestHistoriesKeepTheGuaranteeWhileRepliesAreLost(t *testing.T) {
	slowTest(t)
	checkHistories(t, redistest.Real, 0, nil, func(ctx context.Context, c *cache) error { return c.Invalidate(ctx, "amy") })
}

func TestHistoriesWithTagsKeepTheGuaranteeOverASlowLink(t *testing.T) {
	slowTest(t)
	checkHistories(t, redistest.Pair, 2*time.Millisecond, []string{"guild"}, func(ctx context.Context, c *cache) error {
		return c.InvalidateTags(ctx, "guild")
	})
}

func checkHistories(
	t *testing.T, targets []redistest.Target, rtt time.Duration, tags []string, invalidate func(context.Context, *cache) error,
) {
	t.Helper()
	const callersPerClient, steps = 3, 80
	configs := []config{
		{},
		{TTL: 2 * time.Millisecond},
		{TTL: 4 * time.Millisecond, RefreshAhead: 2 * time.Millisecond, StaleWhileRevalidate: time.Hour},
	}
	redistest.RunOn(t, targets, func(t *testing.T, env *redistest.Env) {
		h := history{invalidate: invalidate}
		var callers sync.WaitGroup
		var faults []*faultproxy.Fault
		for i, cfg := range configs {
			client, proxy := env.FaultyClient(t)
			faults = append(faults, proxy.DropReplies(faultproxy.OneIn(25, uint64(i))))
			proxy.Delay(rtt)
			cfg.Lease = 200 * time.Millisecond
			c := open(t, client, cfg).WithTags(tags...)
			for j := range callersPerClient {
				callers.Go(func() {
					random := rand.New(rand.NewPCG(uint64(i), uint64(j)))
					for range steps {
						assert.NoError(t, h.act(t.Context(), c, random))
					}
				})
			}
		}
		callers.Wait()

		for _, fault := range faults {
			assert.Positive(t, fault.Hits())
		}
		assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(windowModel, h.operations, time.Minute))
	})
}
