package league_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/leaderboard/league"
)

// story uses every script that is sent again after a lost reply, and checks the ending.
func story(t *testing.T, env *redistest.Env, l *league.League) {
	require.NoError(t, l.Void(t.Context(), match("void", during(1), "amy=50")))
	play(t, l, 1, "amy=4", "bob=3", "cat=2", "dan=1", "eve=1", "dan=5")
	submit(t, l, match("void", during(1), "amy=50"))
	require.NoError(t, l.Restore(t.Context(), l.Export(t.Context())))
	env.SetTime(during(2))
	play(t, l, 2, "amy=1")
	assert.Equal(t, []string{
		"1 dan=6 bronze>silver", "1 eve=1 bronze>silver", "2 amy=4 bronze>silver", "3 bob=3 bronze>bronze", "4 cat=2 bronze>bronze",
	}, handOver(t, l))
}

func TestALostReplyOrALateCopyOfAnyStepChangesNothing(t *testing.T) {
	steps := map[string]faultproxy.Match{}
	for name := range strings.FieldsSeq("create_league hold_void join create ready submit_members settle paid end_season") {
		steps[name] = faultproxy.Script(name + ".lua")
	}
	for name := range strings.FieldsSeq("begin clear players season seats finish") {
		steps["restore "+name] = func(args []string) bool {
			return faultproxy.Script("restore.lua")(args) && strings.Contains(strings.Join(args[2:], " ")+" ", " "+name+" ")
		}
	}
	for name, step := range steps {
		t.Run(name, func(t *testing.T) {
			runOn(t, redistest.Clusters[:1], func(t *testing.T, env *redistest.Env) {
				client, proxy := env.FaultyClient(t)
				lost := proxy.DropReply(step)
				story(t, env, open(t, client))
				assert.EqualValues(t, 1, lost.Hits())

				env.SetTime(during(1))
				l, late := open(t, client, func(cfg *league.Config) { cfg.Board.Name = "late" }), proxy.HoldRequest(step)
				cut := make(chan struct{})
				go func() {
					defer close(cut)
					late.CutClient(t)
				}()
				story(t, env, l)
				<-cut
				before := export(t, l)
				late.Release(t)
				assert.ElementsMatch(t, before, export(t, l))
				assert.Equal(t, "silver bronze silver", tiersOf(t, l, 2, "amy", "bob", "dan"))
				assert.Empty(t, handOver(t, l))
			})
		})
	}
}

// dieAt runs a call in a process that dies just as it sends a script.
func dieAt(t *testing.T, env *redistest.Env, script string, call func(context.Context, *league.League) error) {
	t.Helper()
	client, proxy := env.FaultyClient(t)
	l, held, ended := open(t, client), proxy.HoldRequest(faultproxy.Script(script)), make(chan error)
	go func() { ended <- call(t.Context(), l) }()
	held.Wait(t)
	require.NoError(t, client.Close())
	require.Error(t, redistest.Receive(t, ended))
}

func TestAProcessThatDiesWhileJoiningLosesNothing(t *testing.T) {
	for _, script := range []string{"create.lua", "void.lua", "ready.lua", "submit.lua"} {
		t.Run(script, func(t *testing.T) {
			runOn(t, redistest.Clusters[1:], func(t *testing.T, env *redistest.Env) {
				l, void := open(t, env.Client(t)), match("void", during(1), "amy=50")
				require.NoError(t, l.Void(t.Context(), void))
				dieAt(t, env, script, func(ctx context.Context, l *league.League) error {
					return errOf(l.Submit(ctx, match("1amy=1", during(1), "amy=1")))
				})
				assert.True(t, submit(t, l, void).Voided)
				play(t, l, 1, "amy=1", "bob=2", "cat=3", "dan=4")
				env.SetTime(during(2))
				assert.Equal(t, []string{"1 dan=4 bronze>silver", "2 cat=3 bronze>silver", "3 bob=2 bronze>bronze", "4 amy=1 bronze>bronze"},
					handOver(t, l))
			})
		})
	}
}

func TestACohortWhoseBoardWasNeverMadeHoldsUpNothing(t *testing.T) {
	runOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		l := open(t, env.Client(t))
		place(t, l, "gold", "amy")
		dieAt(t, env, "create.lua", func(ctx context.Context, l *league.League) error {
			return errOf(l.Submit(ctx, match("m", during(1), "amy=1")))
		})
		env.SetTime(opening.AddDate(1, 0, 0))
		assert.Empty(t, handOver(t, l))
		assert.ErrorIs(t, errOf(l.Cohort(t.Context(), "amy", during(1))), leaderboard.ErrNotFound, "the season was removed")
		assert.Equal(t, "gold", tiersOf(t, l, 2, "amy"))
	})
}

func TestACohortThatIsSettledWithoutEverHavingHadABoardIsNoLoss(t *testing.T) {
	runOn(t, redistest.Clusters[:1], func(t *testing.T, env *redistest.Env) {
		l := open(t, env.Client(t))
		place(t, l, "gold", "amy")
		dieAt(t, env, "create.lua", func(ctx context.Context, l *league.League) error {
			return errOf(l.Submit(ctx, match("m", during(1), "amy=1")))
		})
		env.SetTime(during(2))
		assert.Equal(t, "gold", tiersOf(t, l, 2, "amy"))
		assert.Empty(t, handOver(t, l))
	})
}

func TestAProcessThatDiesWhileHandingOverLosesNothing(t *testing.T) {
	for script, again := range map[string]int{"settle.lua": 1, "paid.lua": 1, "season_confirm.lua": 0} {
		t.Run(script, func(t *testing.T) {
			runOn(t, redistest.Clusters[:1], func(t *testing.T, env *redistest.Env) {
				l := open(t, env.Client(t))
				play(t, l, 1, "amy=2", "bob=1")
				env.SetTime(during(2))
				var first, second payments
				dieAt(t, env, script, func(ctx context.Context, l *league.League) error { return l.HandOver(ctx, first.ended) })
				env.SetTime(during(2).Add(15 * time.Second))
				require.NoError(t, l.HandOver(t.Context(), second.ended))
				assert.Equal(t, again, second.calls)
				assert.Equal(t, []string{"1 amy=2 bronze>silver", "2 bob=1 bronze>bronze"}, append(second.moves, first.moves...)[:2])
				assert.Equal(t, "silver bronze", tiersOf(t, l, 2, "amy", "bob"))
			})
		})
	}
}

func TestOfTwoSettlementsTheFirstStands(t *testing.T) {
	runOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		slow, l := open(t, client), open(t, env.Client(t))
		play(t, l, 1, "cheat=2", "bob=1")
		env.SetTime(during(2))
		var paid payments
		held, ended := proxy.HoldRequest(faultproxy.Script("settle.lua")), make(chan error)
		go func() { ended <- slow.HandOver(t.Context(), paid.ended) }()
		held.Wait(t)
		require.NoError(t, l.Ban(t.Context(), "cheat"))
		play(t, l, 2, "bob=1")
		held.Release(t)
		require.NoError(t, redistest.Receive(t, ended))
		assert.Equal(t, []string{"1 cheat=2 bronze>bronze", "2 bob=1 bronze>silver"}, paid.moves)
	})
}

func TestABanOrAnErasureHoldsAgainstAResultInFlight(t *testing.T) {
	runOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		slow, l := open(t, client), open(t, env.Client(t))
		play(t, slow, 1, "amy=1", "cheat=1", "gone=1", "amy=2")
		for _, c := range []struct {
			script, player string
			meanwhile      func(context.Context, string) error
		}{{"submit_members.lua", "cheat", l.Ban}, {"submit.lua", "new cheat", l.Ban}, {"submit_members.lua", "gone", l.Erase}} {
			held, ended := proxy.HoldRequest(faultproxy.Script(c.script)), make(chan error)
			go func() { ended <- errOf(slow.Submit(t.Context(), match("m", during(1), c.player+"=99"))) }()
			held.Wait(t)
			require.NoError(t, c.meanwhile(t.Context(), c.player))
			held.Release(t)
			require.NoError(t, redistest.Receive(t, ended))
		}
		env.SetTime(during(2))
		assert.Equal(t, []string{"1 amy=3 bronze>silver"}, handOver(t, l))
	})
}

func TestAnOutageOrAnOverloadIsNeverAnAnswer(t *testing.T) {
	runOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		client, proxy, refuse := env.FaultyOverloadedClient(t)
		l, ctx := open(t, client), t.Context()
		play(t, l, 1, "amy=1")
		c := cohortOf(t, l, "amy", 1)
		env.SetTime(during(2))
		assertAllFail := func(want error) {
			for _, err := range []error{
				errOf(l.Submit(ctx, match("m", during(2), "amy=1"))), l.Void(ctx, match("m", during(2), "amy=1")), l.Ban(ctx, "amy"),
				errOf(l.Cohort(ctx, "amy", during(1))), errOf(l.Tier(ctx, "amy", during(2))), errOf(l.Moves(ctx, c)),
			} {
				assert.ErrorIs(t, err, want)
			}
		}
		overload := func() {
			refuse.Store(true)
			time.AfterFunc(20*time.Millisecond, func() { refuse.Store(false) })
		}
		refuse.Store(true)
		assertAllFail(redrally.ErrOverloaded)
		overload()
		require.NoError(t, l.Restore(ctx, l.Export(ctx)))
		calls := 0
		overload()
		require.NoError(t, l.HandOver(ctx, func(context.Context, league.Cohort, []league.Move) error {
			calls++
			overload()
			return nil
		}))
		assert.Equal(t, 1, calls)
		assert.Empty(t, handOver(t, l))

		proxy.Refuse()
		assertAllFail(redrally.ErrUnavailable)
	})
}

func TestPlayGoesOnWhileTheLeaguesSlotMoves(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		env.SetTime(during(1))
		l := open(t, env.Client(t))
		play(t, l, 1, "amy=1")
		var refused []leaderboard.Match
		results := []string{"bob=2", "cat=3", "dan=4"}
		move(stateKey(env), func() {
			m := match("m", during(1), results[0])
			if results = append(results[1:], results[0]); errOf(l.Submit(t.Context(), m)) != nil {
				refused = append(refused, m)
			}
		})
		for _, m := range refused {
			submit(t, l, m)
		}
		assert.Equal(t, []string{"1 dan=4 bronze>silver", "2 cat=3 bronze>silver", "3 bob=2 bronze>bronze", "4 amy=1 bronze>bronze"},
			zones(t, l, "amy", 1))
	})
}

func TestWithWaitReplicasAFailoverLosesNoPlaceAndNoMove(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		env.SetTime(during(1))
		waits := func(cfg *league.Config) { cfg.Board.WaitReplicas = 1 }
		l := open(t, env.Client(t), waits)
		play(t, l, 1, "amy=2", "bob=1")
		env.SetTime(during(2))
		play(t, l, 2, "amy=1", "new=1")
		pair.Lag(t)
		env.CutWaits()
		for range 2 {
			assert.ErrorIs(t, errOf(l.Submit(t.Context(), match("2bob=5", during(2), "bob=5"))), redrally.ErrNotReplicated)
		}
		assert.Equal(t, []string{"1 new=1 bronze>silver"}, zones(t, l, "new", 2), "no result goes ahead of its place")
		pair.Failover(t)
		assert.Equal(t, "silver", cohortOf(t, l, "amy", 2).Tier)
		assert.ErrorIs(t, errOf(l.Cohort(t.Context(), "bob", during(2))), leaderboard.ErrNotFound)
	})
}
