package main

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/scan"
)

// keysOf scans for the keys of some families in the client's own namespace, and calls
// found once with the fields of each. Calls do not overlap. The families are of one
// pattern. For a single family, a name that is not empty picks the first field.
func (s *session) keysOf(
	ctx context.Context, client *redrally.Client, families []*keys.Family, name string, found func(fields []string) error,
) error {
	h, err := pattern.Open(client, "redrally", "list")
	if err != nil {
		return err
	}
	var first []string
	if name != "" {
		first = append(first, name)
	}
	match := h.Keys.Glob(families[0], first...)
	if len(families) > 1 {
		match = h.Keys.Prefix() + families[0].Pattern + ":{*"
	}
	walk := scan.Walk{
		Handle: h, Match: match, Rate: s.rate,
		Progress: func(p scan.Progress) { s.progress(p.Examined, p.Total) },
	}
	var mu sync.Mutex
	seen := map[string]bool{}
	return walk.All(ctx, func(_ context.Context, names []string) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range names {
			family := keys.Lookup(key)
			if seen[key] || !slices.Contains(families, family) {
				continue
			}
			seen[key] = true
			if fields := h.Keys.Fields(family, key); fields != nil {
				if err := found(fields); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// firstOf collects up to n items, and tells whether there are more.
func firstOf[T, Row any](items iter.Seq2[T, error], n int, row func(T) Row) (rows []Row, more bool, err error) {
	rows = []Row{}
	for item, err := range items {
		if err != nil || len(rows) == n {
			return rows, err == nil, err
		}
		rows = append(rows, row(item))
	}
	return rows, false, nil
}

func printMore(p *page, more bool) {
	if more {
		p.line("There are more; raise -n to see them.")
	}
}

// bytesOrEmpty and mapOrEmpty keep null out of the JSON.
func bytesOrEmpty(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func mapOrEmpty(fields map[string]string) map[string]string {
	if fields == nil {
		return map[string]string{}
	}
	return fields
}
