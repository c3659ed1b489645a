// Package pgurl reads pgx's URLs, and its connection strings of keywords and values.
package pgurl

import (
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redrally/redrally/internal/kit/serverurl"
)

var syntax = serverurl.Syntax[*pgxpool.Config]{ //nolint:gosec // the example has no real password
	Schemes: []string{"postgres://", "postgresql://"},
	Example: "postgres://user:password@host:5432/database",
	Read:    read,
}

// Parse is [serverurl.Syntax.Parse].
func Parse(source, text string) (*pgxpool.Config, error) { return syntax.Parse(source, text) }

func read(text string) (*pgxpool.Config, bool) {
	cfg, err := pgxpool.ParseConfig(text)
	if err != nil || text == "" || endsPasswordEarly(text) {
		return nil, false
	}
	// pgx takes a mistyped URL that has an = in it for a keyword and its value.
	for keyword := range cfg.ConnConfig.RuntimeParams {
		if strings.ContainsAny(keyword, ":/@") {
			return nil, false
		}
	}
	return cfg, true
}

// endsPasswordEarly reports whether a URL has an @ in its host or database. That is the rest
// of a password with a / or an @ in it, and would show in errors.
func endsPasswordEarly(text string) bool {
	_, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "@/"); end >= 0 {
		rest = rest[end+1:]
	}
	address, _, _ := strings.Cut(rest, "?")
	return strings.Contains(address, "@")
}
