package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
	"github.com/redrally/redrally/stream"
)

const (
	players = 40
	kills   = 12
	// takeOver is how long a dead process keeps its work from the others.
	takeOver = 2 * time.Second
)

var quickRelay = outbox.Config{Lease: takeOver, PollInterval: 20 * time.Millisecond, MaxBackoff: 50 * time.Millisecond}

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"relay": runRelay, "worker": runWorker})
	redistest.Main(m, pgtest.Stop)
}

// game is the Redis side of a backend, as each of its processes sees it.
type game struct {
	matches *stream.Stream
	board   *leaderboard.Board
	totals  *cacheaside.Cache[int64]
}

func newGame(client *redrally.Client) (*game, error) {
	matches, streamErr := stream.New(client, stream.Config{Name: "matches", Partitions: 2, Retention: time.Hour})
	board, boardErr := leaderboard.New(client, leaderboard.Config{Name: "season"})
	totals, cacheErr := cacheaside.New[int64](client, cacheaside.Config{Name: "profiles", TTL: time.Hour})
	return &game{matches, board, totals}, errors.Join(streamErr, boardErr, cacheErr)
}

func joinGame(address string) (*game, error) {
	client, err := redistest.Connect(address)
	if err != nil {
		return nil, err
	}
	return newGame(client)
}

func (g *game) publish(ctx context.Context, e outbox.Event) error {
	_, err := g.matches.Publish(ctx, stream.Message{ID: e.ID, Key: e.Key, Payload: e.Payload})
	return err
}

func (g *game) score(ctx context.Context, payload []byte) error {
	var match leaderboard.Match
	if err := json.Unmarshal(payload, &match); err != nil {
		return stream.Permanent(err)
	}
	_, err := g.board.Submit(ctx, match)
	return err
}

// announce tells the parent that an effect has happened and is not yet acknowledged,
// and leaves it time to kill the process just then.
func announce(id string) {
	fmt.Println(id)
	time.Sleep(20 * time.Millisecond)
}

func runRelay(ctx context.Context, args []string) error {
	g, err := joinGame(args[0])
	if err != nil {
		return err
	}
	pool, err := pgxpool.New(ctx, args[1])
	if err != nil {
		return err
	}
	store, err := pgxstore.New(pool, pgxstore.Config{})
	if err != nil {
		return err
	}
	relay, err := outbox.NewRelay(store, quickRelay)
	if err != nil {
		return err
	}
	return relay.Run(ctx, func(ctx context.Context, e outbox.Event) error {
		err := g.publish(ctx, e)
		announce(e.ID)
		return err
	})
}

func runWorker(ctx context.Context, args []string) error {
	g, err := joinGame(args[0])
	if err != nil {
		return err
	}
	worker, err := g.matches.NewWorker(stream.WorkerConfig{Group: "scoring", ClaimAfter: takeOver, MaxAttempts: 100})
	if err != nil {
		return err
	}
	return worker.Run(ctx, func(ctx context.Context, d stream.Delivery) error {
		if err := g.score(ctx, d.Payload); err != nil {
			return err
		}
		announce(d.ID)
		return g.totals.Invalidate(ctx, d.Key)
	})
}

// season is the database side: the truth that Redis must come to agree with.
type season struct {
	*game
	pool   *pgxpool.Pool
	store  *pgxstore.Store
	random *rand.Rand
	start  time.Time
	played int
}

func playerName(n int) string { return fmt.Sprint("player", n) }

// play records one match, or rolls it back, and reads a profile into the cache.
func (s *season) play(t *testing.T) {
	t.Helper()
	ctx := t.Context()
	s.played++
	result := leaderboard.Result{Player: playerName(s.random.IntN(players)), Score: float64(1 + s.random.IntN(3))} // many ties
	match := leaderboard.Match{
		ID: fmt.Sprint(s.played), At: s.start.Add(time.Duration(s.played) * time.Millisecond), Results: []leaderboard.Result{result},
	}
	payload, err := json.Marshal(match)
	require.NoError(t, err)

	tx, err := s.pool.Begin(ctx)
	require.NoError(t, err)
	defer func() { _ = tx.Rollback(ctx) }()
	_, err = tx.Exec(ctx, "INSERT INTO results VALUES ($1, $2, $3)", result.Player, int(result.Score), match.At)
	require.NoError(t, err)
	require.NoError(t, s.store.Add(ctx, tx, outbox.Event{Key: result.Player, Payload: payload}))
	s.cachedTotal(t, result.Player) // the value that the commit makes stale
	if s.random.IntN(10) > 0 {
		require.NoError(t, tx.Commit(ctx))
	}
}

func (s *season) cachedTotal(t *testing.T, player string) int64 {
	t.Helper()
	total, err := s.totals.Get(t.Context(), player, func(ctx context.Context) (total int64, err error) {
		err = s.pool.QueryRow(ctx, "SELECT coalesce(sum(score), 0) FROM results WHERE player = $1", player).Scan(&total)
		return total, err
	})
	require.NoError(t, err)
	return total
}

// standing is one row of the board.
type standing struct {
	Player string
	Total  int64
}

func (s *season) standings(t *testing.T) (inSQL, onBoard []standing) {
	t.Helper()
	rows, err := s.pool.Query(t.Context(), "SELECT player, sum(score) FROM results GROUP BY 1 ORDER BY 2 DESC, max(at)")
	require.NoError(t, err)
	inSQL, err = pgx.CollectRows(rows, pgx.RowToStructByPos[standing])
	require.NoError(t, err)
	top, err := s.board.Top(t.Context(), players)
	require.NoError(t, err)
	for _, entry := range top {
		onBoard = append(onBoard, standing{entry.Player, int64(entry.Score)})
	}
	return inSQL, onBoard
}

// relayed reports whether every event has left the outbox.
func (s *season) relayed(t *testing.T) (empty bool) {
	t.Helper()
	require.NoError(t, s.pool.QueryRow(t.Context(), "SELECT count(*) = 0 FROM outbox").Scan(&empty))
	return empty
}

// settled reports whether every event has also been acknowledged in the stream.
func (s *season) settled(t *testing.T) bool {
	t.Helper()
	relayed := s.relayed(t)
	stats, err := s.matches.Stats(t.Context())
	require.NoError(t, err)
	group, exists := stats.Groups["scoring"]
	return relayed && exists && group.Lag+group.Pending == 0
}

func TestTheBoardAndTheCacheEndUpEqualToTheDatabase(t *testing.T) {
	for _, driver := range []redistest.Driver{redistest.GoRedis, redistest.Rueidis} {
		t.Run(string(driver), func(t *testing.T) {
			t.Parallel()
			env := redistest.NewEnv(t, redistest.Target{Server: redistest.Standalone, Driver: driver})
			s := newSeason(t, env)
			address, dropped := lossyAddress(t, env)
			roles := []string{"relay", "relay", "worker", "worker"}
			children := make([]*proc.Child, len(roles))
			for i, role := range roles {
				children[i] = proc.StartChild(t, role, address, s.pool.Config().ConnString())
			}

			// Each kill hits a process that has just announced unacknowledged work.
			deadline := time.Now().Add(3 * proc.Patience)
			for killed := 0; killed < kills || dropped.Hits() == 0; {
				require.True(t, time.Now().Before(deadline), "the processes make no progress")
				role, i := killed%2*2, s.random.IntN(2)
				victim := children[role+i]
				drain(children)
				for range 10 {
					s.play(t)
				}
				select {
				case _, alive := <-victim.Lines:
					require.True(t, alive, "a process ended by itself: %s", victim.Output())
					victim.Kill()
					children[role+i] = proc.StartChild(t, roles[role+i], address, s.pool.Config().ConnString())
					killed++
				case <-time.After(200 * time.Millisecond):
				}
			}
			redistest.Eventually(t, "everything is handled", func() bool {
				drain(children)
				return s.settled(t)
			})

			inSQL, onBoard := s.standings(t)
			require.Greater(t, len(inSQL), players/2)
			assert.Equal(t, inSQL, onBoard)
			for _, row := range inSQL {
				assert.Equal(t, row.Total, s.cachedTotal(t, row.Player), row.Player)
			}
			t.Logf("%d matches, %d dropped replies", s.played, dropped.Hits())
		})
	}
}

func newSeason(t *testing.T, env *redistest.Env) *season {
	t.Helper()
	g, err := newGame(env.Client(t))
	require.NoError(t, err)
	s := &season{game: g, pool: pgtest.Pool(t), random: rand.New(rand.NewPCG(7, 7))}
	s.start = time.Now().Add(-time.Minute).Truncate(time.Second)
	s.store, err = pgxstore.New(s.pool, pgxstore.Config{})
	require.NoError(t, err)
	require.NoError(t, s.store.Migrate(t.Context()))
	_, err = s.pool.Exec(t.Context(), "CREATE TABLE results (player text, score integer, at timestamptz)")
	require.NoError(t, err)
	return s
}

// lossyAddress leads children to env through a proxy that drops some replies.
func lossyAddress(t *testing.T, env *redistest.Env) (string, *faultproxy.Fault) {
	t.Helper()
	address, proxy := env.FaultyAddress(t)
	return address, proxy.DropReplies(faultproxy.OneIn(40, 7))
}

// drain discards what the children have announced so far.
func drain(children []*proc.Child) {
	for _, child := range children {
		for range len(child.Lines) {
			<-child.Lines
		}
	}
}
