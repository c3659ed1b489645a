package transport

import (
	"context"
	"net"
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
	var result Result
	for n := range maxAttempts {
		result.Reply, result.Err = t.Do(ctx, Command(Repeatable, strconv.Itoa(n), "CLUSTER", "SLOTS"))
		if result.Err == nil || ctx.Err() != nil {
			break
		}
	}
	if result.Err != nil {
		return nil, 0, result.Err
	}
	unserved = slotCount
	for _, row := range result.Reply.Items {
		first, last, node := row.At(0).Int, row.At(1).Int, row.At(2)
		addr := net.JoinHostPort(node.At(0).Text, strconv.FormatInt(node.At(1).Int, 10))
		if !slices.ContainsFunc(all, func(p Primary) bool { return p.Addr == addr }) {
			all = append(all, Primary{Addr: addr, ID: node.At(2).Text, Route: keyInSlot(stem, (first+last)/2)})
		}
		unserved -= int(last - first + 1)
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
