package rig_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/test/chaos/rig"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

func TestTwentySeedsHaveEveryFaultAndManyLoseNothing(t *testing.T) {
	everywhere := []workload.Kind{
		workload.DroppedReplies, workload.LateRequests, workload.FrozenConnections, workload.CutConnections,
		workload.KilledClient, workload.LaggingReplica, workload.ScriptFlush, workload.RestartWithAOF, workload.RestartEmpty,
		workload.FullRedis, workload.Eviction, workload.PostgresRestart,
		workload.Overload, workload.LongLink, workload.NarrowLink, workload.SilentConnections,
	}
	for topology, own := range map[rig.Topology][]workload.Kind{
		rig.Standalone: {workload.MovingAddress},
		rig.Sentinel:   {workload.SentinelFailover, workload.Partition},
		rig.Cluster:    {workload.ClusterFailover, workload.MovingSlots, workload.RemovedNode},
	} {
		for first := range uint64(200) {
			var kinds []workload.Kind
			var lossless int
			failoversByReplicas := map[int]int{}
			for seed := first; seed < first+20; seed++ {
				plan, worst := rig.NewPlan(topology, seed), workload.LosesNothing
				for _, step := range slices.Concat(plan.OnServers, plan.OnClients) {
					kinds, worst = append(kinds, step.Kind), max(worst, step.Kind.Loss())
				}
				if worst == workload.LosesNothing {
					lossless++
				}
				if worst == workload.LosesTail {
					failoversByReplicas[plan.Replicas]++
				}
			}
			slices.Sort(kinds)
			assert.ElementsMatch(t, slices.Concat(everywhere, own), slices.Compact(kinds), "%s from %d", topology, first)
			assert.GreaterOrEqual(t, lossless, 8)
			assert.Equal(t, map[int]int{0: 2, 1: 4}, failoversByReplicas)
		}
	}
}

func TestASeedFixesItsPlan(t *testing.T) {
	plan := rig.NewPlan(rig.Cluster, 7)
	assert.Equal(t, plan, rig.NewPlan(rig.Cluster, 7))
	assert.NotEqual(t, plan.OnClients, rig.NewPlan(rig.Cluster, 17).OnClients)
}
