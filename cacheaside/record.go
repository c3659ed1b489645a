package cacheaside

import (
	"errors"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
)

// ErrNotFound is what a loader returns, or wraps, when the source has no such thing.
// Unlike other errors it is cached, for Config.NotFoundTTL.
var ErrNotFound = errors.New("not found")

// Codec converts a cache's values to and from bytes. It must be safe for concurrent use.
type Codec[V any] interface {
	Encode(value V) ([]byte, error)
	// Decode owns data, and may keep it.
	Decode(data []byte) (V, error)
}

// The two forms of stored text, as in scripts/entry.lua.
const (
	valueTag     = "="
	notFoundText = "-"
)

// record is one key's value in stored form. Being immutable, it is what callers share.
type record struct {
	text   string // without its tags; empty if there is nothing
	stored string // as Redis has it, if it was read from there
	stamps stamps
	// invalidated is set once a stamp is found to stand no longer.
	invalidated bool
	// left is how long it had still to be fresh, negative if it had expired, at some
	// moment after asOf. Both are zero unless Redis said so.
	left time.Duration
	asOf time.Time
}

// expiredFor reports whether the record is known to have expired at least d ago.
func (r record) expiredFor(d time.Duration) bool {
	return !r.asOf.IsZero() && r.left <= -d
}

// serves reports whether the record is one that a view with the given tags may return. One that
// lacks a tag may have been loaded before that tag's invalidation.
func (r record) serves(tags []string) bool {
	return r.text != "" && !r.invalidated && r.stamps.cover(tags)
}

// answer is a decoded record.
type answer[V any] struct {
	value V
	found bool
}

func (c *Cache[V]) encode(value V) (string, error) {
	text, err := codec.Encode[V](c.codec, valueTag, value)
	if err != nil {
		return "", errs.Mark(errs.ErrInvalid, err)
	}
	return text, nil
}

func (c *Cache[V]) decode(text string) (answer[V], error) {
	if text == notFoundText {
		return answer[V]{}, nil
	}
	encoded, ok := strings.CutPrefix(text, valueTag)
	if !ok {
		return answer[V]{}, errs.Unreadablef("the stored text was not written by this package")
	}
	value, err := codec.Decode[V](c.codec, encoded)
	return answer[V]{value: value, found: err == nil}, err
}

// storable returns text, or nothing if it is over the size limit, which it reports.
func (c *Cache[V]) storable(key, text string) string {
	size := len(text) - len(valueTag)
	if size <= c.cfg.MaxValueSize {
		return text
	}
	c.counts.tooLarge.Add(1)
	c.logs.tooLarge.Do(func() {
		c.handle.Logger().Warn("redrally: a value is over Config.MaxValueSize and is not cached",
			"key", key, "size", size, "limit", c.cfg.MaxValueSize)
	})
	return ""
}
