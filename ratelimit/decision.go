package ratelimit

import "time"

// Decision is the answer to one call. A refusal is a Decision, not an error.
type Decision struct {
	Allowed bool

	// Remaining is the greatest cost that would be allowed next.
	Remaining int

	// RetryAfter is the least wait after which the same call passes every limit,
	// unless others are charged first. It is zero if the call was allowed.
	RetryAfter time.Duration

	// Degraded means that [Config.OnOutage] answered, not Redis.
	Degraded bool

	// Limit is the limit that has least remaining, and Member is the member that it
	// belongs to, if any. Among equals it is the one that takes longest to reset.
	Limit  Limit
	Member string

	// ResetAfter is the time until Limit's whole quota is available again.
	ResetAfter time.Duration
}

// status is the decision's word for the Observer.
func (d Decision) status() string {
	switch {
	case d.Degraded && d.Allowed:
		return "degraded_allowed"
	case d.Degraded:
		return "degraded_refused"
	case d.Allowed:
		return "allowed"
	default:
		return "refused"
	}
}

// demand is what a call asks of its limits.
type demand struct {
	cost    int
	upTo    int           // if above cost, charge as much of this as fits
	maxWait time.Duration // how far off a slot may be reserved
	peek    bool          // charge nothing
}

// isPlain reports whether the demand is for its cost, now, and no more.
func (d demand) isPlain() bool { return d == demand{cost: d.cost} }

// verdict is the answer to a demand, from Redis or in its place.
type verdict struct {
	allowed  bool
	degraded bool
	charged  int
	// wait is the time until the cost fits. After a charge it is the time until the
	// reserved slot or, if less than upTo was charged, until the cost fits again.
	wait        time.Duration
	reservation *reservation // nil unless a slot was reserved

	tightest  int // index of the rule that has least remaining
	remaining int
	reset     time.Duration
}

func (v verdict) decision(p *plan) Decision {
	r := &p.rules[v.tightest]
	d := Decision{
		Allowed:    v.allowed,
		Remaining:  v.remaining,
		Degraded:   v.degraded,
		Limit:      r.Limit,
		Member:     r.member,
		ResetAfter: v.reset,
	}
	if !v.allowed {
		d.RetryAfter = v.wait
	}
	return d
}
