package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
	"github.com/redrally/redrally/stream"
)

const eventsEach = 20

// A stage says who relays and who handles, and how far each player's events get. The event at a
// limit fails and holds up those behind it, which is what the next stage inherits.
type stage struct {
	relayers, handlers          []string
	committed, relayed, handled int
}

var both = []string{"old", "new"}

var stages = []stage{
	{relayers: []string{"old"}, handlers: []string{"new"}, committed: 6, relayed: 4, handled: 2},
	{relayers: []string{"new"}, handlers: []string{"old"}, committed: 9, relayed: 7, handled: 5},
	{relayers: both, handlers: both, committed: eventsEach, relayed: eventsEach, handled: eventsEach},
}

// pipeline carries events from the outbox through a stream to each player's feed, in order.
type pipeline struct {
	*member
	pool    *pgxpool.Pool
	store   *pgxstore.Store
	results *stream.Stream
	inbox   *feed.Feed
}

// deliveries has both members take the stages.
func (m *member) deliveries(ctx context.Context) error {
	pool, err := pgxpool.New(ctx, m.postgres)
	if err != nil {
		return err
	}
	defer pool.Close()
	store, storeErr := pgxstore.New(pool, pgxstore.Config{})
	results, streamErr := stream.New(m.client, stream.Config{Name: "results", Partitions: 4})
	inbox, feedErr := feed.New(m.client, feed.Config{Name: "inbox"})
	if err := errors.Join(storeErr, streamErr, feedErr); err != nil {
		return err
	}
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	p, committed := pipeline{m, pool, store, results, inbox}, 0
	for _, s := range stages {
		if err := p.take(ctx, s, committed); err != nil {
			return err
		}
		committed = s.committed
	}
	return p.readInboxes(ctx)
}

func (p pipeline) commit(ctx context.Context, from, to int) error {
	for n := from; n < to; n++ {
		for _, player := range playersOf(p.name) {
			event := outbox.Event{Key: player, Payload: []byte(strconv.Itoa(n))}
			if err := pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error { return p.store.Add(ctx, tx, event) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// take plays this member's part in a stage. Both members commit while it runs.
func (p pipeline) take(ctx context.Context, s stage, committed int) error {
	const attempts, backoff = 1 << 20, 50 * time.Millisecond
	relay, relayErr := outbox.NewRelay(p.store, outbox.Config{
		PollInterval: 10 * time.Millisecond, MaxAttempts: attempts, MaxBackoff: backoff,
	})
	worker, workerErr := p.results.NewWorker(stream.WorkerConfig{
		Group: "inbox", Ordered: true, MaxAttempts: attempts, MaxBackoff: backoff,
	})
	if err := errors.Join(relayErr, workerErr); err != nil {
		return err
	}
	publish := func(ctx context.Context, e outbox.Event) error {
		return p.counted(ctx, "relayed", e.ID, e.Payload, s.relayed, func() error {
			return errOf(p.results.Publish(ctx, stream.Message{ID: e.ID, Key: e.Key, Payload: e.Payload}))
		})
	}
	handle := func(ctx context.Context, d stream.Delivery) error {
		return p.counted(ctx, "handled", d.ID, d.Payload, s.handled, func() error {
			return errOf(p.inbox.Append(ctx, d.Key, feed.Message{ID: d.ID, Data: string(d.Payload)}))
		})
	}
	var loops []func(context.Context) error
	if slices.Contains(s.relayers, p.name) {
		loops = append(loops, func(ctx context.Context) error { return relay.Run(ctx, publish) })
	}
	if slices.Contains(s.handlers, p.name) {
		loops = append(loops, func(ctx context.Context) error { return worker.Run(ctx, handle) })
	}
	err := beside(ctx, func(ctx context.Context) error {
		if err := p.commit(ctx, committed, s.committed); err != nil {
			return err
		}
		return errors.Join(p.await(ctx, "relayed", s.relayed), p.await(ctx, "handled", s.handled))
	}, loops...)
	if err := errors.Join(err, p.meet(ctx, fmt.Sprint("handled up to ", s.handled))); err != nil {
		return err
	}
	return errors.Join(p.eachOnce(ctx, "relayed"), p.eachOnce(ctx, "handled"))
}

// counted does the work on an event that is within the stage's limit, and fails any other.
// It tallies both, since the stream and the feed would hide a repeat.
func (p pipeline) counted(ctx context.Context, what, id string, payload []byte, limit int, work func() error) error {
	if n, err := strconv.Atoi(string(payload)); err != nil || n >= limit {
		return errors.Join(errors.New("a planned failure"), err, p.tallies.SAdd(ctx, fmt.Sprint(what, " failed at ", n), id).Err())
	}
	if err := work(); err != nil {
		return err
	}
	return p.tallies.HIncrBy(context.WithoutCancel(ctx), what, id, 1).Err()
}

// await returns once so many of each player's events are through, and the next, if any, has failed.
func (p pipeline) await(ctx context.Context, what string, each int) error {
	const players = 2 * playersEach
	return until(ctx, fmt.Sprintf("%d events of each player are %s", each, what), func() (bool, error) {
		through, failed := p.tallies.HLen(ctx, what), p.tallies.SCard(ctx, fmt.Sprint(what, " failed at ", each))
		done := through.Val() == int64(players*each) && (each == eventsEach || failed.Val() == players)
		return done, errors.Join(through.Err(), failed.Err())
	})
}

func (p pipeline) eachOnce(ctx context.Context, what string) error {
	counts, err := p.tallies.HGetAll(ctx, what).Result()
	for id, count := range counts {
		err = errors.Join(err, expect("the times that "+id+" was "+what, count, "1"))
	}
	return err
}

func (p pipeline) readInboxes(ctx context.Context) error {
	for _, player := range slices.Concat(playersOf(p.name), playersOf(p.peer)) {
		n := 0
		for event, err := range p.inbox.Follow(ctx, player, "") {
			if err := errors.Join(err, expect("the next in the inbox of "+player, event.Data, strconv.Itoa(n))); err != nil {
				return err
			}
			if n++; n == eventsEach {
				break
			}
		}
	}
	return nil
}
