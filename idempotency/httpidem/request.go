package httpidem

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// errBodyTaken refuses a request that could not be told from one with another body.
var errBodyTaken = errors.New("middleware outside the Guard has read the body, and has not put it back")

// identify reads the key and the whole body, and asks whose they are.
func (g *Guard) identify(w http.ResponseWriter, r *http.Request) (request idempotency.Request, body []byte, err error) {
	if request.Key, err = parseKey(r.Header.Values(keyHeader)); err != nil {
		return request, nil, err
	}
	if body, err = g.readBody(w, r); err != nil {
		return request, nil, err
	}
	inner, cleanUp := withBody(r.Context(), r, body)
	defer cleanUp()
	if request.Scope, err = g.scope(inner); err != nil {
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
	limit := int64(g.cfg.MaxRequestSize)
	if r.ContentLength > limit {
		return nil, bodyTooLarge(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, bodyTooLarge(over.Limit)
	}
	if err != nil {
		return nil, problemf(http.StatusBadRequest, "The body did not arrive whole.")
	}
	declared := r.ContentLength > 0 && r.Header.Get("Content-Encoding") == "" // an empty body is not empty when packed
	if len(body) == 0 && (declared || len(r.PostForm) > 0) {
		return nil, errBodyTaken
	}
	return body, nil
}

func bodyTooLarge(limit int64) error {
	return problemf(http.StatusRequestEntityTooLarge, "The body is longer than %d bytes.", limit)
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

// withBody returns a copy of r whose body can be read from its start. cleanUp removes the
// temporary files of a form that was parsed from the copy, which net/http does not see.
func withBody(ctx context.Context, r *http.Request, body []byte) (inner *http.Request, cleanUp func()) {
	inner = r.WithContext(ctx)
	inner.Body = io.NopCloser(bytes.NewReader(body))
	return inner, func() {
		if form := inner.MultipartForm; form != nil && form != r.MultipartForm {
			_ = form.RemoveAll() // as net/http ignores it
		}
	}
}
