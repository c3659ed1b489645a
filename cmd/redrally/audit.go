package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redrally/redrally/ops/keyspace"
)

func (s *session) auditor(ctx context.Context) (*keyspace.Auditor, error) {
	families, err := readFamilies(s.families)
	if err != nil {
		return nil, usagef("-families: %w", err)
	}
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return keyspace.New(client, keyspace.Config{
		Families: families, Rate: s.rate, BigKey: s.big,
		OnProgress: func(p keyspace.Progress) { s.progress(p.Examined, p.Total) },
	})
}

type checkup struct {
	keyspace.Checkup
	acceptance
}

func (s *session) doctor(ctx context.Context, _ []string) (result, error) {
	auditor, err := s.auditor(ctx)
	if err != nil {
		return nil, err
	}
	found, err := auditor.Check(ctx)
	if err != nil {
		return nil, err
	}
	out := checkup{found, s.acceptanceOf(found.Findings)}
	var missing error
	if !slices.ContainsFunc(found.Servers, func(server keyspace.Server) bool { return len(server.Roles) > 0 }) {
		missing = s.nothingFound("key of a known family")
	}
	return out, cmp.Or(missing, out.verdict())
}

func (c checkup) print(p *page) {
	p.row("PRIMARY", "VERSION", "MEMORY", "LIMIT", "POLICY", "AOF", "REPLICAS", "HOLDS")
	for _, server := range c.Servers {
		limit, roles := none, make([]string, len(server.Roles))
		if server.MaxMemory > 0 {
			limit = size(server.MaxMemory)
		}
		for i, role := range server.Roles {
			roles[i] = string(role)
		}
		p.row(optional(server.Addr), server.Product+" "+server.Version, size(server.UsedMemory), limit,
			optional(server.Policy), yesNo(server.AOF), number(server.Replicas), optional(strings.Join(roles, ",")))
	}
	c.printFindings(p, c.Findings)
}

type report struct {
	keyspace.Report
	acceptance
}

func (s *session) keys(ctx context.Context, _ []string) (result, error) {
	auditor, err := s.auditor(ctx)
	if err != nil {
		return nil, err
	}
	found, err := auditor.Scan(ctx)
	if err != nil {
		return nil, err
	}
	out := report{found, s.acceptanceOf(found.Findings)}
	var missing error
	if found.Keys == 0 {
		missing = s.nothingFound("key")
	}
	return out, cmp.Or(missing, out.verdict())
}

func (r report) print(p *page) {
	p.row("FAMILY", "ROLE", "KEYS", "MEMORY")
	for _, usage := range r.Families {
		p.row(cmp.Or(usage.Family, "(no family)"), optional(string(usage.Role)), number(usage.Keys), size(usage.Bytes))
	}
	p.row("(total)", none, number(r.Keys), size(r.Bytes))
	r.printFindings(p, r.Findings)
}
