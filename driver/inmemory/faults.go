package inmemory

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
)

var (
	errTakenAway = errors.New("the in-memory server was made unavailable")
	errDropped   = errors.New("the in-memory server dropped the reply")
)

// faultyDriver adds the faults that a test asks for to a working driver.
type faultyDriver struct {
	wire.Driver

	mu          sync.Mutex
	unavailable bool
	drops       int
	subscribers map[*faultySubscriber]struct{}
}

func newFaultyDriver(driver wire.Driver) *faultyDriver {
	return &faultyDriver{Driver: driver, subscribers: map[*faultySubscriber]struct{}{}}
}

func (d *faultyDriver) setAvailable(available bool) {
	d.mu.Lock()
	d.unavailable = !available
	d.mu.Unlock()
	if !available {
		d.breakSubscribers()
	}
}

func (d *faultyDriver) available() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.unavailable
}

func (d *faultyDriver) dropNextReply() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.drops++
}

func (d *faultyDriver) Send(ctx context.Context, commands []wire.Command) {
	if !d.available() {
		wire.Fail(commands, wire.NotSent(errTakenAway))
		return
	}
	d.Driver.Send(ctx, commands)
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range commands {
		// A script that has yet to be loaded has not run, so its reply is not the one meant.
		if code, _ := wire.Reason(commands[i].Err); d.drops > 0 && code != "NOSCRIPT" && !commands[i].IsProbe() {
			d.drops--
			commands[i].Reply, commands[i].Err = wire.Value{}, errDropped
		}
	}
}

func (d *faultyDriver) Block(ctx context.Context, command *wire.Command, wait time.Duration) {
	if !d.available() {
		command.Err = wire.NotSent(errTakenAway)
		return
	}
	if d.Driver.Block(ctx, command, wait); !d.available() {
		command.Reply, command.Err = wire.Value{}, errTakenAway
	}
}

func (d *faultyDriver) Listen(deliver func(channel, payload string)) wire.Subscriber {
	s := &faultySubscriber{Subscriber: d.Driver.Listen(deliver), driver: d}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.subscribers[s] = struct{}{}
	return s
}

func (d *faultyDriver) breakSubscribers() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for s := range d.subscribers {
		s.Subscriber.Close()
	}
}

type faultySubscriber struct {
	wire.Subscriber
	driver *faultyDriver
}

func (s *faultySubscriber) Subscribe(ctx context.Context, channels []string) error {
	if !s.driver.available() {
		return errTakenAway
	}
	return s.Subscriber.Subscribe(ctx, channels)
}

func (s *faultySubscriber) Close() {
	s.driver.mu.Lock()
	delete(s.driver.subscribers, s)
	s.driver.mu.Unlock()
	s.Subscriber.Close()
}
