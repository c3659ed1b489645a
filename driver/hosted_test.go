package driver_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// These tests cover what a hosted service does to connections that stay open.

// openConnections leaves the client with that many idle connections.
func (s *subject) openConnections(tb testing.TB, proxy *faultproxy.Proxy, n int) {
	tb.Helper()
	var held []*faultproxy.Fault
	var calls []<-chan error
	for range n {
		fault := proxy.HoldRequest(faultproxy.Command("EXISTS"))
		held = append(held, fault)
		calls = append(calls, s.start(tb.Context(), transport.Command(transport.Repeatable, s.key("n"), "EXISTS", s.key("n"))))
		fault.Wait(tb)
	}
	for i := range n {
		held[i].LetGo()
		require.NoError(tb, redistest.Receive(tb, calls[i]))
	}
}

func TestWritesFollowAnAddressThatMovesToThePromotedReplica(t *testing.T) {
	t.Parallel()
	plain := wire.NewScript("incr.lua", `return redis.call('INCR', KEYS[1])`)
	merged := &transport.Group{MaxWeight: 10, Script: wire.NewScript("merged.lua", `return {redis.pcall('INCR', KEYS[1])}`)}
	for name, write := range map[string]func(key string) transport.Request{
		"command": func(key string) transport.Request { return incr(transport.Once, key) },
		"script":  func(key string) transport.Request { return transport.Eval(transport.Once, plain, []string{key}) },
		"merged":  func(key string) transport.Request { return merged.Call(1, []string{key}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
				client, proxy := env.FaultyClient(t)
				s := open(t, client)
				s.openConnections(t, proxy, 12)
				require.NoError(t, pair.Swap(t.Context()))
				proxy.Move(pair.Addr, pair.Primary.Addr)

				// Twelve connections, each found out by a write, would take several calls.
				counted := 0
				for attempt := range 20 {
					if _, err := s.Do(t.Context(), write(s.key("n"))); err == nil {
						counted++
					} else {
						require.ErrorIs(t, err, redrally.ErrUnavailable)
						require.Zero(t, attempt, err)
					}
				}
				assert.Equal(t, strconv.Itoa(counted), pair.Primary.Admin.Get(t.Context(), s.key("n")).Val())
			})
		})
	}
}

func TestSilentConnectionsCostOneCall(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(4*time.Second)) // below go-redis's own ReadTimeout
		s := open(t, client)
		env.AwaitSlotMap(t, client)
		s.openConnections(t, proxy, 6)
		proxy.Silence()
		before := proxy.Silent()

		_, err := s.Do(t.Context(), incr(transport.Once, s.key("n")))
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		redistest.Eventually(t, "the silent connections are closed", func() bool { return proxy.Silent() <= before-6 })
		for i := range 8 {
			assert.EqualValues(t, i+1, s.must(t, "INCR", s.key("n")).Int)
		}
	})
}

func TestOneSilentConnectionHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client)
		held := proxy.HoldRequest(faultproxy.Command("INCR"))
		stuck := s.start(t.Context(), incr(transport.Once, s.key("n")))
		held.Wait(t)
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				_, err := s.Do(t.Context(), incr(transport.Once, s.key("n")))
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		assert.Empty(t, stuck)
	})
}

func TestAnUrgentRequestPassesAllOthers(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Hour))
		s := open(t, client)
		release := env.Jam(t, client, proxy)
		ordinary := s.start(t.Context(), incr(transport.Once, s.key("n")))
		for i := range 20 {
			reply, err := s.Do(t.Context(), incr(transport.Once, s.key("n")).Urgent())
			require.NoError(t, err)
			require.EqualValues(t, i+1, reply.Int)
		}
		release()
		require.NoError(t, redistest.Receive(t, ordinary))
	})
}

func TestASubscriptionThatDoesNotHearCommandsIsMoved(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, old *redisproc.Server) {
		var log redistest.Log
		current := redisproc.New(t)
		client, proxy := env.FaultyClient(t, redistest.Timeout(5*time.Second), log.Attach)
		s := open(t, client)
		events, _ := listen(s, s.key("channel"))
		require.Equal(t, "up", redistest.Receive(t, events))

		// The old server goes on confirming every SUBSCRIBE.
		proxy.Move(old.Addr, current.Addr)
		proxy.CutCommands()
		require.Equal(t, "down", redistest.Receive(t, events))
		require.Equal(t, "up", redistest.Receive(t, events))
		assert.True(t, log.Has("does not hear what is published"))
		require.NoError(t, current.Admin.Publish(t.Context(), s.key("channel"), "news").Err())
		assert.Contains(t, redistest.Receive(t, events), "news")
	})
}

func TestASubscriptionWorksUnderAnACLThatForbidsTestingIt(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string][]any{"command": {"-publish"}, "channel": {"resetchannels", "&*channel"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
				require.NoError(t, server.Admin.Do(t.Context(), append([]any{"ACL", "SETUSER", "default"}, rules...)...).Err())
				var log redistest.Log
				s := open(t, env.Client(t, log.Attach))
				events, _ := listen(s, s.key("channel"))
				require.Equal(t, "up", redistest.Receive(t, events))
				assert.True(t, log.Has("the ACL forbids testing the subscription"))
			})
		})
	}
}

func TestAServerWithoutWaitIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		var log redistest.Log
		s := open(t, env.Client(t, log.Attach))
		key := s.key("{n}")
		_, err := s.Do(t.Context(), incr(transport.Repeatable, key).Replicated(1, key))
		require.ErrorIs(t, err, redrally.ErrNotReplicated)
		require.ErrorContains(t, err, "the server refuses WAIT, which Config.WaitReplicas needs")
		assert.True(t, log.Has("the server refuses WAIT"))
		assert.Equal(t, "1", server.Admin.Get(t.Context(), key).Val(), "it is not tried again")
	}, "--rename-command", "WAIT", "")
}

type traceKey struct{}

// tracingHook sends on the value that each pipeline's context holds.
type tracingHook struct {
	refusingHook
	seen chan<- string
}

func (h tracingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if cmds[0].Name() == "incr" {
			trace, _ := ctx.Value(traceKey{}).(string)
			h.seen <- trace
		}
		return next(ctx, cmds)
	}
}

func TestHooksSeeTheTraceOfACallThatTravelsAlone(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	rdb := redis.NewClient(&redis.Options{Addr: redisproc.New(t).Addr})
	rdb.AddHook(tracingHook{seen: seen})
	_, err := onGoRedis(t, rdb, patient).Do(context.WithValue(t.Context(), traceKey{}, "mine"), incr(transport.Once, "n"))
	require.NoError(t, err)
	assert.Equal(t, "mine", <-seen)
}
