package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/stream"
)

// The topics of events.
const (
	matchPlayed = "match"
	coinsTraded = "trade"
)

type event interface{ leaderboard.Match | trade }

// commit makes a change and records its event in one transaction: both happen, or neither.
func commit[E event](ctx context.Context, b *backend, topic string, e E, change func(*sql.Tx) error) error {
	payload, err := json.Marshal(e)
	if err != nil {
		return err
	}
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := change(tx); err != nil {
		return err
	}
	if err := b.db.outbox.Add(ctx, tx, outbox.Event{Topic: topic, Payload: payload}); err != nil {
		return err
	}
	defer b.relay.Wake()
	return tx.Commit()
}

// publishEvent keeps the event's ID, so that the stream recognises a repeat.
func (b *backend) publishEvent(ctx context.Context, e outbox.Event) error {
	_, err := b.events.Publish(ctx, stream.Message{ID: e.ID, Payload: e.Payload, Fields: map[string]string{"topic": e.Topic}})
	return err
}

// handleEvent may see an event twice, or late. Every step in it is safe to repeat.
func (b *backend) handleEvent(ctx context.Context, d stream.Delivery) error {
	var id string               // of the match or trade
	news := map[string]string{} // by player
	switch topic := d.Fields["topic"]; topic {
	case matchPlayed:
		var match leaderboard.Match
		if err := json.Unmarshal(d.Payload, &match); err != nil {
			return stream.Permanent(err)
		}
		if err := b.score(ctx, match); err != nil {
			return err
		}
		id = match.ID
		for _, r := range match.Results {
			news[r.Player] = fmt.Sprintf("You won %v points.", r.Score)
		}
	case coinsTraded:
		var t trade
		if err := json.Unmarshal(d.Payload, &t); err != nil {
			return stream.Permanent(err)
		}
		id = t.ID.String()
		news[t.Payer] = fmt.Sprintf("You paid %d coins to %s.", t.Coins, t.Payee)
		news[t.Payee] = fmt.Sprintf("%s paid you %d coins.", t.Payer, t.Coins)
	default:
		return stream.Permanent(fmt.Errorf("unknown topic %q", topic))
	}

	players := slices.Collect(maps.Keys(news))
	return together(
		func() error { return b.profiles.Invalidate(ctx, players...) },
		func() error {
			return forEach(players, func(player string) error {
				_, err := b.inboxes.Append(ctx, player, feed.Message{ID: id, Type: d.Fields["topic"], Data: news[player]})
				return err
			})
		},
	)
}

// caughtUp reports whether every committed event has been handled. The outbox is asked
// first, since events move from it to the stream.
func (b *backend) caughtUp(ctx context.Context) (bool, error) {
	unsent, err := b.relay.Stats(ctx)
	if err != nil {
		return false, err
	}
	stats, err := b.events.Stats(ctx)
	group, started := stats.Groups[scoringGroup]
	return unsent.Unsent == 0 && started && group.Lag == 0 && group.Pending == 0, err
}
