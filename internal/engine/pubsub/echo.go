package pubsub

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/run"
)

// echoTries is how many ways a message is tried, so that one Cluster node that is down, or
// one silent connection, does not count against the subscription.
const echoTries = 4

var errUnheard = errors.New("it does not hear what is published")

// Publisher sends a PUBLISH as commands are sent, to the node that serves route.
type Publisher func(ctx context.Context, route, channel, payload string) error

// echo tests a subscription by publishing to it. That Redis confirms a SUBSCRIBE proves too
// little: so does a node that has left its Cluster, or a primary that has been replaced.
type echo struct {
	token   string // ends the channel's name
	channel string // empty until it is subscribed
	tests   int
	heard   chan string
}

func newEcho() *echo {
	return &echo{token: "echo:" + keys.NewToken() + "}", heard: make(chan string, 2*echoTries)}
}

// receive reports whether a message was the echo's own.
func (e *echo) receive(channel, payload string) bool {
	if !strings.HasSuffix(channel, e.token) {
		return false
	}
	select {
	case e.heard <- payload:
	default:
	}
	return true
}

// test returns nil if a message published now is heard within the hub's timeout. beside is
// a channel in use, whose ACL rule the echo's channel falls under.
func (e *echo) test(h *Hub, subscriber wire.Subscriber, beside string) error {
	if e.channel == "" {
		stem, _, _ := strings.Cut(beside, "{")
		e.channel = stem + "{" + e.token
		if err := h.send(subscriber.Subscribe, []string{e.channel}); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(h.life, h.timeout)
	defer cancel()
	e.tests++
	payload := strconv.Itoa(e.tests)

	failed := make(chan error, 1)
	go func() { failed <- e.publish(ctx, h, payload) }()
	for {
		select {
		case heard := <-e.heard:
			if heard == payload {
				return nil
			}
		case err := <-failed:
			if err != nil {
				return fmt.Errorf("%w: %w", errUnheard, err)
			}
		case err := <-subscriber.Broken():
			return broken(err)
		case <-ctx.Done():
			return errUnheard
		}
	}
}

// publish stops at the first success: a node that takes the message and does not pass it on
// is what the test is for. It returns an error only if Redis refuses the message.
func (e *echo) publish(ctx context.Context, h *Hub, payload string) error {
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, h.timeout/echoTries)
		err := h.publish(limited, keys.NewToken(), e.channel, payload)
		if err == nil || forbidden(err) {
			cancel()
			return err
		}
		_ = run.Sleep(limited, reconnectDelay.Min) // the loop's condition sees the end
		cancel()
	}
	return nil
}

// forbidden reports whether an ACL refused a command. Subscribers pass on their client's errors.
func forbidden(err error) bool { return err != nil && strings.Contains(err.Error(), "NOPERM") }
