package matchmaking_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestLostRepliesChangeNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		pool := newPool(t, client, matchmaking.Config{})
		var faults []*faultproxy.Fault
		for _, script := range []string{"enqueue.lua", "cancel.lua", "claim.lua", "commit.lua", "end.lua"} {
			faults = append(faults, proxy.DropReply(faultproxy.Script(script)))
		}
		enqueueAll(t, pool, "amy", "bob")
		require.NoError(t, pool.Cancel(t.Context(), enqueue(t, pool, "cy", 0).ID))
		assert.Equal(t, 2, count(t, pool))

		matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{}).Pass(t.Context())
		require.NoError(t, err)
		require.Len(t, matches, 1)
		assert.Equal(t, outcome{match: matches[0]}, redistest.Receive(t, wait(t, pool, "amy")))
		require.NoError(t, pool.End(t.Context(), matches[0].ID))
		for _, fault := range faults {
			fault.Wait(t)
		}
	})
}

func TestALateCopyOfAnEnqueueBringsNoTicketBack(t *testing.T) {
	for _, waitingAlready := range []bool{false, true} {
		t.Run(fmt.Sprint("waiting already=", waitingAlready), func(t *testing.T) {
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				client, proxy := env.FaultyClient(t)
				pool := newPool(t, client, matchmaking.Config{})
				if waitingAlready {
					enqueue(t, pool, "amy", 0)
				}
				late := proxy.HoldRequest(faultproxy.Script("enqueue.lua"))
				done := make(chan error)
				go func() { done <- errorOf(pool.Enqueue(t.Context(), request("amy", 0))) }()
				late.CutClient(t)
				require.NoError(t, redistest.Receive(t, done))

				require.NoError(t, pool.Cancel(t.Context(), enqueue(t, pool, "amy", 0).ID))
				late.Release(t)
				assert.Zero(t, count(t, pool))
			})
		})
	}
}

func TestARefusalWhoseReplyIsLostIsDecidedAfresh(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		direct := newPool(t, env.Client(t), matchmaking.Config{})
		solo := enqueue(t, direct, "amy", 0)

		refusal := proxy.HoldReply(faultproxy.Script("enqueue.lua"))
		pool, done := newPool(t, client, matchmaking.Config{}), make(chan error)
		go func() { done <- errorOf(pool.Enqueue(t.Context(), request("amy+bob", 0))) }()
		redistest.Eventually(t, "it has been refused", func() bool {
			return env.Admin.ZCard(t.Context(), env.Keys.Key(keys.MatchmakingDeadlines, name)).Val() == 2+1 // and the placeholder
		})
		require.NoError(t, direct.Cancel(t.Context(), solo.ID))
		refusal.CutClient(t)
		require.NoError(t, redistest.Receive(t, done))
		require.NoError(t, errorOf(direct.Status(t.Context(), "bob")))
	})
}

func TestALateCommitCannotMatchAnyoneTwice(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		client, proxy := env.FaultyClient(t)
		late := proxy.HoldRequest(faultproxy.Script("commit.lua"))
		slow, done := newMatcher(t, newPool(t, client, matchmaking.Config{}), matchmaking.MatcherConfig{}), make(chan int)
		go func() {
			matches, err := slow.Pass(t.Context())
			assert.NoError(t, err)
			done <- len(matches)
		}()
		late.Wait(t)

		env.SetTime(epoch.Add(lease))
		matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{}).Pass(t.Context())
		require.NoError(t, err)
		require.Len(t, matches, 1)
		late.Release(t)
		assert.Zero(t, redistest.Receive(t, done))
		assert.Equal(t, outcome{match: matches[0]}, redistest.Receive(t, wait(t, pool, "amy")))
	})
}

// stuckMatcher claims a batch, prints it, and waits to be killed.
func stuckMatcher(ctx context.Context, args []string) error {
	client, err := redistest.Connect(args[0])
	if err != nil {
		return err
	}
	pool, err := matchmaking.New(client, matchmaking.Config{Name: name})
	if err != nil {
		return err
	}
	matcher, err := pool.NewMatcher(matchmaking.MatcherConfig{
		Mode: mode, Lease: lease,
		Assign: func(ctx context.Context, m matchmaking.Match) (string, error) {
			fmt.Println(lineup(m))
			<-ctx.Done()
			return "", ctx.Err()
		},
	})
	if err != nil {
		return err
	}
	return matcher.Run(ctx)
}

func TestAKilledMatcherLosesNoTicket(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := newPool(t, env.Client(t), matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		child := proc.StartChild(t, "matcher", env.Address())
		require.Equal(t, "amy v bob", child.Line(t))
		child.Kill()

		enqueueAll(t, pool, "cy", "dee", "eve")
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{})
		assert.Equal(t, []string{"cy v dee"}, pass(t, matcher))
		env.SetTime(time.Now().Add(lease))
		assert.Equal(t, []string{"amy v bob"}, pass(t, matcher))
	})
}

func TestAWaiterFindsAMatchMadeDuringItsOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		cutOff, pool := newPool(t, client, matchmaking.Config{}), newPool(t, env.Client(t), matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		looks := 0
		secondLook := proxy.HoldRequest(func(args []string) bool {
			if faultproxy.Script("status.lua")(args) {
				looks++
			}
			return looks == 2
		})
		amy := wait(t, cutOff, "amy")
		secondLook.Wait(t)

		proxy.Refuse()
		pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{}))
		proxy.Accept()
		got := redistest.Receive(t, amy)
		require.NoError(t, got.err)
		assert.Equal(t, "amy v bob", lineup(got.match))
	})
}

func TestALossOfDataDuringAPassCommitsNothing(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		pool := newPool(t, env.Client(t), matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		assert.Empty(t, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{Propose: pairAfter(func() {
			require.NoError(t, server.Restart())
			redistest.Eventually(t, "the client is back", func() bool { return errorOf(pool.Count(t.Context(), mode)) == nil })
			require.ErrorIs(t, errorOf(pool.Wait(t.Context(), "amy")), matchmaking.ErrNoTicket)
			enqueueAll(t, pool, "bob", "amy")
		})})))
		assert.Equal(t, []string{"bob v amy"}, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})))
	})
}

func TestAFullServerRefusesTicketsAndStillLetsPlayersGo(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		ctx, pool := t.Context(), newPool(t, env.Client(t), matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		cy := enqueue(t, pool, "cy", 0)
		matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{}).Pass(ctx)
		require.NoError(t, err)
		require.NoError(t, env.Admin.ConfigSet(ctx, "maxmemory", "1").Err())

		require.ErrorIs(t, errorOf(pool.Enqueue(ctx, request("dee", 0))), redrally.ErrUnavailable)
		require.ErrorIs(t, errorOf(newMatcher(t, pool, matchmaking.MatcherConfig{}).Pass(ctx)), redrally.ErrUnavailable)
		assert.Equal(t, 1, count(t, pool))
		assert.Equal(t, outcome{match: matches[0]}, redistest.Receive(t, wait(t, pool, "amy")))
		require.NoError(t, pool.Cancel(ctx, cy.ID))
		require.NoError(t, pool.Leave(ctx, matches[0].ID, "amy"))
		require.NoError(t, pool.End(ctx, matches[0].ID))
		for _, player := range []string{"amy", "bob", "cy", "dee"} {
			require.ErrorIs(t, errorOf(pool.Status(ctx, player)), matchmaking.ErrNoTicket)
		}
	})
}

func TestAClockThatStepsBackRevivesNoReplacedTicket(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{TicketTTL: time.Minute})
		for i := range 20 { // due before amy's, and more than an enqueue prunes
			enqueue(t, pool, player(i), float64(i+1)*1e6)
		}
		env.SetTime(epoch.Add(time.Second))
		enqueue(t, pool, "amy+bob", 0)
		env.SetTime(epoch.Add(time.Second + time.Minute))
		enqueue(t, pool, "bob+amy", 0)

		env.SetTime(epoch.Add(time.Minute - time.Second))
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{Rule: matchmaking.Rule{TeamSize: 2}})
		assert.Empty(t, pass(t, matcher))
		enqueue(t, pool, "cy+dee", 0)
		assert.Equal(t, []string{"bob+amy v cy+dee"}, pass(t, matcher))
	})
}

func TestABatchIsReadInPiecesAfterItsClaim(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		var want []matchmaking.Ticket
		for i := range 150 {
			want = append(want, enqueue(t, pool, player(i), 0))
		}
		client, proxy := env.FaultyClient(t)
		read := proxy.HoldRequest(func(args []string) bool {
			return args[0] == "HMGET" && assert.Less(t, len(args), len(want))
		})
		batch, done := make(chan []matchmaking.Ticket, 1), make(chan error, 1)
		matcher := newMatcher(t, newPool(t, client, matchmaking.Config{}), matchmaking.MatcherConfig{
			Propose: func(_ context.Context, tickets []matchmaking.Ticket) ([]matchmaking.Proposal, error) {
				batch <- tickets
				return nil, nil
			},
		})
		go func() { done <- errorOf(matcher.Pass(t.Context())) }()
		read.Wait(t)
		require.NoError(t, pool.Cancel(t.Context(), want[0].ID))
		read.Release(t)
		require.NoError(t, redistest.Receive(t, done))
		assert.Equal(t, want[1:], redistest.Receive(t, batch))
	})
}

func TestALeaseIsTimedFromBeforeItsClaim(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		pool := newPool(t, client, matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		var deadline time.Time
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{
			Propose: func(ctx context.Context, _ []matchmaking.Ticket) ([]matchmaking.Proposal, error) {
				deadline, _ = ctx.Deadline()
				return nil, nil
			},
		})
		claim, done, began := proxy.HoldRequest(faultproxy.Script("claim.lua")), make(chan error), time.Now()
		go func() { done <- errorOf(matcher.Pass(t.Context())) }()
		claim.Wait(t)
		sent := time.Now()
		claim.Release(t)
		require.NoError(t, redistest.Receive(t, done))
		assert.WithinRange(t, deadline, began.Add(lease), sent.Add(lease))
	})
}

func TestAPassThatHasItsTicketsFinishesAheadOfOtherWork(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Hour))
		pool, other := newPool(t, client, matchmaking.Config{}), newPool(t, env.Client(t), matchmaking.Config{})
		enqueueAll(t, other, "amy", "bob", "cy")
		jamming := newMatcher(t, pool, matchmaking.MatcherConfig{Propose: pairAfter(func() { env.Jam(t, client, proxy) })})
		assert.Equal(t, []string{"amy v bob"}, pass(t, jamming))
		enqueueAll(t, other, "dee")
		assert.Equal(t, []string{"cy v dee"}, pass(t, newMatcher(t, other, matchmaking.MatcherConfig{})))
	})
}

func TestAMatcherRidesOutAnOverload(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, refuse := env.OverloadedClient(t, log.Attach)
		pool := newPool(t, client, matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		refuse.Store(true)
		require.ErrorIs(t, errorOf(pool.Status(t.Context(), "amy")), redrally.ErrOverloaded)
		run(t, newMatcher(t, pool, matchmaking.MatcherConfig{}))
		redistest.Eventually(t, "a pass has been refused", func() bool { return log.Has("pass failed") })
		refuse.Store(false)
		assert.Equal(t, "amy v bob", lineup(redistest.Receive(t, wait(t, pool, "amy")).match))
	})
}
