package httplimit

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/redrally/redrally/internal/kit/errs"
)

const (
	// digestBytes is enough of a SHA-256 that no two keys will ever share one.
	digestBytes = 16
	// maxUserBytes is the longest user ID that is kept readable.
	maxUserBytes = 256
)

// Key finds out whose a request is. The zero Key goes by the client's address.
// Each kind has its own prefix, so that none can pose as another.
type Key struct {
	find func(r *http.Request) string
	err  error
}

// ByAPIKey counts requests by the secret in a header, such as X-API-Key. The
// limiter sees only "key:" and a hash of it. The scheme in an Authorization header
// is left out.
//
// Each invented secret has a quota of its own. So check the secret before this
// middleware runs, and limit by address before that.
func ByAPIKey(header string) Key {
	if !isHeaderName(header) {
		return Key{err: errs.Invalidf("%q is not the name of a header", header)}
	}
	header = http.CanonicalHeaderKey(header)
	return Key{find: func(r *http.Request) string {
		secret := r.Header.Get(header)
		if _, credentials, ok := strings.Cut(secret, " "); ok && header == "Authorization" {
			secret = credentials
		}
		if secret = strings.TrimSpace(secret); secret == "" {
			return ""
		}
		return "key:" + digest(secret)
	}}
}

// ByUser counts requests by the ID that user returns, which is empty for an
// anonymous request. The limiter sees "user:" and the ID, or "user#" and a hash of
// one that is over 256 bytes long.
func ByUser(user func(r *http.Request) string) Key {
	if user == nil {
		return Key{err: errs.Invalidf("the function given to ByUser is nil")}
	}
	return Key{find: func(r *http.Request) string {
		switch id := user(r); {
		case id == "":
			return ""
		case len(id) > maxUserBytes:
			return "user#" + digest(id)
		default:
			return "user:" + id
		}
	}}
}

// of returns the request's key, or "" if it has none.
func (k Key) of(r *http.Request) string {
	if k.find == nil {
		return ""
	}
	return k.find(r)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:digestBytes])
}

// isHeaderName reports whether name is a token of RFC 9110.
func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
