package feed

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
)

// Follow yields the events that come after a cursor, oldest first, and then each new one
// as it is appended. An empty cursor starts with the oldest event kept; for new events
// alone, start from [Feed.Head].
//
// If events may have been missed it yields [ErrGap], with an Event that holds only the
// cursor to resume from. A loop that carries on is given the channel's whole window,
// which after a failover can include events it has seen, and goes live again.
//
// Any other error is the last thing yielded: ctx's error, [ErrSlow], or
// [redrally.ErrUnavailable] if the Client is closed or Redis cannot be asked for the
// replay. Following again from the last cursor loses nothing that the window holds.
func (f *Feed) Follow(ctx context.Context, channel string, after Cursor) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		err := f.follow(ctx, channel, after, nil, func(steps []*step) bool {
			for _, s := range steps {
				var err error
				if s.gap {
					err = f.h.Wrap(ErrGap)
				}
				if !yield(s.Event, err) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// follow passes on each run of steps, and an empty one whenever idle fires. It returns
// nil if deliver stops it.
func (f *Feed) follow(
	ctx context.Context, channel string, after Cursor, idle <-chan time.Time, deliver func([]*step) bool,
) (err error) {
	ctx, span := f.h.Begin(ctx, "follow")
	defer span.Finish(&err)
	if err := cmp.Or(checkChannel(channel), after.validate()); err != nil {
		return err
	}
	w := &follower{cursor: after, wake: run.NewSignal()}
	if err := f.join(channel, w); err != nil {
		return err
	}
	defer f.leave(w)
	defer f.followers.add(ctx, f.h, -1)
	f.followers.add(ctx, f.h, +1)
	for {
		steps, err := w.next(ctx, idle)
		if err != nil {
			if errors.Is(err, ErrSlow) {
				span.Status = "slow"
			}
			return err
		}
		for _, s := range steps {
			if s.gap {
				_, gap := f.h.Begin(ctx, "gap")
				gap.End(nil)
			}
		}
		if !deliver(steps) {
			return nil
		}
	}
}

// follower is one reader of a channel. It reads Redis for itself until its cursor meets
// the steps that the tail offers, and from then on is live: it takes only those. As it
// accepts no step that starts anywhere but at its cursor, the change-over can neither
// skip an event nor repeat one.
type follower struct {
	tail   *tail
	wake   run.Signal
	cursor Cursor // belongs to the following goroutine

	mu    sync.Mutex
	queue []*step // offered and not yet taken; it may share its array with other followers
	head  Cursor  // where the queue ends
	live  bool
	err   error
}

// next waits for steps, or returns none when idle fires.
func (w *follower) next(ctx context.Context, idle <-chan time.Time) ([]*step, error) {
	for ctx.Err() == nil {
		steps, live, err := w.take()
		if err == nil && !live {
			steps, err = w.replay(ctx)
		}
		if err != nil {
			return nil, err
		}
		if len(steps) > 0 {
			w.cursor = steps[len(steps)-1].Cursor
			return steps, nil
		}
		select {
		case <-w.wake:
		case <-idle:
			return nil, nil
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// take empties the queue, and returns the part of it that leads on from the cursor.
func (w *follower) take() (steps []*step, live bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.queue, func(s *step) bool { return s.from == w.cursor }); i >= 0 {
		steps = w.queue[i:]
	}
	w.queue = nil
	w.live = len(steps) > 0 || w.cursor != "" && w.cursor == w.head
	return steps, w.live, w.err
}

func (w *follower) replay(ctx context.Context) ([]*step, error) {
	f := w.tail.feed
	read, err := f.read(ctx, w.tail.channel, w.cursor, &f.replaySize)
	if err == nil && len(read.steps) == 0 {
		// The follower is at the head, so it is the tail that must catch up.
		w.cursor = read.end
		w.tail.markStale()
	}
	return read.steps, err
}

// offer queues the steps that have brought the tail to head. It never blocks.
func (w *follower) offer(steps []*step, head Cursor, backlog int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.err != nil, w.live && len(steps) == 0:
		return
	case len(w.queue) >= backlog && w.live:
		w.queue, w.err = nil, ErrSlow
	case len(w.queue) >= backlog, len(w.queue) == 0:
		// A follower that is still replaying will find what it misses here in Redis.
		w.queue = slices.Clip(steps)
	default:
		w.queue = append(w.queue, steps...)
	}
	w.head = head
	w.wake.Raise()
}

func (w *follower) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.err = nil, cmp.Or(w.err, err)
	w.wake.Raise()
}
