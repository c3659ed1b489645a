package leaderboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/scores"
)

var rangeScript = script("range")

// maxPage is the most entries that one call returns.
const maxPage = 5000

// Top returns the best n players, or all if there are fewer. n may be up to 5,000.
func (b *Board) Top(ctx context.Context, n int) (_ []Entry, err error) {
	ctx, span := b.h.Begin(ctx, "top")
	defer span.Finish(&err)
	w, err := b.window(ctx, n, scoreRange{}, origin{})
	return w.entries(), err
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
	w, err := b.window(ctx, n, scoreRange{}, origin{index: min(from, scores.ExactLimit/2) - 1})
	return w.entries(), err
}

// Around returns n entries in all, with the player in the middle, or just above it
// if n is even. Near either end of the board the window shifts so as to stay full.
// The error may be [ErrNotFound].
func (b *Board) Around(ctx context.Context, player string, n int) (_ []Entry, err error) {
	ctx, span := b.h.Begin(ctx, "around")
	defer span.Finish(&err)
	if err := scores.CheckPlayer(player); err != nil {
		return nil, err
	}
	w, err := b.window(ctx, n, scoreRange{}, origin{side: around, player: player})
	if span.Status = missStatus(err); errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%q: %w", player, err)
	}
	return w.entries(), err
}

// scoreRange limits a read, in the board's order. The zero value does not.
type scoreRange struct{ best, worst string }

// origin is where a window lies: at an index, around a player, or beside a place.
type origin struct {
	side   string // empty for an index
	index  int64
	player string
	place  place
}

// The sides, as scripts/range.lua names them.
const (
	around = "around"
	at     = "at"
	after  = "after"
	before = "before"
)

func (o origin) args() []string {
	switch o.side {
	case "":
		return []string{"index", lua.Int(o.index)}
	case around:
		return []string{around, o.player}
	default:
		return []string{o.side, o.place.score, o.place.prefix}
	}
}

// window is a run of consecutive rows, of a board or of one shard.
type window struct {
	rows                  []row
	index, rank           int64 // of the first
	moreBefore, moreAfter bool
}

func (w window) entries() []Entry {
	if w.rows == nil {
		return nil
	}
	entries := make([]Entry, len(w.rows))
	for i, r := range w.rows {
		entries[i] = r.Entry
	}
	return entries
}

func (b *Board) window(ctx context.Context, n int, within scoreRange, from origin) (w window, err error) {
	if n < 0 || n > maxPage {
		return window{}, errs.Invalidf("n is %d; it must be from 0 to %d, and All reads any number", n, maxPage)
	}
	err = b.consistently(ctx, func(r *reading) (err error) {
		if b.sharded() {
			w, err = r.merged(ctx, n, within, from)
			return err
		}
		own, err := r.windows(ctx, b.shards, n, within, from)
		if err == nil {
			w = own[0]
		}
		return err
	})
	if err != nil {
		return window{}, err
	}
	for i, rank := 0, w.rank; i < len(w.rows); i++ {
		if i > 0 && !b.sharesRank(w.rows[i-1].Entry, w.rows[i].Entry) {
			rank = w.index + int64(i) + 1
		}
		w.rows[i].Rank = rank
	}
	return w, nil
}

// windows reads a window of each of the shards. Its rows have no ranks yet.
func (r *reading) windows(ctx context.Context, shards []*shard, n int, within scoreRange, from origin) ([]window, error) {
	b := r.board
	args := append([]string{lua.Int(n), within.best, within.worst}, from.args()...)
	replies, err := r.ask(ctx, each(shards, func(s *shard) transport.Request {
		return s.repeatable(rangeScript, args...).Expect(b.replyBytes(n))
	}))
	windows := make([]window, len(replies))
	for i := 0; i < len(replies) && err == nil; i++ {
		windows[i], err = b.parseWindow(replies[i])
	}
	return windows, err
}

func (b *Board) parseWindow(r *lua.Reply) (window, error) {
	w := window{index: r.Int(), rank: r.Int(), moreBefore: r.Flag(), moreAfter: r.Flag()}
	rows, bytes := r.List(), 0
	w.rows = make([]row, rows.Len()/2)
	for i := range w.rows {
		member := rows.Text()
		var err error
		if w.rows[i], err = b.parseRow(0, rows.Text(), member, ""); err != nil {
			return window{}, cmp.Or(r.Err(), err)
		}
		bytes += len(member)
	}
	if len(w.rows) > 0 {
		b.entryBytes.Store(int64(bytes / len(w.rows)))
	}
	return w, r.Err()
}
