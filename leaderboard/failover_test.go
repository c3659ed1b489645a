package leaderboard_test

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

var waiting = leaderboard.Config{WaitReplicas: 1}

func runFailover(t *testing.T, test func(t *testing.T, env *redistest.Env, pair *redisproc.Pair)) {
	t.Helper()
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		env.SetTime(noon)
		test(t, env, pair)
	})
}

func TestAFailoverLosesAnAcceptedMatchUntilItIsSubmittedAgain(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		b := newBoard(t, env.Client(t), leaderboard.Config{})
		kept, lost := match("1", noon, "amy", 1), match("2", noon, "amy", 2)
		require.NoError(t, b.Create(t.Context()))
		submit(t, b, kept)
		pair.Lag(t)
		submit(t, b, lost)

		pair.Failover(t)
		assert.Equal(t, []string{"1 amy 1"}, standings(t, b))
		assert.True(t, status(t, b).Complete, "the loss goes unnoticed")
		assert.True(t, submit(t, b, kept).Duplicate)
		assert.Equal(t, 3.0, submit(t, b, lost).Score)
	})
}

func TestWithWaitReplicasAFailoverLosesNoAcceptedMatch(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		b := newBoard(t, env.Client(t), waiting)
		pair.Lag(t)
		accepted := make(chan error, 1)
		go func() { accepted <- errOf(b.Submit(t.Context(), match("1", noon, "amy", 1))) }()
		redistest.Eventually(t, "the primary has the match, and serves reads", func() bool { return len(everyone(t, b)) == 1 })
		require.Empty(t, accepted)
		pair.CatchUp(t)
		require.NoError(t, redistest.Receive(t, accepted))

		pair.Lag(t)
		env.CutWaits()
		for _, attempt := range []string{"the first copy", "a repeat, which writes nothing"} {
			err := errOf(b.Submit(t.Context(), match("2", noon, "amy", 2)))
			require.ErrorIs(t, err, redrally.ErrNotReplicated, attempt)
			require.ErrorIs(t, err, redrally.ErrUnavailable, attempt)
		}

		pair.Failover(t)
		assert.Equal(t, []string{"1 amy 1"}, standings(t, b))
	})
}

func TestEveryWriteThatIsReliedOnWaitsForReplicas(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		ctx := t.Context()
		writes := map[string]func(*leaderboard.Board) error{
			"create":  func(b *leaderboard.Board) error { return b.Create(ctx) },
			"seal":    func(b *leaderboard.Board) error { return b.Seal(ctx) },
			"delete":  func(b *leaderboard.Board) error { return b.Delete(ctx) },
			"ban":     func(b *leaderboard.Board) error { return b.Ban(ctx, "p001") },
			"unban":   func(b *leaderboard.Board) error { return b.Unban(ctx, "p001") },
			"remove":  func(b *leaderboard.Board) error { return b.Remove(ctx, "p001") },
			"correct": func(b *leaderboard.Board) error { return errOf(b.Correct(ctx, "p001", 5, 0)) },
			"rebuild": func(b *leaderboard.Board) error { return b.Rebuild(ctx, sourceOf()) },
		}
		pair.Lag(t)
		env.CutWaits()
		failures := map[string]chan error{}
		for name, write := range writes {
			fill(t, newBoard(t, env.Client(t), leaderboard.Config{Name: name}), 1)
			b := newBoard(t, env.Client(t), leaderboard.Config{Name: name, WaitReplicas: 1})
			failure := make(chan error, 1)
			failures[name] = failure
			go func() { failure <- write(b) }()
		}
		for name, failure := range failures {
			assert.ErrorIs(t, redistest.Receive(t, failure), redrally.ErrNotReplicated, name)
		}
	})
}

func TestASeasonIsHandedOverOnlyOnceReplicasHaveIt(t *testing.T) {
	runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		open := func(replicas int) *leaderboard.Seasons {
			s, err := leaderboard.NewSeasons(env.Client(t), leaderboard.SeasonsConfig{
				Board: leaderboard.Config{Name: boardName, WaitReplicas: replicas}, Period: leaderboard.Daily(),
			})
			require.NoError(t, err)
			return s
		}
		var paid []string
		pay := func(_ context.Context, season leaderboard.Season) error {
			paid = append(paid, standings(t, season.Board)...)
			return nil
		}
		pair.Lag(t)
		submit(t, open(0), match("1", noon, "amy", 1))
		env.SetTime(noon.Add(24 * time.Hour))
		restore := env.CutWaits()
		require.ErrorIs(t, open(1).HandOver(t.Context(), pay), redrally.ErrNotReplicated)
		assert.Empty(t, paid)

		restore()
		pair.CatchUp(t)
		require.NoError(t, open(1).HandOver(t.Context(), pay))
		assert.Equal(t, []string{"1 amy 1"}, paid)
	})
}

func TestARebuildNoticesThatAFailoverLostPartOfWhatItLoaded(t *testing.T) {
	t.Parallel()
	for name, rest := range map[string][]leaderboard.Match{"the last batch": nil, "an earlier batch": {match("m", noon, "amy", 1)}} {
		t.Run(name, func(t *testing.T) {
			runFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
				b := newBoard(t, env.Client(t), leaderboard.Config{})
				fill(t, b, 1)
				err := b.Rebuild(t.Context(), leaderboard.Source{
					Banned: func(context.Context) iter.Seq2[string, error] {
						pair.Lag(t) // the replica has the lease
						return sequence("eve")
					},
					Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] {
						pair.Failover(t)
						return sequence(rest...)
					},
				})
				require.ErrorIs(t, err, leaderboard.ErrInterrupted)
				assert.Equal(t, []string{"1 p001 1"}, standings(t, b))
			})
		})
	}
}

// Each server process orders a set in its own way, so a restart stands for a failover too.
func TestARebuildKeepsEveryBanIfRedisRestartsWhileItCopiesThem(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		const bans = 1000
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		for i := range bans {
			require.NoError(t, b.Ban(ctx, fmt.Sprint("cheat", i)))
		}
		var last leaderboard.Progress
		source := sourceOf()
		source.OnProgress = func(p leaderboard.Progress) {
			if last.Bans == 0 {
				require.NoError(t, server.Admin.Save(ctx).Err())
				require.NoError(t, server.Restart())
				redistest.Eventually(t, "Redis answers again", func() bool { return errOf(b.Status(ctx)) == nil })
			}
			last = p
		}
		require.NoError(t, b.Rebuild(ctx, source))
		assert.EqualValues(t, bans, last.Bans)
		assert.EqualValues(t, bans, env.Admin.SCard(ctx, keyOf(env, keys.Board.Live.Bans)).Val())
	})
}
