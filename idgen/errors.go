package idgen

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/redrally/redrally/internal/kit/errs"
)

var (
	// ErrClock means that the clock is before the epoch, or has gone back by more
	// than [Config.MaxWait]. The generator works again once the clock catches up.
	ErrClock = errors.New("the clock is behind")

	// ErrExhausted means that a layout has run out of time, or a sequence of numbers.
	ErrExhausted = errors.New("no IDs are left")

	// ErrNoFreeNode means that every node number is leased. One comes free when its
	// generator is closed, or [Config.Reserve] after its process dies.
	ErrNoFreeNode = errors.New("no node number is free")

	// ErrNoSequence means that Redis has no such sequence: it was never made with
	// [CreateSequence], or it has been lost. For a Sequence that has had a block from
	// it, the error also matches [redrally.ErrDataLost].
	ErrNoSequence = errors.New("the sequence does not exist")
)

// errGeneratorClosed follows a generator's own Close, which says nothing about Redis.
var errGeneratorClosed = errs.Mark(errs.ErrClosed, errors.New("the generator is closed"))

var errFetchCycle = errs.Invalidf("the source of blocks needs a number of the Sequence that it is fetching for")

// named puts the generator's name, if it has one, before an error's text.
func named(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case name == "":
		return fmt.Errorf("idgen: %w", err)
	}
	return fmt.Errorf("idgen %q: %w", name, err)
}

// quote makes untrusted text short and printable enough for an error.
func quote(text string) string {
	const limit = 64
	if len(text) > limit {
		return strconv.Quote(text[:limit]) + "..."
	}
	return strconv.Quote(text)
}
