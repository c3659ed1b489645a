package keys

import (
	"crypto/rand"
	"encoding/base64"
)

// TokenLen is the length of every token.
const TokenLen = 22

// NewToken returns 128 unguessable bits as URL-safe text, to name an owner or a request.
func NewToken() string {
	var raw [16]byte
	_, _ = rand.Read(raw[:]) // documented never to fail
	var text [TokenLen]byte
	base64.RawURLEncoding.Encode(text[:], raw[:])
	return string(text[:])
}
