package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/redrally/redrally/leaderboard"
)

// rebuilds has each member in turn rebuild boards of the old format, which the other uses.
func (m *member) rebuilds(ctx context.Context) error {
	for _, rebuilder := range []string{"old", "new"} {
		if err := errors.Join(m.rebuiltInPlay(ctx, rebuilder), m.handedOver(ctx, rebuilder)); err != nil {
			return fmt.Errorf("rebuilt by the %s member: %w", rebuilder, err)
		}
	}
	return nil
}

// pointsAt is a source of so many matches. It calls halfWay between them.
func pointsAt(at time.Time, matches int, halfWay func() error) leaderboard.Source {
	return leaderboard.Source{Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
		return func(yield func(leaderboard.Match, error) bool) {
			for n := range matches {
				var err error
				if n == matches/2 {
					err = halfWay()
				}
				match := point(n)
				if match.At = at; !yield(match, err) {
					return
				}
			}
		}
	}}
}

// rebuiltInPlay has the peer submit matches in the middle of a rebuild: some that have been loaded,
// some that will be, and some that the source lacks. The first ones are in the source alone.
func (m *member) rebuiltInPlay(ctx context.Context, rebuilder string) error {
	const firstLive, inSource, all = 50, 400, 450
	board, cfg, err := m.openBoard(`{"Name": "rebuilt by ` + rebuilder + `", "OldFormat": true}`)
	if err != nil {
		return err
	}
	begun, played := cfg.Name+": begun", cfg.Name+": played"
	if m.name == rebuilder {
		err = board.Rebuild(ctx, pointsAt(time.Now(), inSource, func() error {
			return errors.Join(m.meet(ctx, begun), m.meet(ctx, played))
		}))
	} else {
		err = m.meet(ctx, begun)
		for n := firstLive; n < all && err == nil; n++ {
			_, err = board.Submit(ctx, point(n))
		}
		err = errors.Join(err, m.meet(ctx, played))
	}
	if err := errors.Join(err, m.meet(ctx, cfg.Name)); err != nil {
		return err
	}
	counted, err := submitPoints(ctx, board, all)
	return errors.Join(err, expect("matches counted again", counted, 0), expectScore(ctx, board, all))
}

// handedOver has one member fill a season that is over, and the other be handed it. After that
// neither is handed it.
func (m *member) handedOver(ctx context.Context, rebuilder string) error {
	series, cfg, err := m.openSeries(`{"Name": "seasons of `+rebuilder+`", "OldFormat": true}`, leaderboard.Daily())
	if err != nil {
		return err
	}
	past, err := series.At(time.Now().AddDate(0, 0, -3))
	if err == nil && m.name == rebuilder {
		err = past.Board.Rebuild(ctx, pointsAt(past.Start, turns, func() error { return nil }))
	}
	handOver := func(want int) error {
		handed := 0
		err := series.HandOver(ctx, func(ctx context.Context, season leaderboard.Season) error {
			handed++
			return expectScore(ctx, season.Board, turns)
		})
		return errors.Join(err, expect("seasons handed over", handed, want))
	}
	if err = errors.Join(err, m.meet(ctx, cfg.Name+": filled")); err == nil && m.name != rebuilder {
		err = handOver(1)
	}
	return errors.Join(err, m.meet(ctx, cfg.Name), handOver(0))
}
