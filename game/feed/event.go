package feed

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

// Limits in bytes.
const (
	maxName = 256 // a channel, an ID or a type
	maxData = 64 << 10
)

// Message is what [Feed.Append] adds to a channel.
type Message struct {
	// ID is optional. Appending the same ID to the same channel again within
	// Config.DedupWindow adds nothing, which makes Append safe to repeat.
	ID string

	// Type is optional, and is the event's name in a browser. It is one line of text,
	// and must not be [GapType].
	Type string

	// Data is up to 64 KiB of any bytes. It is a string so that all followers can
	// safely share one copy.
	Data string
}

// Event is a Message at its place in a channel.
type Event struct {
	Message
	Cursor Cursor
	At     time.Time // when it was appended, by Redis's clock
}

// Cursor is a position in one channel. It is short, opaque text that is safe in a URL
// or a header, so a client may keep it and bring it back.
type Cursor string

const nonceLen = 11

var cursorSyntax = regexp.MustCompile(`^(0|[1-9]\d{0,14})\.[\w-]{` + strconv.Itoa(nonceLen) + `}$`)

// newNonce returns the random part of a cursor.
func newNonce() string { return keys.NewToken()[:nonceLen] }

func (c Cursor) validate() error {
	if c != "" && !cursorSyntax.MatchString(string(c)) {
		return errs.Invalidf("%.40q is not a feed's cursor", string(c))
	}
	return nil
}

// sequence returns the number of the event at c, or 0 if there is none.
func (c Cursor) sequence() int64 {
	digits, _, _ := strings.Cut(string(c), ".")
	number, _ := strconv.ParseInt(digits, 10, 64)
	return number
}

func checkChannel(channel string) error {
	return errs.CheckText("the channel", channel, maxName)
}

func (m Message) validate() error {
	err := cmp.Or(
		errs.CheckSize("Message.ID", m.ID, maxName),
		errs.CheckSize("Message.Type", m.Type, maxName),
		errs.CheckSize("Message.Data", m.Data, maxData),
	)
	switch {
	case err != nil:
		return err
	case m.Type == GapType:
		return errs.Invalidf("Message.Type %q is reserved for reporting gaps", m.Type)
	case !utf8.ValidString(m.Type) || strings.ContainsFunc(m.Type, unicode.IsControl):
		return errs.Invalidf("Message.Type %q has a control character or is not UTF-8", m.Type)
	}
	return nil
}

func (m Message) encode() string {
	var w codec.FieldWriter
	w.Text(m.ID)
	w.Text(m.Type)
	w.Text(m.Data)
	return w.String()
}

// step leads a follower from one cursor to the next: by an event or, if gap is set,
// by a jump to Cursor. Followers share steps, so one never changes once made.
type step struct {
	from Cursor
	Event
	gap bool
}

var errRecord = errs.Unreadablef("the channel holds a record that this package did not write")

// parseRecord reads the format that scripts/window.lua describes.
func parseRecord(record string) (*step, error) {
	from, rest, _ := strings.Cut(record, " ")
	cursor, rest, _ := strings.Cut(rest, " ")
	at, rest, _ := strings.Cut(rest, " ")
	micros, err := strconv.ParseInt(at, 10, 64)
	r := codec.NewFieldReader(rest)
	message := Message{ID: r.Text(), Type: r.Text(), Data: r.Text()}
	if err != nil || r.Err() != nil {
		return nil, errRecord
	}
	return &step{from: Cursor(from), Event: Event{Message: message, Cursor: Cursor(cursor), At: time.UnixMicro(micros)}}, nil
}
