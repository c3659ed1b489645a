package redisproc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// ReplicatedCluster is a Cluster in which each primary has a replica. Its Nodes are all
// six, whatever their roles are now.
type ReplicatedCluster struct {
	*Cluster
	Shards []*Shard
}

// NewReplicatedCluster returns once the replicas have caught up. It lasts as long as the test.
func NewReplicatedCluster(tb testing.TB, args ...string) *ReplicatedCluster {
	tb.Helper()
	Require(tb)
	ctx := tb.Context()
	cluster, err := StartCluster(args...)
	require.NoError(tb, err)
	tb.Cleanup(cluster.Close)
	c := &ReplicatedCluster{Cluster: cluster}
	for _, primary := range slices.Clone(c.Nodes) {
		replica, err := start(clusterConfig, args)
		require.NoError(tb, err)
		c.Nodes = append(c.Nodes, replica)
		shard := &Shard{Primary: primary, Replica: replica}
		c.Shards = append(c.Shards, shard)
		require.NoError(tb, c.Join(ctx, shard))
	}
	require.NoError(tb, c.Settle(ctx))
	return c
}

// Settle returns once every node is in service and agrees on who has which slots and who
// follows whom, and every replica has caught up. Until then a replica gets no votes.
func (c *ReplicatedCluster) Settle(ctx context.Context) error {
	err := c.Nodes[0].process.Await(func() error {
		var first string
		for i, node := range c.Nodes {
			view, err := node.slotOwners(ctx)
			if err != nil {
				return err
			}
			if i == 0 {
				first = view
			} else if view != first {
				return fmt.Errorf("%s sees\n%s\nbut %s sees\n%s", c.Nodes[0].Addr, first, node.Addr, view)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, shard := range c.Shards {
		if err := shard.Sync(ctx); err != nil {
			return err
		}
		if err := shard.Primary.awaitText("cluster_state:ok", shard.Primary.Admin.ClusterInfo); err != nil {
			return err
		}
	}
	return nil
}

// slotOwners returns a line for each node that s knows, with its primary or its slots.
func (s *Server) slotOwners(ctx context.Context) (string, error) {
	const primaryField, firstSlotField = 3, 8
	text, err := s.Admin.ClusterNodes(ctx).Result()
	var lines []string
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		lines = append(lines, fmt.Sprint(fields[0], " ", fields[primaryField], fields[firstSlotField:]))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), err
}

// HandOver has the replica take its primary's place, with no write lost.
func (c *ReplicatedCluster) HandOver(ctx context.Context, shard *Shard) error {
	if err := shard.Replica.Admin.ClusterFailover(ctx).Err(); err != nil {
		return err
	}
	shard.Primary, shard.Replica = shard.Replica, shard.Primary
	return c.Settle(ctx)
}

// Remove takes the replica out of the Cluster, as redis-cli's del-node does. It keeps running.
func (c *ReplicatedCluster) Remove(ctx context.Context, shard *Shard) error {
	old := shard.Replica
	id, err := old.Admin.ClusterMyID(ctx).Result()
	for _, node := range c.others(old) {
		err = errors.Join(err, node.Admin.ClusterForget(ctx, id).Err())
	}
	return errors.Join(err, old.Admin.ClusterResetHard(ctx).Err()) // which gives it a new ID to return under
}

// Join makes shard.Replica, which is in no Cluster, the replica of shard.Primary.
func (c *ReplicatedCluster) Join(ctx context.Context, shard *Shard) error {
	if err := shard.Replica.meet(ctx, c.others(shard.Replica)); err != nil {
		return err
	}
	id := shard.Primary.Admin.ClusterMyID(ctx).Val()
	return shard.Replica.process.Await(func() error { return shard.Replica.Admin.ClusterReplicate(ctx, id).Err() })
}

func (c *ReplicatedCluster) others(node *Server) []*Server {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Server) bool { return other == node })
}

// Promote has a replica take the place of its primary, which must have been killed,
// without waiting to find it dead. It then starts the old primary, which rejoins as the replica.
func (c *ReplicatedCluster) Promote(ctx context.Context, shard *Shard) error {
	if err := shard.Replica.Admin.Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err(); err != nil {
		return err
	}
	shard.Primary, shard.Replica = shard.Replica, shard.Primary
	return shard.Replica.Restart()
}
