package main

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/game/feed"
)

const (
	pageChannel = "arena"
	chartLength = 60 // readings
)

// view is all that the page shows. Each is whole, so a browser that has just come, or has
// missed some, needs only the latest.
type view struct {
	audit
	At         int64               `json:"at"`    // by the server's clock, in milliseconds since 1970
	Rooms      map[string][]string `json:"rooms"` // who is online, by room
	Waiting    int64               `json:"waiting"`
	WorkerDown bool                `json:"workerDown"`
	Readings   []reading           `json:"readings"`
	Notes      []note              `json:"notes"`
}

// reading is one point of each chart.
type reading struct {
	Lag       int64  `json:"lag"`       // events in the stream that are not finished
	Unsent    int64  `json:"unsent"`    // events in the outbox
	OutboxAge int64  `json:"outboxAge"` // of the oldest unsent event, in milliseconds
	HitRate   *int64 `json:"hitRate"`   // percent since the last reading; nil without lookups
	Refusals  int64  `json:"refusals"`  // since the last reading
}

// dashboard publishes views to a feed, so its work is the same for any number of visitors.
type dashboard struct {
	*backend
	players *crowd
	workers *supervisor
	news    *journal

	readings []reading
	cache    cacheaside.Stats // at the last reading
}

func (d *dashboard) update(ctx context.Context) error {
	// The notes come first, so that the rest of a view is no older than they are.
	v := view{Notes: d.news.recent(), WorkerDown: d.workers.doomed.Load()}
	err := together(
		func() (err error) { v.Readings, err = d.measure(ctx); return err },
		func() (err error) { v.Rooms, err = d.whoIsWhere(ctx); return err },
		func() (err error) { v.Waiting, err = d.queue.Count(ctx, duelMode); return err },
		func() (err error) { v.audit, err = d.audit(ctx); return err },
	)
	if err != nil {
		return err
	}
	v.At = time.Now().UnixMilli()
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	_, err = d.screens.Append(ctx, pageChannel, feed.Message{Type: "view", Data: string(data)})
	return err
}

func (d *dashboard) whoIsWhere(ctx context.Context) (map[string][]string, error) {
	states, err := d.online.Lookup(ctx, roster...)
	rooms := map[string][]string{inLobby: {}, inQueue: {}, inMatch: {}}
	for _, state := range states {
		for _, room := range state.Rooms {
			rooms[room] = append(rooms[room], state.Player)
		}
	}
	return rooms, err
}

// measure takes a reading, and returns the latest ones.
func (d *dashboard) measure(ctx context.Context) ([]reading, error) {
	events, streamErr := d.events.Stats(ctx)
	unsent, outboxErr := d.relay.Stats(ctx)
	if err := errors.Join(streamErr, outboxErr); err != nil {
		return nil, err
	}
	group := events.Groups[scoringGroup]
	r := reading{
		Lag: group.Lag + group.Pending, Unsent: unsent.Unsent, OutboxAge: unsent.OldestAge.Milliseconds(),
		Refusals: d.players.refused.Swap(0),
	}

	cache := d.profiles.Stats()
	if hits, misses := cache.Hits-d.cache.Hits, cache.Misses-d.cache.Misses; hits+misses > 0 {
		r.HitRate = new(100 * hits / (hits + misses))
	}
	d.cache = cache
	d.readings = keepLast(chartLength, d.readings, r)
	return d.readings, nil
}

// keepLast appends an item, and drops the oldest beyond n.
func keepLast[T any](n int, items []T, item T) []T {
	return append(items[max(0, len(items)+1-n):], item)
}
