package keyspace_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/ops/keyspace"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/stream"
)

// exercises call each method of a pattern that talks to Redis.
var exercises = map[string]func(*trial){
	"cacheaside": exerciseCache, "idgen": exerciseIDs, "keyspace": exerciseAuditor, "leaderboard": exerciseBoards,
	"lock": exerciseLocks, "ratelimit": exerciseLimiter, "stream": exerciseStreams,
	"record": exerciseRecords, "league": exerciseLeagues,
	"activity": exerciseActivity, "feed": exerciseFeed, "matchmaking": exerciseMatchmaking,
	"presence": exercisePresence, "session": exerciseSessions,
	"idempotency": exerciseIdempotency, "script": exerciseScripts,
}

var waitForReplicas = []string{
	"cacheaside", "idempotency", "idgen", "leaderboard", "league", "lock", "record", "script", "session", "stream",
}

// trial is one run of an exercise.
type trial struct {
	*testing.T
	user
	keyspace.ACLConfig
	client   *redrally.Client
	replicas int
}

func (t *trial) ok(err error) {
	t.Helper()
	require.NoError(t, err)
}

// got holds a call's results, so that they can be checked in the same line.
type got[V any] struct {
	value V
	err   error
}

func try[V any](value V, err error) got[V] { return got[V]{value, err} }

func (g got[V]) in(t *trial) V {
	t.Helper()
	require.NoError(t, g.err)
	return g.value
}

func collect[V any](t *trial, items iter.Seq2[V, error]) (all []V) {
	t.Helper()
	for item, err := range items {
		all = append(all, try(item, err).in(t))
	}
	return all
}

func yields[V any](items ...V) iter.Seq2[V, error] {
	return func(yield func(V, error) bool) {
		for i := 0; i < len(items) && yield(items[i], nil); {
			i++
		}
	}
}

// background runs work until the returned function is called, which waits for its end.
func (t *trial) background(work func(ctx context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()
	return func() {
		t.Helper()
		cancel()
		if err := redistest.Receive(t, ended); !errors.Is(err, context.Canceled) {
			t.ok(err)
		}
	}
}

func (t *trial) awaitSubscription() {
	t.Helper()
	t.awaitOnSomeNode("the client has subscribed", func(node *redisproc.Server) bool {
		return len(node.Admin.PubSubChannels(t.Context(), t.Prefix+":*").Val()) > 0
	})
}

func (t *trial) awaitOnSomeNode(what string, holds func(*redisproc.Server) bool) {
	t.Helper()
	redistest.Eventually(t, what, func() bool { return slices.ContainsFunc(t.nodes, holds) })
}

func exerciseAuditor(t *trial) {
	ctx := t.Context()
	owner := t.grant(t.T, keyspace.ACLConfig{Patterns: []string{"idgen"}, Prefix: t.Prefix, AllTenants: true})
	t.ok(idgen.CreateSequence(ctx, owner.client(t.T, redistest.GoRedis, t.Prefix).WithPrefix("acme"), "orders", 1))
	report := try(newAuditor(t.T, t.client, keyspace.Config{}).Scan(ctx)).in(t)
	assert.EqualValues(t, 1, report.Keys)
	assert.Empty(t, report.Findings)
}

func exerciseCache(t *trial) {
	ctx := t.Context()
	cfg := cacheaside.Config{Name: "c", TTL: time.Hour, LocalSize: 10, WaitReplicas: t.replicas}
	cache := try(cacheaside.New[int](t.client, cfg)).in(t)
	load := func(context.Context) (int, error) { return 1, nil }
	assert.Equal(t, 1, try(cache.Get(ctx, "a", load)).in(t))
	t.awaitSubscription()
	assert.Len(t, try(cache.GetMany(ctx, []string{"a", "b", "c"}, func(context.Context, []string) (map[string]int, error) {
		return map[string]int{"a": 1, "b": 2}, nil
	})).in(t), 2)
	_, err := cache.Get(ctx, "d", func(context.Context) (int, error) { return 0, assert.AnError })
	require.ErrorIs(t, err, assert.AnError)
	t.ok(cache.Set(ctx, "a", 3))
	t.ok(cache.SetVersioned(ctx, "b", 4, 9))
	t.ok(cache.Invalidate(ctx, "a", "b"))
	for _, key := range []string{"e", "f", "e"} {
		assert.Equal(t, 1, try(cache.WithTags("tag").Get(ctx, key, load)).in(t))
	}
	t.ok(cache.InvalidateTags(ctx, "tag"))
	assert.Zero(t, cache.Stats().Degraded)
}

func exerciseIDs(t *trial) {
	ctx := t.Context()
	ids := idgen.Config{Name: "ids", Reserve: time.Second, WaitReplicas: t.replicas}
	flake := try(idgen.LeaseSnowflake(ctx, t.client, ids)).in(t)
	redistest.Eventually(t, "an ID is minted within so short a reserve", func() bool {
		_, err := flake.Next()
		return err == nil
	})
	t.ok(flake.Close())
	t.ok(idgen.CreateSequence(ctx, t.client, "orders", 100))
	sequence := try(idgen.NewSequence(t.client, idgen.SequenceConfig{Name: "orders", WaitReplicas: t.replicas})).in(t)
	assert.EqualValues(t, 100, try(sequence.Next(ctx)).in(t))
	t.ok(sequence.Close())
}

func exerciseBoards(t *trial) {
	ctx := t.Context()
	match := leaderboard.Match{ID: "m", At: time.Now(), Results: []leaderboard.Result{{Player: "amy", Score: 2}, {Player: "bob"}}}
	for _, cfg := range []leaderboard.Config{
		{Name: "sums", Ties: leaderboard.TiesShared, WaitReplicas: t.replicas},
		{Name: "laps", Mode: leaderboard.ModeBest, Order: leaderboard.Ascending, MaxSize: 2, WaitReplicas: t.replicas},
	} {
		board := try(leaderboard.New(t.client, cfg)).in(t)
		t.ok(board.Create(ctx))
		t.ok(board.Ban(ctx, "cheat"))
		try(board.Submit(ctx, match)).in(t)
		t.ok(board.Rebuild(ctx, leaderboard.Source{
			Matches: func(context.Context, time.Time) iter.Seq2[leaderboard.Match, error] { return yields(match) },
		}))
		try(board.Get(ctx, "amy")).in(t)
		try(board.Percentile(ctx, "amy")).in(t)
		try(board.Count(ctx)).in(t)
		try(board.RankFor(ctx, 1, 0)).in(t)
		try(board.Friends(ctx, "amy", "bob")).in(t)
		try(board.Top(ctx, 5)).in(t)
		try(board.Range(ctx, 2, 5)).in(t)
		try(board.Around(ctx, "amy", 3)).in(t)
		try(board.Page(ctx, try(board.Page(ctx, "", 1)).in(t).Next, 1)).in(t)
		try(board.PageByScore(ctx, 0, 5, "", 5)).in(t)
		assert.Len(t, collect(t, board.All(ctx)), 2)
		try(try(leaderboard.OpenView(ctx, t.client, leaderboard.ViewConfig{Name: cfg.Name})).in(t).Top(ctx, 1)).in(t)
		try(board.Correct(ctx, "amy", 7, 0)).in(t)
		t.ok(board.Remove(ctx, "bob"))
		t.ok(board.Unban(ctx, "cheat"))
		t.ok(board.Seal(ctx))
		assert.True(t, try(board.Status(ctx)).in(t).Sealed)
		t.ok(board.Delete(ctx))
	}

	seasons := try(leaderboard.NewSeasons(t.client, leaderboard.SeasonsConfig{
		Board: leaderboard.Config{Name: "weekly", WaitReplicas: t.replicas}, Period: leaderboard.Weekly(),
	})).in(t)
	try(leaderboard.SubmitAll(ctx, match, seasons)).in(t)
	season := try(seasons.At(match.At)).in(t)
	t.ok(season.Board.Create(ctx))
	t.ok(season.Board.Seal(ctx))
	ended := make(chan string, 1)
	stop := t.background(func(ctx context.Context) error {
		return seasons.Run(ctx, func(_ context.Context, s leaderboard.Season) error {
			ended <- s.ID
			return nil
		})
	})
	assert.Equal(t, season.ID, redistest.Receive(t, ended))
	stop()
	t.ok(seasons.HandOver(ctx, func(context.Context, leaderboard.Season) error { return nil }))
	exerciseLiveBoards(t, match)
}

func exerciseLocks(t *trial) {
	ctx := t.Context()
	locker := try(lock.New(t.client, lock.Config{Name: "l", TTL: time.Hour, WaitReplicas: t.replicas})).in(t)
	nothing := func(context.Context, int64) error { return nil }
	lease := try(locker.TryAcquire(ctx, "a")).in(t)
	waiter := make(chan error, 1)
	go func() { waiter <- locker.Do(ctx, "a", nothing) }()
	t.awaitSubscription()
	redistest.Eventually(t, "it waits", func() bool { return try(locker.Status(ctx, "a")).in(t).Waiting == 1 })
	t.ok(lease.Extend(ctx, time.Hour))
	t.ok(lease.Release(ctx))
	t.ok(redistest.Receive(t, waiter))

	all := try(locker.AcquireAll(ctx, "b", "c")).in(t)
	t.ok(all.Extend(ctx, time.Hour))
	t.ok(all.Release(ctx))
	t.ok(try(locker.TryAcquireAll(ctx, "b", "c")).in(t).Release(ctx))
	t.ok(locker.DoAll(ctx, []string{"b", "c"}, func(context.Context, map[string]int64) error { return nil }))
	t.ok(locker.Lead(ctx, "d", nothing))

	semaphore := try(lock.NewSemaphore(t.client, lock.SemaphoreConfig{Name: "s", Limit: 2, WaitReplicas: t.replicas})).in(t)
	permit := try(semaphore.TryAcquire(ctx, "a")).in(t)
	t.ok(semaphore.Do(ctx, "a", nothing))
	assert.Equal(t, 1, try(semaphore.Status(ctx, "a")).in(t).Holding)
	assert.Equal(t, 2, try(lock.StoredLimit(ctx, t.client, "s", "a")).in(t))
	t.ok(permit.Release(ctx))
}

func exerciseLimiter(t *trial) {
	ctx := t.Context()
	all := []ratelimit.Limit{
		ratelimit.TokenBucket(90, time.Hour, 90), ratelimit.SlidingLog(90, time.Hour),
		ratelimit.SlidingWindow(90, time.Hour), ratelimit.FixedWindow(90, time.Hour),
	}
	for _, cfg := range []ratelimit.Config{
		{Name: "all", Limits: all}, {Name: "one", Limits: all[:1]},
		{Name: "hybrid", Limits: all[:1], Hybrid: ratelimit.Hybrid{BlockSize: 5}},
	} {
		limiter := try(ratelimit.New(t.client, cfg)).in(t)
		for _, decision := range []ratelimit.Decision{
			try(limiter.Allow(ctx, "k")).in(t), try(limiter.AllowN(ctx, "k", 3)).in(t), try(limiter.Peek(ctx, "k")).in(t),
		} {
			assert.True(t, decision.Allowed && !decision.Degraded)
		}
		t.ok(limiter.Wait(ctx, "k"))
		t.ok(limiter.Refund(ctx, "k", 2))
		t.ok(limiter.Reset(ctx, "k"))
	}
	guild := try(ratelimit.New(t.client, ratelimit.Config{Name: "guild", Limits: all})).in(t)
	assert.False(t, try(guild.WithMember("amy", all[0]).Allow(ctx, "k")).in(t).Degraded)
}

func exerciseStreams(t *trial) {
	ctx := t.Context()
	for _, cfg := range []stream.Config{{Name: "own", Partitions: 2}, {Name: "theirs", RedisKey: t.StreamKeys[0]}} {
		cfg.WaitReplicas, cfg.Retention = t.replicas, time.Hour
		s := try(stream.New(t.client, cfg)).in(t)
		t.ok(s.CreateGroup(ctx, "g", time.Time{}))
		worker := try(s.NewWorker(stream.WorkerConfig{
			Group: "g", MaxAttempts: 2, MinBackoff: time.Millisecond, Ordered: cfg.RedisKey == "",
		})).in(t)
		stop := t.background(func(ctx context.Context) error {
			return worker.Run(ctx, func(_ context.Context, d stream.Delivery) error {
				if d.Key == "bad" {
					return assert.AnError
				}
				return nil
			})
		})
		if cfg.RedisKey == "" {
			t.awaitSubscription()
		} else {
			t.awaitOnSomeNode("the worker waits in XREAD", func(node *redisproc.Server) bool {
				return strings.Contains(node.Admin.ClientList(ctx).Val(), "cmd=xread user="+t.name)
			})
		}
		try(s.Publish(ctx, stream.Message{ID: "1", Key: "bad"})).in(t)
		try(s.PublishBatch(ctx, []stream.Message{{ID: "2", Key: "bad"}, {Key: "good"}})).in(t)
		try(s.PublishAfter(ctx, stream.Message{}, time.Millisecond)).in(t)
		try(s.PublishAt(ctx, stream.Message{}, time.Now())).in(t)
		redistest.Eventually(t, "all are handled", func() bool {
			stats := try(s.Stats(ctx)).in(t)
			g := stats.Groups["g"]
			return g.DeadLetters == 2 && stats.Delayed+g.Lag+g.Pending == 0
		})
		stop()
		assert.Len(t, collect(t, try(stream.Open(ctx, t.client, cfg)).in(t).DeadLetters(ctx, "g")), 2)
		assert.Equal(t, 1, try(s.Redrive(ctx, "g", func(d stream.DeadLetter) bool { return d.ID == "1" })).in(t))
		assert.Equal(t, 1, try(s.Purge(ctx, "g", nil)).in(t))
		exerciseJobs(t, cfg)
		t.ok(s.Rewind(ctx, "g", time.Time{}))
		try(s.Trim(ctx)).in(t)
		t.ok(s.DeleteGroup(ctx, "g"))
	}
}
