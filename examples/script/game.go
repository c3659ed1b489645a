package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/script"
)

var (
	//go:embed energy.lua
	energySource string
	//go:embed buy.lua
	buySource string
	//go:embed restock.lua
	restockSource string
	//go:embed attempt.lua
	attemptSource string
)

// game is one server's handle on the rules. Each change takes the ID of the request that asks
// for it, and is safe to repeat with that ID.
type game struct {
	spend, peek, buy, restock, attempt *script.Script
}

func newGame(client *redrally.Client) (*game, error) {
	var failures []error
	open := func(cfg script.Config) *script.Script {
		s, err := script.New(client, cfg)
		failures = append(failures, err)
		return s
	}
	energy, offer := []string{"points"}, []string{"stock", "bought"}
	g := &game{
		spend:   open(script.Config{Name: "spend", Space: "energy", Keys: energy, Source: energySource}),
		peek:    open(script.Config{Name: "peek", Space: "energy", Keys: energy, Source: energySource, ReadOnly: true}),
		buy:     open(script.Config{Name: "buy", Space: "shop", Keys: offer, Source: buySource}),
		restock: open(script.Config{Name: "restock", Space: "shop", Keys: offer, Source: restockSource}),
		attempt: open(script.Config{Name: "attempt", Space: "tournament", Keys: []string{"used"}, Source: attemptSource}),
	}
	return g, errors.Join(failures...)
}

// Energy returns how much a player has.
func (g *game) Energy(ctx context.Context, player string) (int64, error) {
	return number(g.peek.Do(ctx, script.Call{Scope: player, Args: []string{"0"}}))
}

// Spend takes energy from a player, and returns what is left.
func (g *game) Spend(ctx context.Context, id, player string, amount int) (int64, error) {
	if err := checkPositive(amount); err != nil {
		return 0, err
	}
	return number(g.spend.Do(ctx, script.Call{Scope: player, ID: id, Args: []string{strconv.Itoa(amount)}}))
}

// Restock adds to an offer, and returns its stock.
func (g *game) Restock(ctx context.Context, id, offer string, quantity int) (int64, error) {
	if err := checkPositive(quantity); err != nil {
		return 0, err
	}
	return number(g.restock.Do(ctx, script.Call{Scope: offer, ID: id, Args: []string{strconv.Itoa(quantity)}}))
}

// Buy sells to a player, and returns the stock that is left.
func (g *game) Buy(ctx context.Context, id, offer, player string, quantity int) (int64, error) {
	if err := checkPositive(quantity); err != nil {
		return 0, err
	}
	if id == "" {
		return 0, fmt.Errorf("%w: a purchase needs an ID", redrally.ErrInvalid)
	}
	// All players share the offer's scope, and two of them may choose the same ID.
	return number(g.buy.Do(ctx, script.Call{Scope: offer, ID: pair(player, id), Args: []string{player, strconv.Itoa(quantity)}}))
}

type tournament struct {
	name   string
	closes time.Time
}

// Attempt uses one of a player's three attempts, and returns its number.
func (g *game) Attempt(ctx context.Context, id string, t tournament, player string) (int64, error) {
	closes := strconv.FormatInt(t.closes.UnixMilli(), 10)
	return number(g.attempt.Do(ctx, script.Call{Scope: pair(t.name, player), ID: id, Args: []string{closes}}))
}

// pair joins two texts so that no other two give the same.
func pair(a, b string) string { return fmt.Sprintf("%d:%s:%s", len(a), a, b) }

func checkPositive(n int) error {
	if n <= 0 {
		return fmt.Errorf("%w: the amount is %d, and must be positive", redrally.ErrInvalid, n)
	}
	return nil
}

func number(reply script.Reply, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return reply.Int()
}
