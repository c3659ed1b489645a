package leaderboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/scores"
)

// Limits on a match. Past them the error is [redrally.ErrInvalid].
const (
	maxMetadata = 512 // bytes
	maxResults  = 500
)

// argsPerResult is how many arguments of a script one result takes.
const argsPerResult = 4

// Match is the results that one game gave its players.
type Match struct {
	// ID makes a repeat recognisable: a result counts once for each ID and player.
	// ModeSum requires it, in at most 256 bytes; the other modes need it only for [Board.Void].
	ID string

	// At is when the match was played, and is kept to the microsecond. It may be at
	// most 15 minutes ahead of Redis's clock. If it is zero, the time is when Redis
	// first sees the match, and a repeat that comes after the DedupWindow counts again.
	At time.Time

	// Results holds from 1 to 500 results, each of another player or contributor.
	Results []Result
}

// Result is what one player achieved in a match.
type Result struct {
	// Player is any text of 1 to 256 bytes.
	Player string

	// Score must be finite. In ModeSum it, and the player's total, must stay within
	// ±2^53, where whole numbers are exact.
	Score float64

	// Tiebreak orders equal scores, before time does. In ModeSum it is summed, and
	// limited, as Score is.
	Tiebreak int64

	// Version orders the results of a ModeLatest board: the higher version wins, and
	// then the later [Match.At]. One of the two is required there. Other modes ignore it.
	Version int64

	// Metadata is up to 512 bytes, such as a nickname or a replay's ID. A player's
	// entry shows that of the result that gave it its time.
	Metadata string

	// Contributor is for a board whose players are teams. It names the member who earned the
	// result, in up to 256 bytes, so that a result counts once for each match, team and
	// member. Only a hash of it is stored.
	Contributor string
}

// encodeMatch checks m and writes it as scripts/batch.lua reads it.
func (b *Board) encodeMatch(m Match) ([]string, error) {
	if b.cfg.Mode == ModeSum || m.ID != "" {
		if err := errs.CheckText("Match.ID", m.ID, scores.MaxID); err != nil {
			return nil, err
		}
	}
	return b.encodeResults(m)
}

func (b *Board) encodeResults(m Match) ([]string, error) {
	if err := cmp.Or(b.checkTime(m), checkPlayers(m.Results)); err != nil {
		return nil, err
	}
	args := append(make([]string, 0, 1+argsPerResult*len(m.Results)), lua.Int(len(m.Results)))
	for _, r := range m.Results {
		if err := b.checkResult(r, m.At); err != nil {
			return nil, err
		}
		extra := mark(m.ID, r)
		if b.cfg.Mode == ModeLatest {
			extra += encodeInt(r.Version, false)
		}
		args = append(args, r.Player, formatScore(r.Score), b.member(r, m.At), extra)
	}
	return args, nil
}

// share is the part of a match that goes to one shard.
type share struct {
	shard   int
	indexes []int // of its results in the match; nil if it has them all
	args    []string
}

func (s share) size() int { return len(s.args) / argsPerResult }

// index returns the index in the match of the share's result n.
func (s share) index(n int) int {
	if s.indexes == nil {
		return n
	}
	return s.indexes[n]
}

// split appends the shares of an encoded match to shares.
func (b *Board) split(shares []share, args []string) []share {
	if !b.sharded() || len(args) == 1+argsPerResult {
		return append(shares, share{shard: keys.Shard(args[1], len(b.shards)), args: args})
	}
	first := len(shares)
	for i := range len(args) / argsPerResult {
		result := args[1+i*argsPerResult:][:argsPerResult]
		shard := keys.Shard(result[0], len(b.shards))
		n := slices.IndexFunc(shares[first:], func(s share) bool { return s.shard == shard })
		if n < 0 {
			n, shares = len(shares)-first, append(shares, share{shard: shard, args: []string{""}})
		}
		s := &shares[first+n]
		s.indexes, s.args = append(s.indexes, i), append(s.args, result...)
		s.args[0] = lua.Int(len(s.indexes))
	}
	return shares
}

func (b *Board) checkTime(m Match) error {
	switch {
	case m.At.IsZero() && b.seasonal:
		return errNoTime(m)
	case m.At.IsZero() || b.covers(m.At):
		return nil
	default:
		return errs.Invalidf("match %q at %s lies outside the board's time, %s to %s",
			m.ID, stamp(m.At), stamp(b.from), stamp(b.until))
	}
}

func (b *Board) covers(t time.Time) bool { return !t.Before(b.from) && t.Before(b.until) }

func errNoTime(m Match) error {
	return errs.Invalidf("match %.256q has no At, which seasons and rebuilds need", m.ID)
}

func checkPlayers(results []Result) error {
	if len(results) == 0 || len(results) > maxResults {
		return errs.Invalidf("the match has %d results; it must have from 1 to %d", len(results), maxResults)
	}
	type who struct{ player, contributor string }
	seen := make(map[who]bool, len(results))
	for _, r := range results {
		if err := cmp.Or(scores.CheckPlayer(r.Player), errs.CheckSize("Result.Contributor", r.Contributor, scores.MaxID)); err != nil {
			return err
		}
		if seen[who{r.Player, r.Contributor}] {
			return errs.Invalidf("%q is in the match twice; a team's results each need their own Contributor", r.Player)
		}
		seen[who{r.Player, r.Contributor}] = true
	}
	return nil
}

func (b *Board) checkResult(r Result, at time.Time) error {
	switch {
	case len(r.Metadata) > maxMetadata:
		return errs.Invalidf("metadata for %q is %d bytes long; the limit is %d", r.Player, len(r.Metadata), maxMetadata)
	case b.cfg.Mode == ModeLatest && r.Version < 0:
		return errs.Invalidf("version for %q is %d; it must not be negative", r.Player, r.Version)
	case b.cfg.Mode == ModeLatest && r.Version == 0 && at.IsZero():
		return errs.Invalidf("result for %q has neither a Version nor an At, so ModeLatest cannot order it", r.Player)
	}
	return scores.Check(r.Player, r.Score, r.Tiebreak, b.cfg.Mode == ModeSum)
}
