package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/leaderboard"
)

// refusalError is an error that the client caused, in words meant for the client.
type refusalError struct {
	status  int
	message string
}

func (e refusalError) Error() string { return e.message }

func refuse(status int, message string) error { return refusalError{status: status, message: message} }

func overLimit(status int, what string, limit int) error {
	return refuse(status, fmt.Sprintf("%s is longer than %d bytes", what, limit))
}

// endpoint is a handler that returns its failure instead of writing it.
type endpoint func(w http.ResponseWriter, r *http.Request) error

// failureLog keeps an outage from writing a line for every request.
var failureLog = rate.Sometimes{Interval: time.Second}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := e(w, r)
	if err == nil {
		return
	}
	status, message := explain(err)
	if status >= http.StatusInternalServerError && r.Context().Err() == nil {
		failureLog.Do(func() { slog.Error("a request failed", "route", r.Pattern, "error", err) })
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, message)
}

// explain says what a client is told of err, which is nothing of the service's insides.
func explain(err error) (status int, message string) {
	if refusal, ok := errors.AsType[refusalError](err); ok {
		return refusal.status, refusal.message
	}
	switch {
	case errors.Is(err, errBoardExists):
		return http.StatusConflict, errBoardExists.Error()
	case errors.Is(err, errNoBoard):
		return http.StatusNotFound, errNoBoard.Error()
	case errors.Is(err, leaderboard.ErrNotFound):
		return http.StatusNotFound, leaderboard.ErrNotFound.Error()
	case errors.Is(err, redrally.ErrOverloaded): // it matches ErrUnavailable too, so it comes first
		return http.StatusServiceUnavailable, "the service is overloaded"
	case errors.Is(err, redrally.ErrUnavailable):
		return http.StatusGatewayTimeout, "Redis is unavailable"
	default:
		return http.StatusInternalServerError, "internal error"
	}
}

func writeJSON[T string | standing | []row](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
