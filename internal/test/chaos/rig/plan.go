// Package rig runs workloads in client processes while it breaks what they depend on.
package rig

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/test/chaos/workload"
)

// Topology is a way to deploy Redis. In each, every primary has one replica.
type Topology string

// The topologies.
const (
	Standalone Topology = "standalone"
	Sentinel   Topology = "sentinel"
	Cluster    Topology = "cluster"
)

// Topologies lists them all.
var Topologies = []Topology{Standalone, Sentinel, Cluster}

// Step is a fault that is to happen.
type Step struct {
	Kind   workload.Kind
	After  time.Duration // the calm before it
	For    time.Duration // at least; it goes on until it has had an effect
	Choice uint64        // seeds whom it strikes, and how
}

func (s Step) random() *rand.Rand { return rand.New(rand.NewPCG(s.Choice, 0)) }

// Plan is one run.
type Plan struct {
	Topology Topology
	Seed     uint64
	Replicas int // that writes wait for
	// The two lists run side by side, each in its order.
	OnServers, OnClients []Step

	Sabotage string
	Calm     time.Duration // how long the clients work on after the last fault, at least
}

// clientFaults all happen in every run, and so some of them during each fault of a server.
var clientFaults = []workload.Kind{
	workload.DroppedReplies, workload.LateRequests, workload.FrozenConnections, workload.CutConnections, workload.KilledClient,
}

// loadFaults take turns, two in each run.
var loadFaults = []workload.Kind{workload.Overload, workload.LongLink, workload.SilentConnections, workload.NarrowLink}

// theme is what a seed's last digit decides.
type theme struct {
	failover bool
	replicas int
	losses   []workload.Kind
}

// Four in ten lose nothing, and two more nothing that was acknowledged.
var themes = [10]theme{
	0: {failover: true, replicas: 1, losses: []workload.Kind{workload.Eviction, workload.RestartEmpty}},
	1: {},
	2: {failover: true, replicas: 1},
	3: {losses: []workload.Kind{workload.Eviction}},
	4: {replicas: 1},
	5: {failover: true},
	6: {losses: []workload.Kind{workload.RestartEmpty}},
	7: {},
	8: {failover: true, replicas: 1},
	9: {},
}

// NewPlan returns a seed's plan. Any twenty seeds in a row have every fault of the topology.
func NewPlan(topology Topology, seed uint64) Plan {
	random := rand.New(rand.NewPCG(seed, uint64(slices.Index(Topologies, topology))))
	theme := themes[seed%uint64(len(themes))]
	harmless := []workload.Kind{
		workload.LaggingReplica, workload.ScriptFlush, workload.RestartWithAOF, workload.FullRedis, workload.PostgresRestart,
	}
	kinds := slices.Clone(theme.losses)
	switch {
	case !theme.failover:
	case topology == Standalone:
		kinds = append(kinds, workload.MovingAddress)
	case topology == Cluster:
		kinds = append(kinds, workload.ClusterFailover)
	case seed%20 < 10:
		kinds = append(kinds, workload.SentinelFailover)
	default:
		kinds = append(kinds, workload.Partition)
	}
	switch {
	case topology != Cluster:
	case seed%3 == 0:
		kinds = append(kinds, workload.RemovedNode)
	default:
		kinds = append(kinds, workload.MovingSlots)
	}
	// One comes in turn, and chance adds more.
	turn := int((seed + seed/10) % uint64(len(harmless)))
	kinds = append(kinds, harmless[turn])
	harmless = slices.Delete(harmless, turn, turn+1)
	for _, i := range random.Perm(len(harmless))[:max(0, 3-len(kinds))] {
		kinds = append(kinds, harmless[i])
	}
	loads := []workload.Kind{loadFaults[seed%4], loadFaults[(seed+1)%4]}
	return Plan{
		Topology: topology, Seed: seed, Replicas: theme.replicas, Calm: 300 * time.Millisecond,
		OnServers: steps(random, kinds), OnClients: steps(random, slices.Concat(clientFaults, loads)),
	}
}

func steps(random *rand.Rand, kinds []workload.Kind) []Step {
	between := func(low, high time.Duration) time.Duration {
		return (low + time.Duration(random.Int64N(int64(high-low)))).Round(time.Millisecond)
	}
	var list []Step
	for _, i := range random.Perm(len(kinds)) {
		list = append(list, Step{
			Kind: kinds[i], Choice: random.Uint64(),
			After: between(200*time.Millisecond, 600*time.Millisecond), For: between(workload.Timeout/2, 2*workload.Timeout),
		})
	}
	return list
}

func (p Plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d on %s, with WaitReplicas %d\n", p.Seed, p.Topology, p.Replicas)
	for i, list := range [][]Step{p.OnServers, p.OnClients} {
		for _, step := range list {
			fmt.Fprintf(&text, "  %s: after %v, %s for %v\n", []string{"servers", "clients"}[i], step.After, step.Kind, step.For)
		}
	}
	return text.String()
}
