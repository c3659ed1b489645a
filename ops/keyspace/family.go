package keyspace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

const (
	maxFamilies = 1000
	maxText     = 1024
)

// Role says what the loss of a key means, and so which server settings suit it.
type Role string

// The roles.
const (
	RoleCache     Role = "cache"     // it is loaded again when it is next needed
	RoleTransient Role = "transient" // it starts afresh
	RoleDerived   Role = "derived"   // it must be rebuilt from a database
	RoleState     Role = "state"     // there is no other copy
)

var roles = []Role{RoleCache, RoleTransient, RoleDerived, RoleState}

// Family declares keys of the application's own that have one purpose.
type Family struct {
	// Match is what follows the client's prefix in the keys' names, with * for any
	// text: "profile:*", or "*:profile:*" under any tenant. It is required.
	Match string `json:"match"`

	// Name stands for the family in reports. Default: Match.
	Name string `json:"name"`

	// Type is what Redis's TYPE must say of the keys, such as "hash". Default: anything.
	Type string `json:"type"`

	// Role says what their loss means. Default: RoleState.
	Role Role `json:"role"`

	// Expires says that each must have a TTL. Without it they may have one or not.
	Expires bool `json:"expires"`
}

// family is one of the library's families or of the application's.
type family struct {
	Family
	pattern   string         // empty for the application's
	permanent bool           // it must have no TTL
	matcher   *regexp.Regexp // nil for the library's
}

// catalog finds the family of a key.
type catalog struct {
	prefix  string
	library map[*keys.Family]*family
	own     []*family

	mu     sync.Mutex
	spaces map[string]*family // of package script, by name, as they are met
}

func newCatalog(prefix string, declared []Family) (*catalog, error) {
	if len(declared) > maxFamilies {
		return nil, errs.Invalidf("Config.Families has %d families; the limit is %d", len(declared), maxFamilies)
	}
	c := &catalog{prefix: prefix, library: map[*keys.Family]*family{}, spaces: map[string]*family{}}
	for _, f := range keys.All() {
		known := &family{Family: Family{Name: f.Pattern + ":" + f.Layout, Role: Role(f.Role)}, pattern: f.Pattern}
		if f.Type != keys.Any {
			known.Type, known.Expires, known.permanent = string(f.Type), f.Expiry != "" && !f.MayPersist, f.Expiry == ""
		}
		c.library[f] = known
	}
	for i, f := range declared {
		if err := c.declare(f); err != nil {
			return nil, fmt.Errorf("Config.Families[%d]: %w", i, err)
		}
	}
	return c, nil
}

func (c *catalog) declare(f Family) error {
	f.Name, f.Role = cmp.Or(f.Name, f.Match), cmp.Or(f.Role, RoleState)
	if err := cmp.Or(errs.CheckText("Match", f.Match, maxText), errs.CheckText("Name", f.Name, maxText)); err != nil {
		return err
	}
	matcher, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(f.Match), `\*`, `.*`) + `$`)
	switch {
	case err != nil:
		return errs.Invalidf("Match %q is not UTF-8", f.Match)
	case !slices.Contains(roles, f.Role):
		return errs.Invalidf("Role is %q; it must be one of %q", f.Role, roles)
	case slices.ContainsFunc(c.own, func(other *family) bool { return other.Name == f.Name }):
		return errs.Invalidf("another family has the Name %q", f.Name)
	}
	c.own = append(c.own, &family{Family: f, matcher: matcher})
	return nil
}

// find returns nil for a key of no family.
func (c *catalog) find(key string) *family {
	switch f := keys.Lookup(key); {
	case f == keys.ScriptData, f == keys.ScriptReceipt:
		return c.inSpace(c.library[f], key)
	case f != nil:
		return c.library[f]
	}
	rest := strings.TrimPrefix(key, c.prefix)
	for _, f := range c.own {
		if f.matcher.MatchString(rest) {
			return f
		}
	}
	return nil
}

// inSpace returns the part of one of package script's families that has key's Space, since each
// Space is a pattern of the application's own. Past maxFamilies of those it returns the whole.
func (c *catalog) inSpace(whole *family, key string) *family {
	_, tag, _ := strings.Cut(key, "{")
	space, _, _ := strings.Cut(tag, ":")
	name := strings.Replace(whole.Name, "<space>", space, 1)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spaces[name] == nil && len(c.spaces) < maxFamilies {
		part := *whole
		part.Name = name
		c.spaces[name] = &part
	}
	return cmp.Or(c.spaces[name], whole)
}
