package formats_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func pool(t *testing.T, f *fixture) *matchmaking.Pool {
	t.Helper()
	return of(matchmaking.New(f.client, matchmaking.Config{Name: "eu", TicketTTL: time.Hour, MatchTTL: day})).must(t)
}

func pass(t *testing.T, p *matchmaking.Pool) []matchmaking.Match {
	t.Helper()
	return of(of(p.NewMatcher(matchmaking.MatcherConfig{
		Mode: odd, Rule: matchmaking.Rule{TeamSize: 2}, Lease: time.Minute,
		Assign: func(context.Context, matchmaking.Match) (string, error) { return "server 7", nil },
	})).must(t).Pass(t.Context())).must(t)
}

func party(players ...string) matchmaking.Request {
	return matchmaking.Request{Mode: odd, Players: players, Skill: 1500.25, Data: "of " + players[0]}
}

func storePool(t *testing.T, f *fixture) {
	ctx, p := t.Context(), pool(t, f)
	f.at(-time.Hour - time.Minute)
	of(p.Enqueue(ctx, party("expired"))).must(t)
	f.at(-time.Minute)
	for _, request := range []matchmaking.Request{party("amy", odd), party("bob"), party("left")} {
		of(p.Enqueue(ctx, request)).must(t)
	}
	require.NoError(t, p.Leave(ctx, pass(t, p)[0].ID, "left"))
	require.NoError(t, p.Cancel(ctx, of(p.Enqueue(ctx, party("canceled"))).must(t).ID))
	require.ErrorIs(t, of(p.Enqueue(ctx, party("amy"))).err, matchmaking.ErrMatched)
	of(p.Enqueue(ctx, party("cy", "dee"))).must(t)

	f.at(0)
	claimed := make(chan struct{})
	stuck := of(p.NewMatcher(matchmaking.MatcherConfig{
		Mode: odd, Lease: time.Minute,
		Propose: func(ctx context.Context, _ []matchmaking.Ticket) ([]matchmaking.Proposal, error) {
			close(claimed)
			<-ctx.Done()
			return nil, nil
		},
	})).must(t)
	background(t, func(ctx context.Context) { _, _ = stuck.Pass(ctx) })
	redistest.Receive(t, claimed)
}

func usePool(t *testing.T, f *fixture) {
	ctx, p := t.Context(), pool(t, f)
	matched := of(p.Status(ctx, odd)).expect(f, "status in a match")
	waiting := of(p.Status(ctx, "dee")).expect(f, "status while waiting")
	of(p.Count(ctx, odd)).expect(f, "count")
	for player, want := range map[string]error{
		"expired": matchmaking.ErrExpired, "canceled": matchmaking.ErrCanceled, "left": matchmaking.ErrNoTicket,
	} {
		require.ErrorIs(t, of(p.Status(ctx, player)).err, want)
	}

	assert.Equal(t, waiting.Ticket, of(p.Enqueue(ctx, party("cy", "dee"))).must(t))
	require.ErrorIs(t, of(p.Enqueue(ctx, party("amy", "bob"))).err, matchmaking.ErrMatched)
	require.NoError(t, p.End(ctx, matched.Match.ID))
	of(p.Enqueue(ctx, party("amy", "bob"))).must(t)
	assert.Empty(t, pass(t, p), "the stored lease holds the older ticket")
	f.at(time.Minute)
	matches := pass(t, p)
	require.Len(t, matches, 1)
	of(matches[0].Players(), nil).expect(f, "players of the next match")

	f.at(2 * day)
	pass(t, p)
	assert.Empty(t, f.keysOf(keys.MatchmakingTickets), "every record has been pruned")
}
