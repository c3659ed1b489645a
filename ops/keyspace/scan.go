package keyspace

import (
	"cmp"
	"context"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/lua"
)

// Report is what [Auditor.Scan] found.
type Report struct {
	Keys     int64     `json:"keys"`
	Bytes    int64     `json:"bytes"`
	Families []Usage   `json:"families"` // those that have keys, the largest first
	Findings []Finding `json:"findings"` // the worst first
}

// Usage is what one family's keys take up.
type Usage struct {
	// Family is a [Family.Name], or a layout of the library's as in docs/keys.md, with a
	// script's Space filled in. It is empty for the keys of no family, and so is Role.
	Family string `json:"family"`
	Role   Role   `json:"role"`
	Keys   int64  `json:"keys"`
	Bytes  int64  `json:"bytes"` // by MEMORY USAGE, which estimates a large key from a sample
}

// Scan goes through the keys of every primary. It finds those that lack a TTL or should
// have none, have the wrong type, are big or belong to no family. It uses a fixed amount
// of memory, and does not make a key count as recently used.
//
// Keys that come, go or move meanwhile may be missed, and one can be counted twice while
// Redis shrinks its table. If a primary cannot be scanned to its end, there is an error
// and no Report.
func (a *Auditor) Scan(ctx context.Context) (_ Report, err error) {
	ctx, span := a.h.Begin(ctx, "scan")
	defer span.Finish(&err)
	t := newTally(a.cfg.BigKey)
	err = a.walk().All(ctx, func(ctx context.Context, names []string) error {
		found, err := a.examine(ctx, names)
		t.add(found)
		return err
	})
	if err != nil {
		return Report{}, err
	}
	return t.report(), nil
}

// examined is what is known of one key.
type examined struct {
	Key
	family  *family
	expires bool
	// Why Redis would not tell its type and TTL, or its size.
	unread, unsized error
}

// examine leaves out the keys that have gone.
func (a *Auditor) examine(ctx context.Context, names []string) ([]examined, error) {
	const perKey, noKey, noTTL = 3, -2, -1
	requests := make([]transport.Request, 0, perKey*len(names))
	for _, name := range names {
		requests = append(requests,
			transport.Command(transport.Repeatable, name, "TYPE", name),
			transport.Command(transport.Repeatable, name, "PTTL", name),
			transport.Command(transport.Repeatable, name, "MEMORY", "USAGE", name))
	}
	results := a.h.DoAll(ctx, requests)
	found := make([]examined, 0, len(names))
	for i, name := range names {
		read := func(n int) *lua.Reply { return lua.Read(results[perKey*i+n].Reply, results[perKey*i+n].Err) }
		kind, ttl, size := read(0), read(1), read(2)
		key, left := examined{Key: Key{Name: name, Type: kind.Text()}, family: a.families.find(name)}, ttl.Int()
		gone := size.Nil() || key.Type == "none" || left == noKey
		if !gone {
			key.Bytes = size.Int()
		}
		for _, err := range []error{kind.Err(), ttl.Err(), size.Err()} {
			if err != nil && !refused(err) {
				return nil, err
			}
		}
		if !gone {
			key.expires, key.unread, key.unsized = left != noTTL, cmp.Or(kind.Err(), ttl.Err()), size.Err()
			found = append(found, key)
		}
	}
	return found, nil
}
