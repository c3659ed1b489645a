package wire

import (
	"crypto/sha1" //nolint:gosec // Redis names scripts by SHA-1
	"encoding/hex"
)

// Script is a complete Lua program.
type Script struct {
	Source string // opens with a comment that holds its name
	SHA    string
}

// NewScript puts a line with the name before source.
func NewScript(name, source string) *Script {
	source = "-- " + name + "\n" + source
	sum := sha1.Sum([]byte(source)) //nolint:gosec // as above
	return &Script{Source: source, SHA: hex.EncodeToString(sum[:])}
}
