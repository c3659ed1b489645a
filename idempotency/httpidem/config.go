package httpidem

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/kit/errs"
)

const (
	defaultBodySize = 1 << 20
	maxBodySize     = 32 << 20
	// maxHeaderSize is the room for a response's headers, beyond Config.MaxResponseSize.
	maxHeaderSize = 64 << 10
)

// Config describes a Guard. Name and Scope are required.
type Config struct {
	// Name tells this Guard's keys from those of other Guards and Stores.
	Name string

	// Scope says whose request it is, such as the ID of the player who is logged in. Anyone
	// in a scope can get its stored responses, so it must not be the client's own word. It
	// appears in the names of keys, so it must not be a secret.
	//
	// An error or an empty scope gets 401, except that [redrally.ErrUnavailable] gets 503.
	Scope func(*http.Request) (string, error)

	// Optional lets a request without a key pass, unguarded. A malformed key still gets 400,
	// since its sender counts on it.
	Optional bool

	// DocsURL is the page that tells your clients how to use keys. Refusals link to it.
	DocsURL string

	// MaxRequestSize is the size in bytes of the largest body, which is read into memory
	// before the handler runs. The default is 1 MiB and the limit 32 MiB.
	MaxRequestSize int

	// MaxResponseSize is the size in bytes of the largest response body to keep. A larger
	// one is still sent, and its repeats get 410. The default is 1 MiB and the limit 32 MiB.
	MaxResponseSize int

	// TTL is how long a response is kept. The default is 24 hours.
	TTL time.Duration

	// Lease is how long repeats get 409 after the process that ran the handler has died.
	// The default is 10s.
	Lease time.Duration

	// RunTimeout ends the handler's context. If the handler then writes nothing, its client
	// gets 503 and a repeat runs it again. The default is one minute.
	RunTimeout time.Duration

	// WaitReplicas is [idempotency.Config.WaitReplicas].
	WaitReplicas int
}

func (c Config) withDefaults() Config {
	c.MaxRequestSize = cmp.Or(c.MaxRequestSize, defaultBodySize)
	c.MaxResponseSize = cmp.Or(c.MaxResponseSize, defaultBodySize)
	return c
}

func (c Config) validate() error {
	if c.Scope == nil {
		return errs.Invalidf("Config.Scope is nil; it must say whose request it is")
	}
	if _, err := url.Parse(c.DocsURL); err != nil {
		return errs.Invalidf("Config.DocsURL: %w", err)
	}
	return cmp.Or(
		errs.CheckRange("Config.MaxRequestSize", c.MaxRequestSize, 1, maxBodySize),
		errs.CheckRange("Config.MaxResponseSize", c.MaxResponseSize, 1, maxBodySize),
	)
}

func (c Config) store() idempotency.Config {
	return idempotency.Config{
		Name: c.Name, TTL: c.TTL, Lease: c.Lease, RunTimeout: c.RunTimeout, WaitReplicas: c.WaitReplicas,
		MaxAnswerSize: c.MaxResponseSize + maxHeaderSize,
	}
}
