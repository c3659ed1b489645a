package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/leaderboard"
)

func (m *member) boards(ctx context.Context) error {
	for _, check := range []func() error{
		func() error { return m.sharedBoard(ctx, "old", `{"Name": "made by the release"}`) },
		func() error {
			return m.sharedBoard(ctx, "new", `{"Name": "made in the old format", "OldFormat": true}`)
		},
		func() error { return m.newFormat(ctx, `{"Name": "made in the new format"}`) },
		func() error { return m.newFormat(ctx, `{"Name": "sharded", "Shards": 4}`) },
		func() error { return m.upgradedBoard(ctx) },
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// openBoard takes a Config as JSON, so that the release passes over the fields that it lacks.
func (m *member) openBoard(settings string) (*leaderboard.Board, leaderboard.Config, error) {
	var cfg leaderboard.Config
	if err := json.Unmarshal([]byte(settings), &cfg); err != nil {
		return nil, cfg, err
	}
	board, err := leaderboard.New(m.client, cfg)
	return board, cfg, err
}

func (m *member) openSeries(settings string, period leaderboard.Period) (*leaderboard.Seasons, leaderboard.Config, error) {
	_, cfg, err := m.openBoard(settings)
	if err != nil {
		return nil, cfg, err
	}
	series, err := leaderboard.NewSeasons(m.client, leaderboard.SeasonsConfig{Board: cfg, Period: period})
	return series, cfg, err
}

// onBoardAndSeason runs check on a plain board, and then on a season that is under way.
func (m *member) onBoardAndSeason(settings string, check func(name string, board *leaderboard.Board) error) error {
	board, cfg, boardErr := m.openBoard(settings)
	series, _, err := m.openSeries(settings, leaderboard.Every(3650*24*time.Hour, time.Unix(0, 0)))
	if err := errors.Join(boardErr, err); err != nil {
		return err
	}
	season, err := series.At(time.Now())
	if err != nil {
		return err
	}
	for i, board := range []*leaderboard.Board{board, season.Board} {
		name := []string{"the board ", "the season "}[i] + cfg.Name
		if err := check(name, board); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func expectScore(ctx context.Context, board *leaderboard.Board, want float64) error {
	amy, err := board.Get(ctx, "amy")
	return errors.Join(err, expect("the score", amy.Score, want))
}

func point(n int) leaderboard.Match {
	return leaderboard.Match{ID: strconv.Itoa(n), At: time.Now(), Results: []leaderboard.Result{{Player: "amy", Score: 1}}}
}

// submitPoints submits the first so many matches, and returns how many it was first with.
func submitPoints(ctx context.Context, board *leaderboard.Board, matches int) (counted int64, err error) {
	for n := range matches {
		outcomes, err := board.Submit(ctx, point(n))
		if err != nil {
			return counted, err
		}
		if !outcomes[0].Duplicate {
			counted++
		}
	}
	return counted, nil
}

// sharedBoard has both members submit the same matches to a board that one of them made.
func (m *member) sharedBoard(ctx context.Context, maker, settings string) error {
	return m.onBoardAndSeason(settings, func(name string, board *leaderboard.Board) (err error) {
		if m.name == maker {
			err = board.Create(ctx)
		}
		if err := errors.Join(err, m.meet(ctx, name)); err != nil {
			return err
		}
		counted, err := submitPoints(ctx, board, turns)
		if err != nil {
			return err
		}
		counted, err = m.sum(ctx, name+": counted", counted)
		return errors.Join(err, expect("matches counted", counted, turns), expectScore(ctx, board, turns))
	})
}

// newFormat has the release meet a board that it cannot read. Each of its calls must be refused,
// and change nothing. Delete is the exception: it reads no settings, and removes only the keys
// that it knows.
func (m *member) newFormat(ctx context.Context, settings string) error {
	return m.onBoardAndSeason(settings, func(name string, board *leaderboard.Board) error {
		for i, turn := range []struct {
			member string
			take   func() error
		}{
			{"new", func() error { return errOf(submitPoints(ctx, board, 2)) }},
			{"old", func() error { return refusesAll(ctx, board) }},
			{"new", func() error { return errors.Join(errOf(submitPoints(ctx, board, 3)), expectScore(ctx, board, 3)) }},
			{"old", func() error { return board.Delete(ctx) }},
			{"new", func() error { return finishDelete(ctx, board) }},
		} {
			if m.name == turn.member {
				if err := turn.take(); err != nil {
					return err
				}
			}
			if err := m.meet(ctx, fmt.Sprint(name, ": turn ", i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// finishDelete checks that what the release's Delete has left is not taken for a board, and can be removed.
func finishDelete(ctx context.Context, board *leaderboard.Board) error {
	top, err := board.Top(ctx, 1)
	if errors.Is(err, redrally.ErrDataLost) {
		err = nil
	}
	return errors.Join(err, expect("the players left", len(top), 0),
		board.Delete(ctx), errOf(submitPoints(ctx, board, 1)), expectScore(ctx, board, 1))
}

func refusesAll(ctx context.Context, board *leaderboard.Board) error {
	nothing := leaderboard.Source{Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
		return func(func(leaderboard.Match, error) bool) {}
	}}
	var failures []error
	for call, err := range map[string]error{
		"a repeat": errOf(board.Submit(ctx, point(0))), "Submit": errOf(board.Submit(ctx, point(9))),
		"Get": errOf(board.Get(ctx, "amy")), "Top": errOf(board.Top(ctx, 1)), "Status": errOf(board.Status(ctx)),
		"Correct": errOf(board.Correct(ctx, "amy", 9, 0)), "Remove": board.Remove(ctx, "amy"), "Ban": board.Ban(ctx, "amy"),
		"Seal": board.Seal(ctx), "Rebuild": board.Rebuild(ctx, nothing),
	} {
		if !isRefusal(err) {
			failures = append(failures, fmt.Errorf("%s was not refused: %w", call, err))
		}
	}
	return errors.Join(failures...)
}

func isRefusal(err error) bool { return errors.Is(err, redrally.ErrInvalid) }

func errOf[T any](_ T, err error) error { return err }

// upgradedBoard has the new member upgrade a board while the release submits to it, and then
// submit every match again.
func (m *member) upgradedBoard(ctx context.Context) error {
	const matches = 10 * turns
	board, cfg, err := m.openBoard(`{"Name": "upgraded"}`)
	if err != nil {
		return err
	}
	var counted int64
	if upgrader, isNew := any(board).(interface{ Upgrade(context.Context) error }); isNew {
		err = until(ctx, "the release has begun", func() (bool, error) {
			players, err := board.Count(ctx)
			return players > 0, err
		})
		if err := errors.Join(err, upgrader.Upgrade(ctx), m.meet(ctx, cfg.Name)); err != nil {
			return err
		}
		counted, err = submitPoints(ctx, board, matches)
	} else {
		counted, _ = submitPoints(ctx, board, matches) // as far as the upgrade lets it
		err = errors.Join(m.meet(ctx, cfg.Name), refusesAll(ctx, board))
	}
	if err != nil {
		return err
	}
	if counted, err = m.sum(ctx, cfg.Name+": counted", counted); err != nil || m.name == "old" {
		return err
	}
	return errors.Join(expect("matches counted", counted, matches), expectScore(ctx, board, matches))
}
