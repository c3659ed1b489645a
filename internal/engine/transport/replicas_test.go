package transport_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// oneNode is a Cluster whose only node refuses barriers in the slots of some tags.
type oneNode struct{ *driver }

func (oneNode) Clustered() bool { return true }

func newOneNode(moving ...string) oneNode {
	list := func(items ...wire.Value) wire.Value { return wire.Value{Type: wire.Array, Items: items} }
	number := func(n int64) wire.Value { return wire.Value{Type: wire.Int, Int: n} }
	return oneNode{&driver{answer: func(c *wire.Command) {
		switch c.Args[0] {
		case "CLUSTER":
			c.Reply = list(list(number(0), number(16383), list(wire.Value{}, number(6379))))
		case "WAIT":
			time.Sleep(time.Millisecond)
			c.Reply = wire.Value{Type: wire.Int, Int: 1}
		case "EVAL":
			if slices.ContainsFunc(moving, func(tag string) bool { return strings.HasPrefix(c.Key, tag) }) {
				c.Err = wire.ServerError("ASK 1 elsewhere:1")
			}
		}
	}}}
}

// A Once may write nothing, as the repeat of an unconfirmed removal does, and then
// only a barrier makes WAIT mean something.
func TestAOnceAmongMovingSlotsIsConfirmedOnlyBehindABarrier(t *testing.T) {
	for name, tc := range map[string]struct {
		moving, batch []string // the last of the batch is judged
		want          error
	}{
		"another slot moves":   {moving: []string{"{a}"}, batch: []string{"{a}", "{a}", "{c}"}},
		"two other slots move": {moving: []string{"{a}", "{b}"}, batch: []string{"{a}", "{b}", "{c}"}, want: errs.ErrNotReplicated},
		"its own slot moves":   {moving: []string{"{a}"}, batch: []string{"{a}", "{a}"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := transport.New(newOneNode(tc.moving...), timeout, quiet)
				defer time.Sleep(time.Hour) // lets the other calls end
				defer tr.Close()
				require.NoError(t, <-start(t.Context(), tr, write("has the slot map read")))
				var last <-chan error
				// The first two keep the senders busy, so that the rest share a batch.
				for _, tag := range append([]string{"{x}", "{x}"}, tc.batch...) {
					last = start(t.Context(), tr, transport.Command(transport.Once, tag, "DEL", tag).Replicated(1, tag))
				}
				require.ErrorIs(t, <-last, tc.want)
			})
		})
	}
}
