package transport

import "sync/atomic"

// unknownSize is assumed of a reply until one of its kind has been seen.
const unknownSize = 2 << 10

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
