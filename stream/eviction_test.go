package stream_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

// journal collects words from any goroutine.
type journal struct {
	mu    sync.Mutex
	words []string
}

func (j *journal) add(word string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.words = append(j.words, word)
}

// distinct returns the words sorted, each once.
func (j *journal) distinct() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(j.words)))
}

func (j *journal) handle(_ context.Context, d stream.Delivery) error {
	j.add(d.ID)
	return nil
}

// watchLosses has the journal note each event that blames a loss of data.
func (j *journal) watchLosses() redistest.Option {
	return redistest.Observe(redrally.Observer{End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
		if errors.Is(outcome.Err, redrally.ErrDataLost) && (op.Action == "lost" || op.Action == "repaired") {
			j.add(op.Action)
		}
	}})
}

// keyOf is the family's key in the first partition, for the usual group or the ID "queued".
func keyOf(env *redistest.Env, family *keys.Family) string {
	switch {
	case strings.Contains(family.Layout, "<group>"):
		return env.Keys.Key(family, name, "0", group)
	case family == keys.StreamSeen:
		return env.Keys.Key(family, name, "0", "queued")
	default:
		return env.Keys.Key(family, name, "0")
	}
}

func evict(tb testing.TB, env *redistest.Env, families ...*keys.Family) {
	tb.Helper()
	for _, family := range families {
		require.EqualValues(tb, 1, env.Admin.Del(tb.Context(), keyOf(env, family)).Val(), family.Layout)
	}
}

// furnish leaves a dead letter and messages that are retried, queued and delayed, the
// first and last for an hour by a clock that it has stopped, with no worker running.
func furnish(t *testing.T, env *redistest.Env, s *stream.Stream, cfg stream.WorkerConfig) {
	t.Helper()
	env.SetTime(time.Now())
	in := newInbox()
	publish(t, s, "buried", "retried")
	stop := start(t, s, cfg, in.handle)
	in.expect(t, "buried", 1).reply(stream.Permanent(errBoom))
	in.expect(t, "retried", 1).reply(stream.RetryAfter(errBoom, time.Hour))
	awaitRetry(t, env)
	require.NoError(t, stop())
	publish(t, s, "queued")
	_, err := s.PublishAfter(t.Context(), stream.Message{ID: "delayed"}, time.Hour)
	require.NoError(t, err)
}

func TestTheLossOfAnyOneKeyIsReportedOrHarmless(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	for what, c := range map[string]struct {
		evicted []*keys.Family
		lost    []string
		events  []string
	}{
		"entries":            {[]*keys.Family{keys.StreamEntries}, []string{"queued", "retried"}, []string{"lost"}},
		"delayed":            {[]*keys.Family{keys.StreamDelayed}, []string{"delayed"}, []string{"lost"}},
		"dead":               {[]*keys.Family{keys.StreamDead}, []string{"buried"}, []string{"lost"}},
		"schedule":           {[]*keys.Family{keys.StreamSchedule}, nil, []string{"repaired"}},
		"retries":            {[]*keys.Family{keys.StreamRetries}, nil, []string{"repaired"}},
		"pinned":             {[]*keys.Family{keys.StreamPinned}, nil, []string{"repaired"}},
		"retries and pinned": {[]*keys.Family{keys.StreamRetries, keys.StreamPinned}, nil, []string{"repaired"}},
		"meta":               {evicted: []*keys.Family{keys.StreamMeta}},
		"groups":             {evicted: []*keys.Family{keys.StreamGroups}},
		"seen":               {evicted: []*keys.Family{keys.StreamSeen}},
		"attempts":           {evicted: []*keys.Family{keys.StreamAttempts}},
		"members":            {evicted: []*keys.Family{keys.StreamMembers}},
	} {
		for mode, ordered := range map[string]bool{"unordered": false, "ordered": true} {
			t.Run(what+"/"+mode, func(t *testing.T) {
				run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
					var events, reached journal
					s := open(t, env.Client(t, events.watchLosses()), stream.Config{})
					cfg := stream.WorkerConfig{Concurrency: 1, Ordered: ordered, ClaimAfter: time.Hour}
					furnish(t, env, s, cfg)
					evict(t, env, c.evicted...)

					// None of these may hide the loss or add to it.
					_, err := s.Trim(t.Context())
					require.NoError(t, err)
					publish(t, s, "next")
					_, err = s.PublishAfter(t.Context(), stream.Message{ID: "overdue"}, time.Hour)
					require.NoError(t, err)
					require.NoError(t, s.CreateGroup(t.Context(), group, time.Time{}))

					env.SetTime(time.Now().Add(2 * time.Hour))
					stop := start(t, s, cfg, reached.handle)
					redistest.Eventually(t, "nothing is delayed", func() bool { return allStats(t, s).Delayed == 0 })
					awaitDrained(t, s, group)
					require.NoError(t, stop())
					for _, letter := range deadLetters(t, s) {
						reached.add(letter.ID)
					}
					kept := slices.DeleteFunc([]string{"buried", "delayed", "next", "overdue", "queued", "retried"},
						func(id string) bool { return slices.Contains(c.lost, id) })
					assert.Equal(t, kept, reached.distinct())
					assert.Equal(t, c.events, events.distinct())
					for field := range env.Admin.HGetAll(t.Context(), keyOf(env, keys.StreamMeta)).Val() {
						assert.NotContains(t, field, "lost:", "it would be reported for ever")
					}

					before := length(t, s)
					publish(t, s, c.lost...)
					assert.EqualValues(t, len(c.lost), length(t, s)-before, "what was lost does not count as seen")
				})
			})
		}
	}
}

func TestAReadThatALostKeyWouldMakeWrongFails(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), stream.Config{})
		furnish(t, env, s, stream.WorkerConfig{Concurrency: 1})
		evict(t, env, keys.StreamGroups, keys.StreamDead)
		_, err := s.Stats(t.Context())
		require.ErrorIs(t, err, redrally.ErrDataLost)
		require.ErrorContains(t, err, "CreateGroup")
		_, err = s.Redrive(t.Context(), group, nil)
		require.ErrorIs(t, err, redrally.ErrDataLost)
		require.ErrorContains(t, err, "dead letters")

		require.NoError(t, s.CreateGroup(t.Context(), group, time.Time{}))
		assert.EqualValues(t, 1, stats(t, s).Pending)
		assert.Empty(t, deadLetters(t, s))
	})
}

func TestALostSeenMarkAddsARepeatWithTheSameID(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		publish(t, s, "queued")
		evict(t, env, keys.StreamSeen)
		publish(t, s, "queued")
		start(t, s, stream.WorkerConfig{}, in.handle)
		in.expect(t, "queued", 1)
		in.expect(t, "queued", 1)
	})
}

func TestALongScheduleIsMadeAgainWithItsTimes(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), open(t, env.Client(t), stream.Config{})
		for i := range 300 {
			_, err := s.PublishAfter(ctx, stream.Message{}, time.Duration(300-i)*time.Hour)
			require.NoError(t, err)
		}
		key := keyOf(env, keys.StreamSchedule)
		before := env.Admin.ZRangeWithScores(ctx, key, 0, -1).Val()
		evict(t, env, keys.StreamSchedule)
		start(t, s, stream.WorkerConfig{}, newInbox().handle)
		redistest.Eventually(t, "it is whole", func() bool { return env.Admin.ZCard(ctx, key).Val() == 300 })
		assert.Equal(t, before, env.Admin.ZRangeWithScores(ctx, key, 0, -1).Val())
	})
}

func TestARunningOrderedWorkerGetsOverEachLostKey(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	for _, family := range []*keys.Family{
		keys.StreamRetries, keys.StreamMeta, keys.StreamGroups, keys.StreamMembers, keys.StreamOwner,
	} {
		t.Run(family.Layout[strings.LastIndexByte(family.Layout, ':')+1:], func(t *testing.T) {
			run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				s, in := open(t, env.Client(t), stream.Config{}), newInbox()
				env.SetTime(time.Now())
				publish(t, s, "A1", "A2")
				start(t, s, stream.WorkerConfig{Ordered: true, ClaimAfter: 24 * time.Hour}, in.handle)
				in.expect(t, "A1", 1).reply(stream.RetryAfter(errBoom, time.Hour))
				awaitRetry(t, env)
				evict(t, env, family)
				env.SetTime(time.Now().Add(2 * time.Hour))
				for _, id := range []string{"A1", "A2"} {
					v := redistest.Receive(t, in)
					require.Equal(t, id, v.ID)
					v.reply(nil)
				}
				awaitDrained(t, s, group)
			})
		})
	}
}

func TestLosingTheMembersDoesNotGiveAwayALiveOwnersPartition(t *testing.T) {
	redistest.Slow(t)
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s, first, second := open(t, env.Client(t), stream.Config{}), newInbox(), newInbox()
		cfg := stream.WorkerConfig{Ordered: true, ClaimAfter: time.Hour}
		publish(t, s, "A1")
		start(t, open(t, client, stream.Config{}), cfg, first.handle)
		first.expect(t, "A1", 1)
		owner := env.Admin.Get(t.Context(), keyOf(env, keys.StreamOwner)).Val()

		proxy.Freeze() // so that the owner is not the first to return
		defer proxy.Thaw()
		evict(t, env, keys.StreamMembers)
		start(t, s, cfg, second.handle)
		redistest.Eventually(t, "the newcomer has made its third request", func() bool {
			for member, state := range env.Admin.HGetAll(t.Context(), keyOf(env, keys.StreamMembers)).Val() {
				if member != owner && strings.Fields(state)[1] >= "3" {
					return true
				}
			}
			return false
		})
		assert.Equal(t, owner, env.Admin.Get(t.Context(), keyOf(env, keys.StreamOwner)).Val())
		assert.Empty(t, second)
	})
}
