package wire

import (
	"crypto/sha1" //nolint:gosec // Redis names scripts by SHA-1
	"encoding/hex"
)

// Script is a complete Lua program.
type Script struct {
	Source string // opens with a comment that holds its name
	SHA    string
	// ReadOnly has the server refuse each write that the script attempts.
	ReadOnly bool
}

// NewScript puts a line with the name before source.
func NewScript(name, source string) *Script {
	source = "-- " + name + "\n" + source
	sum := sha1.Sum([]byte(source)) //nolint:gosec // as above
	return &Script{Source: source, SHA: hex.EncodeToString(sum[:])}
}

// Command returns the first two words of a call, which gives the source if load is set.
func (s *Script) Command(load bool) (name, body string) {
	switch {
	case load && s.ReadOnly:
		return "EVAL_RO", s.Source
	case load:
		return "EVAL", s.Source
	case s.ReadOnly:
		return "EVALSHA_RO", s.SHA
	default:
		return "EVALSHA", s.SHA
	}
}
