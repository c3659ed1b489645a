package main

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/stream"
)

// deadlineHeader is when the page stops waiting for a press, on the clock of [view.At].
const deadlineHeader = "Press-Deadline"

var refusals = map[health]string{
	overloaded:   "The game is overloaded, so nothing was done. Try again in a moment.",
	redisDown:    "Redis is not answering, so nothing was done.",
	databaseDown: "The database is not answering, so nothing was done.",
}

// button acts at once or not at all, since a press that took effect much later would baffle the visitor.
func (b *backend) button(press task) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A read goes first, because a write to a frozen Redis would run when it thaws.
		state := b.checkHealth(r.Context())
		// A request can outlive its page's patience in the socket of a server that was paused.
		deadline, err := strconv.ParseInt(r.Header.Get(deadlineHeader), 10, 64)
		switch {
		case r.Context().Err() != nil, err == nil && time.Now().UnixMilli() > deadline:
			http.Error(w, "The press arrived too late, so nothing was done.", http.StatusConflict)
		case state != healthy:
			tryLater(w, refusals[state])
		default:
			answerPress(w, r, press(r.Context()))
		}
	})
}

func answerPress(w http.ResponseWriter, r *http.Request, err error) {
	switch why, refused := errors.AsType[notNowError](err); {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case refused:
		http.Error(w, string(why), http.StatusConflict)
	case errors.Is(err, stream.ErrFull):
		tryLater(w, "The stream is full. Try again when the worker has caught up.")
	case errors.Is(err, redrally.ErrOverloaded):
		tryLater(w, refusals[overloaded])
	case errors.Is(err, redrally.ErrUnavailable), errors.Is(err, redrally.ErrOutcomeUnknown):
		tryLater(w, "Redis stopped answering, so that may or may not have happened.")
	default:
		slog.Error("arena: a button failed", "path", r.URL.EscapedPath(), "error", err)
		http.Error(w, "That failed; the terminal says why.", http.StatusInternalServerError)
	}
}
