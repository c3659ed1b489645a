// Package httpidem makes POST and PATCH requests safe to repeat, by the Idempotency-Key
// header of the IETF's draft-ietf-httpapi-idempotency-key-header.
//
// The first request with a key runs the handler. A repeat gets the same status, headers
// and body, without Set-Cookie and with "Idempotent-Replayed: true". A request that is
// refused gets an application/problem+json body:
//
//	400  the key is missing or malformed
//	401  Config.Scope does not know the caller
//	409  the first request is still running
//	410  the first response was too large to keep
//	413  the body is over Config.MaxRequestSize
//	422  the key was used with another method, URL or body
//	500  the handler panicked
//	503  Redis is unavailable, or the process is overloaded
//
// A response of 408, 429 or 5xx is sent and not kept, so a repeat runs the handler again,
// as it does after a panic. Package [idempotency] says what crashes and failovers do.
package httpidem

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

// Guard runs a handler once for each key. It is safe for concurrent use.
type Guard struct {
	cfg      Config
	store    *idempotency.Store[string]
	reporter *pattern.Reporter
}

// New returns a Guard. It does no I/O.
func New(c *redrally.Client, cfg Config) (*Guard, error) {
	handle, err := pattern.Open(c, "idempotency", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, handle.Wrap(err)
	}
	store, err := idempotency.New[string](c, cfg.store())
	if err != nil {
		return nil, err
	}
	return &Guard{cfg: cfg, store: store, reporter: handle.Reporter}, nil
}

// Middleware returns a handler that guards the POST and PATCH requests for next, and passes
// on all others. Put it inside authentication, which must also judge a repeat, and inside
// compression.
//
// A guarded handler's context does not end when the client leaves. Its response is held
// back until it has been stored, so the handler cannot stream or take over the connection.
func (g *Guard) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		guarded := r.Method == http.MethodPost || r.Method == http.MethodPatch
		if !guarded || g.cfg.Optional && len(r.Header.Values(keyHeader)) == 0 {
			next.ServeHTTP(w, r)
		} else if err := g.serve(w, r, next); err != nil {
			g.refuse(w, err)
		}
	})
}

// errNotKept is how a response that invites a repeat is kept out of the store.
var errNotKept = errors.New("the response invites a repeat")

// serve has written nothing if it returns an error.
func (g *Guard) serve(w http.ResponseWriter, r *http.Request, next http.Handler) error {
	request, body, err := g.identify(w, r)
	if err != nil {
		return err
	}

	var first *recorder // nil unless the handler runs
	var recorded string
	// Do must not return before the handler has, which may be writing to w.
	answer, err := g.store.Do(context.WithoutCancel(r.Context()), request, func(ctx context.Context) (string, error) {
		first = newRecorder(w, g.cfg.MaxResponseSize)
		next.ServeHTTP(first, withBody(ctx, r, body))
		if first.WriteHeader(http.StatusOK); invitesRepeat(first.status) {
			return "", errNotKept
		}
		recorded = first.response().encode(g.cfg.MaxResponseSize + maxHeaderSize)
		return recorded, nil
	})

	if failure, panicked := errors.AsType[*errs.PanicError](err); panicked {
		if failure.Value == http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			panic(http.ErrAbortHandler)
		}
		if first.sent { // only a broken connection can still tell the client
			g.logFailure(err)
			panic(http.ErrAbortHandler)
		}
		return err
	}
	if first != nil && (first.sent || answer == recorded) { // otherwise another request took over
		first.finish()
		return nil
	}
	if err != nil {
		return err
	}
	return replay(w, answer)
}

func invitesRepeat(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// identify reads the key and the whole body, and asks whose they are.
func (g *Guard) identify(w http.ResponseWriter, r *http.Request) (request idempotency.Request, body []byte, err error) {
	if request.Key, err = parseKey(r.Header.Values(keyHeader)); err != nil {
		return request, nil, err
	}
	if body, err = g.readBody(w, r); err != nil {
		return request, nil, err
	}
	if request.Scope, err = g.scope(withBody(r.Context(), r, body)); err != nil {
		return request, nil, err
	}

	target := r.RequestURI // unlike URL, it keeps what http.StripPrefix removes
	if target == "" {
		target = r.URL.RequestURI()
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%s %d:%s", r.Method, len(target), target)
	digest.Write(body)
	request.Fingerprint = digest.Sum(nil)
	return request, body, nil
}

func (g *Guard) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(g.cfg.MaxRequestSize)))
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, problemf(http.StatusRequestEntityTooLarge, "The body is longer than %d bytes.", over.Limit)
	}
	if err != nil {
		return nil, problemf(http.StatusBadRequest, "The body did not arrive whole.")
	}
	return body, nil
}

func (g *Guard) scope(r *http.Request) (scope string, _ error) {
	err := run.Call(func() (err error) {
		scope, err = g.cfg.Scope(r)
		return err
	})
	switch {
	case run.IsPanic(err), errs.IsOutage(err):
		return "", fmt.Errorf("Config.Scope: %w", err)
	case err != nil, scope == "":
		return "", problemf(http.StatusUnauthorized, "The request does not show whose it is.")
	}
	return scope, nil
}

// withBody returns a copy of r whose body can be read from its start.
func withBody(ctx context.Context, r *http.Request, body []byte) *http.Request {
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r
}
