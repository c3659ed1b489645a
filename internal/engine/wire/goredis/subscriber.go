package goredis

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/engine/wire"
)

type subscriber struct {
	pubsub    *redis.PubSub
	awaited   atomic.Int64 // confirmations still to come
	confirmed chan struct{}
	broken    chan error
}

// Listen implements [wire.Driver].
func (d *Driver) Listen(deliver func(channel, payload string)) wire.Subscriber {
	s := &subscriber{confirmed: make(chan struct{}, 1), broken: make(chan error, 1)}
	if d.cluster != nil {
		s.pubsub = d.cluster.Subscribe(context.Background())
	} else {
		s.pubsub = d.single.Subscribe(context.Background())
	}
	go func() { s.broken <- s.receive(deliver) }()
	return s
}

func (s *subscriber) receive(deliver func(channel, payload string)) error {
	for {
		event, err := s.pubsub.Receive(context.Background())
		if err != nil {
			return err
		}
		switch event := event.(type) {
		case *redis.Message:
			deliver(event.Channel, event.Payload)
		case *redis.Subscription:
			if event.Kind != "subscribe" {
				continue
			}
			switch left := s.awaited.Add(-1); {
			case left < 0:
				return errors.New("go-redis replaced the connection")
			case left == 0:
				s.confirmed <- struct{}{}
			}
		}
	}
}

func (s *subscriber) Subscribe(ctx context.Context, channels []string) error {
	s.awaited.Add(int64(len(channels)))
	if err := write(ctx, s.pubsub.Subscribe, channels); err != nil {
		return err
	}
	select {
	case <-s.confirmed:
		return nil
	case err := <-s.broken:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *subscriber) Unsubscribe(ctx context.Context, channels []string) error {
	return write(ctx, s.pubsub.Unsubscribe, channels)
}

// write returns when ctx ends, which command may not. Before go-redis reports a
// broken connection it dials a new one, under a lock that command needs.
func write(ctx context.Context, command func(context.Context, ...string) error, channels []string) error {
	done := make(chan error, 1)
	go func() { done <- command(ctx, channels...) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *subscriber) Broken() <-chan error { return s.broken }

func (s *subscriber) Close() {
	_ = s.pubsub.Close() // the connection is gone either way
}
