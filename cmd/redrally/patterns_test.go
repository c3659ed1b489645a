package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/stream"
)

func TestBoardsAreShownWithoutTheirConfig(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		ctx, client := t.Context(), env.Client(t)
		cfg := leaderboard.Config{Name: "laps:1", Mode: leaderboard.ModeBest, Order: leaderboard.Ascending, MaxSize: 9}
		board, err := leaderboard.New(client, cfg)
		require.NoError(t, err)
		seasons, err := leaderboard.NewSeasons(client.WithPrefix("acme"), leaderboard.SeasonsConfig{
			Board: leaderboard.Config{Name: hostile}, Period: leaderboard.Every(24*time.Hour, time.Now().Truncate(time.Hour)),
		})
		require.NoError(t, err)
		_, err = leaderboard.SubmitAll(ctx, leaderboard.Match{ID: "m", At: time.Now(), Results: []leaderboard.Result{
			{Player: hostile, Score: 1.5, Tiebreak: 4, Metadata: hostile}, {Player: "-amy", Score: 2}, {Player: "bob", Score: 2},
		}}, board, seasons)
		require.NoError(t, err)
		before := env.Snapshot(t)

		sh.assertJSON(t, `{"boards": [{"name": "laps:1", "season": ""}]}`, "board", "list")
		sh.assertJSON(t, `{"boards": [{"name": $X, "season": "1"}]}`, "board", "list", "-tenant", "acme")
		assert.Contains(t, sh.table(t, "board", "list"), "laps:1 -")
		const head = `"name": "laps:1", "season": "", "mode": "best", "order": "ascending", "tiebreak_order": "descending",
			"max_size": 9, "players": 3, "complete": false, "sealed": false, "rebuilding": false`
		sh.assertJSON(t, `{`+head+`, "entries": [
			{"rank": 1, "player": $X, "score": 1.5, "tiebreak": 4, "achieved_at": 0, "metadata": $X}]}`, "board", "top", "laps:1", "-n=1")
		const bob = `{"rank": 2, "player": "bob", "score": 2, "tiebreak": 0, "achieved_at": 0, "metadata": ""}`
		sh.assertJSON(t, `{`+head+`, "player": `+bob+`, "entries": [`+bob+`]}`,
			"board", "player", "laps:1", "bob", "-n=1", "-shared-ties")
		assert.Regexp(t, `\n2 \* -amy 2 0 .*\n3 bob 2 0 `, sh.table(t, "board", "player", "laps:1", "--", "-amy"))
		assert.Contains(t, sh.table(t, "board", "top", hostile, "-tenant", "acme", "-season", "1"), "\n1 -amy 2 0 ")

		sh.expect(t, 4, "board", "player", "laps:1", hostile+"?")
		sh.expect(t, 4, "board", "top", hostile)
		sh.expect(t, 4, "board", "top", hostile, "-tenant", "acme", "-season", "2")
		assert.Equal(t, before, env.Snapshot(t))

		require.NoError(t, env.Admin.Del(ctx, env.Keys.Key(keys.Board.Live.Players, cfg.Name)).Err())
		assert.Contains(t, sh.expect(t, 3, "board", "top", cfg.Name).stderr, "rebuild")
	})
}

// bury publishes messages with these IDs, and makes them dead letters of group g.
func bury(t *testing.T, s *stream.Stream, ids ...string) {
	t.Helper()
	for _, id := range ids {
		_, err := s.Publish(t.Context(), stream.Message{
			ID: id, Key: hostile, Payload: []byte("\xff\x1b"), Fields: map[string]string{hostile: "v"},
		})
		require.NoError(t, err)
	}
	worker, err := s.NewWorker(stream.WorkerConfig{Group: "g", Ordered: true})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- worker.Run(ctx, func(context.Context, stream.Delivery) error { return stream.Permanent(errors.New(hostile)) })
	}()
	redistest.Eventually(t, "all are dead", func() bool {
		stats, err := s.Stats(t.Context())
		return err == nil && stats.Groups["g"].DeadLetters == int64(len(ids))
	})
	stop()
	require.NoError(t, redistest.Receive(t, ended))
}

func TestStreamsAreShownAndRedrivenOnlyWhenAsked(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		ctx, client := t.Context(), env.Client(t)
		s, err := stream.New(client, stream.Config{Name: "jobs", Partitions: 4})
		require.NoError(t, err)
		require.NoError(t, s.CreateGroup(ctx, hostile, time.Time{}))
		bury(t, s, hostile, "b", "c")
		foreignKey := env.Prefix + ":theirs"
		foreign, err := stream.New(client, stream.Config{Name: "theirs", RedisKey: foreignKey})
		require.NoError(t, err)
		bury(t, foreign, "x")
		before := env.Snapshot(t)

		sh.assertJSON(t, `{"streams": [{"name": "jobs", "foreign": false}, {"name": "theirs", "foreign": true}]}`, "stream", "list")
		assert.Contains(t, sh.table(t, "stream", "list"), "theirs yes")
		sh.assertJSON(t, `{"name": "jobs", "length": 3, "delayed": 0, "groups": [
			{"name": $X, "lag": 3, "pending": 0, "oldest_age_seconds": 0, "dead_letters": 0, "consumers": 0},
			{"name": "g", "lag": 0, "pending": 0, "oldest_age_seconds": 0, "dead_letters": 3, "consumers": 0}]}`, "stream", "lag", "jobs")
		assert.Contains(t, sh.table(t, "stream", "lag", "jobs"), "\ng 0 0 0s 3 0\n")
		assert.Contains(t, sh.table(t, "stream", "lag", "theirs", "-stream-key", foreignKey), "\ng 0 0 0s 1 0\n")
		sh.assertJSON(t, `{"more": true, "dead_letters": [
			{"id": $X, "key": $X, "attempts": 1, "died_at": 0, "error": $X, "payload_base64": "/xs=", "fields": {$X: "v"}}]}`,
			"stream", "dead", "jobs", "g", "-n", "1")
		sh.assertJSON(t, `{"more": false, "dead_letters": []}`, "stream", "dead", "jobs", hostile)
		assert.NotContains(t, sh.table(t, "stream", "dead", "jobs", "g", "-n", "3"), "raise -n")
		sh.expect(t, 4, "stream", "lag", "typo")
		sh.expect(t, 4, "stream", "dead", "jobs", "typo")
		sh.expect(t, 4, "stream", "redrive", "jobs", "typo", "-all")
		sh.expect(t, 2, "stream", "redrive", "jobs", "g")
		require.Equal(t, before, env.Snapshot(t))

		assert.Equal(t, "Redriven: 1\nNot found: z\n", sh.expect(t, 4, "stream", "redrive", "jobs", "g", "b", "z").stdout)
		assert.NotContains(t, sh.table(t, "stream", "dead", "jobs", "g"), "\nb ")
		sh.assertJSON(t, `{"redriven": 2, "missing": []}`, "stream", "redrive", "jobs", "g", "-all")
		stats, err := s.Stats(ctx)
		require.NoError(t, err)
		assert.Equal(t, []int64{3, 0}, []int64{stats.Groups["g"].Lag, stats.Groups["g"].DeadLetters})
	})
}

func TestDeadLettersArePurgedOnlyWithYes(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		s, err := stream.New(env.Client(t), stream.Config{Name: "jobs"})
		require.NoError(t, err)
		bury(t, s, "a", "b", "c")
		before := env.Snapshot(t)
		sh.expect(t, 2, "stream", "purge", "jobs", "g", "-all")
		sh.expect(t, 2, "stream", "purge", "jobs", "g", "a")
		sh.expect(t, 4, "stream", "purge", "jobs", "typo", "-all", "-yes")
		require.Equal(t, before, env.Snapshot(t))

		assert.Equal(t, "Purged: 1\nNot found: z\n", sh.expect(t, 4, "stream", "purge", "jobs", "g", "b", "z", "-yes").stdout)
		assert.Regexp(t, `PAYLOAD\na .*\nc .*\n$`, sh.table(t, "stream", "dead", "jobs", "g"))
		sh.assertJSON(t, `{"purged": 2, "missing": []}`, "stream", "purge", "jobs", "g", "-all", "-yes")
		assert.Contains(t, sh.table(t, "stream", "lag", "jobs"), "\ng 0 0 0s 0 0\n", "none is dead, and none was given back")
	})
}

func TestAMistypedPrefixOrNameCanBeToldFromAnEmptyResult(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		ctx, client := t.Context(), env.Client(t)
		board, boardErr := leaderboard.New(client, leaderboard.Config{Name: "b"})
		s, streamErr := stream.New(client, stream.Config{Name: "s"})
		locker, lockErr := lock.New(client, lock.Config{Name: "l", TTL: time.Hour})
		require.NoError(t, errors.Join(boardErr, streamErr, lockErr))
		_, err := locker.Acquire(ctx, "k")
		require.NoError(t, errors.Join(err, board.Create(ctx), s.CreateGroup(ctx, "g", time.Time{})))

		for _, line := range []string{
			"doctor -accept open_default_user,no_persistence", "keys", "board list", "stream list", "lock list l", "lock holders l k",
		} {
			run := func(code int, more ...string) string {
				return sh.expect(t, code, append(strings.Fields(line), more...)...).stderr
			}
			assert.NotContains(t, run(0, "-must-exist"), "found no")
			assert.Contains(t, run(0, "-prefix", "gmae"), `under -prefix "gmae"`)
			assert.NotContains(t, run(0, "-prefix", "gmae", "-json"), "found no")
			assert.Contains(t, run(4, "-prefix", env.Prefix+":", "-must-exist"), "last colon")
			assert.Contains(t, run(4, "-tenant", "typo", "-must-exist"), `-tenant "typo"`)
		}
		sh.expect(t, 4, "lock", "list", "typo", "-must-exist")
		sh.expect(t, 4, "lock", "holders", "l", "typo", "-must-exist")
	})
}

func TestLocksAndSemaphoresShowTheirHolders(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		ctx, client := t.Context(), env.Client(t)
		locker, err := lock.New(client, lock.Config{Name: "trade", TTL: time.Hour, Label: hostile})
		require.NoError(t, err)
		semaphore, err := lock.NewSemaphore(client, lock.SemaphoreConfig{Name: "raid", Limit: 3, TTL: time.Hour, Label: "host"})
		require.NoError(t, err)
		_, err = locker.Acquire(ctx, hostile)
		require.NoError(t, err)
		for range 2 {
			_, err = semaphore.Acquire(ctx, "a:b")
			require.NoError(t, err)
		}
		before := env.Snapshot(t)

		const trade = `{"name": "trade", "key": $X, "limit": 1, "holding": 1, "waiting": 0,
			"holders": [{"label": $X, "time_left_seconds": 0}]}`
		sh.assertJSON(t, trade, "lock", "holders", "trade", hostile)
		sh.assertJSON(t, `{"name": "trade", "key": "k", "limit": 0, "holding": 0, "waiting": 0, "holders": []}`,
			"lock", "holders", "trade", "k")
		assert.Regexp(t, `raid a:b 3 2 0\n\nHOLDER TIME LEFT\nhost \S+\nhost \S+\n`, sh.table(t, "lock", "holders", "raid", "a:b"))
		assert.Regexp(t, `raid a:b 3 2 0 host ...\ntrade "`, sh.table(t, "lock", "list"))
		assert.Contains(t, sh.table(t, "lock", "list", "-n", "1"), "raise -n")
		assert.Equal(t, before, env.Snapshot(t))

		require.NoError(t, locker.Do(ctx, "released", func(context.Context, int64) error { return nil }))
		sh.assertJSON(t, `{"more": false, "locks": [`+trade+`]}`, "lock", "list", "trade")
	})
}

func TestDamagedDataIsAFailureAndNotWrongUsage(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		ctx := t.Context()
		require.NoError(t, errors.Join(
			env.Admin.HSet(ctx, env.Keys.Key(keys.Board.Live.Meta, "junk"), "settings", hostile).Err(),
			env.Admin.Set(ctx, env.Keys.Key(keys.Board.Live.Meta, "mistyped"), "x", 0).Err(),
			env.Admin.HSet(ctx, env.Keys.Key(keys.StreamMeta, "junk", "0"), "partitions", hostile).Err(),
			env.Admin.HSet(ctx, env.Keys.Key(keys.StreamMeta, "huge", "0"), "partitions", 999).Err(),
			env.Admin.Set(ctx, env.Keys.Key(keys.LockState, "junk", "k"), hostile, 0).Err(),
		))
		for _, line := range []string{
			"board top junk", "board top mistyped", "stream lag junk", "stream lag huge", "lock holders junk k", "lock list",
		} {
			sh.expect(t, 3, strings.Fields(line)...)
		}
		sh.expect(t, 2, "board", "top", "")
	})
}
