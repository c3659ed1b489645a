// Package keys declares every family of keys and channels that the module uses,
// and builds their names. Each pattern's families are in a file of its name.
package keys

//go:generate go test . -run TestKeysPageIsCurrent -update

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Role decides what an outage and a loss of data mean for a family.
type Role string

// The roles.
const (
	Cache     Role = "cache"
	Derived   Role = "derived"
	Transient Role = "transient"
	State     Role = "state"
)

// Type is what Redis's TYPE command says of a key, or Channel.
type Type string

// The types.
const (
	String    Type = "string"
	Hash      Type = "hash"
	List      Type = "list"
	Set       Type = "set"
	SortedSet Type = "zset"
	Stream    Type = "stream"
	Channel   Type = "channel"
	// Any is for keys that a user's script writes, which decides their type and their TTL.
	Any Type = "any"
)

// Family describes the keys that have one layout and purpose.
type Family struct {
	Pattern string // the package, which is the first segment after the prefix
	// Layout is the rest of the name. It opens with the hash tag, and <words> in
	// angle brackets stand for users' text: "{<board>}:scores".
	Layout   string
	Type     Type
	Role     Role
	Holds    string // what is stored, and in which format
	Expiry   string // when it expires; empty if it has no TTL
	Bound    string // what limits its size
	Recovery string // what happens if it is lost

	// MayPersist says that only some of the keys have the Expiry.
	MayPersist bool

	fields []field
	tail   string // the text after the last field
}

// field is a place for users' text, with the fixed text before it.
type field struct {
	before string
	// keepColon is set where a colon cannot be mistaken for a separator: in the
	// field that ends the hash tag.
	keepColon bool
}

var (
	families    []*Family
	placeholder = regexp.MustCompile(`<[^>]+>`)
)

// declare adds a family to the table.
func declare(f Family) *Family {
	literals := placeholder.Split(f.Layout, -1)
	for i, after := range literals[1:] {
		f.fields = append(f.fields, field{before: literals[i], keepColon: strings.HasPrefix(after, "}")})
	}
	f.tail = literals[len(literals)-1]
	families = append(families, &f)
	return &f
}

// All returns every family, by pattern and then in order of declaration.
func All() []*Family {
	return slices.SortedStableFunc(slices.Values(families), func(a, b *Family) int {
		return cmp.Compare(a.Pattern, b.Pattern)
	})
}

// Lookup returns the family of a key under any prefix, or nil.
func Lookup(key string) *Family {
	head, _, _ := strings.Cut(key, ":{")
	pattern := head[strings.LastIndexByte(head, ':')+1:]
	for i, matcher := range matchers() {
		if families[i].Pattern == pattern && families[i].Type != Channel && matcher.MatchString(key) {
			return families[i]
		}
	}
	return nil
}

var matchers = sync.OnceValue(func() []*regexp.Regexp {
	all := make([]*regexp.Regexp, len(families))
	for i, f := range families {
		var expr strings.Builder
		expr.WriteString(`^([^:{}]+:)*` + regexp.QuoteMeta(f.Pattern+":"))
		for _, field := range f.fields {
			expr.WriteString(regexp.QuoteMeta(field.before))
			if field.keepColon {
				expr.WriteString(`[^{}]*`)
			} else {
				expr.WriteString(`[^:{}]*`)
			}
		}
		all[i] = regexp.MustCompile(expr.String() + regexp.QuoteMeta(f.tail) + "$")
	}
	return all
})
