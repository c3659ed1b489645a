package lock

import (
	"math/rand/v2"
	"time"
)

// maxPlaceLife bounds how long a dead waiter delays others, however long leases are.
const maxPlaceLife = 10 * time.Second

// placeLife is how long a place in the queue lasts unless its waiter renews it.
func placeLife(ttl time.Duration) time.Duration { return min(ttl, maxPlaceLife) }

// safeEnd is when a holder gives up a lease of d that it asked for at sent. Redis
// started counting later; the margin is for a late timer and for clocks that drift.
func safeEnd(sent time.Time, d time.Duration) time.Time {
	return sent.Add(d - min(d/10, time.Second+d/1000))
}

// ticksPerLease spaces the instants at which renewals are sent. Because a process's
// leases all keep to the same ticks, their renewals share round trips.
const ticksPerLease = 8

// phase keeps the ticks of different processes apart.
var phase = rand.Int64N(int64(maxTTL))

// tickBefore returns the last tick that is not after t.
func tickBefore(t time.Time, ttl time.Duration) time.Time {
	return t.Add(-time.Duration((t.UnixNano() + phase) % int64(ttl/ticksPerLease)))
}

// renewalTime leaves room for four attempts before the lease ends.
func renewalTime(end time.Time, ttl time.Duration) time.Time { return tickBefore(end.Add(-ttl/2), ttl) }

// retryTime is the tick after the one nearest to now.
func retryTime(now time.Time, ttl time.Duration) time.Time {
	return tickBefore(now.Add(ttl/ticksPerLease*3/2), ttl)
}
