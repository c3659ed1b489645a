package session

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/redrally/redrally/internal/kit/keys"
)

// credential is a token: the owner, the session's ID and a secret, each of
// [keys.TokenLen] characters. The owner locates the player's hash, which is what lets a
// check take one round trip on a Cluster too. Only the secret is kept from Redis.
type credential string

const credentialLen = 3 * keys.TokenLen

func newCredential(owner, id string) credential { return credential(owner + id + keys.NewToken()) }

// parseCredential spares Redis from text that cannot be a token.
func parseCredential(text string) (credential, bool) {
	return credential(text), len(text) == credentialLen && urlSafe(text)
}

func (c credential) owner() string { return string(c[:keys.TokenLen]) }
func (c credential) id() string    { return string(c[keys.TokenLen : 2*keys.TokenLen]) }

// digest needs no salt or stretching, because the secret is 128 random bits.
func (c credential) digest() string { return hash(string(c), sha256.Size) }

// ownerOf gives every token one length and alphabet, whatever its player's ID.
func ownerOf(player string) string { return hash(player, 16) }

func hash(text string, size int) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:size])
}

func isSessionID(text string) bool { return len(text) == keys.TokenLen && urlSafe(text) }

func urlSafe(text string) bool {
	for _, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_':
		default:
			return false
		}
	}
	return true
}
