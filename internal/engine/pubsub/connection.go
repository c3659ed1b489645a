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
		c := connection{hub: h, echo: newEcho()}
		err := run.Isolate(c.serve) // the client runs the user's hooks
		if c.worked {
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

// connection is one life of the hub's connection.
type connection struct {
	hub        *Hub
	subscriber wire.Subscriber
	echo       *echo
	tested     bool // it has passed a test
	worked     bool // and a later one
}

// serve returns why the connection ended.
func (c *connection) serve() error {
	h := c.hub
	defer h.markDown() // for a Listen that panics
	c.subscriber = h.driver.Listen(func(channel, payload string) {
		if !c.echo.receive(channel, payload) {
			h.deliver(channel, payload)
		}
	})
	defer c.subscriber.Close()
	defer h.markDown() // before Close, which can be slow

	heartbeat := time.NewTicker(Heartbeat)
	defer heartbeat.Stop()
	err := c.reconcile()
	for err == nil {
		select {
		case <-h.changed:
			err = c.reconcile()
		case <-heartbeat.C:
			err = c.test(h.anyLive())
			c.worked = c.worked || err == nil
		case err = <-c.subscriber.Broken():
			err = broken(err)
		case <-h.life.Done():
			err = h.life.Err()
		}
	}
	return err
}

func broken(err error) error { return cmp.Or(err, io.EOF) }

func (c *connection) reconcile() error {
	h := c.hub
	add, drop := h.pending(maxChanges)
	err := h.send(c.subscriber.Subscribe, add)
	if err == nil && !c.tested {
		err = c.test(add)
	}
	if err != nil {
		return err
	}
	h.markLive(add)
	return h.send(c.subscriber.Unsubscribe, drop)
}

// test checks that the connection works, if it has any of the given channels to work for.
func (c *connection) test(channels []string) error {
	h := c.hub
	if len(channels) == 0 {
		return nil
	}
	c.tested = true
	if h.echoForbidden {
		// Unlike PING, a repeated SUBSCRIBE travels on the subscribed connection with every
		// client and protocol.
		return h.send(c.subscriber.Subscribe, channels[:1])
	}
	err := c.echo.test(h, c.subscriber, channels[0])
	if forbidden(err) {
		h.echoForbidden = true
		h.logger.Warn("redrally: the ACL forbids testing the subscription, so a node that has left its Cluster can go unnoticed",
			"channel", c.echo.channel, "error", err)
	}
	return err
}

func (h *Hub) send(command func(context.Context, []string) error, channels []string) error {
	if len(channels) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(h.life, h.timeout)
	defer cancel()
	return command(ctx, channels)
}
