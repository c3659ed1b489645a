package stream

import (
	"slices"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
)

const (
	maxAdaptivePrefetch = 512
	// quickCall is the longest call after which more is fetched ahead.
	quickCall = 50 * time.Millisecond
)

// room shares out, in turn, what a session has room for among its feeds.
type room struct {
	ahead    int     // the prefetch in force
	reserved int     // for fetches under way
	turns    []*feed // those that want room, longest waiting first
	// stalled is set from handing back what was fetched ahead until a call ends.
	// Otherwise the session would take the same entries again at once.
	stalled bool
}

func (s *session) capacity() int { return (s.cfg.Concurrency-s.stuck)*s.batchSize + s.ahead }

func (s *session) freeRoom() int {
	if s.stalled {
		return 0
	}
	return s.capacity() - s.active - s.reserved
}

// reserve gives f up to want places if it is f's turn, and otherwise has it wait.
// Wanting none gives up the turn.
func (s *session) reserve(f *feed, want int) (granted int) {
	at := slices.Index(s.turns, f)
	if want > 0 && at < 0 {
		at, s.turns = len(s.turns), append(s.turns, f)
	}
	if want > 0 && s.nextTurn() == f {
		granted = max(0, min(want, s.freeRoom()))
		s.reserved += granted
	}
	if at >= 0 && (want == 0 || granted > 0) {
		s.turns = slices.Delete(s.turns, at, at+1)
	}
	return granted
}

// nextTurn passes over feeds that are busy with Redis, so that one slow node does
// not hold up the others.
func (s *session) nextTurn() *feed {
	for _, f := range s.turns {
		if !f.busy {
			return f
		}
	}
	return nil
}

// offerRoom wakes the feed whose turn it is, if there is room for it.
func (s *session) offerRoom() {
	if f := s.nextTurn(); f != nil && s.freeRoom() > 0 {
		pubsub.Signal(f.wake)
	}
}

// adaptPrefetch learns from a call of n messages.
func (s *session) adaptPrefetch(n int, took time.Duration) {
	switch {
	case s.cfg.Prefetch > 0:
	case took <= quickCall:
		s.ahead = min(s.ahead+n, maxAdaptivePrefetch)
	default:
		s.ahead /= 2
	}
}
