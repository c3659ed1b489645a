package leaderboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

var rangeScript = script("range")

// maxPage is the most entries that one call returns.
const maxPage = 5000

// Top returns the best n players, or all if there are fewer. n may be up to 5,000.
func (b *Board) Top(ctx context.Context, n int) (_ []Entry, err error) {
	ctx, span := b.h.Begin(ctx, "top")
	defer span.Finish(&err)
	w, err := b.window(ctx, n, scoreRange{}, "index", "0")
	return w.entries, err
}

// Range returns up to n entries, starting with the one at position from. Positions
// count from 1, and equal ranks unless those are shared. Since players move between
// calls, [Board.Page] is the better way to walk through a board.
func (b *Board) Range(ctx context.Context, from int64, n int) (_ []Entry, err error) {
	ctx, span := b.h.Begin(ctx, "range")
	defer span.Finish(&err)
	if from < 1 {
		return nil, errs.Invalidf("from is %d; positions count from 1", from)
	}
	w, err := b.window(ctx, n, scoreRange{}, "index", lua.Int(min(from, exactLimit/2)-1))
	return w.entries, err
}

// Around returns n entries in all, with the player in the middle, or just above it
// if n is even. Near either end of the board the window shifts so as to stay full.
// The error may be [ErrNotFound].
func (b *Board) Around(ctx context.Context, player string, n int) (_ []Entry, err error) {
	ctx, span := b.h.Begin(ctx, "around")
	defer span.Finish(&err)
	if err := checkPlayer(player); err != nil {
		return nil, err
	}
	w, err := b.window(ctx, n, scoreRange{}, "around", player)
	if span.Status = missStatus(err); errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%q: %w", player, err)
	}
	return w.entries, err
}

// scoreRange limits a read, in the board's order. The zero value does not.
type scoreRange struct{ best, worst string }

// window is a reply of scripts/range.lua.
type window struct {
	entries               []Entry
	first, last           string // the members at its ends
	moreBefore, moreAfter bool
}

func (b *Board) window(ctx context.Context, n int, within scoreRange, from ...string) (window, error) {
	if n < 0 || n > maxPage {
		return window{}, errs.Invalidf("n is %d; it must be from 0 to %d, and All reads any number", n, maxPage)
	}
	args := append([]string{lua.Int(n), within.best, within.worst}, from...)
	r := b.read(b.h.Do(ctx, b.request(transport.Repeatable, b.reads.window, args...).Expect(b.replyBytes(n)))).List()
	index, rank := r.Int(), r.Int()
	w := window{moreBefore: r.Flag(), moreAfter: r.Flag()}
	rows, bytes := r.List(), 0
	w.entries = make([]Entry, rows.Len()/2)
	for i := range w.entries {
		w.last = rows.Text()
		entry, err := b.parseMember(w.last, rows.Text(), "")
		if err != nil {
			return window{}, cmp.Or(r.Err(), err)
		}
		if i == 0 {
			w.first = w.last
		} else if !b.sharesRank(w.entries[i-1], entry) {
			rank = index + int64(i) + 1
		}
		entry.Rank = rank
		w.entries[i], bytes = entry, bytes+len(w.last)
	}
	if err := r.Err(); err != nil {
		return window{}, err
	}
	if len(w.entries) > 0 {
		b.entryBytes.Store(int64(bytes / len(w.entries)))
	}
	return w, nil
}
