package main

import (
	"context"
	"slices"
	"time"

	"github.com/redrally/redrally/outbox"
)

// retryBatch is how many events one transaction redrives.
const retryBatch = 1000

type backlog struct {
	Unsent    int64   `json:"unsent"`
	Parked    int64   `json:"parked"`
	OldestAge float64 `json:"oldest_age_seconds"`
}

func (s *session) outboxBacklog(ctx context.Context, _ []string) (result, error) {
	relay, err := s.relay(ctx)
	if err != nil {
		return nil, err
	}
	stats, err := relay.Stats(ctx)
	if err != nil {
		return nil, err
	}
	return backlog{stats.Unsent, stats.Parked, stats.OldestAge.Seconds()}, nil
}

func (b backlog) print(p *page) {
	p.row("UNSENT", "PARKED", "OLDEST")
	p.row(number(b.Unsent), number(b.Parked), span(b.OldestAge))
}

type parkedEvents struct {
	Parked []parkedEvent `json:"parked"`
	More   bool          `json:"more"`
}

type parkedEvent struct {
	ID       string            `json:"id"`
	Topic    string            `json:"topic"`
	Key      string            `json:"key"`
	Attempts int               `json:"attempts"`
	ParkedAt time.Time         `json:"parked_at"`
	Error    string            `json:"error"`
	Payload  []byte            `json:"payload_base64"`
	Headers  map[string]string `json:"headers"`
}

func (s *session) outboxParked(ctx context.Context, _ []string) (result, error) {
	relay, err := s.relay(ctx)
	if err != nil {
		return nil, err
	}
	events, more, err := firstOf(relay.Parked(ctx), s.n, func(e outbox.ParkedEvent) parkedEvent {
		return parkedEvent{e.ID, e.Topic, e.Key, e.Attempts, e.ParkedAt, e.Error, bytesOrEmpty(e.Payload), mapOrEmpty(e.Headers)}
	})
	if err != nil {
		return nil, err
	}
	return parkedEvents{events, more}, nil
}

func (l parkedEvents) print(p *page) {
	p.row("ID", "TOPIC", "KEY", "ATTEMPTS", "PARKED", "ERROR", "PAYLOAD")
	for _, e := range l.Parked {
		p.row(stored(e.ID), optional(e.Topic), optional(e.Key), number(e.Attempts), moment(e.ParkedAt),
			excerpt(e.Error), excerpt(string(e.Payload)))
	}
	printMore(p, l.More)
}

func (s *session) outboxRedrive(ctx context.Context, ids []string) (result, error) {
	if err := s.checkSelection("redrive", ids); err != nil {
		return nil, err
	}
	relay, err := s.relay(ctx)
	if err != nil {
		return nil, err
	}
	// All are listed before any is retried, or -all could chase events that fail again.
	chosen := selectIDs(ids)
	var parked []string
	for event, err := range relay.Parked(ctx) {
		if err != nil {
			return nil, err
		}
		if chosen.takes(event.ID) {
			parked = append(parked, event.ID)
		}
	}
	moved := 0
	for batch := range slices.Chunk(parked, retryBatch) {
		count, err := relay.Redrive(ctx, batch...)
		if moved += count; err != nil {
			return chosen.redriven(moved, err)
		}
	}
	return chosen.redriven(moved, nil)
}
