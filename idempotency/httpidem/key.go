package httpidem

import (
	"net/http"
	"regexp"
	"strings"
)

const (
	keyHeader = "Idempotency-Key"
	maxKeyLen = 255
)

var (
	// quotedKey is a Structured Field's String (RFC 8941), and any parameters, which mean nothing here.
	quotedKey = regexp.MustCompile(`^"((?:[^"\\]|\\["\\])*)"(?:;[^,]*)?$`)
	unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// parseKey takes the header's values. The draft wants a key in quotes, and most clients
// send it bare; both forms name the same key.
func parseKey(values []string) (string, error) {
	refuse := func(fault string, args ...any) (string, error) {
		return "", problemf(http.StatusBadRequest, "The "+keyHeader+" header "+fault+".", args...)
	}
	switch len(values) {
	case 0:
		return refuse("is missing. Send a random key, such as a UUID, and the same one with each repeat")
	case 1:
	default:
		return refuse("is given %d times", len(values))
	}

	key := strings.Trim(values[0], " \t")
	switch {
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return refuse("has a character that is not printable ASCII")
	case strings.HasPrefix(key, `"`):
		match := quotedKey.FindStringSubmatch(key)
		if match == nil {
			return refuse("begins with a quote, but is not one quoted string")
		}
		key = unescaper.Replace(match[1])
	case strings.ContainsAny(key, `,"`): // a proxy joins two headers with a comma
		return refuse("has a comma or a quote, which only a quoted key may")
	}
	switch {
	case key == "":
		return refuse("is empty")
	case len(key) > maxKeyLen:
		return refuse("has a key of %d bytes; the limit is %d", len(key), maxKeyLen)
	}
	return key, nil
}
