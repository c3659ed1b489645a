package feed

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/kit/run"
)

// maxInbox bounds the news that waits for a tail. What overflows is read from the window.
const maxInbox = 4096

var (
	// recheck spaces the reads that cover lost news and keep an idle channel alive.
	recheck = run.Backoff{Min: 5 * time.Second, Max: 10 * time.Second}
	retry   = run.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}
)

// tail watches one channel for all of a Feed's followers of it. It takes events from
// Pub/Sub while each follows on from the last, and otherwise from the window.
type tail struct {
	feed    *Feed
	channel string
	wake    run.Signal
	stop    context.CancelFunc

	// These belong to the tail's goroutine.
	newest   time.Time // of the event at head
	nextRead time.Time

	// The hub calls in under its own lock, and so must not wait for a fan-out.
	inboxMu sync.Mutex
	inbox   []string
	stale   bool // the inbox may not tell the whole story

	mu        sync.Mutex
	head      Cursor // empty until the first read; only the tail's goroutine writes it
	followers map[*follower]struct{}
}

// join attaches w to the channel's tail, which it starts if there is none.
func (f *Feed) join(channel string, w *follower) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.tails[channel]
	if t == nil {
		ctx, stop := f.h.WhileOpen(context.Background())
		t = &tail{feed: f, channel: channel, wake: run.NewSignal(), stop: stop, followers: map[*follower]struct{}{}}
		if err := f.h.Go(func(context.Context) { t.run(ctx) }); err != nil {
			stop()
			return err
		}
		f.tails[channel] = t
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	w.tail, w.head = t, t.head
	t.followers[w] = struct{}{}
	return nil
}

func (f *Feed) leave(w *follower) {
	f.mu.Lock()
	defer f.mu.Unlock()

	t := w.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.followers, w); len(t.followers) == 0 {
		f.forget(t)
		t.stop()
	}
}

// forget keeps new followers from joining t. It needs f.mu.
func (f *Feed) forget(t *tail) {
	if f.tails[t.channel] == t {
		delete(f.tails, t.channel)
	}
}

func (t *tail) run(ctx context.Context) {
	defer t.feed.h.Hub.Listen(t.feed.news.Key(t.channel), pubsub.Listener{
		Message: t.receive,
		Live: func(live bool) {
			if live {
				t.markStale()
			}
		},
	})()

	err := run.Loop{Retry: retry, Wake: t.wake}.Run(ctx, t.poll)
	t.feed.mu.Lock()
	t.feed.forget(t)
	t.feed.mu.Unlock()

	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.followers {
		w.fail(err)
	}
}

// poll passes on the news, and reads the window if that is not enough or a read is due.
func (t *tail) poll(ctx context.Context) (time.Duration, error) {
	if t.drain() || !time.Now().Before(t.nextRead) {
		t.nextRead = time.Time{}
		if err := t.catchUp(ctx); err != nil {
			return 0, err
		}
		t.nextRead = time.Now().Add(recheck.Delay(1))
	}
	return time.Until(t.nextRead), nil
}

func (t *tail) receive(record string) {
	t.inboxMu.Lock()
	defer t.inboxMu.Unlock()
	if len(t.inbox) < maxInbox {
		t.inbox = append(t.inbox, record)
	} else {
		t.stale = true
	}
	t.wake.Raise()
}

// markStale makes the tail read the window.
func (t *tail) markStale() {
	t.inboxMu.Lock()
	defer t.inboxMu.Unlock()
	t.stale = true
	t.wake.Raise()
}

// drain passes on the news that follows from the head, and reports whether the window
// must be read for the rest.
func (t *tail) drain() (stale bool) {
	t.inboxMu.Lock()
	inbox, stale := t.inbox, t.stale
	t.inbox, t.stale = nil, false
	t.inboxMu.Unlock()

	var steps []*step
	head := t.head
	for _, record := range inbox {
		switch s, err := parseRecord(record); {
		case err != nil: // the event was too large to be published
			stale = true
		case s.from == head:
			steps, head = append(steps, s), s.Cursor
		case s.Cursor.sequence() <= head.sequence() && !s.At.After(t.newest):
			// A read has overtaken the news. An old number with a new time, in
			// contrast, means that Redis has lost data.
		default:
			stale = true
		}
	}
	if len(steps) > 0 {
		t.advance(steps, head)
	}
	return stale
}

// catchUp reads the window once, and arranges another read if that is not enough.
func (t *tail) catchUp(ctx context.Context) error {
	from := cmp.Or(t.head, atHead)
	read, err := t.feed.read(ctx, t.channel, from, &t.feed.tailSize)
	if err != nil {
		return err
	}
	if len(read.steps) > 0 && read.steps[0].gap {
		// What has left a small window meanwhile may have arrived as news.
		t.drain()
		t.markStale()
		if t.head != from {
			return nil
		}
	}
	t.advance(read.steps, read.end)
	if read.more {
		t.markStale()
	}
	return nil
}

func (t *tail) advance(steps []*step, head Cursor) {
	if len(steps) > 0 {
		t.newest = steps[len(steps)-1].At
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head = head
	for w := range t.followers {
		w.offer(steps, head, t.feed.backlog)
	}
}
