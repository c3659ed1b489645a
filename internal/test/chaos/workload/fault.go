package workload

import "time"

// Kind is a kind of fault.
type Kind string

// The faults.
const (
	DroppedReplies    Kind = "dropped replies"
	LateRequests      Kind = "late requests"
	FrozenConnections Kind = "frozen connections"
	CutConnections    Kind = "cut connections"
	SilentConnections Kind = "silent connections"
	LongLink          Kind = "long link"
	NarrowLink        Kind = "narrow link"
	Overload          Kind = "overload"
	KilledClient      Kind = "killed client"
	LaggingReplica    Kind = "lagging replica"
	ScriptFlush       Kind = "SCRIPT FLUSH"
	RestartWithAOF    Kind = "restart with AOF"
	RestartEmpty      Kind = "restart without AOF"
	SentinelFailover  Kind = "Sentinel failover"
	ClusterFailover   Kind = "Cluster failover"
	MovingAddress     Kind = "moving address"
	Partition         Kind = "partition under Sentinel"
	RemovedNode       Kind = "removed node"
	MovingSlots       Kind = "moving slots"
	FullRedis         Kind = "maxmemory with noeviction"
	Eviction          Kind = "maxmemory with allkeys-lru"
	PostgresRestart   Kind = "PostgreSQL restart"
)

// Loss is what a fault can make Redis forget.
type Loss int

// The losses.
const (
	LosesNothing Loss = iota
	LosesTail         // writes made during the fault that no replica had confirmed
	LosesAny          // any keys that existed before its end
)

// Loss returns what faults of this kind can lose.
func (k Kind) Loss() Loss {
	switch k {
	case SentinelFailover, ClusterFailover, MovingAddress, Partition:
		return LosesTail
	case RestartEmpty, Eviction:
		return LosesAny
	default:
		return LosesNothing
	}
}

// Span is a stretch of the wall clock, which all the run's processes and servers share.
type Span struct{ Start, End time.Time }

// Overlaps reports whether the two have an instant in common.
func (s Span) Overlaps(other Span) bool {
	return !s.Start.After(other.End) && !other.Start.After(s.End)
}

func (s Span) String() string {
	const layout = "15:04:05.000"
	return s.Start.Format(layout) + " to " + s.End.Format(layout)
}

// Fault is one that happened. It starts before its first effect and ends when the
// servers are well again, though clients may take longer to notice.
type Fault struct {
	Kind Kind
	Span
	Process int      // the victim of KilledClient
	Evicted []string // the keys that Eviction took
	Effect  string   // what was seen to happen, in words
}
