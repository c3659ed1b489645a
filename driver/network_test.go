package driver_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

var quiet = slog.New(slog.DiscardHandler)

// start runs a request in the background.
func (s *subject) start(ctx context.Context, request transport.Request) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := s.Do(ctx, request)
		done <- err
	}()
	return done
}

// warm waits until key's node answers, however short the client's timeout is.
func (s *subject) warm(tb testing.TB, key string) {
	tb.Helper()
	redistest.Eventually(tb, "the server answers", func() bool {
		_, err := s.Do(tb.Context(), transport.Command(transport.Repeatable, key, "EXISTS", key))
		return err == nil
	})
}

func TestAFrozenServerTimesOutAndIsUsedAgain(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(300*time.Millisecond))
		s := open(t, client)
		s.warm(t, s.key("n"))
		proxy.Freeze()

		var err error
		redistest.Eventually(t, "a write is sent within so short a timeout", func() bool {
			_, err = s.Do(t.Context(), incr(transport.Once, s.key("n")))
			return !errors.Is(err, wire.ErrNotSent) && !errors.Is(err, redrally.ErrOverloaded)
		})
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		for range 3 { // more than the batches that may be in flight
			_, err = s.Do(t.Context(), incr(transport.Repeatable, s.key("n")))
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			require.NotErrorIs(t, err, context.DeadlineExceeded, "the caller's context has not ended")
		}

		proxy.Thaw()
		s.warm(t, s.key("n"))
	})
}

func TestCancellationEndsACallThatRedisHolds(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		for _, kind := range []transport.Kind{transport.Once, transport.Repeatable} {
			client, proxy := env.FaultyClient(t)
			s := open(t, client)
			held := proxy.HoldReply(faultproxy.Command("INCR"))
			ctx, cancel := context.WithCancel(t.Context())
			done := s.start(ctx, incr(kind, s.key("n")))
			held.Wait(t)
			cancel()

			err := redistest.Receive(t, done)
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorIs(t, err, redrally.ErrUnavailable)
			if kind == transport.Once {
				require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
			} else {
				require.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
			}
		}
	})
}

func TestErrorsTellTheTruthUnderDroppedReplies(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client)
		drops := proxy.DropReplies(faultproxy.OneIn(40, 1))
		var callers sync.WaitGroup
		for caller := range 16 {
			callers.Go(func() {
				for i := range 25 {
					key := s.key(strconv.Itoa(caller*100 + i))
					_, err := s.Do(t.Context(), incr(transport.Once, key))
					switch runs := env.Admin.Get(t.Context(), key).Val(); {
					case err == nil:
						assert.Equal(t, "1", runs)
					case runs != "":
						assert.Equal(t, "1", runs)
						assert.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
					}
				}
			})
		}
		callers.Wait()
		assert.Positive(t, drops.Hits())
	})
}

func TestAFrozenSubscriptionIsNoticed(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Second))
		s := open(t, client)
		events, _ := listen(s, s.key("channel"))
		require.Equal(t, "up", redistest.Receive(t, events))
		proxy.Freeze()
		require.Equal(t, "down", redistest.Receive(t, events))
		proxy.Thaw()
		require.Equal(t, "up", redistest.Receive(t, events))
	})
}

func TestListenersShareOneSubscriptionUntilTheLastStops(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		s := open(t, env.Client(t))
		channels := func() int { return len(server.Admin.PubSubChannels(t.Context(), "*[0-9]").Val()) }
		var stops []func()
		var wakes []<-chan struct{}
		for i := range 2000 {
			wake, stop := s.Hub.Wake(s.key(strconv.Itoa(i / 2)))
			wakes, stops = append(wakes, wake), append(stops, stop)
		}
		for _, wake := range wakes {
			redistest.Receive(t, wake)
		}
		assert.Equal(t, 1000, channels())
		subscribers, err := server.Admin.Do(t.Context(), "CLIENT", "LIST", "TYPE", "pubsub").Text()
		require.NoError(t, err)
		assert.Regexp(t, `^id=[^\n]*\n$`, subscribers, "one connection")

		for _, stop := range stops[1:] {
			stop()
		}
		redistest.Eventually(t, "one channel is left", func() bool { return channels() == 1 })
	})
}

func TestScriptsSurviveAFlushAndARestart(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		s := open(t, env.Client(t))
		request := transport.Eval(transport.Repeatable, wire.NewScript("one.lua", "return 1"), []string{s.key("k")})
		for _, forget := range []func() error{
			func() error { return nil },
			func() error { return server.Admin.ScriptFlush(t.Context()).Err() },
			server.Restart,
		} {
			require.NoError(t, forget())
			reply, err := s.Do(t.Context(), request)
			require.NoError(t, err)
			assert.EqualValues(t, 1, reply.Int)
		}
	})
}

func TestAFullServerIsUnavailable(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		s := open(t, env.Client(t))
		script := wire.NewScript("incr.lua", `return redis.call('INCR', KEYS[1])`)
		for _, result := range s.DoAll(t.Context(), []transport.Request{
			incr(transport.Once, s.key("n")),
			transport.Eval(transport.Once, script, []string{s.key("n")}),
		}) {
			require.ErrorIs(t, result.Err, redrally.ErrUnavailable)
			require.ErrorContains(t, result.Err, "OOM")
		}
	}, "--maxmemory", "1", "--maxmemory-policy", "noeviction")
}

func TestTheBreakerOpensOnAnOutageAndClosesByItself(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(300*time.Millisecond))
		s := open(t, client)
		key := s.key("n")
		s.warm(t, key)
		proxy.Freeze()
		redistest.Eventually(t, "the breaker opens for callers who never wait out the timeout", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			_, err := s.Try(ctx, key, incr(transport.Repeatable, key))
			return err == pattern.ErrBreakerOpen //nolint:errorlint // Try returns it bare
		})
		proxy.Thaw()
		redistest.Eventually(t, "the breaker closes", func() bool { return s.Healthy(key) })
	})
}

func nodeOf(tb testing.TB, env *redistest.Env, key string) string {
	tb.Helper()
	cluster, ok := env.Admin.(*redis.ClusterClient)
	require.True(tb, ok)
	node, err := cluster.MasterForKey(tb.Context(), key)
	require.NoError(tb, err)
	return node.Options().Addr
}

func TestAFrozenNodeDelaysOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Clusters, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client)
		slow, fast := s.key("{a}"), s.key("{b}")
		require.NotEqual(t, nodeOf(t, env, slow), nodeOf(t, env, fast))
		for range 50 {
			s.warm(t, slow)
			s.warm(t, fast)
		}

		proxy.Freeze(nodeOf(t, env, slow))
		var stuck []<-chan error
		for range 20 {
			stuck = append(stuck, s.start(t.Context(), incr(transport.Repeatable, slow)))
			s.must(t, "INCR", fast)
		}
		for _, done := range stuck {
			require.Empty(t, done, "the healthy node answered while this call still waited")
		}
		proxy.Thaw()
		for _, done := range stuck {
			require.NoError(t, redistest.Receive(t, done))
		}
	})
}

func TestWritesRunOnceWhileTheirSlotMoves(t *testing.T) {
	t.Parallel()
	redisproc.Require(t)
	for _, target := range redistest.Clusters {
		t.Run(target.String(), func(t *testing.T) {
			t.Parallel()
			cluster, err := redisproc.StartCluster()
			require.NoError(t, err)
			t.Cleanup(cluster.Close)
			env := redistest.At(t, target, cluster.Addrs()...)
			s := open(t, env.Client(t))
			key := s.key("{b}") // slot 3300, which starts on the first node

			var counted atomic.Int64
			write := func() {
				var callers sync.WaitGroup
				for range 8 {
					callers.Go(func() {
						_, err := s.Do(t.Context(), incr(transport.Once, key))
						assert.NoError(t, err)
						counted.Add(1)
					})
				}
				callers.Wait()
			}
			write()
			require.NoError(t, cluster.MoveSlot(t.Context(), 3300, cluster.Nodes[0], cluster.Nodes[1], write))
			assert.Equal(t, strconv.FormatInt(counted.Load(), 10), cluster.Nodes[1].Admin.Get(t.Context(), key).Val())
		})
	}
}
