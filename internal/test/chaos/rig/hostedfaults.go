package rig

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// After each of these faults the old primary is still running, and keeps its connections.

// moveAddress is a hosted service's failover: the two servers change roles, and a little
// later the one address leads to the new primary.
func (s *servers) moveAddress(ctx context.Context, shard *redisproc.Shard, step Step) (effect string, err error) {
	key, err := lag(ctx, shard, step)
	if err != nil {
		return "", err
	}
	named := shard.Primary.Addr
	if effect, err = s.provoke(ctx, func() error { return shard.Swap(ctx) }, "READONLY"); err != nil {
		return "", err
	}
	workload.Sleep(ctx, step.For/2)
	s.address.Move(named, shard.Primary.Addr)
	workload.Sleep(ctx, workload.Timeout) // until then a client may read from the old primary
	return effect, errors.Join(s.settle(ctx), expect(ctx, shard.Primary.Admin, key, false))
}

// partition cuts the primary off from its replica and its Sentinel, but not from the clients.
// There are two primaries from when the Sentinel has acted until the partition ends.
func (s *servers) partition(ctx context.Context, shard *redisproc.Shard, step Step) error {
	key, err := lag(ctx, shard, step)
	if err != nil {
		return err
	}
	if err := s.sentinel.Partition(ctx, func() { workload.Sleep(ctx, step.For) }); err != nil {
		return err
	}
	return errors.Join(s.settle(ctx), expect(ctx, shard.Primary.Admin, key, false))
}

// removeNode retires a primary in good order, and leaves it out of the Cluster for longer
// than a subscription that stays on it may go unnoticed.
func (s *servers) removeNode(ctx context.Context, shard *redisproc.Shard, step Step) error {
	key, err := plant(ctx, shard.Primary.Admin)
	if err == nil {
		err = s.cluster.HandOver(ctx, shard)
	}
	if err == nil {
		err = s.cluster.Remove(ctx, shard)
	}
	if err != nil {
		return err
	}
	workload.Sleep(ctx, pubsub.Heartbeat+workload.Timeout+time.Second+step.For)
	return errors.Join(s.cluster.Join(ctx, shard), s.settle(ctx), expect(ctx, shard.Primary.Admin, key, true))
}
