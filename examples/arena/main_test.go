package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"arena": func(context.Context, []string) error {
		main()
		return nil
	}})
	redistest.Main(m, pgtest.Stop)
}

func assertSeasonAgrees(t *testing.T, opts options) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), opts, &out))
	assert.Regexp(t, `8 online, 8 today. Events: [1-9]\d* repeated, [1-9]\d* delayed. Reports refused: [1-9]\d*. Boards rebuilt: 1.`,
		out.String())
	assert.Contains(t, out.String(), "agree with SQL")
}

func TestASeasonWithNothingInstalled(t *testing.T) {
	assertSeasonAgrees(t, options{client: "goredis"})
}

func TestASeasonOnRealServersLeavesNothingBehind(t *testing.T) {
	skipIfShort(t)
	set := redisproc.NewSentinel(t)
	cluster, err := redisproc.StartCluster()
	require.NoError(t, err)
	defer cluster.Close()
	pool := pgtest.Pool(t)

	sentinel, postgres := "redis://"+set.Watcher.Addr+"?master_name="+redisproc.SentinelName, pool.Config().ConnString()
	seasons := map[string]options{}
	for _, client := range []string{"goredis", "rueidis"} {
		seasons[client+"-standalone"] = options{client: client, redis: "redis://" + set.Primary.Addr + "/1\n"}
		seasons[client+"-sentinel"] = options{client: client, redis: sentinel}
		seasons[client+"-cluster"] = options{client: client, redis: "redis://" + cluster.Nodes[0].Addr, postgres: postgres}
	}
	sideBySide(t, seasons, assertSeasonAgrees)
	assertNothingLeft(t, pool, append(cluster.Nodes, set.Primary)...)
}

func TestASeasonThroughA20msLink(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	server := redisproc.New(t)
	proxy := faultproxy.New(func(addr string) (net.Conn, error) { return new(net.Dialer).DialContext(t.Context(), "tcp", addr) })
	defer proxy.Close()
	proxy.Delay(20 * time.Millisecond)
	front, err := proxy.Front(t.Context(), server.Addr)
	require.NoError(t, err)

	sideBySide(t, drivers, func(t *testing.T, client string) {
		assertSeasonAgrees(t, options{client: client, redis: "redis://" + front})
	})
	assert.Zero(t, server.Admin.DBSize(t.Context()).Val())
}

func assertNothingLeft(t *testing.T, pool *pgxpool.Pool, servers ...*redisproc.Server) {
	for _, server := range servers {
		assert.NotContains(t, server.Admin.Info(t.Context(), "keyspace").Val(), "keys=")
	}
	var schemas int
	require.NoError(t, pool.QueryRow(t.Context(), `SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'arena%'`).Scan(&schemas))
	assert.Zero(t, schemas)
}

func TestEachKindOfMismatchIsAnError(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		err := withSeason(t.Context(), options{client: "goredis"}, func(ctx context.Context, s *season) error {
			s.playBriefly(ctx, t)
			_, err := s.board.Submit(ctx, leaderboard.Match{ID: "forged", Results: []leaderboard.Result{
				{Player: "amy", Score: 1}, {Player: "stranger"},
			}})
			require.NoError(t, err)
			require.NoError(t, s.profiles.Set(ctx, "bob", profile{}))
			_, err = s.inboxes.Append(ctx, "cho", feed.Message{Data: "twice"})
			require.NoError(t, err)

			_, err = s.claimWallet(ctx, "amy", 1)
			require.ErrorContains(t, err, "later holder", "an old fence is refused")
			return s.verify(ctx)
		})
		for _, what := range []string{"the order", "amy's points", "bob's profile", "cho's inbox"} {
			assert.ErrorContains(t, err, "mismatch in "+what)
		}
	})
}

func TestAPlayerWhoWasLookedUpBeforeJoiningHasAProfile(t *testing.T) {
	withIdleBackend(t, func(t *testing.T, b *backend) {
		_, err := b.profile(t.Context(), "amy")
		require.ErrorIs(t, err, cacheaside.ErrNotFound)
		_, err = b.login(t.Context(), "amy")
		require.NoError(t, err)
		p, err := b.profile(t.Context(), "amy")
		require.NoError(t, err)
		assert.Equal(t, profile{Coins: startingCoins}, p)
	})
}

func TestAReportThatGetsNoIDCostsNoQuota(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		require.NoError(t, withSeason(t.Context(), options{client: "goredis"}, func(ctx context.Context, s *season) error {
			token, err := s.login(ctx, "amy")
			if err := errors.Join(err, s.matchIDs.Close()); err != nil {
				return err
			}
			for range reportBurst + 1 {
				assert.ErrorIs(t, s.reportMatch(ctx, token, map[string]int64{"amy": 1}), redrally.ErrClosed)
			}
			return nil
		}))
	})
}
