package idempotency_test

import (
	"context"
	"net/url"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAFunctionThatBreaksFreesItsKey(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), config{})
		for name, fn := range map[string]function{
			"panic":     func(context.Context) (int, error) { panic("boom") },
			"Goexit":    func(context.Context) (int, error) { runtime.Goexit(); return 0, nil },
			"nil error": func(context.Context) (int, error) { return 0, (*url.Error)(nil) },
		} {
			_, err := s.Do(t.Context(), request{Key: name}, fn)
			require.ErrorAs(t, err, new(*redrally.PanicError), name)
			assert.Equal(t, 2, do(t, s, request{Key: name}, 2), name)
		}
	})
}

// exiting ends its goroutine when it is encoded or, if it is 1, when it is decoded.
type exiting int

func (e exiting) MarshalJSON() ([]byte, error) {
	if e != 1 {
		runtime.Goexit()
	}
	return []byte("1"), nil
}

func (*exiting) UnmarshalJSON([]byte) error {
	runtime.Goexit()
	return nil
}

func TestAValueWhoseMethodsBreakCountsAsDone(t *testing.T) {
	t.Parallel()
	s := openOf[exiting](t, redistest.NewEnv(t, redistest.All[0]).Client(t), config{})
	for key, value := range map[string]exiting{"encode": 0, "decode": 1} {
		_, err := s.Do(t.Context(), request{Key: key}, returns(value))
		require.ErrorAs(t, err, new(*redrally.PanicError))
		_, err = s.Do(t.Context(), request{Key: key}, func(context.Context) (exiting, error) { return 0, errShop })
		require.ErrorIs(t, err, idempotency.ErrUnstorable)
	}
}

func TestAFunctionMayCallDo(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s, inner := open(t, env.Client(t), config{}), request{Key: "inner"}
		value, err := s.Do(t.Context(), order, func(ctx context.Context) (int, error) {
			_, err := s.Do(ctx, order, never(t))
			assert.ErrorIs(t, err, idempotency.ErrInFlight)
			return s.Do(ctx, inner, returns(7))
		})
		require.NoError(t, err)
		assert.Equal(t, []int{7, 7, 7}, []int{value, do(t, s, order, 0), do(t, s, inner, 0)})
	})
}

func TestTheAnswerIsStoredThoughItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	type traceKey struct{}
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), config{})
		ctx, leave := context.WithCancel(context.WithValue(t.Context(), traceKey{}, 5))
		first := pause(ctx, t, s, order, func(ctx context.Context) (int, error) { return ctx.Value(traceKey{}).(int), ctx.Err() })
		leave()
		err := redistest.Receive(t, first.done).err
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)

		refused(t, s, order, idempotency.ErrInFlight)
		first.resume()
		assert.Equal(t, 5, awaitAnswer(t, s, order))
	})
}

func TestAPanicThatNoCallerHearsIsLogged(t *testing.T) {
	t.Parallel()
	var log redistest.Log
	s := open(t, redistest.NewEnv(t, redistest.All[0]).Client(t, log.Attach), config{})
	ctx, leave := context.WithCancel(t.Context())
	first := pause(ctx, t, s, order, func(context.Context) (int, error) { panic("unheard") })
	leave()
	redistest.Receive(t, first.done)
	first.resume()
	redistest.Eventually(t, "the panic is logged", func() bool { return log.Has("panic: unheard") })
	assert.Equal(t, 2, do(t, s, order, 2))
}

func untilEnded(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestRunTimeoutEndsTheFunctionsContext(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.NewEnv(t, redistest.All[0]).Client(t), config{RunTimeout: time.Millisecond})
	_, err := s.Do(t.Context(), order, untilEnded)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "Config.RunTimeout")
	assert.Equal(t, 2, do(t, s, order, 2))
}

func TestCloseEndsTheFunctionsAndKeepsWhatTheyReturn(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, finished := env.Client(t), request{Key: "finished"}
		s := open(t, client, config{})
		failing := pause(t.Context(), t, s, order, untilEnded)
		finishing := pause(t.Context(), t, s, finished, func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 1, nil
		})
		failing.resume()
		finishing.resume()
		require.NoError(t, client.Close())

		require.ErrorIs(t, failing.finish(t).err, redrally.ErrClosed)
		assert.Equal(t, result{value: 1}, finishing.finish(t))
		refused(t, s, finished, redrally.ErrClosed)
		other := open(t, env.Client(t), config{})
		assert.Equal(t, []int{2, 1}, []int{do(t, other, order, 2), do(t, other, finished, 2)})
	})
}
