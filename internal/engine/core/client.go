package core

import (
	"cmp"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

// MaxName is the limit in bytes on a prefix, a tenant and a pattern's name.
const MaxName = 256

// Client is one view of an Engine. The root package declares its Client as this
// type, which hides these methods from users; O is that package's Observer, which
// cannot be named here without an import cycle.
type Client[O any] struct {
	engine   *Engine
	observer O
	space    keys.Space
	tenant   string
	view     bool
	err      error // why the view cannot be used
}

// NewClient returns the client that owns engine.
func NewClient[O any](engine *Engine, prefix string, observer O) *Client[O] {
	c := &Client[O]{engine: engine, observer: observer}
	if prefix != "" {
		c.space = c.space.Sub(prefix)
	}
	return c
}

// View returns a client for one tenant. It reports a bad name through Err.
func (c *Client[O]) View(tenant string) *Client[O] {
	if c == nil {
		return nil
	}
	view := *c
	view.view = true
	view.err = cmp.Or(c.err, errs.CheckText("the tenant given to WithPrefix", tenant, MaxName))
	view.space = c.space.Sub(tenant)
	view.tenant = tenant
	if c.tenant != "" {
		view.tenant = c.tenant + ":" + tenant
	}
	return &view
}

// Err tells why no pattern can be built on c, which may be nil.
func (c *Client[O]) Err() error {
	if c == nil || c.engine == nil {
		return errs.Invalidf("the Client is nil or was not made by a driver")
	}
	return c.err
}

// Close closes the engine, unless c is a view.
func (c *Client[O]) Close() error {
	if c == nil || c.engine == nil || c.view {
		return nil
	}
	return c.engine.Close()
}

// Engine returns what c shares with its views.
func (c *Client[O]) Engine() *Engine { return c.engine }

// Observer returns the configured observer.
func (c *Client[O]) Observer() O { return c.observer }

// Space returns the namespace of c's keys.
func (c *Client[O]) Space() keys.Space { return c.space }

// Tenant returns the names of the nested views, joined by colons.
func (c *Client[O]) Tenant() string { return c.tenant }
