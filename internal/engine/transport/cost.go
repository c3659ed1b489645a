package transport

import (
	"sync/atomic"

	"github.com/redrally/redrally/internal/engine/wire"
)

// A request's cost stands for the time that it takes of the link and of Redis. The unit is
// a byte of request or reply; the rest is a rough guess, which lanes correct by measuring
// how much cost their node gets through.
const (
	callCost     = 64
	argumentCost = 24
	// largeCost is where a request starts to hold up small ones.
	largeCost = 8 << 10
	// largeUrgentCost is lower, since no urgent request is refused: those that carry users'
	// values must not queue ahead of a renewal.
	largeUrgentCost = 1 << 10
	// A reply is assumed to have at least unknownSize until sampleSize of its kind have been seen.
	unknownSize = 2 << 10
	sampleSize  = 16
)

func (r *Request) cost() int {
	return callCost + argumentCost*(len(r.keys)+len(r.args)) + r.bytes() + r.replyCost()
}

func (r *Request) replyCost() int { return r.expect + r.learn.estimate() }

func (r *Request) class(cost int) class {
	large := cost >= largeCost || r.urgent && cost >= largeUrgentCost
	return class{urgent: r.urgent, large: large && !r.lease, replicas: r.replicas}
}

func (r *Request) bytes() int {
	n := 0
	for _, key := range r.keys {
		n += len(key)
	}
	for _, arg := range r.args {
		n += len(arg)
	}
	return n
}

// ReplySize is the usual size of one kind of reply, such as one cache's values. The zero
// value knows nothing yet. It is safe for concurrent use.
type ReplySize struct {
	usual atomic.Int64 // in bytes: the largest of the first sample, and then a moving mean
	seen  atomic.Int32 // up to sampleSize
}

// Observe takes in the size of one reply. The transport does that for each request given
// to [Request.Learn]; a pattern may add the values that it writes, and will read back.
func (s *ReplySize) Observe(bytes int) {
	usual := s.usual.Load() // a race loses one observation, which is harmless
	if s.unknown() {
		s.seen.Add(1)
		s.usual.Store(max(usual, int64(bytes)))
	} else if bytes > 0 { // a miss says nothing of the next hit
		s.usual.Store(usual + (int64(bytes)-usual)/8)
	}
}

func (s *ReplySize) unknown() bool { return s != nil && s.seen.Load() < sampleSize }

func (s *ReplySize) estimate() int {
	switch {
	case s == nil:
		return 0
	case s.unknown():
		return max(int(s.usual.Load()), unknownSize)
	default:
		return int(s.usual.Load())
	}
}

func sizeOf(reply *wire.Value) int {
	n := len(reply.Text)
	for i := range reply.Items {
		n += sizeOf(&reply.Items[i])
	}
	return n
}
