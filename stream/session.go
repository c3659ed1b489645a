package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

const (
	longestTick = time.Second
	// cancelPatience is how long a stopping worker waits for cancelled handlers.
	cancelPatience = 2 * time.Second
)

var errStopped = errors.New("the worker is stopping")

// stage is how far a session has come in stopping.
type stage uint8

const (
	working  stage = iota
	draining       // nothing more is fetched or started
	leaving        // handlers are done with, and feeds hand back the rest
)

// session is one call of Run. It has a feed for each partition, which alone talks
// to Redis about that partition, and a pool of slots that run what the feeds bring.
type session struct {
	*Worker
	name      string // as a consumer
	handle    func(context.Context, []*task) error
	batchSize int
	tick      time.Duration   // between heartbeats
	detached  context.Context //nolint:containedctx // Run's values, for handlers that outlive its end
	log       *slog.Logger
	feeds     []*feed
	quiet     chan struct{} // signalled when a stopping session's last call ends
	caughtUp  chan string   // see waitAfter

	mu    sync.Mutex // guards what follows, and the state of every feed and task
	stage stage
	queue
	room
	calls    map[*call]struct{} // running, and not stuck
	stuck    int
	isolated *task // see isolating
}

func (w *Worker) run(ctx context.Context, batchSize int, handle func(context.Context, []*task) error) error {
	h := w.stream.h
	s := &session{
		Worker: w, name: consumerName(), handle: handle, batchSize: batchSize,
		tick:     min(w.cfg.ClaimAfter/4, longestTick),
		detached: context.WithoutCancel(ctx),
		log:      h.Logger().With("group", w.cfg.Group),
		quiet:    make(chan struct{}, 1),
		caughtUp: make(chan string, 1),
		queue:    queue{lines: map[string][]*task{}},
		room:     room{ahead: w.cfg.Prefetch},
		calls:    map[*call]struct{}{},
	}
	for _, p := range w.stream.partitions {
		s.feeds = append(s.feeds, s.newFeed(p))
	}
	// Closing the client waits for background work, and so for the handing back.
	done := make(chan struct{})
	defer close(done)
	if err := h.Go(func(context.Context) { <-done }); err != nil || ctx.Err() != nil {
		return h.Wrap(err)
	}
	return h.Wrap(s.run(ctx))
}

// consumerName sorts by age, so that a newcomer does not reshuffle every partition.
func consumerName() string {
	host, _ := os.Hostname() // only a help to people
	return fmt.Sprintf("%011x-%s-%s", time.Now().UnixMilli(), cmp.Or(host, "unknown"), keys.NewToken()[:10])
}

func (s *session) run(ctx context.Context) error {
	h := s.stream.h
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(h.Life(), stop)()
	// Heartbeats must go on through the grace period.
	feeding, abort := context.WithCancel(s.detached)
	defer abort()

	var feeds, helpers sync.WaitGroup
	failures := make([]error, len(s.feeds))
	for i, f := range s.feeds {
		feeds.Go(func() {
			if failures[i] = f.run(feeding); failures[i] != nil {
				stop()
			}
		})
	}
	helpers.Go(func() { s.listen(ctx) })
	helpers.Go(func() { s.keepHouse(ctx) })
	helpers.Go(func() { s.watchHandlers(feeding) })

	<-ctx.Done()
	unfinished := s.drain()
	// One round trip may be under way, and handing back needs another.
	defer time.AfterFunc(2*h.Timeout(), abort).Stop()
	feeds.Wait()
	abort()
	helpers.Wait()

	if h.Life().Err() != nil {
		return errs.ErrAfterClose
	}
	return errors.Join(cmp.Or(failures...), unfinished)
}

// drain waits for the handlers, cancels those that take too long, and then lets the
// feeds leave.
func (s *session) drain() error {
	s.advance(draining)
	if !s.awaitCalls(s.stream.h.Life().Done(), s.cfg.GracePeriod) {
		s.mu.Lock()
		for c := range s.calls {
			c.cancel(errStopped)
		}
		s.mu.Unlock()
		s.awaitCalls(nil, min(cancelPatience, s.stream.h.Timeout()))
	}
	if running := s.advance(leaving); running > 0 {
		return fmt.Errorf("%d handlers are still running, though their contexts have ended", running)
	}
	return nil
}

// advance moves to a later stage, and returns how many handlers are running.
func (s *session) advance(to stage) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = to
	s.signalFeeds()
	return len(s.calls) + s.stuck
}

func (s *session) signalFeeds() {
	for _, f := range s.feeds {
		pubsub.Signal(f.wake)
	}
}

// awaitCalls reports whether every call ended in time.
func (s *session) awaitCalls(cutShort <-chan struct{}, limit time.Duration) bool {
	timeout := time.After(limit)
	for {
		s.mu.Lock()
		running := len(s.calls)
		s.mu.Unlock()
		if running == 0 {
			return true
		}
		select {
		case <-s.quiet:
		case <-timeout:
			return false
		case <-cutShort:
			return false
		}
	}
}

// accepting reports whether the session wants work.
func (s *session) accepting() bool {
	return s.stage == working && s.stuck < s.cfg.Concurrency
}

// report tells the log and the Observer of an event that no call returns.
func (s *session) report(level slog.Level, action string, err error, attributes ...slog.Attr) {
	ctx, span := s.stream.h.Begin(s.detached, action)
	s.log.LogAttrs(ctx, level, "redrally: "+err.Error(), attributes...)
	span.End(err)
}
