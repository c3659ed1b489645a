package leaderboard_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestALostReplyDoublesAZIncrByButNotAMatch(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redisproc.New(t)
	proxy := faultproxy.New(func(addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(context.Background(), "tcp", addr)
	})
	t.Cleanup(proxy.Close)
	front, err := proxy.Front(ctx, server.Addr)
	require.NoError(t, err)
	rdb := redis.NewClient(&redis.Options{Addr: front})
	t.Cleanup(func() { _ = rdb.Close() })

	proxy.DropReply(faultproxy.Any)
	assert.Equal(t, 50.0, rdb.ZIncrBy(ctx, "naive", 25, "amy").Val(), "go-redis sends it again")

	client, err := goredisdriver.New(rdb, redrally.Config{Timeout: proc.Patience})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	b := newBoard(t, client, leaderboard.Config{})
	submit(t, b, match("loads the script", time.Time{}, "bob", 1))
	proxy.DropReply(faultproxy.Any)
	outcome := submit(t, b, match("777", time.Time{}, "amy", 25))
	assert.Equal(t, 25.0, outcome.Score)
	assert.True(t, outcome.Duplicate, "the first copy ran")
}

func TestADelayedCopyOfAMatchChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		for _, mode := range []leaderboard.Mode{leaderboard.ModeSum, leaderboard.ModeBest, leaderboard.ModeLatest} {
			client, proxy := env.FaultyClient(t)
			b := newBoard(t, client, leaderboard.Config{Name: mode.String(), Mode: mode})
			result := func(version int64) leaderboard.Match {
				return leaderboard.Match{ID: fmt.Sprint(version), Results: []leaderboard.Result{{Player: "amy", Score: 25, Version: version}}}
			}
			held := proxy.HoldRequest(faultproxy.Script("submit.lua"))
			done := make(chan error, 1)
			go func() { done <- errOf(b.Submit(t.Context(), result(1))) }()
			held.CutClient(t)
			require.NoError(t, redistest.Receive(t, done))
			submit(t, b, result(2))
			before := everyone(t, b)

			held.Release(t)
			assert.Equal(t, before, everyone(t, b), mode)
		}
	})
}

func TestTotalsAreExactUnderDroppedReplies(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		b := newBoard(t, client, leaderboard.Config{})
		drops := proxy.DropReplies(faultproxy.OneIn(4, 7))
		var callers sync.WaitGroup
		for caller := range 10 {
			callers.Go(func() {
				for i := 0; i < 20; {
					if _, err := b.Submit(t.Context(), match(fmt.Sprint(caller, "-", i), noon, fmt.Sprint("p", i%2), 1)); err == nil {
						i++
					} else if !assert.ErrorIs(t, err, redrally.ErrUnavailable) {
						return
					}
				}
			})
		}
		callers.Wait()
		proxy.Disarm()
		assert.Positive(t, drops.Hits())
		assert.Equal(t, []string{"1 p0 100", "2 p1 100"}, standings(t, b))
	})
}

func TestAChangeByHandIsNeverSentAgain(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		b := newBoard(t, client, leaderboard.Config{})
		fill(t, b, 2, 1)
		proxy.DropReply(faultproxy.Any)
		require.ErrorIs(t, b.Remove(t.Context(), "p001"), redrally.ErrOutcomeUnknown)
		assert.Equal(t, []string{"1 p002 1"}, standings(t, b))
		proxy.DropReply(faultproxy.Any)
		require.ErrorIs(t, b.Delete(t.Context()), redrally.ErrOutcomeUnknown)
	})
}
