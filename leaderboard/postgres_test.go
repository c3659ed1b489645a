package leaderboard_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

const sqlPlayers = 20_000

func sqlStandings(t *testing.T, pool *pgxpool.Pool) []leaderboard.Entry {
	found, err := pool.Query(t.Context(), `
		SELECT player_id, score, row_number() OVER (ORDER BY score DESC, achieved_at, player_id COLLATE "C"), achieved_at
		FROM (SELECT player_id, sum(score) AS score, max(at) AS achieved_at FROM results GROUP BY 1) totals
		ORDER BY 3`)
	require.NoError(t, err)
	entries, err := pgx.CollectRows(found, func(row pgx.CollectableRow) (e leaderboard.Entry, err error) {
		err = row.Scan(&e.Player, &e.Score, &e.Rank, &e.AchievedAt)
		e.AchievedAt = e.AchievedAt.UTC()
		return e, err
	})
	require.NoError(t, err)
	return entries
}

func sqlMatches(pool *pgxpool.Pool) func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
	return func(ctx context.Context, since time.Time) iter.Seq2[leaderboard.Match, error] {
		return func(yield func(leaderboard.Match, error) bool) {
			found, _ := pool.Query(ctx, `SELECT match_id, at, player_id, score FROM results WHERE at >= $1`, since)
			defer found.Close()
			m := leaderboard.Match{Results: make([]leaderboard.Result, 1)}
			for found.Next() && found.Scan(&m.ID, &m.At, &m.Results[0].Player, &m.Results[0].Score) == nil {
				if !yield(m, nil) {
					return
				}
			}
			if err := found.Err(); err != nil {
				yield(m, err)
			}
		}
	}
}

func TestRanksEqualPostgreSQLsBeforeAndAfterARebuildUnderLoad(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, pool := t.Context(), pgtest.Pool(t)
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		start := time.Now().Add(-time.Hour).Truncate(time.Microsecond)
		_, err := pool.Exec(ctx, `CREATE TABLE results (match_id text, at timestamptz, player_id text, score float8)`)
		require.NoError(t, err)

		// Like a game server, it commits first and submits second.
		play := func(random *rand.Rand, id string, players []int) error {
			m := leaderboard.Match{ID: id, At: start.Add(time.Duration(random.IntN(5)) * time.Microsecond)}
			var copied [][]any
			for _, n := range players {
				r := leaderboard.Result{Player: fmt.Sprint("p", n), Score: float64(1 + random.IntN(4))}
				m.Results, copied = append(m.Results, r), append(copied, []any{m.ID, m.At, r.Player, r.Score})
			}
			columns := []string{"match_id", "at", "player_id", "score"}
			_, err := pool.CopyFrom(ctx, pgx.Identifier{"results"}, columns, pgx.CopyFromRows(copied))
			if err != nil {
				return err
			}
			return errOf(b.Submit(ctx, m))
		}
		random := rand.New(rand.NewPCG(1, 1))
		for players := range slices.Chunk(random.Perm(sqlPlayers), 400) {
			require.NoError(t, play(random, fmt.Sprint("first", players[0]), players))
		}
		require.True(t, slices.Equal(sqlStandings(t, pool), everyone(t, b)), "before the rebuild")

		var stop atomic.Bool
		var played atomic.Int64
		var writers sync.WaitGroup
		for writer := range uint64(3) {
			writers.Go(func() {
				random := rand.New(rand.NewPCG(2, writer))
				for !stop.Load() {
					first := random.IntN(sqlPlayers - 1)
					assert.NoError(t, play(random, fmt.Sprint("live", played.Add(1)), []int{first, first + 1}))
					count, err := b.Count(ctx)
					assert.NoError(t, err)
					assert.EqualValues(t, sqlPlayers, count, "readers never see part of a board")
				}
			})
		}
		err = b.Rebuild(ctx, leaderboard.Source{Matches: sqlMatches(pool), OnProgress: func(leaderboard.Progress) {
			before := played.Load()
			redistest.Eventually(t, "a match is played between two batches", func() bool { return played.Load() > before })
		}})
		stop.Store(true)
		writers.Wait()
		require.NoError(t, err)
		require.True(t, slices.Equal(sqlStandings(t, pool), everyone(t, b)), "after the rebuild")
	})
}
