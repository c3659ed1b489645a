package stream

import (
	"slices"
	"time"
)

const (
	maxAdaptivePrefetch = 512
	// quickCall is the longest call after which more is fetched ahead.
	quickCall = 50 * time.Millisecond
)

// prefetchBudget shares out among a session's consumers, in turn, the messages that it may hold.
type prefetchBudget struct {
	prefetch int                  // WorkerConfig.Prefetch, or what it has adapted to
	reserved int                  // for fetches under way
	waiting  []*partitionConsumer // those that want a share, longest waiting first
	// stalled is set from handing back what was fetched ahead until a call ends.
	// Otherwise the session would take the same entries again at once.
	stalled bool
}

func (s *session) capacity() int { return (s.cfg.Concurrency-s.stuck)*s.batchSize + s.prefetch }

func (s *session) freeBudget() int {
	if s.stalled {
		return 0
	}
	return s.capacity() - s.active - s.reserved
}

// reserve gives pc up to want places if it is pc's turn, and otherwise has it wait.
// Wanting none gives up the turn.
func (s *session) reserve(pc *partitionConsumer, want int) (granted int) {
	at := slices.Index(s.waiting, pc)
	if want > 0 && at < 0 {
		at, s.waiting = len(s.waiting), append(s.waiting, pc)
	}
	if want > 0 && s.nextWaiting() == pc {
		granted = max(0, min(want, s.freeBudget()))
		s.reserved += granted
	}
	if at >= 0 && (want == 0 || granted > 0) {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
	return granted
}

// nextWaiting passes over consumers that are busy with Redis, so that one slow node does
// not hold up the others.
func (s *session) nextWaiting() *partitionConsumer {
	for _, pc := range s.waiting {
		if !pc.busy {
			return pc
		}
	}
	return nil
}

// offerBudget wakes the consumer whose turn it is, if any budget is free.
func (s *session) offerBudget() {
	if pc := s.nextWaiting(); pc != nil && s.freeBudget() > 0 {
		pc.wake.Raise()
	}
}

// adaptPrefetch learns from a call of n messages.
func (s *session) adaptPrefetch(n int, took time.Duration) {
	switch {
	case s.cfg.Prefetch > 0:
	case took <= quickCall:
		s.prefetch = min(s.prefetch+n, maxAdaptivePrefetch)
	default:
		s.prefetch /= 2
	}
}
