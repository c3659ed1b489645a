package leaderboard

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

var (
	loadScript    = script("rebuild_load")
	loadBanScript = script("rebuild_ban")
)

// loadBatch is how many results one run of a script loads, which is under two
// milliseconds of work for Redis. Twice as many stall it for over 10 ms at worst.
const loadBatch = 128

// loader copies a Source into the board being rebuilt, in numbered batches so that
// the loss of one is noticed.
type loader struct {
	board    *Board
	id       string
	source   Source
	progress Progress
	batches  int // that Redis has acknowledged

	// The batch being filled.
	args    []string
	matches []Match // for their errors
	weight  int
}

func (l *loader) load(ctx context.Context, cutoff time.Time) error {
	b := l.board
	switch {
	case cutoff.Before(b.from):
		cutoff = b.from
	case cutoff.After(b.until):
		cutoff = b.until
	}
	// Bans come first, so that a banned player never pushes another off a full board.
	// A cursor means nothing to a server that has restarted or taken over, and a scan that
	// meets one skips members, so there are two scans.
	seen := map[string]bool{}
	for range 2 {
		if err := each(ctx, l, "the board's bans", loadBanScript, l.scanBans(ctx, seen), l.addBan); err != nil {
			return err
		}
	}
	if l.source.Banned != nil {
		if err := each(ctx, l, "Source.Banned", loadBanScript, l.source.Banned(ctx), l.addBan); err != nil {
			return err
		}
	}
	if l.source.Totals != nil {
		add := func(t Total) error { return l.addTotal(t, cutoff) }
		if err := each(ctx, l, "Source.Totals", loadScript, l.source.Totals(ctx, cutoff), add); err != nil {
			return err
		}
	}
	add := func(m Match) error { return l.addMatch(m, cutoff) }
	return each(ctx, l, "Source.Matches", loadScript, l.source.Matches(ctx, cutoff), add)
}

// each loads all of one sequence.
func each[T any](ctx context.Context, l *loader, from string, s *lua.Script, rows iter.Seq2[T, error], add func(T) error) error {
	if rows == nil {
		return errs.Invalidf("%s returned a nil sequence", from)
	}
	for row, err := range rows {
		if err == nil {
			err = add(row)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", from, err)
		}
		if l.weight >= loadBatch {
			if err := l.flush(ctx, s); err != nil {
				return err
			}
		}
	}
	return l.flush(ctx, s)
}

// scanBans yields the board's bans that are not in seen, and adds them to it. A ban made
// meanwhile goes to both boards, and none can be lifted.
func (l *loader) scanBans(ctx context.Context, seen map[string]bool) iter.Seq2[string, error] {
	key := l.board.keys[bansKey]
	return func(yield func(string, error) bool) {
		for cursor := "0"; ; {
			scan := transport.Command(transport.Repeatable, key, "SSCAN", key, cursor, "COUNT", lua.Int(loadBatch))
			r := l.board.persist(ctx, scan).List()
			cursor = r.Text()
			for _, player := range r.Texts() {
				if !seen[player] && !yield(player, r.Err()) {
					return
				}
				seen[player] = true
			}
			if err := r.Err(); err != nil {
				yield("", err)
				return
			}
			if cursor == "0" {
				return
			}
		}
	}
}

func (l *loader) addBan(player string) error {
	if err := checkPlayer(player); err != nil {
		return err
	}
	l.progress.Bans++
	l.args = append(l.args, player)
	l.weight++
	return nil
}

// addTotal loads a total as a match with no ID, which no real match can be mistaken for.
func (l *loader) addTotal(t Total, cutoff time.Time) error {
	switch {
	case t.At.IsZero():
		return errs.Invalidf("Total.At is missing for %.256q; it is the time that orders the player among ties", t.Player)
	case !t.At.Before(cutoff):
		return errs.Invalidf("the total for %.256q has At %s; it needs one before %s", t.Player, stamp(t.At), stamp(cutoff))
	}
	m := Match{At: t.At, Results: []Result{t.Result}}
	args, err := l.board.encodeResults(m)
	if err != nil {
		return err
	}
	l.progress.Totals++
	l.queue(m, args)
	return nil
}

func (l *loader) addMatch(m Match, cutoff time.Time) error {
	switch b := l.board; {
	case m.At.IsZero():
		return errNoTime(m)
	case b.seasonal && !b.covers(m.At), b.covers(m.At) && m.At.Before(cutoff):
		return nil
	}
	args, err := l.board.encodeMatch(m)
	if err != nil {
		return fmt.Errorf("match %.256q: %w", m.ID, err)
	}
	l.progress.Matches++
	m.Results = slices.Clone(m.Results) // the source may reuse its slice
	l.queue(m, args)
	return nil
}

func (l *loader) queue(m Match, args []string) {
	l.args, l.matches = append(l.args, args...), append(l.matches, m)
	l.weight += len(m.Results)
}

func (l *loader) flush(ctx context.Context, s *lua.Script) error {
	if l.weight == 0 {
		return nil
	}
	args := slices.Concat([]string{l.id, lua.Int(l.batches)}, l.args)
	if reply := l.board.persist(ctx, l.board.request(transport.Repeatable, s, args...)); !reply.Nil() {
		return l.explainRefusal(reply.List())
	}
	l.batches++
	l.args, l.matches, l.weight = l.args[:0], l.matches[:0], 0
	if l.source.OnProgress != nil {
		l.source.OnProgress(l.progress)
	}
	return nil
}

func (l *loader) explainRefusal(r *lua.Reply) error {
	index, reason := int(r.Int()), r.Text()
	if r.Err() != nil || index < 0 || index >= len(l.matches) {
		return cmp.Or(r.Err(), errs.Unreadablef("a reply refuses match %d of %d", index, len(l.matches)))
	}
	return explainMatch(wire.ServerError(reason), l.matches[index])
}
