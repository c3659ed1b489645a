package transport

import (
	"cmp"
	"time"
)

const (
	// minBatches may always be in flight, so that Redis works on one while the callers of
	// the other build their next.
	minBatches = 2
	// minGap spaces further batches. Each costs some tens of microseconds of system calls,
	// so on a short link, where calls are many, they would only make the batches smaller.
	minGap = 500 * time.Microsecond

	// Bounds on the cost that a lane has in flight.
	minWindow   = 4 << 10
	firstWindow = 256 << 10
	maxWindow   = 8 << 20
	maxGrowth   = 4 // in one round trip
)

// window decides how much a lane has in flight: enough to fill a long link, and little
// enough that Redis answers it all in a sixteenth of the timeout beyond the round trip.
type window struct {
	timeout time.Duration

	limit   int           // on the cost in flight
	latency time.Duration // of recent batches; it falls at once and rises slowly
	base    time.Duration // the latency that is the link's own
}

// observe takes in a batch that was answered, or given up, at now.
func (w *window) observe(b *batch, now time.Time) {
	took := max(now.Sub(b.sentAt), time.Microsecond)
	if w.latency == 0 {
		// The first batch may have shared a narrow link with all that followed it.
		w.latency, w.base = took, min(took, cmp.Or(b.lane.node.fastest(), took))
	}
	w.latency = min(took, (3*w.latency+took)/4)
	w.base = min(w.base, took)

	target := w.target()
	fits := int(float64(b.load) * min(float64(target)/float64(took), maxGrowth))
	switch {
	case took <= target:
		w.limit = min(max(w.limit, fits), maxWindow)
	case w.limit == minWindow && b.load <= minWindow+minBatches*b.cost:
		w.base = w.latency // sending less has not helped, so the link has become longer
	default:
		w.limit = max(min(w.limit, fits), minWindow)
	}
}

// target is the latency that the window aims to stay under.
func (w *window) target() time.Duration { return min(w.base+w.timeout/16, w.timeout/2) }

// gap is the time between sends that spreads the batches evenly over a round trip, so that
// no call waits long for the next. inFlight of most are in flight.
func (w *window) gap(inFlight, most int) time.Duration {
	return max(w.latency*time.Duration(inFlight)/time.Duration(most*most), minGap)
}

// needed is the time that a call must have left to be worth sending.
func (w *window) needed() time.Duration {
	return min(max(2*w.latency, w.timeout/16), w.timeout/2)
}

// drain measures how fast a lane's backlog is worked off, and so how much of it the lane
// can accept. It measures only while calls wait for want of room in the window, and starts
// afresh each time, so a burst is taken whole and no stale rate refuses anything.
type drain struct {
	// Two spans of time, of which the newer is still growing, and the cost answered in each.
	olderStart, newerStart time.Time
	older, newer           int

	// accepts is the most cost, queued and in flight, that is answered within a third of
	// the timeout beyond the round trip. Zero means that it is not known.
	accepts int
	refused int // cost, since the queue was last cut back
}

// observe takes in a batch that was answered while there was a backlog.
func (d *drain) observe(cost int, now time.Time, w *window) {
	if d.olderStart.IsZero() {
		// The time before the first answer may be a pause of Redis's, which says nothing of its rate.
		d.olderStart, d.newerStart = now, now
		return
	}
	d.newer += cost
	if measured := now.Sub(d.olderStart); measured >= w.timeout/32 {
		allowed := min(w.base+w.timeout/3, w.timeout*3/4)
		d.accepts = max(int(float64(d.older+d.newer)*float64(allowed)/float64(measured)), minWindow)
	}
	if now.Sub(d.newerStart) >= w.timeout/8 {
		d.olderStart, d.older = d.newerStart, d.newer
		d.newerStart, d.newer = now, 0
	}
}

// refuse notes a call that found no room, and reports whether the queue should be cut back to
// what is accepted. A flood fills it before the rate is known. So does a burst, but that ends.
func (d *drain) refuse(cost int) (cutBack bool) {
	if d.refused += cost; d.refused < d.accepts/8 {
		return false
	}
	d.refused = 0
	return true
}

func (d *drain) hasRoom(backlog int) bool { return d.accepts == 0 || backlog <= d.accepts }
