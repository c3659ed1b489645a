package redisproc

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/proc"
)

// Pair is a primary and its replica behind one address, as managed services offer.
type Pair struct {
	Addr string
	Shard
}

// NewPair returns once the replica has caught up. Both last as long as the test.
func NewPair(tb testing.TB, args ...string) *Pair {
	tb.Helper()
	p := &Pair{Shard: Shard{Primary: New(tb, args...), Replica: New(tb, args...)}}
	p.Addr = p.Primary.Addr
	p.CatchUp(tb)
	return p
}

// Lag lets the replica have all that was written so far, and nothing after.
func (p *Pair) Lag(tb testing.TB) {
	tb.Helper()
	require.NoError(tb, p.Detach(tb.Context()))
}

// CatchUp undoes Lag, and returns once the replica has everything.
func (p *Pair) CatchUp(tb testing.TB) {
	tb.Helper()
	require.NoError(tb, p.Attach(tb.Context()))
	require.NoError(tb, p.Link(tb.Context()))
	// A new replica counts only once it has acknowledged something.
	pipe := p.Primary.Admin.Pipeline()
	pipe.Publish(tb.Context(), "replicated", "") // goes to replicas, and leaves no key
	wait := pipe.Do(tb.Context(), "WAIT", 1, proc.Patience.Milliseconds()/2)
	_, err := pipe.Exec(tb.Context())
	require.NoError(tb, err)
	require.EqualValues(tb, 1, wait.Val(), "replicas that caught up")
}

// Switch is [Shard.Swap] once the replica has everything. Addr stays with the old primary.
func (p *Pair) Switch(tb testing.TB) {
	tb.Helper()
	p.CatchUp(tb)
	require.NoError(tb, p.Swap(tb.Context()))
}

// Failover kills the primary and promotes the replica, which takes over the address
// and has no replica of its own. Primary.Admin then leads to it.
func (p *Pair) Failover(tb testing.TB) {
	tb.Helper()
	p.Primary.Kill()
	_, port, _ := net.SplitHostPort(p.Addr)
	require.NoError(tb, p.Replica.Admin.Do(tb.Context(), "REPLICAOF", "NO", "ONE").Err())
	require.NoError(tb, p.Replica.process.Await(func() error {
		return p.Replica.Admin.ConfigSet(tb.Context(), "port", port).Err()
	}))
}
