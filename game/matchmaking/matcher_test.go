package matchmaking_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestTheWindowWidensWithWaiting(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{Rule: matchmaking.Rule{Window: 50, MaxWindow: 400}})
		enqueue(t, pool, "amy", 1000)
		enqueue(t, pool, "bob", 1200)
		enqueue(t, pool, "cy", 2000)
		enqueue(t, pool, "dee", 2401)

		env.SetTime(epoch.Add(15*time.Second - time.Millisecond))
		assert.Empty(t, pass(t, matcher))
		env.SetTime(epoch.Add(15 * time.Second))
		assert.Equal(t, []string{"amy v bob"}, pass(t, matcher))
		env.SetTime(epoch.Add(4 * time.Minute))
		assert.Empty(t, pass(t, matcher))
	})
}

func TestATicketCanceledWhileHeldIsNotMatchedAndTheOthersKeepTheirPlace(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		amy, bob := enqueue(t, pool, "amy", 0), enqueue(t, pool, "bob", 0)
		enqueueAll(t, pool, "cy", "dee")
		holder := newMatcher(t, pool, matchmaking.MatcherConfig{Propose: pairAfter(func() {
			require.NoError(t, pool.Cancel(t.Context(), bob.ID))
			enqueueAll(t, pool, "eve", "bob")
		})})
		assert.Equal(t, []string{"cy v dee"}, pass(t, holder))
		assert.Equal(t, amy, enqueue(t, pool, "amy", 0))
		assert.Equal(t, []string{"amy v eve"}, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})))
	})
}

func TestATicketThatExpiresWhileHeldIsNotMatched(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{TicketTTL: time.Second})
		enqueueAll(t, pool, "amy", "bob")
		assert.Empty(t, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{
			Propose: pairAfter(func() { env.SetTime(epoch.Add(time.Second)) }),
		})))
	})
}

func TestMatchersTakeOnlyWhatNobodyHolds(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		enqueueAll(t, pool, "a", "b", "c", "d", "e", "f", "g")
		var batches []string
		// hold claims a batch, and keeps it until the function that it returns is called.
		hold := func(size int) (release func()) {
			claimed, released, done := make(chan string), make(chan struct{}), make(chan error)
			matcher := newMatcher(t, pool, matchmaking.MatcherConfig{
				BatchSize: size,
				Propose: func(_ context.Context, tickets []matchmaking.Ticket) ([]matchmaking.Proposal, error) {
					claimed <- parties(tickets)
					<-released
					return nil, nil
				},
			})
			go func() { done <- errorOf(matcher.Pass(t.Context())) }()
			batches = append(batches, redistest.Receive(t, claimed))
			return func() {
				close(released)
				require.NoError(t, redistest.Receive(t, done))
			}
		}
		first, second := hold(2), hold(2)
		first()
		third, fourth := hold(3), hold(100)
		env.AssertKeysDeclared(t)
		second()
		third()
		fourth()
		hold(100)()
		assert.Equal(t, []string{"a b", "c d", "a b e", "f g", "a b c d e f g"}, batches)
	})
}

func TestAMatcherWhoseLeaseHasEndedCommitsNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		assert.Empty(t, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{
			Propose: pairAfter(func() { env.SetTime(epoch.Add(lease)) }),
		})))
		assert.Equal(t, 2, count(t, pool))
	})
}

func TestTicketsThatMatchNobodyBlockNobody(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const tickets, batch = 23, 6
		pool := frozenPool(t, env, matchmaking.Config{})
		for i := range tickets {
			enqueue(t, pool, player(i), 0)
		}
		met, sinceOldest := map[[2]string]bool{}, 0
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{
			BatchSize: batch,
			Propose: func(_ context.Context, seen []matchmaking.Ticket) ([]matchmaking.Proposal, error) {
				assert.LessOrEqual(t, len(seen), batch)
				if sinceOldest++; seen[0].Players[0] == player(0) {
					sinceOldest = 0
				}
				assert.LessOrEqual(t, sinceOldest, tickets/(batch/2), "the oldest is left out for one lap at most")
				for i, a := range seen {
					for _, b := range seen[:i] {
						met[[2]string{a.ID, b.ID}] = true
					}
				}
				return nil, nil
			},
		})
		for range 2 { // a second sweep is as good as the first
			clear(met)
			for range 80 {
				pass(t, matcher)
			}
			assert.Len(t, met, tickets*(tickets-1)/2, "every two tickets have been in a batch, in order of age")
		}
	})
}

func TestABacklogIsMatchedOldestFirst(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		for i := range 40 {
			enqueue(t, pool, player(i), 0)
		}
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{BatchSize: 4})
		for i := 0; i < 40; i += 4 {
			want := []string{player(i) + " v " + player(i+1), player(i+2) + " v " + player(i+3)}
			require.Equal(t, want, pass(t, matcher))
		}
	})
}

func TestAFaultyMatchFunctionMakesNoMatchAndHoldsNoTicket(t *testing.T) {
	type (
		ticket    = matchmaking.Ticket
		proposals = []matchmaking.Proposal
	)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		for i := range 8 {
			party := make([]string, 32)
			for j := range party {
				party[j] = fmt.Sprint(i, "/", j)
			}
			enqueue(t, pool, strings.Join(party, "+"), 0)
		}
		for want, propose := range map[string]func([]ticket) proposals{
			"a second time":    func(all []ticket) proposals { return append(pairs(all), pairs(all)...) },
			"not in the batch": func(all []ticket) proposals { return pairs([]ticket{all[0], {ID: "other"}}) },
			"no team":          func([]ticket) proposals { return proposals{{}} },
			"an empty one":     func(all []ticket) proposals { return proposals{{Teams: [][]ticket{all[:1], {}}}} },
			"258 players":      func(all []ticket) proposals { return proposals{{Teams: [][]ticket{all}}} },
			"runtime.Goexit":   func([]ticket) proposals { runtime.Goexit(); return nil },
			"panic: oops":      func([]ticket) proposals { panic("oops") },
		} {
			matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{
				Propose: func(_ context.Context, all []ticket) (proposals, error) { return propose(all), nil },
			}).Pass(t.Context())
			require.ErrorContains(t, err, want)
			assert.Empty(t, matches)
		}
		assert.Equal(t, []string{"amy v bob"}, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})))
	})
}

func TestAFailedAssignmentLeavesOnlyItsOwnTicketsWaiting(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		enqueueAll(t, pool, "fails", "a", "panics", "b", "too long", "c", "works", "d", "works too", "e")
		var announced []string
		matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{
			Assign: func(_ context.Context, m matchmaking.Match) (string, error) {
				switch m.Players()[0] {
				case "fails":
					return "", errors.New("no server")
				case "panics":
					panic("oops")
				case "too long":
					return strings.Repeat("x", 4097), nil
				}
				return "10.0.0.1:7777", nil
			},
			OnMatch: func(_ context.Context, m matchmaking.Match) {
				announced = append(announced, lineup(m)+" at "+m.Assignment)
				panic("this must not keep the next match from being announced")
			},
		}).Pass(t.Context())
		require.ErrorContains(t, err, "this must not keep")
		assert.Len(t, matches, 2)
		assert.Equal(t, []string{"works v d at 10.0.0.1:7777", "works too v e at 10.0.0.1:7777"}, announced)
		assert.Equal(t, []string{"fails v a", "panics v b", "too long v c"}, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})))
	})
}

func TestTheObserverSeesRefusalsStaleCommitsAndTheQueue(t *testing.T) {
	var mu sync.Mutex
	var seen []string
	note := func(parts ...string) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, strings.Join(parts, " "))
	}
	pool := newPool(t, redistest.NewEnv(t, redistest.All[0]).Client(t, redistest.Observe(redrally.Observer{
		End:   func(_ context.Context, op redrally.Operation, o redrally.Outcome) { note(op.Action, o.Status) },
		Gauge: func(_ context.Context, g redrally.Gauge) { note(g.Group, g.Metric, fmt.Sprint(g.Value)) },
	})), matchmaking.Config{})

	amy := enqueue(t, pool, "amy", 0)
	enqueue(t, pool, "bob", 0)
	require.Error(t, errorOf(pool.Enqueue(t.Context(), request("amy+cy", 0))))
	pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{
		Propose: pairAfter(func() { require.NoError(t, pool.Cancel(t.Context(), amy.ID)) }),
	}))
	require.Error(t, errorOf(pool.Wait(t.Context(), "amy")))

	want := []string{"enqueue ok", "enqueue queued", "duel waiting 2", "cancel ok", "commit stale", "pass ok", "wait none"}
	assert.Equal(t, want, slices.Compact(seen))
}
