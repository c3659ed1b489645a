package stream_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

// model is a set of messages that each fail a chosen number of times, and what must
// hold as they are handled.
type model struct {
	ordered  bool
	messages []stream.Message
	failures []int // by message; modelAttempts or more makes a dead letter

	mu      sync.Mutex
	done    map[int]bool
	running map[string]bool // by key
	faults  []string
}

const modelKeys, modelAttempts = 7, 3

func newModel(seed uint64, ordered bool) *model {
	m := &model{ordered: ordered, done: map[int]bool{}, running: map[string]bool{}}
	random := rand.New(rand.NewPCG(seed, 0))
	for n := range 200 {
		m.messages = append(m.messages, stream.Message{ID: strconv.Itoa(n), Key: strconv.Itoa(n % modelKeys)})
		m.failures = append(m.failures, max(0, random.IntN(12)-8))
	}
	return m
}

func (m *model) handle(_ context.Context, d stream.Delivery) error {
	n, _ := strconv.Atoi(d.ID)
	m.mu.Lock()
	if m.ordered && (m.running[d.Key] || n >= modelKeys && !m.done[n-modelKeys]) {
		m.faults = append(m.faults, d.ID+" ran out of turn")
	}
	if m.done[n] || d.Attempt > m.failures[n]+1 {
		m.faults = append(m.faults, fmt.Sprint(n, " ran needlessly, as attempt ", d.Attempt))
	}
	m.running[d.Key] = true
	m.mu.Unlock()

	time.Sleep(100 * time.Microsecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running[d.Key] = false
	m.done[n] = d.Attempt > m.failures[n] || d.Attempt == modelAttempts
	if d.Attempt <= m.failures[n] {
		return errBoom
	}
	return nil
}

// No worker dies here, so lost replies and rebalancing may not even repeat a message.
func TestRacingWorkersWithLostRepliesMatchTheModel(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				m, cfg := newModel(seed, seed%2 == 0), stream.Config{Partitions: 3}
				s := open(t, env.Client(t), cfg)
				_, err := s.PublishBatch(t.Context(), m.messages)
				require.NoError(t, err)
				for worker := range uint64(3) {
					client, proxy := env.FaultyClient(t)
					proxy.DropReplies(faultproxy.OneIn(10, seed+worker))
					start(t, open(t, client, cfg), stream.WorkerConfig{
						Ordered: m.ordered, Concurrency: 4, MaxHeld: 20,
						MaxAttempts: modelAttempts, MaxBackoff: time.Millisecond, ClaimAfter: time.Hour,
					}, m.handle)
				}
				redistest.Eventually(t, "every message is done", func() bool {
					trim(t, s)
					m.mu.Lock()
					defer m.mu.Unlock()
					return len(m.done) == len(m.messages)
				})
				awaitDrained(t, s, group)

				m.mu.Lock()
				defer m.mu.Unlock()
				assert.Empty(t, m.faults)
				var want, got []string
				for n, failures := range m.failures {
					assert.True(t, m.done[n], "message %d", n)
					if failures >= modelAttempts {
						want = append(want, strconv.Itoa(n))
					}
				}
				for _, letter := range deadLetters(t, s) {
					got = append(got, letter.ID)
				}
				assert.ElementsMatch(t, want, got)
			})
		})
	}
}
