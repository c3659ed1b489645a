package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/leaderboard"
)

func assertVerdict(ctx context.Context, t *testing.T, b *backend, want verdict) audit {
	t.Helper()
	a, err := b.audit(ctx)
	assert.NoError(t, err)
	assert.Equal(t, want, a.Verdict, "%+v", a)
	return a
}

func TestTheAuditTellsABacklogFromALossFromABug(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		require.NoError(t, withBackend(t.Context(), options{client: "goredis"}, seasonRules,
			func(ctx context.Context, b *backend, _ deployment) error {
				token, err := b.login(ctx, "amy")
				require.NoError(t, err)
				require.NoError(t, poll(ctx, func() (bool, error) { return true, b.reportMatch(ctx, token, map[string]int64{"amy": 7}) }))
				assertVerdict(ctx, t, b, behind)

				require.NoError(t, alongside(ctx,
					func(ctx context.Context) error { return b.work(ctx, b.handleEvent) },
					func(ctx context.Context) error { return poll(ctx, func() (bool, error) { return b.caughtUp(ctx) }) }))
				assert.Equal(t, []total{{Player: "amy", Points: 7}}, assertVerdict(ctx, t, b, agrees).Board)

				_, err = b.board.Submit(ctx, leaderboard.Match{ID: "forged", Results: []leaderboard.Result{{Player: "amy", Score: 1}}})
				require.NoError(t, err)
				assertVerdict(ctx, t, b, differs)

				require.NoError(t, b.board.Delete(ctx))
				assertVerdict(ctx, t, b, lost)

				// An event that was held up beyond the window, as on a laptop that slept.
				late := leaderboard.Match{ID: "1", At: time.Now().Add(-time.Hour), Results: []leaderboard.Result{{Player: "amy", Score: 7}}}
				require.NoError(t, b.score(ctx, late))
				assertVerdict(ctx, t, b, agrees)
				return nil
			}))
	})
}

func TestArchivingLeavesOneRowAPlayerAndTheSameTotals(t *testing.T) {
	skipIfShort(t)
	databases := map[string]func(*testing.T) string{
		"SQLite":     func(*testing.T) string { return "" },
		"PostgreSQL": func(t *testing.T) string { return pgtest.Pool(t).Config().ConnString() },
	}
	sideBySide(t, databases, func(t *testing.T, postgres func(*testing.T) string) {
		require.NoError(t, withSeason(t.Context(), options{client: "goredis", postgres: postgres(t)},
			func(ctx context.Context, s *season) error {
				between := s.playBriefly(ctx, t)
				for _, cutoff := range []time.Time{between, time.Now(), time.Now()} {
					require.NoError(t, s.db.archive(ctx, cutoff))
				}
				var rows int
				require.NoError(t, s.db.QueryRowContext(ctx,
					`SELECT (SELECT count(*) FROM results) + (SELECT count(*) FROM trades)`).Scan(&rows))
				assert.Equal(t, len(bots), rows)

				require.NoError(t, s.rebuildBoard(ctx))
				require.NoError(t, s.profiles.Invalidate(ctx, bots...))
				return s.verify(ctx)
			}))
	})
}

func TestTheJournalKeepsOnlyTheLatestNotes(t *testing.T) {
	var j journal
	for range 100 {
		j.broke("something")
	}
	notes := j.recent()
	require.Len(t, notes, journalSize)
	assert.Equal(t, 100, notes[journalSize-1].Number)
}
