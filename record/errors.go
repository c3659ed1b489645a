package record

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

var (
	// ErrNotFound means that there is no such record: it was never written, or has been
	// deleted, or has expired.
	ErrNotFound = errors.New("no such record")

	// ErrTaken means that another record has the same values in a unique index. Nothing changed.
	ErrTaken = errors.New("the value is taken")

	// ErrOutOfRange means that the result of an Add would pass its bounds, or overflow the
	// field's type. Nothing changed. An overflow also matches [redrally.ErrInvalid].
	ErrOutOfRange = errors.New("the result is out of range")

	// ErrNotReady means that an index does not yet cover every record: see [Store.Backfill].
	// The error also matches [redrally.ErrUnavailable].
	ErrNotReady = errs.Mark(errs.ErrUnavailable, errors.New("the index is not ready"))

	errExhausted = errs.Invalidf("the record's version is the greatest that there is, and cannot be raised")
)

// status is a script's reply in words: a code, and details that depend on it.
type status string

const (
	statusOK       status = "ok"
	statusConflict status = "conflict"
	statusGone     status = "gone"
	statusUnopened status = "unopened"
	statusUnlisted status = "unlisted"
)

func (s status) cut() (code, details string) {
	code, details, _ = strings.Cut(string(s), " ")
	return code, details
}

// word returns the i-th detail, counted from 0.
func (s status) word(i int) string {
	if words := strings.Split(string(s), " "); i+1 < len(words) {
		return words[i+1]
	}
	return ""
}

// name is word for the name of an index or an ID.
func (s status) name(i int) string { return unescape(s.word(i)) }

// err returns nil for a success.
func (s status) err() error {
	switch code, details := s.cut(); code {
	case "ok":
		return nil
	case "taken":
		return fmt.Errorf("%w: %q would share its entry in the unique index %q with %q", ErrTaken, s.name(1), s.name(0), s.name(2))
	case "unfit":
		return errs.Invalidf("the index %q cannot hold the field %q of %q: it must be of the index's type, with at most "+
			"%d bytes in a value and %d entries for the record", s.name(0), s.word(2), s.name(1), maxIndexedValue, maxEntries)
	case "unready":
		return fmt.Errorf("%w: call Backfill to fill in %q", ErrNotReady, s.name(0))
	case "lost":
		return errs.DataLostf("Redis has lost one of the keys that hold the indexes; call Repair")
	case "unopened":
		return errs.Mark(errs.ErrUnavailable, errors.New("the store's settings changed during the call"))
	case "differs":
		return settingError(details)
	case "reused":
		return errs.Invalidf("Increment.ID has been used for another amount")
	case "unreadable":
		return errs.Unreadablef("the stored field %q is not a whole number", details)
	case "exhausted":
		return errExhausted
	default:
		return errs.Unreadablef("a script answered %q", s)
	}
}

func settingError(stored string) error {
	name, value, _ := strings.Cut(stored, " ")
	if index, ok := strings.CutPrefix(name, "index:"); ok {
		return errs.Invalidf("Config.Indexes defines %q otherwise than the store, which has %q; give the new index a new name",
			unescape(index), value)
	}
	if name == "shards" {
		return errs.Invalidf("Config.Shards differs from the store's, which is %s", value)
	}
	return errs.Invalidf("the store has the setting %q, which needs a later release of this library", stored)
}

// finish ends an operation, some of whose errors are answers rather than failures.
func finish(span *pattern.Span, err *error) {
	if *err != nil && (errors.Is(*err, ErrNotFound) || errors.Is(*err, ErrTaken) || errors.Is(*err, ErrOutOfRange)) {
		span.Status = "refused"
	}
	span.Finish(err)
}
