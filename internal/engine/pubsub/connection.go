package pubsub

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/run"
)

// Heartbeat is how often the connection is tested.
const Heartbeat = time.Second

// maxChanges bounds the channels of one SUBSCRIBE or UNSUBSCRIBE.
const maxChanges = 512

var reconnectDelay = run.Backoff{Min: 10 * time.Millisecond, Max: time.Second}

// run keeps a connection for as long as anyone listens.
func (h *Hub) run() {
	failures := 0
	for {
		select {
		case <-h.changed:
		case <-h.life.Done():
			return
		}
		subscriber := h.driver.Listen(h.deliver)
		worked, err := h.serve(subscriber)
		h.markDown()
		subscriber.Close()
		if worked {
			failures = 0
		}
		if failures++; failures == 1 && h.life.Err() == nil {
			h.logger.Warn("redrally: the Pub/Sub connection failed; waiters poll until it is back", "error", err)
		}
		if run.Sleep(h.life, reconnectDelay.Delay(failures)) != nil {
			return
		}
	}
}

// serve returns why the connection ended, and whether it ever passed a heartbeat.
func (h *Hub) serve(subscriber wire.Subscriber) (worked bool, err error) {
	heartbeat := time.NewTicker(Heartbeat)
	defer heartbeat.Stop()
	for err = h.reconcile(subscriber); err == nil; {
		select {
		case <-h.changed:
			err = h.reconcile(subscriber)
		case <-heartbeat.C:
			// Unlike PING, a repeated SUBSCRIBE travels on the subscribed connection
			// with every client and protocol.
			err = h.send(subscriber.Subscribe, h.anyLive())
			worked = worked || err == nil
		case err = <-subscriber.Broken():
			err = cmp.Or(err, io.EOF)
		case <-h.life.Done():
			err = h.life.Err()
		}
	}
	return worked, err
}

func (h *Hub) reconcile(subscriber wire.Subscriber) error {
	add, drop := h.pending(maxChanges)
	if err := h.send(subscriber.Subscribe, add); err != nil {
		return err
	}
	h.markLive(add)
	return h.send(subscriber.Unsubscribe, drop)
}

func (h *Hub) send(command func(context.Context, []string) error, channels []string) error {
	if len(channels) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(h.life, h.timeout)
	defer cancel()
	return command(ctx, channels)
}
