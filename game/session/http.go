package session

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// contextKey keeps apart the sessions of several stores in one request.
type contextKey[T any] struct{ store *Store[T] }

// admission is what the middleware leaves in a request's context.
type admission[T any] struct {
	session Session[T]
	token   string
}

// maxCookies bounds the checks that one request can cause.
const maxCookies = 8

// Middleware lets a request through to next only if its token opens a session, which
// next reads with [Store.FromContext]. Otherwise it answers:
//
//   - 401 if the token is missing or opens nothing;
//   - 503 if Redis could not be asked, as in an outage or an overload, and the client should keep its token;
//   - 500 if the session's data does not decode into T.
//
// A browser can hold several cookies of one name, for different paths or domains. The first
// that opens a session counts. The response gets a Vary header, which next should add to,
// not replace.
//
// With [Config.Cookie] set, guard against cross-site requests too, for instance
// with [http.CrossOriginProtection].
func (s *Store[T]) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		if s.config.Cookie != "" {
			w.Header().Add("Vary", "Cookie")
		}
		w.Header().Add("Vary", "Authorization")
		admitted, err := s.checkAny(ctx, s.tokens(r))
		if err != nil {
			s.refuse(ctx, w, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, contextKey[T]{s}, admitted)))
	})
}

// checkAny stops at the first token that is not known to open nothing.
func (s *Store[T]) checkAny(ctx context.Context, tokens []string) (a admission[T], err error) {
	for _, a.token = range tokens {
		if a.session, err = s.Check(ctx, a.token); !errors.Is(err, ErrNotFound) {
			break
		}
	}
	return a, err
}

func (s *Store[T]) refuse(ctx context.Context, w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, ErrNotFound):
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	case errors.Is(err, errs.ErrUnreadable):
		status = http.StatusInternalServerError
	default:
		w.Header().Set("Retry-After", "1")
	}
	// An outage would log a line for every request; the Observer counts those.
	if status != http.StatusUnauthorized && !errs.IsOutage(err) && ctx.Err() == nil {
		s.handle.Logger().ErrorContext(ctx, "redrally: a session could not be checked", "error", err)
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(status), status)
}

// FromContext returns the session that this store's [Store.Middleware] checked, as it
// was when the request began.
func (s *Store[T]) FromContext(ctx context.Context) (Session[T], bool) {
	admitted, ok := ctx.Value(contextKey[T]{s}).(admission[T])
	return admitted.session, ok
}

// Token returns a request's bearer token or, if it has none, the value of
// [Config.Cookie]. It checks nothing, and is empty if there is neither. Of several cookies
// it returns the one that [Store.Middleware] accepted, or else the first that could be a token.
func (s *Store[T]) Token(r *http.Request) string {
	tokens := s.tokens(r)
	if admitted, ok := r.Context().Value(contextKey[T]{s}).(admission[T]); ok && slices.Contains(tokens, admitted.token) {
		return admitted.token
	}
	return tokens[0]
}

// tokens returns what a request offers as its token: at least one text, which may be empty.
func (s *Store[T]) tokens(r *http.Request) []string {
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return []string{strings.TrimSpace(text)}
	}
	cookies := r.CookiesNamed(s.config.Cookie)
	if len(cookies) == 0 {
		return []string{""}
	}
	var tokens []string
	for _, cookie := range cookies {
		if _, ok := parseCredential(cookie.Value); ok && len(tokens) < maxCookies {
			tokens = append(tokens, cookie.Value)
		}
	}
	if len(tokens) == 0 {
		return []string{cookies[0].Value}
	}
	return tokens
}

// SetCookie gives a browser the token, in a cookie that is Secure, HttpOnly and
// SameSite=Lax and that lasts until the session's ExpiresAt. It fails if
// [Config.Cookie] is not set or the grant has no token.
func (s *Store[T]) SetCookie(w http.ResponseWriter, grant Grant[T]) error {
	if _, ok := parseCredential(grant.Token); !ok {
		return s.handle.Wrap(errs.Invalidf("Grant.Token is not a token"))
	}
	// A grant's LastSeen is when it was made, so no local clock is involved.
	return s.writeCookie(w, grant.Token, max(1, int(grant.ExpiresAt.Sub(grant.LastSeen)/time.Second)))
}

// ClearCookie makes a browser forget the token. It does not end the session: call
// [Store.Logout] first. It fails if [Config.Cookie] is not set.
func (s *Store[T]) ClearCookie(w http.ResponseWriter) error { return s.writeCookie(w, "", -1) }

func (s *Store[T]) writeCookie(w http.ResponseWriter, value string, maxAge int) error {
	if s.config.Cookie == "" {
		return s.handle.Wrap(errs.Invalidf("Config.Cookie is not set"))
	}
	w.Header().Set("Cache-Control", "no-store")
	http.SetCookie(w, &http.Cookie{
		Name: s.config.Cookie, Value: value, Path: "/", MaxAge: maxAge,
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	return nil
}
