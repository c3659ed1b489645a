// Package scan walks the keys of every primary at a set pace.
package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

// The pace, in keys a second on each primary.
const (
	DefaultRate = 10_000
	MaxRate     = 10_000_000
)

// maxPage keeps one page's commands to about a millisecond of the server's time.
const maxPage = 250

// ErrEnough ends a walk early when a visit returns it.
var ErrEnough = errors.New("enough keys were seen")

var errMoved = fmt.Errorf("%w: the Cluster's primaries changed meanwhile; try again", errs.ErrUnavailable)

// Progress tells how far a walk has come, in keys of the whole database.
type Progress = struct {
	Examined, Total int64
}

// Walk describes one pass.
type Walk struct {
	Handle *pattern.Handle
	Match  string // a glob
	Rate   int
	// Limit, if set, ends a primary's walk with ErrEnough once about so many keys
	// have been examined, whether they matched or not.
	Limit    int64
	Progress func(Progress) // optional; calls do not overlap

	mu   sync.Mutex
	done Progress
}

// Visit is given a page of names. As with SCAN, a name can come twice.
type Visit func(ctx context.Context, names []string) error

// All walks every primary at once, so calls of visit overlap.
func (w *Walk) All(ctx context.Context, visit Visit) error {
	primaries, unserved, err := w.Handle.Primaries(ctx)
	if err != nil {
		return err
	}
	if unserved > 0 {
		return fmt.Errorf("%w: no primary serves %d of the Cluster's slots", errs.ErrUnavailable, unserved)
	}
	group, shared := errgroup.WithContext(ctx)
	for _, primary := range primaries {
		group.Go(func() error { return w.One(shared, primary, visit) })
	}
	return group.Wait()
}

// One walks one primary.
func (w *Walk) One(ctx context.Context, primary transport.Primary, visit Visit) error {
	reply := Ask(ctx, w.Handle, primary, "DBSIZE")
	size := reply.Int()
	if err := reply.Err(); err != nil {
		return err
	}
	page := min(max(w.Rate/10, 1), maxPage)
	pace := rate.NewLimiter(rate.Limit(w.Rate), page)
	w.advance(0, size)
	for cursor, examined := "0", int64(0); ; {
		if err := wait(ctx, pace, page); err != nil {
			return err
		}
		reply := Ask(ctx, w.Handle, primary, "SCAN", cursor, "MATCH", w.Match, "COUNT", strconv.Itoa(page)).List()
		cursor = reply.Text()
		names := reply.Texts()
		if err := reply.Err(); err != nil {
			return err
		}
		// COUNT is a hint, and a small table comes all at once.
		for piece := range slices.Chunk(names, maxPage) {
			if err := visit(ctx, piece); err != nil {
				return err
			}
		}
		before := min(examined, size)
		examined += int64(max(page, len(names)))
		after := min(examined, size)
		if cursor == "0" {
			after = size
		}
		w.advance(after-before, 0)
		if err := w.report(); err != nil || cursor == "0" {
			return err
		}
		if w.Limit > 0 && examined >= w.Limit {
			return ErrEnough
		}
	}
}

func (w *Walk) advance(examined, total int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done.Examined += examined
	w.done.Total += total
}

func (w *Walk) report() error {
	if w.Progress == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return run.Isolate(func() error {
		w.Progress(w.done)
		return nil
	})
}

// Ask sends a read that has no key to one primary.
//
// Such a command is never redirected, so after a failover or a move of slots it could
// reach another server unnoticed. The server is therefore asked who it is.
func Ask(ctx context.Context, h *pattern.Handle, primary transport.Primary, args ...string) *lua.Reply {
	ask := func(args ...string) transport.Request {
		return transport.Command(transport.Repeatable, primary.Route, args...)
	}
	if primary.ID == "" {
		return lua.Read(h.Do(ctx, ask(args...)))
	}
	results := h.DoAll(ctx, []transport.Request{ask(args...), ask("CLUSTER", "MYID")})
	// A server that will not say who it is has to be trusted.
	identity := lua.Read(results[1].Reply, results[1].Err)
	if id := identity.Text(); identity.Err() == nil && id != primary.ID {
		// This one is redirected, which makes the client read the slot map again.
		_, _ = h.Do(ctx, ask("TYPE", primary.Route))
		return lua.Read(wire.Value{}, errMoved)
	}
	return lua.Read(results[0].Reply, results[0].Err)
}

// wait is Limiter.WaitN, but ends with the context's own error.
func wait(ctx context.Context, pace *rate.Limiter, n int) error {
	return run.Sleep(ctx, pace.ReserveN(time.Now(), n).Delay())
}
