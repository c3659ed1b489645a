package keyspace_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ops/keyspace"
)

func fill(t *testing.T, rdb redis.UniversalClient, count int, name func(int) string) {
	t.Helper()
	pipe := rdb.Pipeline()
	for i := range count {
		pipe.Set(t.Context(), name(i), "v", time.Hour)
	}
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)
}

func TestScanCountsEveryPrimaryAndFindsEachFault(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		ctx, own := t.Context(), env.Keys.Prefix()
		fill(t, env.Admin, 260, func(i int) string { return env.Keys.Key(keys.LockState, "l", fmt.Sprint(i)) })
		fill(t, env.Admin, 30, func(i int) string { return env.Keys.Sub("acme").Key(keys.LockState, "l", fmt.Sprint(i)) })
		fill(t, env.Admin, 12, func(i int) string { return fmt.Sprint(own, "stray\x1b", i) })
		fill(t, env.Admin, 5, func(i int) string { return fmt.Sprint(own, "profile:\n", i) })
		fill(t, env.Admin, 5, func(i int) string { return fmt.Sprint(env.Prefix, "x:other-prefix", i) })
		lasting, expiring := env.Keys.Key(keys.LockState, "l", "lasting"), env.Keys.Key(keys.IDGenSequence, "s")
		wrong, big := env.Keys.Key(keys.Board.Live.Scores, "b"), own+"profile:big"
		require.NoError(t, env.Admin.Set(ctx, lasting, "v", 0).Err())
		require.NoError(t, env.Admin.Set(ctx, expiring, "1", time.Hour).Err())
		require.NoError(t, env.Admin.Set(ctx, wrong, "v", 0).Err())
		require.NoError(t, env.Admin.Set(ctx, big, strings.Repeat("x", 50_000), 0).Err())
		before := env.Snapshot(t)

		var last keyspace.Progress
		report, err := newAuditor(t, env.Client(t), keyspace.Config{
			Families: []keyspace.Family{{Name: "profiles", Match: "profile:*", Type: "string", Role: keyspace.RoleCache, Expires: true}},
			BigKey:   40_000, OnProgress: func(p keyspace.Progress) { last = p },
		}).Scan(ctx)
		require.NoError(t, err)

		assert.Equal(t, before, env.Snapshot(t))
		assert.Equal(t, last.Total, last.Examined)
		assert.GreaterOrEqual(t, last.Total, report.Keys)
		counts := map[string]int64{}
		for _, usage := range report.Families {
			counts[usage.Family+" "+string(usage.Role)] = usage.Keys
		}
		const locks = "lock:{<name>:<key>}:state"
		assert.Equal(t, map[string]int64{
			locks + " state": 291, " ": 12, "profiles cache": 6,
			"idgen:{<sequence>}:next state": 1, "leaderboard:{<board>}:scores derived": 1,
		}, counts)
		pipe := env.Admin.Pipeline()
		var sizes []*redis.IntCmd
		for key := range before {
			sizes = append(sizes, pipe.MemoryUsage(ctx, key))
		}
		_, err = pipe.Exec(ctx)
		require.NoError(t, err)
		var bytes int64
		for _, size := range sizes {
			bytes += size.Val()
		}
		assert.Equal(t, []int64{311, bytes}, []int64{report.Keys, report.Bytes})

		require.Equal(t, []string{
			"error missing_ttl", "error missing_ttl", "error unexpected_ttl", "error wrong_type", "warning big_key", "warning no_family",
		}, codes(t, report.Findings))
		for i, name := range []string{lasting, big, expiring, wrong, big} {
			require.Len(t, report.Findings[i].Keys, 1)
			assert.Equal(t, name, report.Findings[i].Keys[0].Name)
		}
		assert.EqualValues(t, 12, report.Findings[5].Count)
		assert.Len(t, report.Findings[5].Keys, 10)

		report, err = newAuditor(t, env.Client(t).WithPrefix("acme"), keyspace.Config{}).Scan(ctx)
		require.NoError(t, err)
		assert.EqualValues(t, 30, report.Keys)
		assert.Empty(t, report.Findings)
	})
}

func TestScanKeepsToItsRateAndStopsWhenAsked(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		fill(t, env.Admin, 500, func(i int) string { return fmt.Sprint("elsewhere:", i) })
		start := time.Now()
		_, err := newAuditor(t, env.Client(t), keyspace.Config{Rate: 1000}).Scan(t.Context())
		require.NoError(t, err)
		// Only a least time is asserted, which no load can upset. The first page is free.
		assert.Greater(t, time.Since(start), 250*time.Millisecond)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err = newAuditor(t, env.Client(t), keyspace.Config{Rate: 1, OnProgress: func(keyspace.Progress) { cancel() }}).Scan(ctx)
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestAProgressCallbackThatDoesNotReturnIsAnError(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		for want, onProgress := range map[string]func(keyspace.Progress){
			"oops":   func(keyspace.Progress) { panic("oops") },
			"Goexit": func(keyspace.Progress) { runtime.Goexit() },
		} {
			auditor := newAuditor(t, env.Client(t), keyspace.Config{OnProgress: onProgress})
			_, err := auditor.Scan(t.Context())
			require.ErrorContains(t, err, want)
			_, err = auditor.Check(t.Context())
			require.ErrorContains(t, err, want)
		}
	})
}

// On these servers, another command answers under the name of one that the audit sends.
func TestAReplyOfTheWrongShapeIsAnError(t *testing.T) {
	t.Parallel()
	for command, impostor := range map[string]string{"DBSIZE": "TIME", "PTTL": "GET", "INFO": "LASTSAVE"} {
		server := redisproc.New(t, "--rename-command", command, "", "--rename-command", impostor, command)
		env := redistest.At(t, redistest.Pair[0], server.Addr)
		fill(t, env.Admin, 1, func(int) string { return env.Keys.Prefix() + "k" })
		auditor := newAuditor(t, env.Client(t), keyspace.Config{})
		_, scanErr := auditor.Scan(t.Context())
		_, checkErr := auditor.Check(t.Context())
		assert.ErrorIs(t, errors.Join(scanErr, checkErr), redrally.ErrUnreadable, command)
	}
}

func TestScanSaysWhatItWasNotTold(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		fill(t, env.Admin, 3, func(i int) string { return env.Keys.Key(keys.LockState, "l", fmt.Sprint(i)) })
		auditor := newAuditor(t, env.Client(t), keyspace.Config{})
		for _, step := range [][2]string{{"-memory", "unchecked memory"}, {"resetkeys", "unchecked keys"}} {
			require.NoError(t, server.Admin.ACLSetUser(t.Context(), "default", step[0]).Err())
			report, err := auditor.Scan(t.Context())
			require.NoError(t, err)
			assert.EqualValues(t, 3, report.Keys)
			assert.Equal(t, []string{step[1]}, codes(t, report.Findings))
		}
		require.NoError(t, server.Admin.ACLSetUser(t.Context(), "default", "-scan").Err())
		_, err := auditor.Scan(t.Context())
		require.ErrorContains(t, err, "NOPERM")
	})
}

func TestAClusterInTroubleIsNotReportedAsWhole(t *testing.T) {
	t.Parallel()
	cluster, ctx := newCluster(t), t.Context()
	env := redistest.At(t, redistest.Target{Server: redistest.Cluster, Driver: redistest.GoRedis}, cluster.Addrs()...)
	fill(t, env.Admin, 3000, func(i int) string { return fmt.Sprint(env.Keys.Prefix(), i) })
	client := env.Client(t, redistest.Timeout(5*time.Second))

	// The slot that leads to the first node moves, and the client learns of it in mid-scan.
	const middle = (16384/3 - 1) / 2
	pages := 0
	_, err := newAuditor(t, client, keyspace.Config{Rate: 100, OnProgress: func(keyspace.Progress) {
		if pages++; pages == 1 {
			assert.NoError(t, cluster.MoveSlot(ctx, middle, cluster.Nodes[0], cluster.Nodes[1], func() {}))
			// The client may ask any node for the map, and gossip takes a while to reach the third.
			owner := cluster.Nodes[1].Admin.ClusterMyID(ctx).Val()
			assert.NoError(t, cluster.Nodes[2].Admin.Do(ctx, "CLUSTER", "SETSLOT", middle, "NODE", owner).Err())
			_, _ = newAuditor(t, client, keyspace.Config{}).Scan(ctx)
		}
	}}).Scan(ctx)
	require.ErrorIs(t, err, redrally.ErrUnavailable)
	require.ErrorContains(t, err, "primaries changed")

	auditor := newAuditor(t, client, keyspace.Config{})
	cluster.Nodes[2].Kill()
	_, err = auditor.Scan(ctx)
	require.ErrorIs(t, err, redrally.ErrUnavailable)
	redistest.Eventually(t, "the client has the new slot map", func() bool {
		checkup, err := auditor.Check(ctx)
		return err == nil && len(checkup.Servers) == 2 && slices.ContainsFunc(checkup.Findings, func(f keyspace.Finding) bool {
			return f.Code == "unreachable" && f.Server == cluster.Nodes[2].Addr
		})
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	for want, cfg := range map[string]keyspace.Config{
		"Config.Rate":    {Rate: -1},
		"Config.BigKey":  {BigKey: -1},
		"Match is empty": {Families: []keyspace.Family{{}}},
		"not UTF-8":      {Families: []keyspace.Family{{Match: "\xff"}}},
		"Role":           {Families: []keyspace.Family{{Match: "a", Role: "vital"}}},
		"Families[1]":    {Families: []keyspace.Family{{Match: "a"}, {Match: "a"}}},
		"the limit":      {Families: make([]keyspace.Family, 1001)},
	} {
		_, err := keyspace.New(client, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	_, err := keyspace.New(nil, keyspace.Config{})
	require.ErrorIs(t, err, redrally.ErrInvalid)
}
