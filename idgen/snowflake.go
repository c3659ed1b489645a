package idgen

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// Snowflake mints strictly increasing IDs. Make one for each process and share it:
// it is safe for concurrent use. [LeaseSnowflake] finds a node number for it, and
// [NewSnowflake] is for those who have their own.
type Snowflake struct {
	name    string
	layout  Layout
	maxWait time.Duration
	release func() error // ends the lease and waits for that; nil without one
	now     func() time.Time

	// latest is the last ID minted, or has all its sequence bits set if the rest of its
	// millisecond must not be used. Only counting up within those bits needs no mu.
	latest atomic.Int64

	mu      sync.Mutex
	grant   grant
	pending *grant // replaces grant once the clock has passed its floor
	last    int64  // the latest millisecond used
	lapse   error  // why the last renewal failed, if it did
	closed  error
}

// grant is the sole right to one node number for the milliseconds above floor, up to
// and including ceiling. Uniqueness rests on grants alone, never on a clock.
type grant struct {
	node, floor, ceiling int64
}

// NewSnowflake returns a generator that stamps IDs with the host's clock and needs
// no Redis. It is up to the caller that no two generators have one node number at
// once, and that the clock does not go back between one and its successor.
func NewSnowflake(node int, cfg Config) (*Snowflake, error) {
	s, err := newFixed(int64(node), cfg, time.Now)
	return s, named(cfg.Name, err)
}

func newFixed(node int64, cfg Config, now func() time.Time) (*Snowflake, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	s, start := newSnowflake(cfg, now), now().UnixMilli()
	if err := cmp.Or(errs.CheckRange("the node number", node, 0, s.layout.maxNode()), s.layout.check(start)); err != nil {
		return nil, errs.Mark(errs.ErrInvalid, err)
	}
	// A predecessor may have used this very millisecond.
	s.adopt(grant{node: node, floor: start, ceiling: math.MaxInt64})
	return s, nil
}

// newSnowflake returns a generator that has no grant yet.
func newSnowflake(cfg Config, now func() time.Time) *Snowflake {
	s := &Snowflake{name: cfg.Name, layout: cfg.layout(), maxWait: cfg.MaxWait, now: now}
	s.forgoMillisecond()
	return s
}

// Layout returns the layout of the generator's IDs.
func (s *Snowflake) Layout() Layout { return s.layout }

// Next returns an ID greater than all that the generator has returned. It does no
// I/O and does not allocate. It waits for the next millisecond if this one's IDs are
// used up, and sleeps through a step back of the clock of up to [Config.MaxWait].
//
// It fails with [ErrClock] after a longer step, with [redrally.ErrUnavailable] while
// its lease has lapsed, and for good with [ErrExhausted] or [redrally.ErrClosed].
func (s *Snowflake) Next() (ID, error) {
	for {
		before, now := s.latest.Load(), s.now()
		if id, ok := s.countUp(now.UnixMilli()); ok {
			return id, nil
		}
		id, wait, err := s.openMillisecond(before, now)
		if wait == 0 {
			return id, named(s.name, err)
		}
		time.Sleep(wait)
	}
}

// countUp returns the next ID of a millisecond, if that is open and has one left.
func (s *Snowflake) countUp(ms int64) (ID, bool) {
	for {
		latest := s.latest.Load()
		if s.layout.millisecond(ID(latest)) != ms || latest&s.layout.maxSequence() == s.layout.maxSequence() {
			return 0, false
		}
		if s.latest.CompareAndSwap(latest, latest+1) {
			return ID(latest + 1), true
		}
	}
}

// forgoMillisecond stops countUp until another millisecond is opened.
func (s *Snowflake) forgoMillisecond() { s.latest.Or(s.layout.maxSequence()) }

// atOnce is a wait that takes no time.
const atOnce time.Duration = -1

// openMillisecond returns the first ID of a new millisecond, an error, or how long to
// sleep before trying again. before is what latest held before the clock read now.
func (s *Snowflake) openMillisecond(before int64, now time.Time) (ID, time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed != nil {
		return 0, 0, s.closed
	}
	if s.latest.Load() != before {
		return 0, atOnce, nil // the reading may only seem to be behind
	}
	if now.UnixMilli() == s.last {
		now = s.finishMillisecond(now)
	}
	ms := now.UnixMilli()
	if err := s.layout.check(ms); err != nil {
		return 0, 0, err
	}
	if s.pending != nil && ms > s.pending.floor {
		s.adopt(*s.pending)
	}

	switch {
	case ms > s.grant.ceiling:
		if s.pending != nil && s.pending.floor-ms <= s.maxWait.Milliseconds() {
			return 0, untilAfter(s.pending.floor, now), nil
		}
		return 0, 0, s.lapsed()
	case ms > s.last:
		id := s.layout.compose(ms, s.grant.node, 0)
		s.last = ms
		s.latest.Store(int64(id))
		return id, 0, nil
	case s.last-ms <= s.maxWait.Milliseconds():
		return 0, untilAfter(s.last, now), nil
	default:
		return 0, 0, fmt.Errorf("%w: it reads %s, but has already been at %s; Config.MaxWait is %v",
			ErrClock, formatTime(ms), formatTime(s.last), s.maxWait)
	}
}

// finishMillisecond watches the clock until now's millisecond is over, since a sleep
// that short overshoots, and wastes IDs just when they are most wanted. The other
// callers are parked on the mutex meanwhile. It gives up on a clock that is too
// coarse to be seen moving, or is not moving, as under testing/synctest.
func (s *Snowflake) finishMillisecond(now time.Time) time.Time {
	for {
		later := s.now()
		if !later.After(now) || later.UnixMilli() != now.UnixMilli() {
			return later
		}
		now = later
	}
}

// untilAfter returns the time from now to the end of a millisecond.
func untilAfter(ms int64, now time.Time) time.Duration { return time.UnixMilli(ms + 1).Sub(now) }

// adopt starts to use g. It gives up the rest of the last millisecond, in which a
// lower node number would make a lower ID.
func (s *Snowflake) adopt(g grant) {
	s.grant, s.pending = g, nil
	s.last = max(s.last, g.floor)
	s.forgoMillisecond()
}

func (s *Snowflake) lapsed() error {
	lapse := fmt.Errorf("the lease of node %d ran out at %s", s.grant.node, formatTime(s.grant.ceiling))
	switch {
	case s.lapse != nil:
		lapse = fmt.Errorf("%w: %w", lapse, s.lapse)
	case s.pending != nil:
		lapse = fmt.Errorf("%w, and the next begins after %s", lapse, formatTime(s.pending.floor))
	default:
		lapse = fmt.Errorf("%w, and Redis has not renewed it yet", lapse)
	}
	return errs.Mark(errs.ErrUnavailable, lapse)
}

// Close stops the generator, and hands a leased node number back so that another
// can use it at once. If that fails it says so, and the number comes free after
// [Config.Reserve]. Closing the Client does the same, and closing twice is harmless.
func (s *Snowflake) Close() error {
	s.stop(errGeneratorClosed)
	if s.release == nil {
		return nil
	}
	return s.release()
}

// stop ends minting for good, and returns the last millisecond used.
func (s *Snowflake) stop(why error) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = cmp.Or(s.closed, why)
	s.forgoMillisecond()
	return s.last
}
