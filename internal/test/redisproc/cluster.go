package redisproc

import (
	"context"
	"net"

	"github.com/redrally/redrally/internal/test/proc"
)

const (
	primaries = 3
	slotCount = 16384
	// The long node timeout keeps a busy machine from failing the Cluster.
	clusterConfig = "cluster-enabled yes\ncluster-node-timeout 60000\n"
)

// Cluster is three primaries that share the slots evenly, in order.
type Cluster struct {
	Nodes []*Server
}

// StartCluster returns once every node sees the whole Cluster.
func StartCluster(args ...string) (*Cluster, error) {
	c := &Cluster{}
	if err := c.form(args); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form(args []string) error {
	ctx := context.Background()
	for i := range primaries {
		node, err := start(clusterConfig, args)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
		first, last := i*slotCount/primaries, (i+1)*slotCount/primaries-1
		if err := node.Admin.ClusterAddSlotsRange(ctx, first, last).Err(); err != nil {
			return err
		}
		if err := node.Admin.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err(); err != nil {
			return err
		}
		if err := node.meet(ctx, c.Nodes[:i]); err != nil {
			return err
		}
	}
	for _, node := range c.Nodes {
		if err := node.awaitText("cluster_state:ok", node.Admin.ClusterInfo); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) meet(ctx context.Context, others []*Server) error {
	for _, other := range others {
		host, port, _ := net.SplitHostPort(other.Addr)
		if err := s.Admin.Do(ctx, "CLUSTER", "MEET", host, port, other.busPort).Err(); err != nil {
			return err
		}
	}
	return nil
}

// Addrs returns the nodes' addresses.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = node.Addr
	}
	return addrs
}

// Close stops every node.
func (c *Cluster) Close() {
	for _, node := range c.Nodes {
		node.Close()
	}
}

// MoveSlot migrates a slot by hand, calling between after each step so that a
// test can work in every state on the way.
func (c *Cluster) MoveSlot(ctx context.Context, slot int, from, to *Server, between func()) error {
	fromID, toID := from.Admin.ClusterMyID(ctx).Val(), to.Admin.ClusterMyID(ctx).Val()
	setSlot := func(node *Server, state, id string) func() error {
		return func() error { return node.Admin.Do(ctx, "CLUSTER", "SETSLOT", slot, state, id).Err() }
	}
	steps := []func() error{
		setSlot(to, "IMPORTING", fromID),
		setSlot(from, "MIGRATING", toID),
		func() error { return moveKeys(ctx, slot, from, to) },
		setSlot(to, "NODE", toID),
		setSlot(from, "NODE", toID),
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
		between()
	}
	return nil
}

func moveKeys(ctx context.Context, slot int, from, to *Server) error {
	for {
		keys, err := from.Admin.ClusterGetKeysInSlot(ctx, slot, 100).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := from.Migrate(ctx, to, keys); err != nil {
			return err
		}
	}
}

// Migrate moves keys of one slot to another server.
func (s *Server) Migrate(ctx context.Context, to *Server, keys []string) error {
	host, port, _ := net.SplitHostPort(to.Addr)
	args := []any{"MIGRATE", host, port, "", 0, proc.Patience.Milliseconds(), "KEYS"}
	for _, key := range keys {
		args = append(args, key)
	}
	return s.Admin.Do(ctx, args...).Err()
}
