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
	spent   float64       // the share of recent cost that proved real
	// patience is how long recent callers were ready to wait: the timeout, or less if their
	// contexts had deadlines.
	patience time.Duration
}

func newWindow(timeout time.Duration) window {
	return window{timeout: timeout, limit: firstWindow, spent: 1, patience: timeout}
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
	fits := func(load int, took time.Duration) int {
		return int(float64(load) * min(float64(target)/float64(took), maxGrowth))
	}
	switch {
	case took <= target:
		w.grow(fits(b.load-b.overtaken, max(took, b.slowest)))
	case w.limit == minWindow && b.load <= minWindow+minBatches*b.cost:
		w.base = w.latency // sending less has not helped, so the link has become longer
	default:
		w.limit = max(min(w.limit, fits(b.load, took)), minWindow)
	}
}

// countSpent takes in an answered batch, by its weight in the load that it was part of.
func (w *window) countSpent(b *batch) {
	if b.cost > 0 {
		w.spent += (b.spentShare() - w.spent) * float64(b.cost) / float64(b.load)
	}
}

// grow raises the limit towards what a batch suggests. Replies that were expected and did not come
// show nothing of the link, which the stores that follow a run of misses would then choke. So they
// make it grow slowly and not far, unless the link is long and a small window would cost much.
func (w *window) grow(suggested int) {
	trust := min(max(w.spent, float64(w.base)/float64(w.target())), 1)
	suggested = min(suggested, max(int(trust*maxWindow), firstWindow))
	w.limit += int(trust * float64(max(suggested-w.limit, 0)))
}

// compareWith relates b, which was answered at now, to the batches that are still in flight.
// Redis serves connections in any order and answers several at once, so that one batch was
// quick does not show that its whole load was.
func (b *batch) compareWith(earlier, later []*batch, now time.Time) {
	for _, other := range earlier {
		b.overtaken += other.cost
	}
	for _, other := range later {
		other.slowest = max(other.slowest, now.Sub(b.sentAt))
	}
}

// target is the latency that the window aims to stay under.
func (w *window) target() time.Duration {
	return min(w.base+min(max(w.patience/4, w.timeout/128), w.timeout/16), w.timeout/2)
}

// gap is the time between sends that spreads the batches evenly over a round trip, so that
// no call waits long for the next. inFlight of most are in flight.
func (w *window) gap(inFlight, most int) time.Duration {
	return max(w.latency*time.Duration(inFlight)/time.Duration(most*most), minGap)
}

// needed is the time that a call must have left to be worth sending.
func (w *window) needed() time.Duration {
	return min(max(2*w.latency, w.timeout/16), w.base+w.timeout/4, w.timeout/2)
}
