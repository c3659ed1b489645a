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
	// unknownSize is assumed of a reply until one of its kind has been seen.
	unknownSize = 2 << 10
)

func (r *Request) cost() int {
	return callCost + argumentCost*(len(r.keys)+len(r.args)) + r.bytes() + r.expect + r.learn.estimate()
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
	mean atomic.Int64 // in bytes, and at least 1 once known
}

// Observe takes in the size of one reply. The transport does that for each request given
// to [Request.Learn]; a pattern may add the values that it writes, and will read back.
func (s *ReplySize) Observe(bytes int) {
	mean := int64(bytes)
	if before := s.mean.Load(); before > 0 {
		mean = before + (mean-before)/8
	}
	s.mean.Store(max(mean, 1)) // a race loses one observation, which is harmless
}

func (s *ReplySize) unknown() bool { return s != nil && s.mean.Load() == 0 }

func (s *ReplySize) estimate() int {
	switch {
	case s == nil:
		return 0
	case s.unknown():
		return unknownSize
	default:
		return int(s.mean.Load())
	}
}

func sizeOf(reply *wire.Value) int {
	n := len(reply.Text)
	for i := range reply.Items {
		n += sizeOf(&reply.Items[i])
	}
	return n
}
