package idempotency_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"crowd": crowdRole, "hang": hangRole})
	redistest.Main(m)
}

type (
	config   = idempotency.Config
	request  = idempotency.Request
	store    = idempotency.Store[int]
	function = func(context.Context) (int, error)
)

var (
	errShop = errors.New("the shop is closed")
	noon    = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	order   = request{Scope: "amy", Key: "order 1", Fingerprint: []byte("a sword")}
)

// patient fills in a name, and times that a busy machine cannot use up.
func patient(cfg config) config {
	cfg.Name = "shop"
	for _, d := range []*time.Duration{&cfg.Lease, &cfg.RunTimeout} {
		if *d == 0 {
			*d = time.Hour
		}
	}
	return cfg
}

func openOf[R any](tb testing.TB, client *redrally.Client, cfg config) *idempotency.Store[R] {
	tb.Helper()
	s, err := idempotency.New[R](client, patient(cfg))
	require.NoError(tb, err)
	return s
}

func open(tb testing.TB, client *redrally.Client, cfg config) *store {
	tb.Helper()
	return openOf[int](tb, client, cfg)
}

func recordOf(env *redistest.Env, r request) string {
	return env.Keys.Key(keys.IdempotencyRecord, "shop", r.Scope, r.Key)
}

func returns[R any](value R) func(context.Context) (R, error) {
	return func(context.Context) (R, error) { return value, nil }
}

func fails(context.Context) (int, error) { return 0, errShop }

// never is the function of a call that must not run it.
func never(tb testing.TB) function {
	tb.Helper()
	return func(context.Context) (int, error) {
		tb.Error("the function ran")
		return 0, errShop
	}
}

// do returns the stored answer, or else stores ifFirst.
func do(tb testing.TB, s *store, r request, ifFirst int) int {
	tb.Helper()
	value, err := s.Do(tb.Context(), r, returns(ifFirst))
	require.NoError(tb, err)
	return value
}

// refused checks that a call fails without running its function.
func refused(tb testing.TB, s *store, r request, want error) {
	tb.Helper()
	_, err := s.Do(tb.Context(), r, never(tb))
	require.ErrorIs(tb, err, want)
}

type result struct {
	value int
	err   error
}

func start(ctx context.Context, s *store, r request, fn function) <-chan result {
	done := make(chan result, 1)
	go func() {
		value, err := s.Do(ctx, r, fn)
		done <- result{value, err}
	}()
	return done
}

// paused is a call whose function has begun, and waits to be resumed, deaf to its context.
type paused struct {
	ended  <-chan struct{} // the function's context
	cause  func() error
	resume func()
	done   <-chan result
}

func pause(ctx context.Context, tb testing.TB, s *store, r request, then function) paused {
	tb.Helper()
	entered, resumed := make(chan context.Context, 1), make(chan struct{})
	p := paused{resume: sync.OnceFunc(func() { close(resumed) })}
	tb.Cleanup(p.resume)
	p.done = start(ctx, s, r, func(ctx context.Context) (int, error) {
		entered <- ctx
		<-resumed
		return then(ctx)
	})
	running := redistest.Receive(tb, entered)
	p.ended, p.cause = running.Done(), func() error { return context.Cause(running) }
	return p
}

func (p paused) finish(tb testing.TB) result {
	tb.Helper()
	p.resume()
	return redistest.Receive(tb, p.done)
}

// awaitAnswer returns the answer that a call in the background is about to store.
func awaitAnswer(tb testing.TB, s *store, r request) (value int) {
	tb.Helper()
	redistest.Eventually(tb, "the answer is stored", func() bool {
		var err error
		value, err = s.Do(tb.Context(), r, never(tb))
		if !errors.Is(err, idempotency.ErrInFlight) {
			assert.NoError(tb, err)
			return true
		}
		return false
	})
	return value
}
