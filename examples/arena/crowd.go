package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/cacheaside"
)

// spammer reports too many matches, and has a name that a page must not take for markup.
const spammer = "<b>zed</b>"

var roster = slices.Concat(bots, []string{"ivo", "jun", "kim", "léa", "max", spammer})

// crowd is the bots of a live game, who come, play a few matches at a human pace, and go.
type crowd struct {
	*backend
	speed   speed
	refused atomic.Int64
}

func (c *crowd) play(ctx context.Context) error {
	var tasks []task
	for _, bot := range roster {
		tasks = append(tasks, every(c.speed.scale(time.Second), "play as "+bot, func(ctx context.Context) error {
			return errors.Join(c.visit(ctx, bot), dawdle(ctx, c.speed.scale(4*time.Second)))
		}))
	}
	return alongside(ctx, tasks...)
}

func (c *crowd) visit(ctx context.Context, bot string) error {
	token, err := c.login(ctx, bot)
	if err != nil {
		return err
	}
	for range 3 + rand.IntN(8) {
		if err := errors.Join(c.idle(ctx, bot, token), c.duel(ctx, bot, token)); err != nil {
			return err
		}
	}
	return c.logout(ctx, token)
}

// idle looks at other players' profiles, and may tip one of them.
func (c *crowd) idle(ctx context.Context, bot, token string) error {
	for range 6 {
		other := roster[rand.IntN(len(roster))]
		_, err := c.profile(ctx, other)
		if err == nil && other != bot && rand.IntN(25) == 0 {
			err = c.pay(ctx, token, other, 1+rand.Int64N(20))
		}
		if err != nil && !errors.Is(err, errTooPoor) && !errors.Is(err, cacheaside.ErrNotFound) {
			return err
		}
		if err := dawdle(ctx, c.speed.scale(150*time.Millisecond)); err != nil {
			return err
		}
	}
	if bot != spammer {
		return nil
	}
	for range rand.IntN(2 * reportBurst) {
		if err := c.report(ctx, token, map[string]int64{bot: 1}); err != nil {
			return err
		}
	}
	return nil
}

// duel plays one match. The first of its two players reports it.
func (c *crowd) duel(ctx context.Context, bot, token string) error {
	match, err := c.findMatch(ctx, token)
	if err != nil {
		return err
	}
	if err = sleep(ctx, c.speed.scale(1500*time.Millisecond)); err == nil && match.Players()[0] == bot {
		err = c.report(ctx, token, fight(match.Players()))
	}
	return errors.Join(err, c.leaveMatch(ctx, match.ID, bot))
}

// fight returns the points that two players win.
func fight(players []string) map[string]int64 {
	winner := rand.IntN(2)
	return map[string]int64{players[winner]: 25, players[1-winner]: 5}
}

func (c *crowd) report(ctx context.Context, token string, points map[string]int64) error {
	err := poll(ctx, func() (bool, error) { return true, c.reportMatch(ctx, token, points) })
	if errors.Is(err, errTooManyReports) {
		c.refused.Add(1)
		return nil
	}
	return err
}
