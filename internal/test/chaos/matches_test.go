//go:build chaos

package chaos_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redrally/redrally/leaderboard"
)

// matchTable is the name of a table of matches, the record that a board is held against.
type matchTable string

// newMatch has two of a few players, with scores so small that they often tie. Its third
// player bears the match's ID and scores 1, so a board shows how often it has counted it.
func newMatch(id string, random *rand.Rand) leaderboard.Match {
	const players = 40
	first := random.IntN(players)
	second := (first + 1 + random.IntN(players-1)) % players
	return leaderboard.Match{ID: id, At: time.Now().Truncate(time.Microsecond), Results: []leaderboard.Result{
		{Player: id, Score: 1},
		{Player: fmt.Sprint("player-", first), Score: float64(1 + random.IntN(3))},
		{Player: fmt.Sprint("player-", second), Score: float64(1 + random.IntN(3))},
	}}
}

func (t matchTable) create(ctx context.Context, db *pgxpool.Pool) error {
	_, err := db.Exec(ctx, `CREATE TABLE `+string(t)+` (id text, at timestamptz, player text COLLATE "C", score float8)`)
	return err
}

// executor is a pool or a transaction.
type executor interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

func (t matchTable) insert(ctx context.Context, db executor, m leaderboard.Match) error {
	var players []string
	var scores []float64
	for _, result := range m.Results {
		players, scores = append(players, result.Player), append(scores, result.Score)
	}
	_, err := db.Exec(ctx, `INSERT INTO `+string(t)+` SELECT $1, $2, unnest($3::text[]), unnest($4::float8[])`,
		m.ID, m.At, players, scores)
	return err
}

func (t matchTable) all(ctx context.Context, db *pgxpool.Pool) ([]leaderboard.Match, error) {
	rows, _ := db.Query(ctx, `SELECT id, at, json_agg(json_build_object('Player', player, 'Score', score))
		FROM `+string(t)+` GROUP BY id, at`) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[leaderboard.Match])
}

func (t matchTable) source(db *pgxpool.Pool) leaderboard.Source {
	return leaderboard.Source{Matches: func(ctx context.Context, _ time.Time) iter.Seq2[leaderboard.Match, error] {
		return func(yield func(leaderboard.Match, error) bool) {
			matches, err := t.all(ctx, db)
			if err != nil {
				yield(leaderboard.Match{}, err)
			}
			for _, m := range matches {
				if !yield(m, nil) {
					return
				}
			}
		}
	}}
}

// standing is a row of a ranking.
type standing struct {
	Rank   int64
	Player string
	Score  float64
	At     int64
}

// compare checks that a board is SQL's ranking of the matches that it has counted, each
// whole and once, and returns their IDs.
func (t matchTable) compare(ctx context.Context, db *pgxpool.Pool, board *leaderboard.Board) (map[string]bool, error) {
	var got []standing
	var players []string
	counted := map[string]bool{}
	for entry, err := range board.All(ctx) {
		if err != nil {
			return nil, err
		}
		got = append(got, standing{entry.Rank, entry.Player, entry.Score, entry.AchievedAt.UnixMicro()})
		players, counted[entry.Player] = append(players, entry.Player), true
	}
	rows, _ := db.Query(ctx, `SELECT row_number() OVER (ORDER BY sum(score) DESC, max(at), player), player, sum(score),
		(extract(epoch FROM max(at)) * 1e6)::bigint FROM `+string(t)+` WHERE id = ANY($1) GROUP BY player ORDER BY 1`, players)
	want, err := pgx.CollectRows(rows, pgx.RowToStructByPos[standing])
	if err != nil {
		return nil, err
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return nil, fmt.Errorf("the board differs from SQL: it has %+v in place of %+v", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return nil, fmt.Errorf("the board differs from SQL: it has %d players in place of %d", len(got), len(want))
	}
	return counted, nil
}

// compareAll is compare for a board that must have every match.
func (t matchTable) compareAll(ctx context.Context, db *pgxpool.Pool, board *leaderboard.Board) error {
	counted, err := t.compare(ctx, db, board)
	if err != nil {
		return err
	}
	matches, err := t.all(ctx, db)
	for _, m := range matches {
		if !counted[m.ID] {
			return fmt.Errorf("match %s is missing after the repair", m.ID)
		}
	}
	return err
}
