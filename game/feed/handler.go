package feed

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// GapType is the type of the server-sent event that stands for [ErrGap].
const GapType = "feed.gap"

// HandlerConfig describes a stream of server-sent events. Only Channel is required.
type HandlerConfig struct {
	// Channel returns the channel that a request follows. It is also the access check:
	// if it returns an error, the answer is 403, without the error's text. An error
	// that matches [redrally.ErrUnavailable] is treated as an outage instead.
	Channel func(*http.Request) (string, error)

	// Replay starts a client that brings no cursor with the whole window. By default
	// it is sent new events only.
	Replay bool

	// KeepAlive is how often a comment is sent, so that proxies keep a quiet stream
	// open. The default is 15 seconds.
	KeepAlive time.Duration

	// WriteTimeout drops a client that has stopped reading. For these responses it
	// replaces the server's own. The default is 10 seconds.
	WriteTimeout time.Duration
}

// Handler returns a handler that follows a channel as server-sent events, for a
// browser's EventSource. An event's id is its cursor, and a client resumes from its
// Last-Event-ID header or, if it sends none, from the query parameter "cursor". One
// that starts at the head is first given that cursor, in an empty "feed.position" event.
//
// Data arrives as UTF-8 text in which every kind of line break has become "\n". Nothing
// in it can end an event or begin another.
//
// An EventSource gives up for good on any status but 200. So when Redis is unavailable
// or the client too slow, the stream just ends, and the browser reconnects.
func (f *Feed) Handler(cfg HandlerConfig) (http.Handler, error) {
	cfg.KeepAlive = cmp.Or(cfg.KeepAlive, 15*time.Second)
	cfg.WriteTimeout = cmp.Or(cfg.WriteTimeout, 10*time.Second)
	if cfg.Channel == nil {
		return nil, f.h.Wrap(errs.Invalidf("HandlerConfig.Channel is nil"))
	}
	err := cmp.Or(
		errs.CheckRange("HandlerConfig.KeepAlive", cfg.KeepAlive, time.Millisecond, time.Hour),
		errs.CheckRange("HandlerConfig.WriteTimeout", cfg.WriteTimeout, time.Millisecond, time.Hour),
	)
	if err != nil {
		return nil, f.h.Wrap(err)
	}
	return &handler{feed: f, cfg: cfg}, nil
}

type handler struct {
	feed *Feed
	cfg  HandlerConfig
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "an event stream is read with GET", http.StatusMethodNotAllowed)
		return
	}
	var channel string
	err := run.Call(func() (err error) {
		channel, err = h.cfg.Channel(r)
		return err
	})
	cursor := Cursor(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("cursor")))
	invalid := cmp.Or(checkChannel(channel), cursor.validate())

	switch {
	case run.IsPanic(err):
		h.feed.h.Logger().Error("redrally: HandlerConfig.Channel panicked", "error", err)
		http.Error(w, "internal error", http.StatusInternalServerError)
	case errs.IsOutage(err):
		newEventWriter(w, h.cfg.WriteTimeout).comment("unavailable")
	case err != nil:
		http.Error(w, "this feed may not be followed", http.StatusForbidden)
	case invalid != nil:
		http.Error(w, invalid.Error(), http.StatusBadRequest)
	default:
		h.serve(r.Context(), newEventWriter(w, h.cfg.WriteTimeout), channel, cursor)
	}
}

func (h *handler) serve(ctx context.Context, out *eventWriter, channel string, cursor Cursor) {
	switch err := h.stream(ctx, out, channel, cursor); {
	case errs.IsOutage(err):
		out.comment("unavailable")
	case errors.Is(err, ErrSlow):
		out.comment("too slow")
	case errors.Is(out.err, http.ErrNotSupported):
		h.feed.h.Logger().Error("redrally: the ResponseWriter cannot flush; give the middleware's wrapper an Unwrap method")
	case err != nil && ctx.Err() == nil:
		h.feed.h.Logger().Error("redrally: an event stream failed", "error", err)
	}
	out.limitWrites() // the server has yet to write the end of the response
}

// stream returns nil if it was out that failed.
func (h *handler) stream(ctx context.Context, out *eventWriter, channel string, cursor Cursor) (err error) {
	switch {
	case cursor != "":
		out.resume(cursor)
	case h.cfg.Replay:
		out.comment("replay")
	default:
		if cursor, err = h.feed.Head(ctx, channel); err != nil {
			return err
		}
		out.position(cursor)
	}
	if out.err != nil {
		return nil
	}
	keepAlive := time.NewTicker(h.cfg.KeepAlive)
	defer keepAlive.Stop()
	return h.feed.follow(ctx, channel, cursor, keepAlive.C, func(steps []*step) bool {
		if len(steps) == 0 {
			return out.comment("keep-alive")
		}
		return out.events(steps)
	})
}
