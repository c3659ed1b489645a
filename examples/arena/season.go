package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/stream"
)

const (
	rounds = reportBurst - 1
	// timeLimit ends a season that is stuck, as on a server that has gone away.
	timeLimit = 2 * time.Minute
)

var seasonRules = rules{
	reports:    ratelimit.TokenBucket(20, time.Hour, reportBurst),
	pairing:    matchmaking.Rule{Window: 25},
	claimAfter: 4 * time.Second,
}

// bots are an even number, so that each finds an opponent.
var bots = []string{"amy", "bob", "cho", "dev", "eli", "fay", "gus", "hana"}

// season is the bots, the trouble they cause, and their own tally of what must come out.
type season struct {
	*backend
	tokens map[string]string

	repeated, delayed, rebuilt, refused atomic.Int64

	mu    sync.Mutex
	tally map[string]*expectation
}

type expectation struct {
	profile
	notices int
}

// withSeason keeps a backend and an unreliable worker running while use runs.
func withSeason(ctx context.Context, opts options, use func(context.Context, *season) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	return withBackend(ctx, opts, seasonRules, func(ctx context.Context, b *backend, _ deployment) error {
		s := newSeason(b)
		return alongside(ctx,
			func(ctx context.Context) error { return b.work(ctx, s.unreliably(b.handleEvent)) },
			func(ctx context.Context) error { return use(ctx, s) })
	})
}

func newSeason(b *backend) *season {
	s := &season{backend: b, tokens: map[string]string{}, tally: map[string]*expectation{}}
	for _, bot := range bots {
		s.tally[bot] = &expectation{profile: profile{Coins: startingCoins}}
	}
	return s
}

// unreliably holds some events back, so that later ones overtake them, and has others
// delivered again after they were handled.
func (s *season) unreliably(handle eventHandler) eventHandler {
	var arrivals atomic.Int64
	again := stream.RetryAfter(errors.New("trouble made on purpose"), 50*time.Millisecond)
	return func(ctx context.Context, d stream.Delivery) error {
		if d.Attempt > 1 {
			return handle(ctx, d)
		}
		switch arrivals.Add(1) % 3 {
		case 0:
			s.delayed.Add(1)
			return again
		case 1:
			s.repeated.Add(1)
			return errors.Join(handle(ctx, d), again)
		default:
			return handle(ctx, d)
		}
	}
}

// join logs a bot in. Tokens are read only once all have joined.
func (s *season) join(ctx context.Context, bot string) error {
	var token string
	err := untilAdmitted(ctx, func() (err error) { token, err = s.login(ctx, bot); return err })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens[bot] = token
	return err
}

func (s *season) play(ctx context.Context) error {
	if err := forEach(bots, func(bot string) error { return s.join(ctx, bot) }); err != nil {
		return err
	}
	for round := range rounds {
		turns, ctx := errgroup.WithContext(ctx)
		for i, bot := range bots {
			turns.Go(func() error { return s.duel(ctx, bot) })
			turns.Go(func() error { return s.gift(ctx, bot, bots[(i+1+rand.IntN(len(bots)-1))%len(bots)]) })
		}
		if round == rounds/2 {
			turns.Go(func() error { return untilAdmitted(ctx, func() error { return s.loseBoard(ctx) }) })
		}
		if err := turns.Wait(); err != nil {
			return err
		}
	}
	if err := s.spam(ctx, bots[0]); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) { return s.caughtUp(ctx) })
}

// duel plays one match. The first of its two players reports it.
func (s *season) duel(ctx context.Context, bot string) error {
	var match matchmaking.Match
	err := untilAdmitted(ctx, func() (err error) { match, err = s.findMatch(ctx, s.tokens[bot]); return err })
	if err != nil {
		return err
	}
	if players := match.Players(); players[0] == bot {
		if err := s.report(ctx, bot, fight(players)); err != nil {
			return err
		}
	}
	return untilAdmitted(ctx, func() error { return s.leaveMatch(ctx, match.ID, bot) })
}

func (s *season) report(ctx context.Context, bot string, points map[string]int64) error {
	if err := poll(ctx, func() (bool, error) { return true, s.reportMatch(ctx, s.tokens[bot], points) }); err != nil {
		return err
	}
	for player, won := range points {
		s.expect(player, profile{Matches: 1, Points: won})
	}
	return nil
}

func (s *season) gift(ctx context.Context, payer, payee string) error {
	coins := 1 + rand.Int64N(60)
	err := untilAdmitted(ctx, func() error { return s.pay(ctx, s.tokens[payer], payee, coins) })
	if errors.Is(err, errTooPoor) {
		return nil
	}
	if err == nil {
		s.expect(payer, profile{Coins: -coins})
		s.expect(payee, profile{Coins: coins})
	}
	return err
}

// spam reports practice matches until the limiter steps in.
func (s *season) spam(ctx context.Context, bot string) error {
	for range 2 * reportBurst {
		if err := s.report(ctx, bot, map[string]int64{bot: 1}); errors.Is(err, errTooManyReports) {
			s.refused.Add(1)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// loseBoard wipes the board in mid-play, as an eviction or an empty restart would.
func (s *season) loseBoard(ctx context.Context) error {
	if err := s.board.Delete(ctx); err != nil {
		return err
	}
	rebuilt, err := s.repairBoard(ctx)
	if rebuilt && err == nil {
		s.rebuilt.Add(1)
	}
	return err
}

func (s *season) expect(player string, change profile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.tally[player]
	e.Coins += change.Coins
	e.Matches += change.Matches
	e.Points += change.Points
	e.notices++
}
