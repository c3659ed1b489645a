package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/redrally/redrally/leaderboard"
)

func (s *season) print(ctx context.Context, out io.Writer) error {
	var (
		top              []leaderboard.Entry
		online, visitors int64
	)
	err := together(
		func() (err error) { top, err = s.board.Top(ctx, len(bots)); return err },
		func() (err error) { online, err = s.online.CountOnline(ctx); return err },
		func() (err error) {
			visitors, err = s.visits.Range(ctx, time.Now().Add(-timeLimit), time.Now())
			return err
		},
	)
	if err != nil {
		return err
	}
	rows := make([]string, len(top))
	err = forEach(top, func(entry leaderboard.Entry) error {
		p, err := s.profile(ctx, entry.Player)
		rows[entry.Rank-1] = fmt.Sprintf("%d\t%s\t%v\t%d\t%d\t\n", entry.Rank, entry.Player, entry.Score, p.Matches, p.Coins)
		return err
	})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "rank\tplayer\tpoints\tmatches\tcoins\t\n", strings.Join(rows, ""))
	fmt.Fprintf(table, "\nPlayers: %d online, %d today. Events: %d repeated, %d delayed. Reports refused: %d. Boards rebuilt: %d.\n",
		online, visitors, s.repeated.Load(), s.delayed.Load(), s.refused.Load(), s.rebuilt.Load())
	return table.Flush()
}

// verify returns every way in which Redis differs from the bots' tally or from SQL.
func (s *season) verify(ctx context.Context) error {
	return together(
		func() error { return s.verifyOrder(ctx) },
		func() error { return forEach(bots, func(bot string) error { return s.verifyBot(ctx, bot) }) },
	)
}

func (s *season) verifyBot(ctx context.Context, bot string) error {
	want := s.tally[bot]
	return together(
		func() error {
			entry, err := s.board.Get(ctx, bot)
			return cmp.Or(err, same(bot+"'s points", entry.Score, float64(want.Points)))
		},
		func() error {
			cached, err := s.profile(ctx, bot)
			return cmp.Or(err, same(bot+"'s profile", cached, want.profile))
		},
		func() error {
			inbox, err := s.inboxes.Recent(ctx, bot, "", 100)
			return cmp.Or(err, same(bot+"'s inbox", len(inbox.Events), want.notices))
		},
	)
}

func (s *season) verifyOrder(ctx context.Context) error {
	inRedis, redisErr := s.boardTotals(ctx)
	inSQL, sqlErr := s.db.totals(ctx)
	if err := errors.Join(redisErr, sqlErr); err != nil || slices.Equal(inRedis, inSQL) {
		return err
	}
	return fmt.Errorf("mismatch in the order: Redis has %v, SQL has %v", inRedis, inSQL)
}

func same[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("mismatch in %s: Redis has %+v, the tally has %+v", what, got, want)
	}
	return nil
}
