package leaderboard

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/scores"
)

// The sorted set has each player's real score, with the member
//
//	<tiebreak><time><player><metadata>
//
// Redis orders equal scores by the member's bytes, and a Descending board is read
// from the top down, so there each part is inverted to keep its own direction. The
// players hash leads from a plain ID to the record
//
//	<score> <extra> <member><marks>
//
// which only scripts/standing.lua reads. extra belongs to the mode. marks are up to 60 of the
// player's recent ones, oldest first, each followed by a byte for its generation. If there are
// any, extra is one byte: 128 plus their count, plus 64 in place of ModeSum's "z".
const (
	timeBytes = 7 // microseconds since 1970, most significant first
	noTime    = 1<<(8*timeBytes) - 1
	zeroCode  = "_"
	markBytes = 14 // fits Redis's 16-byte size class; a billion marks collide once in 10^16
)

func errCorrupt(stored string) error {
	return errs.Unreadablef("a stored entry is not in this package's format: %.80q", stored)
}

// encoding holds the directions of one board.
type encoding struct {
	descending     bool
	negateTiebreak bool
}

func newEncoding(cfg Config) encoding {
	return encoding{descending: cfg.Order == Descending, negateTiebreak: cfg.Order != cfg.TiebreakOrder}
}

// formatScore writes text that Redis and every Lua read back exactly.
func formatScore(score float64) string {
	switch size := math.Abs(score); {
	case size == 0:
		return "0"
	case size >= 0.001 && size < scores.ExactLimit:
		return strconv.FormatFloat(score, 'f', -1, 64)
	default:
		return strconv.FormatFloat(score, 'e', 16, 64)
	}
}

// encodeInt writes n, or -n, so that byte order is numeric order: "_" for zero, or
// else a letter for the sign and length and then the digits, which for a negative
// number are each taken from nine.
func encodeInt(n int64, negate bool) string {
	if n == 0 {
		return zeroCode
	}
	digits := strings.TrimPrefix(strconv.FormatInt(n, 10), "-")
	if n > 0 != negate {
		return string(rune('a'-1+len(digits))) + digits
	}
	return string(rune('S'+1-len(digits))) + complement(digits)
}

func complement(digits string) string {
	return strings.Map(func(digit rune) rune { return '9' - digit + '0' }, digits)
}

// cutInt undoes encodeInt at the start of text.
func cutInt(text string, negate bool) (n int64, rest string, ok bool) {
	if rest, ok := strings.CutPrefix(text, zeroCode); ok || text == "" {
		return 0, rest, ok
	}
	positive := text[0] >= 'a'
	end := int('S') + 2 - int(text[0])
	if positive {
		end = int(text[0]) - 'a' + 2
	}
	if end < 2 || end > len(text) {
		return 0, "", false
	}
	digits := text[1:end]
	if !positive {
		digits = complement(digits)
	}
	if positive == negate {
		digits = "-" + digits
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, text[end:], err == nil
}

func (e encoding) tiebreak(n int64) string { return encodeInt(n, e.negateTiebreak) }

// member encodes a result. If at is zero, the script fills the time in.
func (e encoding) member(r Result, at time.Time) string {
	micros := uint64(noTime)
	if !at.IsZero() {
		micros = e.orient(uint64(at.UnixMicro()))
	}
	member := append(make([]byte, 0, 96), e.tiebreak(r.Tiebreak)...)
	for i := timeBytes - 1; i >= 0; i-- {
		member = append(member, byte(micros>>(8*i)))
	}
	// A zero byte ends the ID, so that it sorts before its extensions. Bytes 0 and 1
	// within it become 1,1 and 1,2.
	for i := range len(r.Player) {
		if b := r.Player[i]; b <= 1 {
			member = append(member, 1^e.mask(), (b+1)^e.mask())
		} else {
			member = append(member, b^e.mask())
		}
	}
	return string(append(append(member, e.mask()), r.Metadata...))
}

// orient turns a time into its code, and back.
func (e encoding) orient(micros uint64) uint64 {
	if e.descending {
		return scores.ExactLimit - 1 - micros
	}
	return micros
}

func (e encoding) mask() byte {
	if e.descending {
		return 0xff
	}
	return 0
}

// row is an entry with the member that it was read from.
type row struct {
	Entry
	member string
}

// parseRow returns a row with the given rank. It saves a copy if given the player.
func (e encoding) parseRow(rank int64, score, member, player string) (row, error) {
	tiebreak, rest, ok := cutInt(member, e.negateTiebreak)
	points, err := strconv.ParseFloat(score, 64)
	end := -1
	if len(rest) > timeBytes {
		end = strings.IndexByte(rest[timeBytes:], e.mask())
	}
	if !ok || err != nil || end < 0 {
		return row{}, errCorrupt(member)
	}
	var micros uint64
	for i := range timeBytes {
		micros = micros<<8 | uint64(rest[i])
	}
	if player == "" {
		player = e.parsePlayer(rest[timeBytes:][:end])
	}
	return row{member: member, Entry: Entry{
		Player: player, Score: points, Rank: rank, Tiebreak: tiebreak,
		AchievedAt: time.UnixMicro(int64(e.orient(micros))).UTC(), Metadata: rest[timeBytes+end+1:],
	}}, nil
}

// place is a position in a board's order: a score, and the start of a member.
type place struct{ score, prefix string }

// place returns the row's own position, which its metadata plays no part in.
func (r row) place() place {
	return place{formatScore(r.Score), strings.TrimSuffix(r.member, r.Metadata)}
}

func (e encoding) parsePlayer(code string) string {
	id := make([]byte, 0, 64)
	for i := 0; i < len(code); i++ {
		b := code[i] ^ e.mask()
		if b == 1 && i+1 < len(code) {
			i++
			b = (code[i] ^ e.mask()) - 1
		}
		id = append(id, b)
	}
	return string(id)
}

// mark identifies a result. It is a hash so that its size is fixed, and a strong one
// so that a player who picks IDs cannot make another's result look counted.
func mark(matchID string, r Result) string {
	text := make([]byte, 0, 128)
	if r.Contributor != "" { // with a length that no match's ID has
		text = append(binary.AppendUvarint(text, uint64(scores.MaxID+len(r.Contributor))), r.Contributor...)
	}
	text = binary.AppendUvarint(text, uint64(len(matchID)))
	sum := sha256.Sum256(append(append(text, matchID...), r.Player...))
	return string(sum[:markBytes])
}
