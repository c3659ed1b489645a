package matchmaking_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestOverlappingPartiesRaceForOnePlayer(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pools := []*matchmaking.Pool{newPool(t, env.Client(t), matchmaking.Config{}), newPool(t, env.Client(t), matchmaking.Config{})}
		results := make([]error, 64)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = errorOf(pools[i%2].Enqueue(t.Context(), request(player(i)+"+amy", 0))) })
		}
		group.Wait()
		assert.Equal(t, []error{nil}, slices.DeleteFunc(results, func(err error) bool { return errors.Is(err, matchmaking.ErrQueued) }))
		assert.Equal(t, 1, count(t, pools[0]))
	})
}

// About one in three matches has a ticket canceled just as it is being committed.
func TestEveryTicketEndsInExactlyOneWay(t *testing.T) {
	const players, matchers = 300, 4
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := newPool(t, env.Client(t), matchmaking.Config{})
		var mu sync.Mutex
		endings := map[string][]string{} // by player
		end := func(player, how string) {
			mu.Lock()
			defer mu.Unlock()
			if how != "canceled" || !slices.Contains(endings[player], how) {
				endings[player] = append(endings[player], how)
			}
		}

		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var group errgroup.Group
		for range matchers {
			matcher := newMatcher(t, newPool(t, env.Client(t), matchmaking.Config{}), matchmaking.MatcherConfig{
				BatchSize: 16, PollInterval: 10 * time.Millisecond,
				Assign: func(_ context.Context, m matchmaking.Match) (string, error) {
					if ticket := m.Teams[1][0]; ticket.Skill == 0 {
						group.Go(func() error {
							err := pool.Cancel(t.Context(), ticket.ID)
							if err == nil {
								end(ticket.Players[0], "canceled")
							} else if !errors.Is(err, matchmaking.ErrMatched) {
								return err
							}
							return nil
						})
					}
					return "", nil
				},
				OnMatch: func(_ context.Context, m matchmaking.Match) {
					for _, player := range m.Players() {
						end(player, m.ID)
					}
				},
			})
			group.Go(func() error { return matcher.Run(ctx) })
		}
		var enqueues errgroup.Group
		enqueues.SetLimit(16)
		for i := range players {
			enqueues.Go(func() error { return errorOf(pool.Enqueue(ctx, request(player(i), float64(i%3)))) })
		}
		require.NoError(t, enqueues.Wait())
		redistest.Eventually(t, "the queue is drained", func() bool { return count(t, pool) < 2 })
		stop()
		require.NoError(t, group.Wait())

		assert.Len(t, endings, players-count(t, pool))
		for player, how := range endings {
			status, err := pool.Status(t.Context(), player)
			if errors.Is(err, matchmaking.ErrCanceled) {
				assert.Equal(t, []string{"canceled"}, how, player)
				continue
			}
			require.NoError(t, err)
			require.NotNil(t, status.Match)
			assert.Equal(t, []string{status.Match.ID}, how, player)
		}
	})
}

// model is what a pool should hold, given a match function that pairs tickets in order.
type model struct {
	queue   []matchmaking.Ticket
	matches map[string]modelMatch // by player
}

type modelMatch struct {
	id   string
	ends time.Time
}

func (m *model) expire(now time.Time) {
	m.queue = slices.DeleteFunc(m.queue, func(t matchmaking.Ticket) bool { return !t.ExpiresAt.After(now) })
	maps.DeleteFunc(m.matches, func(_ string, match modelMatch) bool { return !match.ends.After(now) })
}

func (m *model) ticket(player string) int {
	return slices.IndexFunc(m.queue, func(t matchmaking.Ticket) bool { return slices.Contains(t.Players, player) })
}

func (m *model) enqueue(t *testing.T, pool *matchmaking.Pool, party []string) {
	t.Helper()
	ticket, err := pool.Enqueue(t.Context(), request(strings.Join(party, "+"), 0))
	for _, player := range party {
		switch i := m.ticket(player); {
		case m.matches[player].id != "":
			require.ErrorIs(t, err, matchmaking.ErrMatched)
		case i >= 0 && slices.Equal(m.queue[i].Players, party):
			require.NoError(t, err)
			require.Equal(t, m.queue[i].ID, ticket.ID)
		case i >= 0:
			require.ErrorIs(t, err, matchmaking.ErrQueued)
		default:
			continue
		}
		return
	}
	require.NoError(t, err)
	m.queue = append(m.queue, ticket)
}

func (m *model) pass(t *testing.T, matcher *matchmaking.Matcher, ends time.Time) {
	t.Helper()
	matches, err := matcher.Pass(t.Context())
	require.NoError(t, err)
	require.Len(t, matches, len(m.queue)/2)
	for _, match := range matches {
		require.Equal(t, parties(m.queue[:2]), parties(slices.Concat(match.Teams...)))
		m.queue = m.queue[2:]
		for _, player := range match.Players() {
			m.matches[player] = modelMatch{id: match.ID, ends: ends}
		}
	}
}

func (m *model) check(t *testing.T, pool *matchmaking.Pool, player string) {
	t.Helper()
	status, err := pool.Status(t.Context(), player)
	switch i := m.ticket(player); {
	case i >= 0:
		require.NoError(t, err)
		require.Equal(t, m.queue[i].ID, status.Ticket.ID)
		require.Nil(t, status.Match)
	case m.matches[player].id != "":
		require.NoError(t, err)
		require.Equal(t, m.matches[player].id, status.Match.ID)
	default:
		require.ErrorIs(t, err, matchmaking.ErrNoTicket)
	}
}

func TestAgainstAModel(t *testing.T) {
	const players, matchTTL = 10, 8 * time.Minute
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		ctx, now, random := t.Context(), epoch, rand.New(rand.NewPCG(5, uint64(len(env.String()))))
		pool := frozenPool(t, env, matchmaking.Config{TicketTTL: 3 * time.Minute, MatchTTL: matchTTL})
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{Propose: pairAfter(func() {})})
		m := model{matches: map[string]modelMatch{}}
		for range 400 {
			first := random.IntN(players)
			who := player(first)
			switch op, match := random.IntN(12), m.matches[who].id; {
			case op < 5:
				m.enqueue(t, pool, []string{who, player(first + 1)}[:1+random.IntN(2)])
			case op < 7 && m.ticket(who) >= 0:
				i := m.ticket(who)
				require.NoError(t, pool.Cancel(ctx, m.queue[i].ID))
				m.queue = slices.Delete(m.queue, i, i+1)
			case op == 7 && match != "":
				require.NoError(t, pool.Leave(ctx, match, who))
				delete(m.matches, who)
			case op == 8 && match != "":
				require.NoError(t, pool.End(ctx, match))
				maps.DeleteFunc(m.matches, func(_ string, other modelMatch) bool { return other.id == match })
			case op == 9:
				m.pass(t, matcher, now.Add(matchTTL))
			default:
				now = now.Add(time.Duration(random.IntN(3)) * 30 * time.Second)
				env.SetTime(now)
				m.expire(now)
			}
			m.check(t, pool, player(random.IntN(players)))
		}
	})
}
