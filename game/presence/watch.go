package presence

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// sweepEvery is how often a watcher looks without being woken: for expiry, which nobody
// announces, and in case a wake-up was lost.
const sweepEvery = time.Second

var retryDelay = run.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}

var errGap = errors.New("events were missed")

// Watch calls handle with a [Resync] and then with every later event of the tracker, one
// at a time, on the calling goroutine. Expiry is noticed within about a second. Each call
// of Watch gets all the events, so run one in a process and share them out from there.
//
// It waits out an outage and catches up. A handler that falls too far behind, which is
// about 160,000 events spread over many players, gets a Resync.
//
// Watch returns nil when ctx ends. It stops with an error if handle returns one or
// panics, if the Client is closed, or if Redis refuses it for good.
func (t *Tracker) Watch(ctx context.Context, handle func(context.Context, Event) error) (err error) {
	ctx, span := t.handle.Begin(ctx, "watch")
	defer span.Finish(&err)
	if handle == nil {
		return errs.Invalidf("the function given to Watch is nil")
	}
	w := &watcher{tracker: t, handler: handle}
	for i := range w.wakes {
		w.wakes[i] = make(chan struct{}, 1)
	}
	defer t.handle.Hub.Listen(t.channel, pubsub.Listener{Message: w.wake, Live: w.wakeAll})()

	for err = w.session(ctx); errors.Is(err, errGap); err = w.session(ctx) {
		_, gap := t.handle.Begin(ctx, "gap")
		gap.End(nil)
	}
	if ended := ctx.Err(); ended != nil && (errors.Is(err, ended) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

// watcher is one call of Watch. It follows each shard on a goroutine of its own, so that
// a slow Cluster node holds up only its own players' events.
type watcher struct {
	tracker *Tracker
	handler func(context.Context, Event) error
	wakes   [shardCount]chan struct{}
	failing atomic.Int32 // requests that are waiting out an outage
}

func (w *watcher) wake(shard string) {
	if i, err := strconv.Atoi(shard); err == nil && i >= 0 && i < shardCount {
		pubsub.Signal(w.wakes[i])
	}
}

func (w *watcher) wakeAll(live bool) {
	if !live {
		return
	}
	for _, wake := range w.wakes {
		pubsub.Signal(wake)
	}
}

// session delivers a Resync and the events after it. A gap in any shard ends it, so that
// a loss of data costs one Resync rather than one for each shard. It never returns nil.
func (w *watcher) session(parent context.Context) error {
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	defer context.AfterFunc(w.tracker.handle.Life(), func() { stop(errs.ErrAfterClose) })()

	anchors := make([]transport.Request, shardCount)
	for i, s := range w.tracker.shards {
		anchors[i] = transport.Eval(transport.Repeatable, anchorScript, s.keys)
	}
	cursors, err := w.persist(ctx, anchors...)
	if err != nil {
		return err
	}
	pages := make(chan []Event)
	for i, cursor := range cursors {
		followers.Go(func() { stop(w.follow(ctx, i, cursor.Reply.Text, pages)) })
	}

	for page := []Event{{Kind: Resync}}; ; {
		for _, event := range page {
			if err := run.Call(func() error { return w.handler(parent, event) }); err != nil {
				return err
			}
			if ctx.Err() != nil {
				break
			}
		}
		select {
		case page = <-pages:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// follow sends one shard's events after cursor to pages. It never returns nil.
func (w *watcher) follow(ctx context.Context, shard int, cursor string, pages chan<- []Event) error {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		results, err := w.persist(ctx, w.tracker.shards[shard].read(eventsScript, cursor))
		if code, _ := wire.Reason(err); code == "GAP" {
			return errGap
		}
		if err != nil {
			return err
		}
		more, entries := results[0].Reply.At(0).Int == 1, results[0].Reply.At(1).Items
		if len(entries) > 0 {
			page := make([]Event, len(entries))
			for i, entry := range entries {
				cursor, page[i] = entry.At(0).Text, parseEvent(entry.At(1))
			}
			select {
			case pages <- page:
			case <-ctx.Done():
			}
		}
		if !more {
			select {
			case <-w.wakes[shard]:
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
}

// persist sends requests until all are answered at one go, or ctx ends.
func (w *watcher) persist(ctx context.Context, requests ...transport.Request) ([]transport.Result, error) {
	handle := w.tracker.handle
	for failures := 1; ctx.Err() == nil; failures++ {
		results := w.tracker.doAll(ctx, requests)
		err := firstError(results)
		if ctx.Err() != nil {
			break
		}
		if !errs.IsOutage(err) || errors.Is(err, errs.ErrClosed) {
			return results, err
		}
		if failures == 1 {
			defer w.failing.Add(-1)
			if w.failing.Add(1) == 1 {
				handle.Logger().WarnContext(ctx, "redrally: a watcher is waiting for Redis", "error", err)
			}
		}
		_ = run.Sleep(ctx, retryDelay.Delay(failures)) // the loop's condition sees why it failed
	}
	return nil, context.Cause(ctx)
}
