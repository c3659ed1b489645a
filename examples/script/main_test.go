package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/script"
)

func TestTheStory(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	assert.Equal(t, []string{
		"5", "5", "refused, tired", "17",
		"2", "0", "refused, sold_out", "5", "refused, sold_out", "refused, over_the_cap",
		"1", "1", "2", "3", "refused, no_attempts_left", "",
	}, strings.Split(regexp.MustCompile(`.*: +`).ReplaceAllString(out.String(), ""), "\n"))
}

// fleet is two game servers on one Redis.
type fleet struct {
	redis   *inmemory.Server
	servers [2]*game
}

func startFleet(t *testing.T) (*fleet, *game) {
	t.Helper()
	redis, err := inmemory.Start()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, redis.Close()) })
	f := &fleet{redis: redis}
	for i := range f.servers {
		client, err := redis.Client(redrally.Config{Timeout: time.Minute})
		require.NoError(t, err)
		f.servers[i], err = newGame(client)
		require.NoError(t, err)
	}
	return f, f.servers[0]
}

// answer returns the number, the code of the refusal or the error.
func answer(n int64, err error) string {
	if refusal, ok := errors.AsType[*script.Refusal](err); ok {
		return refusal.Code
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(n)
}

// race sends each request to both servers at once while replies are lost. It checks that the
// two agree, and returns the answers.
func (f *fleet) race(t *testing.T, requests int, send func(g *game, i int) (int64, error)) []string {
	t.Helper()
	answers := [2][]string{make([]string, requests), make([]string, requests)}
	var calls sync.WaitGroup
	for i := range requests {
		for server, g := range f.servers {
			calls.Go(func() {
				if i%3 == 0 {
					f.redis.DropNextReply()
				}
				n, err := send(g, i)
				for errors.Is(err, redrally.ErrUnavailable) {
					n, err = send(g, i)
				}
				answers[server][i] = answer(n, err)
			})
		}
	}
	calls.Wait()
	assert.Equal(t, answers[0], answers[1])
	return answers[0]
}

func TestEnergyIsNeverOverspent(t *testing.T) {
	f, g := startFleet(t)
	answers := f.race(t, 6, func(g *game, i int) (int64, error) { return g.Spend(t.Context(), fmt.Sprint(i), "amy", 7) })
	assert.ElementsMatch(t, []string{"23", "16", "9", "2", "tired", "tired"}, answers)
	assert.Equal(t, "2", answer(g.Energy(t.Context(), "amy")))
	_, err := g.Spend(t.Context(), "cheat", "amy", -7)
	assert.ErrorIs(t, err, redrally.ErrInvalid)
}

func TestEnergyComesBackUpToItsCap(t *testing.T) {
	f, g := startFleet(t)
	ctx := t.Context()
	assert.Equal(t, "20", answer(g.Spend(ctx, "a", "amy", 10)))
	f.redis.Advance(8 * time.Minute)
	assert.Equal(t, "20", answer(g.Spend(ctx, "b", "amy", 1)))
	f.redis.Advance(2 * time.Minute)
	assert.Equal(t, "21", answer(g.Energy(ctx, "amy")), "spending keeps the time towards the next point")
	f.redis.Advance(41 * time.Minute)
	assert.Equal(t, "29", answer(g.Energy(ctx, "amy")))
	f.redis.Advance(24 * time.Hour)
	assert.Equal(t, "30", answer(g.Energy(ctx, "amy")))
}

func TestTheShopSellsNoMoreThanItHas(t *testing.T) {
	f, _ := startFleet(t)
	ctx := t.Context()
	assert.Equal(t, []string{"3"}, f.race(t, 1, func(g *game, _ int) (int64, error) { return g.Restock(ctx, "a", "sword", 3) }))
	answers := f.race(t, 5, func(g *game, i int) (int64, error) { return g.Buy(ctx, "same", "sword", fmt.Sprint("p", i), 1) })
	assert.ElementsMatch(t, []string{"2", "1", "0", "sold_out", "sold_out"}, answers)
	_, err := f.servers[0].Buy(ctx, "", "sword", "amy", 1)
	assert.ErrorIs(t, err, redrally.ErrInvalid, "all of amy's purchases without an ID would pass for one")
}

func TestNoPlayerBuysPastTheCap(t *testing.T) {
	f, g := startFleet(t)
	ctx := t.Context()
	assert.Equal(t, "10", answer(g.Restock(ctx, "a", "sword", 10)))
	answers := f.race(t, 4, func(g *game, i int) (int64, error) { return g.Buy(ctx, fmt.Sprint(i), "sword", "amy", 1) })
	assert.ElementsMatch(t, []string{"9", "8", "over_the_cap", "over_the_cap"}, answers)

	f.redis.Advance(6 * 24 * time.Hour)
	assert.Equal(t, "9", answer(g.Restock(ctx, "b", "sword", 1)))
	f.redis.Advance(6 * 24 * time.Hour)
	assert.Equal(t, "over_the_cap", answer(g.Buy(ctx, "later", "sword", "amy", 1)), "the cap lasts as long as the offer")
}

func TestAPlayerHasThreeAttemptsUntilTheTournamentCloses(t *testing.T) {
	f, g := startFleet(t)
	ctx, cup := t.Context(), tournament{name: "cup", closes: f.redis.Now().Add(time.Hour)}
	answers := f.race(t, 5, func(g *game, i int) (int64, error) { return g.Attempt(ctx, fmt.Sprint(i), cup, "amy") })
	assert.ElementsMatch(t, []string{"1", "2", "3", "no_attempts_left", "no_attempts_left"}, answers)

	assert.Equal(t, "1", answer(g.Attempt(ctx, "a", cup, "bob")))
	f.redis.Advance(time.Hour)
	assert.Equal(t, "1", answer(g.Attempt(ctx, "a", cup, "bob")), "a repeat outlasts the tournament")
	assert.Equal(t, "closed", answer(g.Attempt(ctx, "b", cup, "bob")))
}
