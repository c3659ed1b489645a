package httpidem

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/kit/errs"
)

// problemError is a refusal in words for the client, in the form of RFC 9457.
type problemError struct {
	Type   string `json:"type,omitempty"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p problemError) Error() string { return p.Detail }

func problemf(status int, format string, args ...any) problemError {
	return problemError{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// explain says what a client is told of err, which is nothing of the server's insides.
func explain(err error) problemError {
	if problem, ok := errors.AsType[problemError](err); ok {
		return problem
	}
	switch {
	case errors.Is(err, idempotency.ErrInFlight):
		return problemf(http.StatusConflict, "A request with this %s is in progress. Repeat it later.", keyHeader)
	case errors.Is(err, idempotency.ErrMismatch):
		return problemf(http.StatusUnprocessableEntity, "This %s was used with another method, URL or body.", keyHeader)
	case errs.IsOutage(err):
		return problemf(http.StatusServiceUnavailable, "The request was not processed. Repeat it later, with the same %s.", keyHeader)
	default:
		return problemf(http.StatusInternalServerError, "The request failed.")
	}
}

func (g *Guard) refuse(w http.ResponseWriter, err error) {
	problem, header := explain(err), w.Header()
	problem.Type = g.cfg.DocsURL
	switch problem.Status {
	case http.StatusConflict, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		header.Add("WWW-Authenticate", "Bearer")
	case http.StatusInternalServerError:
		g.logFailure(err)
	}
	header.Set("Content-Type", "application/problem+json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // it fails only if the client has gone
}

func (g *Guard) logFailure(err error) {
	g.reporter.Logger().Error("redrally: a guarded request failed", "error", err)
}
