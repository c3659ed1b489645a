package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/stream"
)

// restartDelay is long enough for a visitor to see a backlog grow.
const restartDelay = 5 * time.Second

// supervisor keeps one worker running, as a process manager would. Each worker has a
// connection of its own, so that it can be killed without a word to Redis.
type supervisor struct {
	redis deployment
	db    *database
	news  *journal
	speed speed

	doomed  atomic.Bool            // from the order to kill until the next worker starts
	dropped atomic.Pointer[string] // the ID of the event that the last worker died with

	// repeating is held from when a repeat is sent until it is noted, so that the worker's note comes second.
	repeating sync.Mutex
}

// kill makes the worker die at the worst moment: when it has applied an event, and before
// it can say so.
func (s *supervisor) kill(context.Context) error {
	if !s.doomed.CompareAndSwap(false, true) {
		return notNowError("The worker is down already.")
	}
	return nil
}

func (s *supervisor) run(ctx context.Context) error {
	for number := 1; ; number++ {
		if err := s.runWorker(ctx, number); err != nil {
			slog.Warn("arena: a worker failed", "worker", number, "error", err)
		}
		if err := sleep(ctx, s.speed.scale(restartDelay)); err != nil {
			return err
		}
		s.doomed.Store(false)
	}
}

// runWorker returns nil when the worker was killed or ctx has ended.
func (s *supervisor) runWorker(ctx context.Context, number int) error {
	// A worker that has been cut off complains, which a dead one could not.
	conn, err := s.redis.connect(redrally.Config{Prefix: s.redis.prefix, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	b, err := newBackend(conn.Client, s.db, liveRules(s.speed))
	if err != nil {
		return errors.Join(err, conn.close())
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var dead atomic.Bool
	err = b.work(ctx, func(ctx context.Context, d stream.Delivery) error {
		if err := b.handleEvent(ctx, d); err != nil {
			return err
		}
		if s.doomed.Load() && dead.CompareAndSwap(false, true) {
			conn.hangUp()
			stop()
			s.dropped.Store(&d.ID)
			s.news.broke(fmt.Sprintf("Worker %d died after applying an event, before it could confirm it.", number))
		}
		if !dead.Load() {
			s.noteHandled(number, d)
		}
		return nil
	})
	if closeErr := conn.close(); !dead.Load() {
		return errors.Join(err, closeErr)
	}
	return nil
}

func (s *supervisor) noteHandled(number int, d stream.Delivery) {
	if id := s.dropped.Load(); id != nil && *id == d.ID && s.dropped.CompareAndSwap(id, nil) {
		s.news.mended(fmt.Sprintf("Worker %d took over that event, as attempt %d.", number, d.Attempt))
	}
	if d.Fields[repeatMark] != "" {
		s.repeating.Lock()
		defer s.repeating.Unlock()
		s.news.mended(fmt.Sprintf("Worker %d submitted that match again. The board counts it once.", number))
	}
}
