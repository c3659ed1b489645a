package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/redrally/redrally/ops/keyspace"
)

// acceptance sorts the codes of the findings by what they mean for the exit code.
type acceptance struct {
	Accepted []string `json:"accepted,omitempty"` // those that -accept names
	failing  []string
}

func (s *session) acceptanceOf(findings []keyspace.Finding) (a acceptance) {
	named := strings.FieldsFunc(strings.ToLower(s.accept.String()), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, f := range findings {
		switch {
		case slices.Contains(a.Accepted, f.Code), slices.Contains(a.failing, f.Code):
		case slices.Contains(named, f.Code):
			a.Accepted = append(a.Accepted, f.Code)
		case s.strict || f.Severity == keyspace.SeverityError:
			a.failing = append(a.failing, f.Code)
		}
	}
	for _, code := range named {
		if !slices.Contains(a.Accepted, code) {
			s.note(fmt.Sprintf("-accept %q matches no finding", code))
		}
	}
	return a
}

func (a acceptance) verdict() error {
	if len(a.failing) > 0 {
		return errFindings
	}
	return nil
}

func (a acceptance) printFindings(p *page, findings []keyspace.Finding) {
	if len(findings) == 0 {
		p.gap()
		p.line("No findings.")
	}
	for _, f := range findings {
		accepted := slices.Contains(a.Accepted, f.Code)
		label := strings.ToUpper(string(f.Severity))
		if accepted {
			label = "ACCEPTED"
		}
		p.gap()
		p.linef("%s %s %s", label, f.Code, cmp.Or(f.Server, f.Family))
		if p.line("  " + inFlags.Replace(f.Problem)); accepted {
			continue
		}
		p.line("  To do: " + f.Advice)
		for _, key := range f.Keys {
			p.row("", "", stored(key.Name), optional(key.Type), size(key.Bytes))
		}
		if more := f.Count - int64(len(f.Keys)); more > 0 {
			p.linef("    and %d more", more)
		}
	}
	if len(a.failing) > 0 {
		p.gap()
		p.line("Mend these, or name those whose risk you take: -accept " + strings.Join(a.failing, ","))
	}
}
