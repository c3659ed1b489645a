package rig

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// strike does a step, checks that it took effect, and returns when the servers are well.
func (s *servers) strike(ctx context.Context, step Step, fault *workload.Fault) (err error) {
	shard := s.shards[step.random().IntN(len(s.shards))]
	switch step.Kind {
	case workload.LaggingReplica:
		_, err = lag(ctx, shard, step)
		err = errors.Join(err, shard.Attach(ctx))
	case workload.ScriptFlush:
		fault.Effect, err = s.provoke(ctx, func() error {
			return s.onPrimaries(func(primary *redis.Client) error { return primary.ScriptFlush(ctx).Err() })
		}, "NOSCRIPT")
	case workload.RestartWithAOF, workload.RestartEmpty:
		err = s.restart(ctx, shard, step)
	case workload.SentinelFailover, workload.ClusterFailover:
		err = s.failover(ctx, shard, step)
	case workload.MovingAddress:
		fault.Effect, err = s.moveAddress(ctx, shard, step)
	case workload.Partition:
		err = s.partition(ctx, shard, step)
	case workload.RemovedNode:
		err = s.removeNode(ctx, shard, step)
	case workload.MovingSlots:
		fault.Effect, err = s.provoke(ctx, func() error { return s.moveSlots(ctx, shard, step) }, "MOVED", "ASK")
	case workload.FullRedis:
		fault.Effect, err = s.fill(ctx, step)
	case workload.Eviction:
		fault.Evicted, err = s.evict(ctx, step)
		fault.Effect = fmt.Sprintf("%d keys", len(fault.Evicted))
	case workload.PostgresRestart:
		s.postgres.Kill()
		workload.Sleep(ctx, step.For)
		err = s.postgres.Restart()
	default:
		err = errors.New("it is no fault of a server")
	}
	if err != nil {
		return err
	}
	return s.settle(ctx)
}

// lag detaches the replica for the step's time, and returns a key that it lacks.
func lag(ctx context.Context, shard *redisproc.Shard, step Step) (key string, err error) {
	if err := shard.Detach(ctx); err != nil {
		return "", err
	}
	if key, err = plant(ctx, shard.Primary.Admin); err != nil {
		return "", err
	}
	workload.Sleep(ctx, step.For)
	found, err := shard.Replica.Admin.Keys(ctx, key).Result() // which a Cluster's replica answers too
	if len(found) > 0 {
		err = errors.New("the replica has kept up")
	}
	return key, err
}

func (s *servers) failover(ctx context.Context, shard *redisproc.Shard, step Step) error {
	key, err := lag(ctx, shard, step)
	if err != nil {
		return err
	}
	shard.Primary.Kill()
	if err := shard.Attach(ctx); err != nil {
		return err
	}
	if s.cluster != nil {
		workload.Sleep(ctx, step.For/2) // as it would take to notice
		err = s.cluster.Promote(ctx, shard)
	} else {
		err = s.sentinel.Promote(ctx)
	}
	if err != nil {
		return err
	}
	return errors.Join(s.settle(ctx), expect(ctx, shard.Primary.Admin, key, false))
}

func (s *servers) restart(ctx context.Context, shard *redisproc.Shard, step Step) error {
	primary, keep := shard.Primary, step.Kind == workload.RestartWithAOF
	// One that has been a replica has no whole file until it has rewritten it.
	err := await(ctx, func() error {
		info := primary.Admin.InfoMap(ctx, "persistence").Val()["Persistence"]
		if info["aof_enabled"] != "1" || info["aof_rewrite_in_progress"] != "0" || info["aof_rewrite_scheduled"] != "0" {
			return fmt.Errorf("the append-only file is not ready: %v", info)
		}
		return nil
	})
	if err != nil {
		return err
	}
	key, err := plant(ctx, primary.Admin)
	if err != nil {
		return err
	}
	if primary.Kill(); !keep {
		if err := primary.Wipe(); err != nil {
			return err
		}
	}
	workload.Sleep(ctx, step.For)
	if err := primary.Restart(); err != nil {
		return err
	}
	return errors.Join(s.settle(ctx), expect(ctx, primary.Admin, key, keep))
}
