package matchmaking_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAPlayerHasOneTicket(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		first := enqueue(t, pool, "amy", 1000)
		assert.Equal(t, first, enqueue(t, pool, "amy", 1200))
		assert.Equal(t, 1, count(t, pool))
		assert.Empty(t, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})), "nobody plays themselves")

		_, err := pool.Enqueue(t.Context(), matchmaking.Request{Mode: "race", Players: []string{"amy"}})
		require.ErrorIs(t, err, matchmaking.ErrQueued)
		_, err = pool.Enqueue(t.Context(), request("bob+amy", 0))
		require.ErrorIs(t, err, matchmaking.ErrQueued)
		require.EqualError(t, err, `matchmaking "eu": player "amy" is already waiting, in mode "duel"`)
		require.ErrorIs(t, errorOf(pool.Status(t.Context(), "bob")), matchmaking.ErrNoTicket)

		party := enqueue(t, pool, "bob+cy", 0)
		assert.Equal(t, party, enqueue(t, pool, "cy+bob", 0))
		require.ErrorIs(t, errorOf(pool.Enqueue(t.Context(), request("cy", 0))), matchmaking.ErrQueued)
	})
}

func TestAMatchHoldsItsPlayersUntilItIsOver(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, pool := t.Context(), frozenPool(t, env, matchmaking.Config{})
		play := func() matchmaking.Match {
			enqueueAll(t, pool, "amy", "bob")
			matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{}).Pass(ctx)
			require.NoError(t, err)
			require.Len(t, matches, 1)
			return matches[0]
		}
		held := func(player string) {
			t.Helper()
			require.ErrorIs(t, errorOf(pool.Enqueue(ctx, request(player, 0))), matchmaking.ErrMatched)
		}

		first := play()
		held("amy")
		require.ErrorIs(t, pool.Cancel(ctx, first.Teams[0][0].ID), matchmaking.ErrMatched)
		require.NoError(t, pool.Leave(ctx, first.ID, "amy"))
		require.ErrorIs(t, errorOf(pool.Status(ctx, "amy")), matchmaking.ErrNoTicket)
		enqueue(t, pool, "amy", 0)
		held("bob")
		require.NoError(t, pool.End(ctx, first.ID))
		require.ErrorIs(t, errorOf(pool.Wait(ctx, "bob")), matchmaking.ErrNoTicket)

		play()
		require.NoError(t, pool.End(ctx, first.ID))
		require.NoError(t, pool.Leave(ctx, first.ID, "amy"))
		env.SetTime(epoch.Add(time.Hour - time.Microsecond))
		held("amy")
		held("bob")
		env.SetTime(epoch.Add(time.Hour))
		play()
		env.AssertKeysDeclared(t)
	})
}

func TestTextAndNumbersComeBackUnchanged(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const odd = "{a}:* %s 3:\x00\xff\r\n[("
		pool := frozenPool(t, env, matchmaking.Config{})
		r := matchmaking.Request{Mode: odd, Players: []string{odd, "1:"}, Skill: math.Nextafter(-1234.5, 0), Data: odd}
		ticket, err := pool.Enqueue(t.Context(), r)
		require.NoError(t, err)
		want := matchmaking.Ticket{ID: ticket.ID, Request: r, EnqueuedAt: epoch, ExpiresAt: epoch.Add(5 * time.Minute)}
		assert.Equal(t, want, ticket)

		env.SetTime(epoch.Add(time.Second))
		want.Waited = time.Second
		status, err := pool.Status(t.Context(), "1:")
		require.NoError(t, err)
		assert.Equal(t, matchmaking.Status{Ticket: want}, status)

		matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{
			Mode:   odd,
			Rule:   matchmaking.Rule{Teams: 1, TeamSize: 2},
			Assign: func(context.Context, matchmaking.Match) (string, error) { return odd, nil },
		}).Pass(t.Context())
		require.NoError(t, err)
		require.Len(t, matches, 1)
		match := matchmaking.Match{ID: matches[0].ID, Mode: odd, Teams: [][]matchmaking.Ticket{{want}}, Assignment: odd}
		assert.Equal(t, match, matches[0])

		env.SetTime(epoch.Add(30 * time.Minute))
		status, err = newPool(t, env.Client(t), matchmaking.Config{}).Status(t.Context(), odd)
		require.NoError(t, err)
		assert.Equal(t, matchmaking.Status{Ticket: want, Match: &match}, status)
		queue := env.Admin.ZRange(t.Context(), env.Keys.Key(keys.MatchmakingQueue, name), 0, -1).Val()
		assert.Equal(t, []string{""}, queue, "only the placeholder")
	})
}

func TestModesDoNotMix(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		for i, m := range []string{mode, mode + "0", mode + "1800000000000000", "due", mode} {
			require.NoError(t, errorOf(pool.Enqueue(t.Context(), matchmaking.Request{Mode: m, Players: []string{player(i)}})))
		}
		assert.Equal(t, 2, count(t, pool))
		assert.Equal(t, []string{"p0 v p4"}, pass(t, newMatcher(t, pool, matchmaking.MatcherConfig{})))
	})
}

func TestEndedTicketsSayWhyAndAreNeverMatched(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, pool := t.Context(), frozenPool(t, env, matchmaking.Config{TicketTTL: time.Minute})
		enqueue(t, pool, "amy", 0)
		old := enqueue(t, pool, "bob", 0)
		require.NoError(t, pool.Cancel(ctx, old.ID))
		require.ErrorIs(t, errorOf(pool.Status(ctx, "bob")), matchmaking.ErrCanceled)

		env.SetTime(epoch.Add(time.Minute))
		require.ErrorIs(t, errorOf(pool.Status(ctx, "amy")), matchmaking.ErrExpired, "before pruning")
		enqueue(t, pool, "bob", 0)
		require.ErrorIs(t, errorOf(pool.Status(ctx, "amy")), matchmaking.ErrExpired, "after pruning")
		require.NoError(t, pool.Cancel(ctx, old.ID), "an old ticket does not stand for the new one")
		require.NoError(t, pool.Cancel(ctx, "unknown"))

		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{})
		assert.Empty(t, pass(t, matcher))
		enqueue(t, pool, "amy", 0)
		assert.Equal(t, []string{"bob v amy"}, pass(t, matcher))
	})
}

func TestAFullPoolRefusesUntilThereIsRoom(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{MaxTickets: 2})
		enqueueAll(t, pool, "amy", "bob", "amy")
		_, err := pool.Enqueue(t.Context(), request("cy", 0))
		require.ErrorIs(t, err, matchmaking.ErrFull)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		env.SetTime(epoch.Add(5 * time.Minute))
		enqueueAll(t, pool, "cy", "dee")
	})
}

func TestEverythingIsPrunedInTheEnd(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, pool := t.Context(), frozenPool(t, env, matchmaking.Config{})
		matcher := newMatcher(t, pool, matchmaking.MatcherConfig{})
		enqueueAll(t, pool, "amy", "bob", "cy", "dee", "eve+fay", "eve+fay")
		require.NoError(t, pool.Cancel(ctx, enqueue(t, pool, "gus", 0).ID))
		matches, err := matcher.Pass(ctx)
		require.NoError(t, err)
		require.NoError(t, pool.End(ctx, matches[0].ID))

		for _, elapsed := range []time.Duration{5 * time.Minute, 10 * time.Minute} {
			env.SetTime(epoch.Add(elapsed))
			pass(t, matcher)
		}
		players := env.Admin.HKeys(ctx, env.Keys.Key(keys.MatchmakingPlayers, name)).Val()
		assert.ElementsMatch(t, []string{"", "cy", "dee"}, players, "only the placeholder and the match that goes on")

		env.SetTime(epoch.Add(time.Hour))
		pass(t, matcher)
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestEnqueuesAlonePrune(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		pool := frozenPool(t, env, matchmaking.Config{})
		for i := range 100 {
			env.SetTime(epoch.Add(time.Duration(i) * time.Minute))
			enqueue(t, pool, player(i), 0)
		}
		stored := env.Admin.HLen(t.Context(), env.Keys.Key(keys.MatchmakingTickets, name)).Val()
		assert.EqualValues(t, 10+1, stored, "five minutes of waiting, five of being remembered, and the placeholder")
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	type (
		config  = matchmaking.MatcherConfig
		rule    = matchmaking.Rule
		request = matchmaking.Request
	)
	env := redistest.NewEnv(t, redistest.All[0])
	client, ctx, amy := env.Client(t), t.Context(), []string{"amy"}
	pool := newPool(t, client, matchmaking.Config{})
	open := func(cfg matchmaking.Config) error { return errorOf(matchmaking.New(client, cfg)) }
	send := func(r request) error { return errorOf(pool.Enqueue(ctx, r)) }
	configure := func(cfg config) error { return errorOf(pool.NewMatcher(cfg)) }

	for want, err := range map[string]error{
		"Config.Name":                open(matchmaking.Config{}),
		"Config.TicketTTL":           open(matchmaking.Config{Name: name, TicketTTL: -1}),
		"Config.MatchTTL":            open(matchmaking.Config{Name: name, MatchTTL: math.MaxInt64}),
		"Config.MaxTickets":          open(matchmaking.Config{Name: name, MaxTickets: -1}),
		"Request.Mode":               send(request{Players: amy}),
		"Request.Players is 0":       send(request{Mode: mode}),
		"Request.Players is 33":      send(request{Mode: mode, Players: make([]string, 33)}),
		`names "amy" twice`:          send(request{Mode: mode, Players: []string{"amy", "amy"}}),
		"player's ID is empty":       send(request{Mode: mode, Players: []string{""}}),
		"Request.Skill is NaN":       send(request{Mode: mode, Players: amy, Skill: math.NaN()}),
		"Request.Skill is +Inf":      send(request{Mode: mode, Players: amy, Skill: math.Inf(1)}),
		"Request.Data":               send(request{Mode: mode, Players: amy, Data: strings.Repeat("x", 1025)}),
		"ticket's ID":                pool.Cancel(ctx, ""),
		"match's ID":                 pool.End(ctx, ""),
		"player's ID is 257":         pool.Leave(ctx, "m", strings.Repeat("x", 257)),
		"player's ID is 258":         errorOf(pool.Wait(ctx, strings.Repeat("x", 258))),
		"player's ID is 259":         errorOf(pool.Status(ctx, strings.Repeat("x", 259))),
		"the mode":                   errorOf(pool.Count(ctx, "")),
		"MatcherConfig.Mode":         configure(config{}),
		"MatcherConfig.BatchSize":    configure(config{Mode: mode, BatchSize: 9, Rule: rule{TeamSize: 5}}),
		"MatcherConfig.Lease":        configure(config{Mode: mode, Lease: -1}),
		"MatcherConfig.PollInterval": configure(config{Mode: mode, PollInterval: -1}),
		"both set":                   configure(config{Mode: mode, Rule: rule{Teams: 2}, Propose: pairAfter(nil)}),
		"Rule.Teams":                 configure(config{Mode: mode, Rule: rule{Teams: -1}}),
		"Rule.TeamSize":              configure(config{Mode: mode, Rule: rule{TeamSize: 129}}),
		"Rule.Window":                configure(config{Mode: mode, Rule: rule{Window: math.NaN()}}),
		"Rule.WidenPerSecond":        configure(config{Mode: mode, Rule: rule{WidenPerSecond: -1}}),
		"Rule.MaxWindow":             configure(config{Mode: mode, Rule: rule{Window: 5, MaxWindow: 4}}),
	} {
		require.ErrorIs(t, err, redrally.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, env.AllKeys(t))
}

func TestAnIDOfTheWrongKindIsRefused(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, pool := t.Context(), newPool(t, env.Client(t), matchmaking.Config{})
		enqueueAll(t, pool, "amy", "bob")
		matches, err := newMatcher(t, pool, matchmaking.MatcherConfig{}).Pass(ctx)
		require.NoError(t, err)
		match, ticket := matches[0].ID, enqueue(t, pool, "cy", 0).ID

		for want, err := range map[string]error{
			"a player's ID was given in place of a ticket's": pool.Cancel(ctx, "cy"),
			"a match's ID was given in place of a ticket's":  pool.Cancel(ctx, match),
			"a ticket's ID was given in place of a match's":  pool.End(ctx, ticket),
			"a player's ID was given in place of a match's":  pool.Leave(ctx, "amy", match),
			"a ticket's ID was given in place of a player's": pool.Leave(ctx, match, ticket),
		} {
			require.ErrorIs(t, err, redrally.ErrInvalid, want)
			require.ErrorContains(t, err, want)
		}
		assert.Equal(t, 1, count(t, pool))
		require.NoError(t, pool.Leave(ctx, match, "cy"), "a player who is not in the match")
	})
}

func TestAForeignTicketIsUnreadable(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		pool := newPool(t, env.Client(t), matchmaking.Config{})
		ticket := enqueue(t, pool, "amy", 0)
		for _, record := range []string{"foreign", "w 1 2 3 - foreign"} {
			require.NoError(t, env.Admin.HSet(t.Context(), env.Keys.Key(keys.MatchmakingTickets, name), ticket.ID, record).Err())
			require.ErrorIs(t, errorOf(pool.Status(t.Context(), "amy")), redrally.ErrUnreadable, record)
		}
	})
}
