package matchmaking_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestPlayersWaitForTheirMatchAndCanReadItAgain(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := newPool(t, env.Client(t), matchmaking.Config{})
		run(t, newMatcher(t, newPool(t, env.Client(t), matchmaking.Config{}), matchmaking.MatcherConfig{
			PollInterval: time.Hour, // so only an arrival can wake it
			Assign:       func(_ context.Context, m matchmaking.Match) (string, error) { return "room " + m.ID, nil },
		}))
		enqueue(t, pool, "amy", 0)
		amy := wait(t, pool, "amy")
		enqueue(t, pool, "bob", 0)

		got := redistest.Receive(t, amy)
		require.NoError(t, got.err)
		assert.Equal(t, []string{"amy", "bob"}, got.match.Players())
		assert.Equal(t, "room "+got.match.ID, got.match.Assignment)
		assert.Equal(t, got, redistest.Receive(t, wait(t, newPool(t, env.Client(t), matchmaking.Config{}), "bob")))
	})
}

// bubble is a pool on a stand-in server whose time, and the client's, is synctest's.
type bubble struct {
	*matchmaking.Pool
	server *inmemory.Server
	client *redrally.Client
}

func inBubble(t *testing.T, test func(*testing.T, bubble)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := inmemory.Start()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		client, err := server.Client(redrally.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		test(t, bubble{newPool(t, client, matchmaking.Config{TicketTTL: 42 * time.Second}), server, client})
	})
}

func TestWaitEndsWhenItsTicketDoes(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*testing.T, bubble, matchmaking.Ticket)
		want  error
		after time.Duration // of simulated time, at the most
	}{
		"matched": {func(t *testing.T, b bubble, _ matchmaking.Ticket) {
			enqueue(t, b.Pool, "bob", 0)
			pass(t, newMatcher(t, b.Pool, matchmaking.MatcherConfig{}))
		}, nil, 0},
		"canceled and replaced": {func(t *testing.T, b bubble, ticket matchmaking.Ticket) {
			require.NoError(t, b.Cancel(t.Context(), ticket.ID))
			enqueue(t, b.Pool, "amy", 0)
		}, matchmaking.ErrCanceled, 0},
		"expired": {func(*testing.T, bubble, matchmaking.Ticket) {}, matchmaking.ErrExpired, 42 * time.Second},
		"unannounced": {func(_ *testing.T, b bubble, _ matchmaking.Ticket) {
			b.server.Advance(time.Minute)
		}, matchmaking.ErrExpired, 10 * time.Second},
		"data lost": {func(_ *testing.T, b bubble, _ matchmaking.Ticket) {
			b.server.LoseData()
		}, matchmaking.ErrNoTicket, time.Second},
		"closed": {func(t *testing.T, b bubble, _ matchmaking.Ticket) {
			require.NoError(t, b.client.Close())
		}, redrally.ErrClosed, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, b bubble) {
				ticket, began := enqueue(t, b.Pool, "amy", 0), time.Now()
				amy := wait(t, b.Pool, "amy")
				synctest.Wait()
				c.event(t, b, ticket)
				require.ErrorIs(t, (<-amy).err, c.want)
				assert.LessOrEqual(t, time.Since(began).Truncate(time.Microsecond), c.after) // the resolution of Redis's clock
			})
		})
	}
}

func TestGivingUpAWaitKeepsTheTicket(t *testing.T) {
	inBubble(t, func(t *testing.T, b bubble) {
		enqueue(t, b.Pool, "amy", 0)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("the player has left"))
		defer cancel()
		require.ErrorIs(t, errorOf(b.Wait(ctx, "amy")), context.DeadlineExceeded)
		assert.Equal(t, 1, count(t, b.Pool))
	})
}

func TestRunAndWaitRideOutAnOutageWhileTheWindowWidens(t *testing.T) {
	inBubble(t, func(t *testing.T, b bubble) {
		enqueue(t, b.Pool, "amy", 0)
		enqueue(t, b.Pool, "bob", 400) // within reach after 30 s
		amy := wait(t, b.Pool, "amy")
		stopped := make(chan error)
		matcher := newMatcher(t, b.Pool, matchmaking.MatcherConfig{})
		go func() { stopped <- matcher.Run(t.Context()) }()

		time.Sleep(time.Second / 4)
		b.server.SetAvailable(false)
		require.ErrorIs(t, errorOf(b.Wait(t.Context(), "bob")), redrally.ErrUnavailable, "a new wait fails closed")
		time.Sleep(15 * time.Second)
		b.server.SetAvailable(true)

		got := <-amy
		require.NoError(t, got.err)
		assert.InDelta(t, 30.25, got.match.Teams[0][0].Waited.Seconds(), 0.25)
		require.NoError(t, b.client.Close())
		require.ErrorIs(t, <-stopped, redrally.ErrClosed)
	})
}

func TestTheEndOfTheLeaseInterruptsAssign(t *testing.T) {
	inBubble(t, func(t *testing.T, b bubble) {
		enqueueAll(t, b.Pool, "amy", "bob")
		matches, err := newMatcher(t, b.Pool, matchmaking.MatcherConfig{
			Lease: time.Second,
			Assign: func(ctx context.Context, _ matchmaking.Match) (string, error) {
				<-ctx.Done()
				return "too late", nil
			},
		}).Pass(t.Context())
		require.ErrorContains(t, err, "outlasted MatcherConfig.Lease")
		assert.Empty(t, matches)
		assert.Equal(t, 2, count(t, b.Pool))
	})
}

func TestArrivalsDoNotHurryAMatcherThatIsFailing(t *testing.T) {
	inBubble(t, func(t *testing.T, b bubble) {
		var passes atomic.Int64
		run(t, newMatcher(t, b.Pool, matchmaking.MatcherConfig{
			Propose: func(context.Context, []matchmaking.Ticket) ([]matchmaking.Proposal, error) {
				passes.Add(1)
				return nil, errors.New("no server")
			},
		}))
		for i := range 20 {
			enqueue(t, b.Pool, player(i), 0)
			time.Sleep(50 * time.Millisecond)
		}
		assert.InDelta(t, 3.5, passes.Load(), 0.5, "the pauses double from 100 to 200 ms")
	})
}
