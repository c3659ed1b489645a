package rueidis

import (
	"context"

	"github.com/redis/rueidis"

	"github.com/redrally/redrally/internal/engine/wire"
)

type subscriber struct {
	client rueidis.DedicatedClient
	broken <-chan error
}

// Listen implements [wire.Driver].
func (d *Driver) Listen(deliver func(channel, payload string)) wire.Subscriber {
	client, _ := d.client.Dedicate() // Close releases it
	broken := client.SetPubSubHooks(rueidis.PubSubHooks{
		OnMessage: func(m rueidis.PubSubMessage) { deliver(m.Channel, m.Message) },
	})
	return &subscriber{client: client, broken: broken}
}

func (s *subscriber) Subscribe(ctx context.Context, channels []string) error {
	return s.each(ctx, channels, func(channel string) rueidis.Completed {
		return s.client.B().Subscribe().Channel(channel).Build()
	})
}

func (s *subscriber) Unsubscribe(ctx context.Context, channels []string) error {
	return s.each(ctx, channels, func(channel string) rueidis.Completed {
		return s.client.B().Unsubscribe().Channel(channel).Build()
	})
}

// each pipelines one command for each channel, because rueidis returns from a
// command with several as soon as the first is confirmed.
func (s *subscriber) each(ctx context.Context, channels []string, build func(string) rueidis.Completed) error {
	commands := make([]rueidis.Completed, len(channels))
	for i, channel := range channels {
		commands[i] = build(channel)
	}
	for _, result := range s.client.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (s *subscriber) Broken() <-chan error { return s.broken }

func (s *subscriber) Close() { s.client.Close() }
