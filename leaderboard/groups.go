package leaderboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/internal/kit/scores"
)

// GroupsConfig describes the boards of many groups. Period and Zone are stored with them, and a
// handle that disagrees gets [redrally.ErrInvalid] from its calls.
type GroupsConfig struct {
	// Board describes each group's board. Its Name is that of them all, which is separate from
	// a board or series of the same name. Groups spread over a Cluster without Shards.
	Board Config

	// Period says when seasons turn. Default: never, so that each group has one lasting board.
	Period Period

	// Zone, Grace and Retention are as in [SeasonsConfig].
	Zone             *time.Location
	Grace, Retention time.Duration
}

// Groups is a board for each country, guild or server, lasting or by season. A group is any text
// of 1 to 256 bytes, and comes into being with its first result. It is safe for concurrent use.
// If there are seasons, some server should call [Groups.Run], or none is ever removed.
type Groups struct {
	series *series
	parts  []groupPart
}

// partCount is how many Cluster slots the groups are spread over. It must never change.
const partCount = 32

// groupPart holds the groups of one slot. It lists their boards, holds a copy of the bans, and
// knows which groups each player has joined, so that one script can use those with a board.
type groupPart struct {
	name   string
	roster roster
	counts string
}

func groupParts(space keys.Space, name string) []string {
	return spreadParts(space, name, "groups", partCount)
}

// groupID names a board in keys and lists. No season's ID has a slash.
func groupID(season, group string) string { return season + "/" + group }

// NewGroups returns a handle on the groups. It does no I/O.
func NewGroups(c *redrally.Client, cfg GroupsConfig) (*Groups, error) {
	const maxHandles = 4096
	if cfg.Period.unit == "" {
		cfg.Period.unit = lasting
	}
	s, err := newSeries(c, "GroupsConfig", SeasonsConfig(cfg), maxHandles)
	if err != nil {
		return nil, err
	}
	if cfg.Board.Shards > 1 {
		err = errs.Invalidf("Config.Shards is %d; groups spread over a Cluster by themselves, so leave it unset", cfg.Board.Shards)
	}
	if err = cmp.Or(err, cfg.Board.checkNewFormat("Groups")); err != nil {
		return nil, s.h.Wrap(err)
	}
	return newGroups(s, groupParts(s.h.Keys, cfg.Board.Name)), nil
}

func newGroups(s *series, parts []string) *Groups {
	g, space, name := &Groups{series: s}, s.h.Keys, s.cfg.Board.Name
	for _, part := range parts {
		counts := space.Key(keys.GroupCounts, name, part)
		g.parts = append(g.parts, groupPart{part, newRoster(space, keys.PartSeries, name, part), counts})
	}
	return g
}

// Board returns a group's board in the season that at lies in. Without a Period, at is
// ignored. It does no I/O.
func (g *Groups) Board(group string, at time.Time) (*Board, error) {
	season, err := g.series.schedule.at(at)
	if err = cmp.Or(checkGroup(group), err); err != nil {
		return nil, g.series.h.Wrap(err)
	}
	return g.board(season, group), nil
}

func checkGroup(group string) error { return errs.CheckText("the group", group, scores.MaxID) }

func (g *Groups) board(season Season, group string) *Board {
	id := groupID(season.ID, group)
	return g.series.board(season, id, func() layout {
		part := g.parts[keys.Shard(group, partCount)]
		names := append(boardKeys(g.series.h.Keys, keys.PartBoard, g.series.cfg.Board.Name, part.name, id), part.roster...)
		return layout{keys: append(names, part.counts, g.members(part, season.ID))}
	})
}

func (g *Groups) members(part groupPart, season string) string {
	return g.series.h.Keys.Key(keys.GroupMembers, g.series.cfg.Board.Name, part.name, season)
}

// Submit gives each result of a match to the board of its player's group, and returns an Outcome
// for each, in their order. groupOf must give the same answer when the match is repeated, even if
// the player has changed groups since. If it returns "", the result is left out, as Ignored.
//
// The match is atomic within each group. After an error some groups may have counted it, and a
// repeat counts the rest. An error that matches [ErrSealed], [ErrTooOld] or [redrally.ErrInvalid]
// is final for every group.
func (g *Groups) Submit(ctx context.Context, m Match, groupOf func(player string) string) ([]Outcome, error) {
	return g.submit(ctx, m, groupOf, func(ctx context.Context, b *Board, own Match) ([]Outcome, error) { return b.Submit(ctx, own) })
}

func (g *Groups) submit(
	ctx context.Context, m Match, groupOf func(string) string, submit func(context.Context, *Board, Match) ([]Outcome, error),
) ([]Outcome, error) {
	outcomes := make([]Outcome, len(m.Results))
	for i, r := range m.Results {
		outcomes[i] = Outcome{Entry: Entry{Player: r.Player}, Ignored: true}
	}
	err := g.divide(ctx, m, groupOf, func(ctx context.Context, b *Board, own Match, indexes []int) error {
		got, err := submit(ctx, b, own)
		for n := range got {
			outcomes[indexes[n]] = got[n]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return outcomes, nil
}

// Void is [Board.Void] on the board of each player's group, with groupOf as in [Groups.Submit].
func (g *Groups) Void(ctx context.Context, m Match, groupOf func(player string) string) error {
	return g.divide(ctx, m, groupOf, func(ctx context.Context, b *Board, own Match, _ []int) error { return b.Void(ctx, own) })
}

// divide checks a match, and then calls do at once for each group, with its results and their
// indexes in the match.
func (g *Groups) divide(
	ctx context.Context, m Match, groupOf func(string) string, do func(context.Context, *Board, Match, []int) error,
) error {
	season, err := g.series.schedule.of(m)
	if groupOf == nil {
		err = errs.Invalidf("groupOf is nil")
	}
	if err != nil {
		return g.series.h.Wrap(err)
	}
	var groups []string
	var indexes [][]int
	if err := run.Call(func() error { groups, indexes = assign(m, groupOf); return nil }); err != nil {
		return g.series.h.Wrap(err)
	}
	for _, group := range groups {
		if err := checkGroup(group); err != nil {
			return g.series.h.Wrap(err)
		}
	}
	if len(groups) == 1 && len(indexes[0]) == len(m.Results) {
		return do(ctx, g.board(season, groups[0]), m, indexes[0])
	}
	// Any board can check the match, so that no group counts one that is bad in another.
	if _, err := g.board(season, "").encodeMatch(m); err != nil {
		return g.series.h.Wrap(err)
	}
	failures := make([]error, len(groups))
	var calls sync.WaitGroup
	for i, group := range groups {
		own := Match{ID: m.ID, At: m.At}
		for _, k := range indexes[i] {
			own.Results = append(own.Results, m.Results[k])
		}
		calls.Go(func() {
			if err := do(run.Background(ctx), g.board(season, group), own, indexes[i]); err != nil {
				failures[i] = fmt.Errorf("group %q: %w", group, err)
			}
		})
	}
	calls.Wait()
	return errors.Join(deciding(failures)...)
}

// assign returns the groups of a match, each with the indexes of its results.
func assign(m Match, groupOf func(string) string) (groups []string, indexes [][]int) {
	for k, r := range m.Results[:min(len(m.Results), maxResults+1)] {
		group := groupOf(r.Player)
		if i := slices.Index(groups, group); i >= 0 {
			indexes[i] = append(indexes[i], k)
		} else if group != "" {
			groups, indexes = append(groups, group), append(indexes, []int{k})
		}
	}
	return groups, indexes
}

// visit calls do with the group and season that a list names, and names them in the error.
func (g *Groups) visit(id string, do func(group string, s Season) error) error {
	name, group, _ := strings.Cut(id, "/")
	season, err := g.series.schedule.named(name)
	if err == nil {
		season.Board = g.board(season, group)
		err = do(group, season)
	}
	if err != nil {
		return fmt.Errorf("group %q in season %q: %w", group, name, err)
	}
	return nil
}
