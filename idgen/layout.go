package idgen

import (
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// Layout is an epoch and a set of widths: all that is needed to read an [ID]. Get
// one from [Config.Layout] or [Snowflake.Layout].
type Layout struct {
	epoch int64 // Unix milliseconds, like every bare time in this package
	bits  Bits
}

// Parts is an ID taken apart.
type Parts struct {
	Time     time.Time // in UTC, to the millisecond
	Node     int
	Sequence int
}

// Decode takes an ID apart. One that is negative or too wide for the layout is an
// error that matches [redrally.ErrInvalid].
func (l Layout) Decode(id ID) (Parts, error) {
	if width := l.bits.Time + l.bits.Node + l.bits.Sequence; id>>width != 0 {
		return Parts{}, errs.Invalidf("idgen: %d is not an ID of this %d-bit layout", id, width)
	}
	return Parts{
		Time:     time.UnixMilli(l.millisecond(id)).UTC(),
		Node:     int(int64(id>>l.bits.Sequence) & l.maxNode()),
		Sequence: int(int64(id) & l.maxSequence()),
	}, nil
}

// LowestID returns the lowest ID of t's millisecond, so that the IDs stamped in
// [from, to) are those in [LowestID(from), LowestID(to)). For a time before the epoch
// it returns 0. A time from [Layout.End] on is [ErrExhausted].
func (l Layout) LowestID(t time.Time) (ID, error) {
	switch {
	case t.Before(time.UnixMilli(l.epoch)):
		return 0, nil
	case !t.Before(l.End()):
		return 0, named("", l.exhausted())
	}
	return l.compose(t.UnixMilli(), 0, 0), nil
}

// End returns the moment at which the layout runs out: the first that no ID can hold.
func (l Layout) End() time.Time { return time.UnixMilli(l.end()).UTC() }

func (l Layout) end() int64         { return l.epoch + 1<<l.bits.Time }
func (l Layout) maxNode() int64     { return 1<<l.bits.Node - 1 }
func (l Layout) maxSequence() int64 { return 1<<l.bits.Sequence - 1 }

func (l Layout) millisecond(id ID) int64 { return l.epoch + int64(id>>(l.bits.Node+l.bits.Sequence)) }

func (l Layout) compose(ms, node, sequence int64) ID {
	return ID(((ms-l.epoch)<<l.bits.Node|node)<<l.bits.Sequence | sequence)
}

// check refuses a reading of the clock that no ID can hold.
func (l Layout) check(ms int64) error {
	switch {
	case ms < l.epoch:
		return fmt.Errorf("%w: it reads %s, before Config.Epoch, %s", ErrClock, formatTime(ms), formatTime(l.epoch))
	case ms >= l.end():
		return l.exhausted()
	}
	return nil
}

func (l Layout) exhausted() error {
	return fmt.Errorf("%w from %s on: Config.Bits.Time is %d and Config.Epoch is %s",
		ErrExhausted, formatTime(l.end()), l.bits.Time, formatTime(l.epoch))
}

func formatTime(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano) }
