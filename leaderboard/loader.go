package leaderboard

import (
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
	if err := each(ctx, l, "the board's bans", loadBanScript, l.liveBans(ctx), l.addBan); err != nil {
		return err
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

// liveBans yields the board's bans. One made meanwhile goes to both boards, and none can
// be lifted. A cursor means nothing to a server that has restarted or taken over, and a
// scan that meets one skips members, so a set of several pages is scanned twice.
func (l *loader) liveBans(ctx context.Context) iter.Seq2[string, error] {
	key := l.board.keys[bansKey]
	return func(yield func(string, error) bool) {
		seen := map[string]bool{}
		for cursor, scansLeft := "0", 2; scansLeft > 0; {
			page := transport.Command(transport.Repeatable, key, "SSCAN", key, cursor, "COUNT", lua.Int(loadBatch))
			reply, err := l.board.h.Do(ctx, page)
			if err != nil {
				yield("", err)
				return
			}
			for _, player := range reply.At(1).Items {
				if !seen[player.Text] && !yield(player.Text, nil) {
					return
				}
				seen[player.Text] = true
			}
			next := reply.At(0).Text
			if next == "0" {
				if cursor == "0" { // one page held them all
					return
				}
				scansLeft--
			}
			cursor = next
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
	if t.At.IsZero() || !t.At.Before(cutoff) {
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
	refusal, err := l.board.eval(ctx, transport.Repeatable, s, slices.Concat([]string{l.id, lua.Int(l.batches)}, l.args)...)
	if err != nil {
		return err
	}
	if !refusal.IsNil() {
		return explainMatch(wire.ServerError(refusal.At(1).Text), l.matches[refusal.At(0).Int])
	}
	l.batches++
	l.args, l.matches, l.weight = l.args[:0], l.matches[:0], 0
	if l.source.OnProgress != nil {
		l.source.OnProgress(l.progress)
	}
	return nil
}
