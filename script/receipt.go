package script

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// A receipt has digests in place of the ID and the Args, so that its size depends on neither.
const (
	nameSize = 12
	// fingerprintSize leaves no hope to a player who chooses Args and wants two sets that match.
	fingerprintSize = 16
)

func receiptName(script, id string) string {
	sum := digest(script, id)
	return base64.RawURLEncoding.EncodeToString(sum[:nameSize])
}

func fingerprintOf(args []string) string {
	sum := digest(args...)
	return string(sum[:fingerprintSize])
}

func digest(texts ...string) [sha256.Size]byte {
	data := make([]byte, 0, 256)
	for _, text := range texts {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	return sha256.Sum256(data)
}

// readReceipt returns the answer in what run.lua replied to the call with that fingerprint.
func readReceipt(receipt, fingerprint string) (Reply, error) {
	answer, same := strings.CutPrefix(receipt, fingerprint)
	switch {
	case len(receipt) < len(fingerprint):
		return Reply{}, errUnreadable
	case !same:
		return Reply{}, errs.Mark(errs.ErrInvalid, ErrIDReused)
	case answer == "":
		return Reply{}, &Error{Message: "the script called SELECT, or Redis ended it before it had answered"}
	}
	switch letter, number, rest := cutHead(answer); letter {
	case 'r':
		return Reply{}, &Refusal{Code: rest}
	case 'e':
		return Reply{}, &Error{Line: int(number), Message: rest}
	case 'b':
		return Reply{}, errs.Invalidf("the script has run, but its reply is over the limit of %d bytes", number)
	}
	value, rest, ok := cutValue(answer)
	if !ok || rest != "" {
		return Reply{}, errUnreadable
	}
	return Reply{value}, nil
}

var errUnreadable = errs.Unreadablef("the call's receipt holds something that this package did not write")

// cutHead takes the letter, the number and the colon with which answer.lua begins each part of
// an answer. The letter is 0 if they are not there.
func cutHead(text string) (letter byte, number int64, rest string) {
	head, rest, found := strings.Cut(text, ":")
	if !found || head == "" {
		return 0, 0, ""
	}
	number, err := strconv.ParseInt(head[1:], 10, 64)
	if err != nil {
		return 0, 0, ""
	}
	return head[0], number, rest
}

func cutValue(text string) (_ wire.Value, rest string, ok bool) {
	letter, number, rest := cutHead(text)
	fits := number >= 0 && number <= int64(len(rest))
	switch {
	case letter == 'n':
		return wire.Value{}, rest, true
	case letter == 'i':
		return wire.Value{Type: wire.Int, Int: number}, rest, true
	case letter == 's' && fits:
		return wire.Value{Type: wire.String, Text: rest[:number]}, rest[number:], true
	case letter == 'l' && fits:
		items := make([]wire.Value, number)
		for i := range items {
			if items[i], rest, ok = cutValue(rest); !ok {
				return wire.Value{}, "", false
			}
		}
		return wire.Value{Type: wire.Array, Items: items}, rest, true
	default:
		return wire.Value{}, "", false
	}
}
