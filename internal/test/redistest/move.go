package redistest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
)

// SlotMover takes the slot of a key to another node, and calls between after each
// step on the way. From the second call to the third, the slot is migrating.
type SlotMover func(key string, between func())

// RunMoving runs test once for each driver, on a Cluster of its own.
func RunMoving(t *testing.T, test func(t *testing.T, env *Env, move SlotMover)) {
	t.Helper()
	redisproc.Require(t)
	for _, target := range Clusters {
		t.Run(target.String(), func(t *testing.T) {
			t.Parallel()
			cluster, err := redisproc.StartCluster()
			require.NoError(t, err)
			t.Cleanup(cluster.Close)
			env := At(t, target, cluster.Addrs()...)
			test(t, env, func(key string, between func()) {
				// The other nodes answer MOVED.
				at := slices.IndexFunc(cluster.Nodes, func(node *redisproc.Server) bool {
					return node.Admin.Exists(t.Context(), key).Err() == nil
				})
				require.GreaterOrEqual(t, at, 0, "no node serves %q", key)
				from, to := cluster.Nodes[at], cluster.Nodes[(at+1)%len(cluster.Nodes)]
				slot, err := from.Admin.ClusterKeySlot(t.Context(), key).Result()
				require.NoError(t, err)
				require.NoError(t, cluster.MoveSlot(t.Context(), int(slot), from, to, between))
			})
		})
	}
}
