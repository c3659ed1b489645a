package transport

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Primary is a server that holds data.
type Primary struct {
	Addr, ID string // empty off a Cluster
	// Route is a key that it serves. Given to [Command], it leads a command that has
	// no key of its own to this server, for as long as the client's slot map is right.
	Route string
}

// Primaries lists the primaries by address, with routes that begin with stem, which
// must hold no brace. It also returns how many Cluster slots none of them serves.
func (t *Transport) Primaries(ctx context.Context, stem string) (all []Primary, unserved int, err error) {
	if !t.driver.Clustered() {
		return []Primary{{Route: stem}}, 0, nil
	}
	// Each route leads to some node, and one that is down must not hide the others.
	var ranges []slotRange
	for n := range maxAttempts {
		ranges, err = readSlots(t.Do(ctx, Command(Repeatable, strconv.Itoa(n), "CLUSTER", "SLOTS")))
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	if err != nil {
		return nil, 0, err
	}
	unserved = slotCount
	for _, served := range ranges {
		if !slices.ContainsFunc(all, func(p Primary) bool { return p.Addr == served.addr }) {
			all = append(all, Primary{Addr: served.addr, ID: served.id, Route: keyInSlot(stem, (served.first+served.last)/2)})
		}
		unserved -= int(served.last - served.first + 1)
	}
	slices.SortFunc(all, func(a, b Primary) int { return strings.Compare(a.Addr, b.Addr) })
	return all, unserved, nil
}

func keyInSlot(stem string, want int64) string {
	for n := 0; ; n++ {
		if tag := strconv.Itoa(n); slot(tag) == uint16(want)%slotCount {
			return stem + "{" + tag + "}"
		}
	}
}
