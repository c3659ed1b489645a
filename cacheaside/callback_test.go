package cacheaside_test

import (
	"context"
	"net/url"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestWithoutRedisLoadersThatFillTheCapStillGetOtherKeys(t *testing.T) {
	const maxLoads = 64 // the default
	inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
		server.SetAvailable(false)
		c, paused := open(t, client, config{}), newGate(t)
		outer := make([]<-chan result, maxLoads)
		for i := range outer {
			outer[i] = start(t.Context(), c, strconv.Itoa(i), paused.before(func(ctx context.Context) (int, error) {
				own, err := c.Get(ctx, "guild of "+strconv.Itoa(i), returns(i))
				if err != nil {
					return 0, err
				}
				shared, err := c.Get(ctx, "queued", returns(1000))
				return own + shared, err
			}))
			redistest.Receive(t, paused.entered)
		}
		queued := start(t.Context(), c, "queued", returns(1000))
		awaitCallers(t, c, "queued", 1)
		synctest.Wait()
		assert.EqualValues(t, maxLoads, c.Stats().Loads, "the cap holds for other callers")

		paused.open()
		for i, done := range outer {
			expect(t, 1000+i, done)
		}
		expect(t, 1000, queued)
	})
}

func TestALoaderThatWaitsForAQueuedLoadLetsItIn(t *testing.T) {
	inBubble(t, func(t *testing.T, server *inmemory.Server, client *redrally.Client) {
		server.SetAvailable(false)
		c := open(t, client, config{MaxLoads: 1})
		paused, outer := startHeld(t, c, "amy", func(ctx context.Context) (int, error) { return c.Get(ctx, "bob", returns(2)) })
		queued := start(t.Context(), c, "bob", returns(2))
		awaitCallers(t, c, "bob", 1)
		paused.open()
		expect(t, 2, outer)
		expect(t, 2, queued)
	})
}

func TestALoaderMayGetAKeyThatItIsLoading(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		c := open(t, client, config{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		values, err := c.GetMany(ctx, []string{"parent", "child"}, func(ctx context.Context, _ []string) (map[string]int, error) {
			parent, err := c.Get(ctx, "parent", returns(1))
			return map[string]int{"parent": parent, "child": parent + 1}, err
		})
		require.NoError(t, err)
		assert.Equal(t, map[string]int{"parent": 1, "child": 2}, values)

		var endless loader
		endless = func(ctx context.Context) (int, error) { return c.Get(ctx, "amy", endless) }
		_, err = endless(ctx)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, "needs the key's own value")
		assert.Equal(t, 3, get(t, c, "amy", 3))
	})
}

// trappedCodec calls a trap once, in the first Encode or Decode after that is set.
type trappedCodec struct{ onEncode, onDecode atomic.Pointer[func()] }

func spring(trap *atomic.Pointer[func()]) {
	if misbehave := trap.Swap(nil); misbehave != nil {
		(*misbehave)()
	}
}

func (c *trappedCodec) Encode(n int) ([]byte, error) {
	spring(&c.onEncode)
	return []byte(strconv.Itoa(n)), nil
}

func (c *trappedCodec) Decode(data []byte) (int, error) {
	spring(&c.onDecode)
	return strconv.Atoi(string(data))
}

func TestTwoLoadersMayEachGetAKeyThatTheOtherIsLoading(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		c, start := open(t, client, config{}), time.Now()
		var callers sync.WaitGroup
		for own, others := range map[string]string{"x": "y", "y": "x"} {
			callers.Go(func() {
				both := []string{own, "sum " + own}
				values, err := c.GetMany(t.Context(), both, func(ctx context.Context, _ []string) (map[string]int, error) {
					time.Sleep(time.Second) // until both are loading
					other, err := c.Get(ctx, others, returns(1))
					return map[string]int{own: 1, "sum " + own: 1 + other}, err
				})
				assert.NoError(t, err)
				assert.Equal(t, map[string]int{own: 1, "sum " + own: 2}, values)
			})
		}
		callers.Wait()
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestACycleThatTwoCallersEnterIsRefused(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		c := open(t, client, config{})
		var needs func(key, other string) func(context.Context) (int, error)
		needs = func(key, other string) func(context.Context) (int, error) {
			return func(ctx context.Context) (int, error) {
				time.Sleep(time.Millisecond)
				return c.Get(ctx, other, needs(other, key))
			}
		}
		first, second := start(t.Context(), c, "a", needs("a", "b")), start(t.Context(), c, "b", needs("b", "a"))
		require.ErrorIs(t, (<-first).err, redrally.ErrInvalid)
		require.ErrorIs(t, (<-second).err, redrally.ErrInvalid)
	})
}

func TestACodecThatDoesNotReturnHoldsUpNobody(t *testing.T) {
	for name, misbehave := range map[string]func(){
		"panic":  func() { panic("no") },
		"Goexit": runtime.Goexit,
		"hang":   func() { time.Sleep(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
				defer time.Sleep(time.Minute)
				codec := &trappedCodec{}
				c, err := cacheaside.NewWithCodec[int](client, patient(config{LoadTimeout: time.Second}), codec)
				require.NoError(t, err)
				codec.onEncode.Store(&misbehave)
				require.Error(t, redistest.Receive(t, start(t.Context(), c, "amy", returns(1))).err)
				expect(t, 2, start(t.Context(), c, "amy", returns(2)))

				paused, held := startHeld(t, open(t, client, config{}), "bob", returns(3))
				waiter := start(t.Context(), c, "bob", returns(4))
				synctest.Wait()
				codec.onDecode.Store(&misbehave)
				paused.open()
				expect(t, 3, held)
				expect(t, 4, waiter)
			})
		})
	}
}

func TestANilErrorOfAPointerTypeIsAContainedFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *inmemory.Server, client *redrally.Client) {
		c := open(t, client, config{})
		_, err := c.Get(t.Context(), "amy", fails((*url.Error)(nil)))
		require.ErrorAs(t, err, new(*redrally.PanicError))
		expect(t, 1, start(t.Context(), c, "amy", returns(1)))
	})
}

func TestAnObserverThatEndsItsGoroutineDoesNotStopALoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once sync.Once
		client, _ := redistest.NewBubble(t).Client(t, redistest.Observe(redrally.Observer{
			End: func(context.Context, redrally.Operation, redrally.Outcome) { once.Do(runtime.Goexit) },
		}))
		expect(t, 1, start(t.Context(), open(t, client, config{}), "amy", returns(1)))
	})
}

func TestAValueComesBackTheSameOrIsRefused(t *testing.T) {
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		c := openOf[map[string]any](t, client, config{})
		_, err := c.Get(t.Context(), "amy", returns(map[string]any{"gold": int64(9007199254740993)}))
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, "9007199254740993")
		small, err := c.Get(t.Context(), "amy", returns(map[string]any{"level": 7}))
		require.NoError(t, err)
		assert.Equal(t, map[string]any{"level": 7.0}, small)

		type wallet struct{ gold int } //nolint:unused // being out of reach is its purpose
		_, err = cacheaside.New[wallet](client, patient(config{}))
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, "cacheaside_test.wallet has only unexported fields")
	})
}
