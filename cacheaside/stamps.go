package cacheaside

import (
	"slices"

	"github.com/redrally/redrally/internal/kit/codec"
)

// taggedMark begins the stored form of a value that has tags. Fields follow: the number of
// tags, each tag and its version, and the text as it would be without them. A release that
// knows no tags finds neither of its own marks, and so loads the key instead.
const taggedMark = "#"

// stamp is a tag, and the version that it had before a value was loaded. The value stands
// for as long as the tag has that version.
type stamp struct{ tag, version string }

type stamps []stamp

func (s stamps) tags() []string {
	tags := make([]string, len(s))
	for i := range s {
		tags[i] = s[i].tag
	}
	return tags
}

// cover reports whether s has all the tags.
func (s stamps) cover(tags []string) bool {
	for _, tag := range tags {
		if !slices.ContainsFunc(s, func(have stamp) bool { return have.tag == tag }) {
			return false
		}
	}
	return true
}

// attach returns the stored form of a text that carries s. No text stays none.
func (s stamps) attach(text string) string {
	if len(s) == 0 || text == "" {
		return text
	}
	var fields codec.FieldWriter
	fields.Int(int64(len(s)))
	for _, stamp := range s {
		fields.Text(stamp.tag)
		fields.Text(stamp.version)
	}
	fields.Text(text)
	return taggedMark + fields.String()
}

// parseStored undoes attach. A malformed text is left whole, and so does not decode.
func parseStored(stored string) record {
	whole := record{stored: stored, text: stored}
	if stored == "" || stored[0] != taggedMark[0] {
		return whole
	}
	fields := codec.NewFieldReader(stored[len(taggedMark):])
	count := fields.Count()
	if count > maxTags {
		return whole
	}
	rec := record{stored: stored, stamps: make(stamps, count)}
	for i := range rec.stamps {
		rec.stamps[i] = stamp{tag: fields.Text(), version: fields.Text()}
	}
	if rec.text = fields.Text(); fields.Err() != nil {
		return whole
	}
	return rec
}
