package leaderboard

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// SeasonsConfig describes a series of boards. Period and Zone are stored with it,
// and a handle that disagrees gets [redrally.ErrInvalid] from its calls.
type SeasonsConfig struct {
	// Board describes each season's board. Its Name is that of the series, which is
	// separate from a plain board of the same name.
	Board Config

	// Period says when seasons turn. It is required.
	Period Period

	// Zone is the time zone in which days begin. Default: UTC.
	Zone *time.Location

	// Grace is how long after its end a season still takes results that were achieved
	// within it. Then it is sealed, by Redis's clock. Default: 1h.
	Grace time.Duration

	// Retention is how long after its Grace a season stays readable. One that has not
	// been handed over stays until it has. Default: 90 days.
	Retention time.Duration
}

const (
	defaultGrace     = time.Hour
	defaultRetention = 90 * day
	// maxHandles bounds the seasons whose boards are kept for reuse.
	maxHandles = 16
)

// Season is one period and its board.
type Season struct {
	ID         string
	Start, End time.Time // End is the next season's Start
	Board      *Board
}

// Seasons is a series of boards, one for each period. It is safe for concurrent use.
// Some server should call [Seasons.Run], or no season is ever removed.
type Seasons struct {
	h        *pattern.Handle
	cfg      SeasonsConfig
	schedule schedule
	keys     []string // the series, its due seasons, its kept seasons, the copy of the due ones

	mu     sync.Mutex
	boards map[string]*Board // by ID, so that submissions share a handle and are merged
}

// NewSeasons returns a handle on a series. It does no I/O.
func NewSeasons(c *redrally.Client, cfg SeasonsConfig) (*Seasons, error) {
	h, board, err := open(c, cfg.Board)
	if err != nil {
		return nil, err
	}
	cfg.Board = board
	cfg.Grace, cfg.Retention = cmp.Or(cfg.Grace, defaultGrace), cmp.Or(cfg.Retention, defaultRetention)
	s := &Seasons{
		h: h, cfg: cfg, schedule: schedule{Period: cfg.Period, zone: cmp.Or(cfg.Zone, time.UTC)},
		boards: map[string]*Board{},
	}
	for _, family := range []*keys.Family{keys.Seasons, keys.SeasonsDue, keys.SeasonsKept, keys.SeasonsDueCopy} {
		s.keys = append(s.keys, h.Keys.Key(family, board.Name))
	}
	err = cmp.Or(
		s.schedule.check(),
		checkDuration("SeasonsConfig.Grace", cfg.Grace),
		checkDuration("SeasonsConfig.Retention", cfg.Retention),
	)
	if err != nil {
		return nil, h.Wrap(err)
	}
	return s, nil
}

// At returns the season that t lies in. It does no I/O.
func (s *Seasons) At(t time.Time) (Season, error) {
	return s.withBoard(s.schedule.at(t))
}

// Named returns the season with an ID such as "2025-W05". It does no I/O.
func (s *Seasons) Named(id string) (Season, error) {
	return s.withBoard(s.schedule.named(id))
}

// Submit is [Board.Submit] on the season that m.At lies in, which is required. Once
// that season is sealed the error is [ErrSealed], also for a match that it counted.
func (s *Seasons) Submit(ctx context.Context, m Match) ([]Outcome, error) {
	if m.At.IsZero() {
		return nil, s.h.Wrap(errNoTime(m))
	}
	season, err := s.At(m.At)
	if err != nil {
		return nil, err
	}
	return season.Board.Submit(ctx, m)
}

func (*Seasons) target() {}

func (s *Seasons) withBoard(season Season, err error) (Season, error) {
	if err != nil {
		return Season{}, s.h.Wrap(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if season.Board = s.boards[season.ID]; season.Board != nil {
		return season, nil
	}
	names := append(boardKeys(s.h.Keys, keys.SeasonBoard, s.cfg.Board.Name, season.ID), s.keys...)
	season.Board = newBoard(s.h, s.cfg.Board, names, fmt.Sprintf("%s %d %d %s",
		season.ID, season.Start.UnixMicro(), season.End.Add(s.cfg.Grace).UnixMicro(), s.schedule.stored()))
	season.Board.from, season.Board.until, season.Board.seasonal = season.Start, season.End, true
	if len(s.boards) == maxHandles {
		clear(s.boards)
	}
	s.boards[season.ID] = season.Board
	return season, nil
}
