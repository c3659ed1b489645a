package main

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
)

var drivers = map[string]string{"go-redis": "goredis", "rueidis": "rueidis"}

// inBubble runs a test on a fake clock, so that nothing in it has to be waited for.
func inBubble(t *testing.T, test func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC))) // past the IDs' epoch
		test(t)
	})
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}

// sideBySide runs subtests that mostly wait, and so need not queue for a core as parallel tests do.
func sideBySide[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

// withIdleBackend gives test a backend in a bubble, with no lease, relay, matcher or worker.
func withIdleBackend(t *testing.T, test func(t *testing.T, b *backend)) {
	inBubble(t, func(t *testing.T) {
		redis, err := startInMemory("arena")
		require.NoError(t, err)
		defer func() { assert.NoError(t, redis.close()) }()
		conn, err := redis.connect(redrally.Config{})
		require.NoError(t, err)
		db, err := openDatabase(t.Context(), "", "")
		require.NoError(t, err)
		defer func() { assert.NoError(t, db.close()) }()
		b, err := newBackend(conn.Client, db, liveRules(1))
		require.NoError(t, err)
		test(t, b)
	})
}

// playBriefly leaves each bot with two results, and two of them with a trade. It returns a time between the matches.
func (s *season) playBriefly(ctx context.Context, t *testing.T) (between time.Time) {
	points := map[string]int64{}
	for i, bot := range bots {
		require.NoError(t, s.join(ctx, bot))
		points[bot] = int64(i)
	}
	require.NoError(t, s.report(ctx, "amy", points))
	between = time.Now()
	require.NoError(t, s.report(ctx, "bob", points))
	require.NoError(t, s.gift(ctx, "amy", "dev"))
	require.NoError(t, poll(ctx, func() (bool, error) { return s.caughtUp(ctx) }))
	require.NoError(t, s.verify(ctx))
	return between
}
