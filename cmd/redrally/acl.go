package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redrally/redrally/ops/keyspace"
)

type grant struct {
	User  string   `json:"user"`
	Rules []string `json:"rules"`
	Line  string   `json:"line"` // the whole command, for redis-cli
}

func (s *session) acl(_ context.Context, operands []string) (result, error) {
	g := grant{User: s.user}
	if g.User == "" || strings.ContainsAny(g.User, " \t\n\v\f\r\x00") {
		return nil, usagef("-user must be one word")
	}
	var err error
	g.Rules, err = keyspace.ACL(keyspace.ACLConfig{
		Patterns: operands, Prefix: s.prefix, Tenant: s.tenant,
		AllTenants: s.allTenants, WaitReplicas: s.waitReplicas, ClientTracking: s.clientTracking, StreamKeys: s.streamKeys,
	})
	if err != nil {
		return nil, err
	}
	if s.rules && !s.json {
		return accessStringOf(g.Rules)
	}
	g.Line = "ACL SETUSER " + cliWord(g.User)
	for _, rule := range g.Rules {
		g.Line += " " + cliWord(rule)
	}
	return g, nil
}

func (g grant) print(p *page) { p.line(g.Line) }

// accessString is a user's rules as a provider's console or an ACL file takes them.
type accessString string

func accessStringOf(rules []string) (result, error) {
	// These two only undo earlier rules, of which such a string has none.
	rules = slices.DeleteFunc(rules, func(rule string) bool { return rule == "resetkeys" || rule == "clearselectors" })
	text := strings.Join(rules, " ")
	if escape(text) != text {
		return nil, usagef("-rules cannot show a name with invisible characters; leave it out, or add -json")
	}
	return accessString(text), nil
}

func (a accessString) print(p *page) { p.line(string(a)) }

// cliWord quotes a word, if need be, so that redis-cli reads back the very same bytes.
func cliWord(word string) string {
	var quoted strings.Builder
	for _, b := range []byte(word) {
		if b <= ' ' || b > '~' || strings.IndexByte(`"'\`, b) >= 0 {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(word) {
		return word
	}
	return `"` + quoted.String() + `"`
}
