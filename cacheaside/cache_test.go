package cacheaside_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

type profile struct {
	Name  string
	Items []string
}

func TestAValueIsLoadedOnceUntilItIsInvalidated(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		a, b := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		assert.Equal(t, 1, get(t, a, "amy", 1))
		assert.Equal(t, 1, get(t, a, "amy", 2))
		assert.Equal(t, 1, get(t, b, "amy", 2))
		env.AssertKeysDeclared(t)

		require.NoError(t, b.Invalidate(t.Context(), "amy", "never cached"))
		assert.Empty(t, env.AllKeys(t))
		assert.Equal(t, 3, get(t, a, "amy", 3))
		assert.Equal(t, cacheaside.Stats{Hits: 1, Misses: 2, Loads: 2}, a.Stats())
	})
}

func TestAHitIsOnePlainRead(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		c := open(t, client, config{})
		get(t, c, "amy", 1)

		var mu sync.Mutex
		var sent []string
		proxy.DropReplies(faultproxy.Match(func(args []string) bool {
			mu.Lock()
			defer mu.Unlock()
			sent = append(sent, strings.ToUpper(args[0]))
			return false
		}))
		assert.Equal(t, 1, get(t, c, "amy", 2))
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, []string{"HMGET"}, sent)
	})
}

func TestAValueExpires(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{TTL: 50 * time.Millisecond})
		get(t, c, "amy", 1)
		env.Elapse(70 * time.Millisecond)
		assert.Equal(t, 2, get(t, c, "amy", 2))
	})
}

func TestEachWriteDrawsItsOwnTTL(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const ttl = 100 * time.Hour
		c := open(t, env.Client(t), config{TTL: ttl})
		for name, write := range map[string]func(){
			"Set": func() { require.NoError(t, c.Set(t.Context(), "amy", 1)) },
			"Get": func() {
				require.NoError(t, c.Invalidate(t.Context(), "amy"))
				get(t, c, "amy", 1)
			},
		} {
			shortest, longest := 2*ttl, time.Duration(0)
			for range 50 {
				write()
				left := env.Admin.PTTL(t.Context(), entryOf(env, "amy")).Val()
				shortest, longest = min(shortest, left), max(longest, left)
			}
			assert.Greater(t, shortest, ttl-time.Minute, name)
			assert.LessOrEqual(t, longest, ttl*6/5, name)
			assert.Greater(t, longest-shortest, ttl/10, name)
		}
	})
}

func TestOnlyNotFoundIsCachedAmongErrors(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := open(t, env.Client(t), config{TTL: 100 * time.Hour, NotFoundTTL: time.Hour, StaleIfError: 10 * time.Hour})
		_, err := c.Get(t.Context(), "amy", fails(errSource))
		require.ErrorIs(t, err, errSource)
		assert.Empty(t, env.AllKeys(t))

		_, err = c.Get(t.Context(), "amy", fails(fmt.Errorf("no row: %w", cacheaside.ErrNotFound)))
		require.ErrorIs(t, err, cacheaside.ErrNotFound)
		_, err = c.Get(t.Context(), "amy", returns(1))
		require.ErrorIs(t, err, cacheaside.ErrNotFound)
		assert.InDelta(t, 65.5, env.Admin.PTTL(t.Context(), entryOf(env, "amy")).Val().Minutes(), 6.5)

		require.NoError(t, c.Invalidate(t.Context(), "amy"))
		assert.Equal(t, 1, get(t, c, "amy", 1))
		assert.Equal(t, cacheaside.Stats{Hits: 1, Misses: 3, Loads: 3, LoadErrors: 1}, c.Stats())
	})
}

func TestStringsPassThroughWhateverTheyHold(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		c := openOf[string](t, env.Client(t), config{})
		for i, want := range []string{"", "-", "=", "\x00\xff\r\n", "lease 0 x 99999999999999 0"} {
			key := strconv.Itoa(i)
			for _, load := range []string{want, "a second load"} {
				got, err := c.Get(t.Context(), key, returns(load))
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
			assert.Equal(t, "="+want, env.Admin.HGet(t.Context(), entryOf(env, key), "v0").Val())
		}
	})
}

func TestKeysNamesAndTenantsNeverCollide(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for range 2 {
			n := 0
			for _, client := range []*redrally.Client{client, client.WithPrefix("a")} {
				for _, name := range []string{"a", "a:b"} {
					c, err := cacheaside.New[int](client, config{Name: name, TTL: time.Hour})
					require.NoError(t, err)
					for _, key := range []string{"c", "b:c", "}", "%7D", "c}:wake", "*", "\x00\n\xff"} {
						n++
						assert.Equal(t, n, get(t, c, key, n))
					}
				}
			}
			assert.Len(t, env.AllKeys(t), n)
		}
		env.AssertKeysDeclared(t)
	})
}

type hexCodec struct{}

func (hexCodec) Encode(n int) ([]byte, error) { return strconv.AppendInt(nil, int64(n), 16), nil }

func (hexCodec) Decode(data []byte) (int, error) {
	n, err := strconv.ParseUint(string(data), 16, 31)
	return int(n), err
}

func TestACodecOfOnesOwn(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		c, err := cacheaside.NewWithCodec(env.Client(t), patient(config{}), hexCodec{})
		require.NoError(t, err)
		assert.Equal(t, 255, get(t, c, "amy", 255))
		assert.Equal(t, "=ff", env.Admin.HGet(t.Context(), entryOf(env, "amy"), "v0").Val())

		_, err = c.Get(t.Context(), "bob", returns(-1))
		require.ErrorContains(t, err, "the codec cannot read what it wrote")
		assert.Equal(t, 2, get(t, c, "bob", 2))
	})
}

func TestWhatNoLongerDecodesIsReloadedAndReplaced(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, ctx, entry := env.Client(t), t.Context(), entryOf(env, "amy")
		for name, spoil := range map[string]func() error{
			"another Go type": func() error { return openOf[profile](t, client, config{}).Set(ctx, "amy", profile{}) },
			"foreign text":    func() error { return env.Admin.HSet(ctx, entry, "v0", "7").Err() },
			"empty text":      func() error { return env.Admin.HSet(ctx, entry, "v0", "").Err() },
			"every field":     func() error { return env.Admin.HSet(ctx, entry, "v0", "?", "state", "?").Err() },
			"a string key":    func() error { return env.Admin.Set(ctx, entry, "7", 0).Err() },
		} {
			for _, cfg := range []config{{}, {StaleIfError: time.Hour}} {
				c := open(t, client, cfg)
				require.NoError(t, c.Set(ctx, "amy", 1))
				require.NoError(t, spoil())
				assert.Equal(t, 2, get(t, c, "amy", 2), name)
				assert.Equal(t, 2, get(t, c, "amy", 3), name)
				if name == "another Go type" {
					assert.EqualValues(t, 1, c.Stats().Undecodable)
				}
			}
		}
	})
}

func TestSchemasLiveSideBySideAndInvalidateEachOther(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		old, next := open(t, env.Client(t), config{}), open(t, env.Client(t), config{Schema: 2, TTL: 10 * time.Hour})
		both := func(ifMissing int) []int {
			return []int{get(t, old, "amy", ifMissing), get(t, next, "amy", -ifMissing)}
		}
		assert.Equal(t, []int{1, -1}, both(1))
		assert.Equal(t, []int{1, -1}, both(2))

		env.SetTime(noon.Add(2 * time.Hour))
		assert.Equal(t, []int{3, -1}, both(3), "each keeps to its own TTL")

		require.NoError(t, old.Invalidate(t.Context(), "amy"))
		assert.Equal(t, []int{4, -4}, both(4))
		require.NoError(t, next.Set(t.Context(), "amy", 9))
		assert.Equal(t, []int{5, 9}, both(5))
	})
}

// logBook is a slog.Handler's output that a test can read at any time.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) attach(cfg *redrally.Config) { cfg.Logger = slog.New(slog.NewTextHandler(l, nil)) }

func TestAValueOverTheLimitIsReturnedAndReportedButNotStored(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var log logBook
		c := open(t, env.Client(t, log.attach), config{MaxValueSize: 3, LocalSize: 10})
		assert.Equal(t, 1000, get(t, c, "amy", 1000))
		assert.Empty(t, env.AllKeys(t))
		assert.Equal(t, 999, get(t, c, "amy", 999))
		assert.Equal(t, 999, get(t, c, "amy", 1))

		require.NoError(t, c.Set(t.Context(), "amy", 2000))
		assert.Equal(t, 2, get(t, c, "amy", 2), "the old value must not outlast the Set")
		assert.EqualValues(t, 2, c.Stats().TooLarge)
		assert.Equal(t, 1, strings.Count(log.String(), "key=amy size=4 limit=3"))
	})
}

func TestTheObserverHearsHowEachCallEnded(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		heard := make(chan string, 100)
		c := open(t, env.Client(t, redistest.Observe(redrally.Observer{
			End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
				heard <- op.Action + " " + outcome.Status
			},
		})), config{})
		get(t, c, "amy", 1)
		get(t, c, "amy", 1)
		require.NoError(t, c.SetVersioned(t.Context(), "amy", 2, 2))
		require.NoError(t, c.SetVersioned(t.Context(), "amy", 1, 1))
		require.NoError(t, c.Invalidate(t.Context(), "amy"))
		_, err := c.Get(t.Context(), "amy", fails(errSource))
		require.Error(t, err)
		for _, want := range []string{
			"load ok", "get miss", "get hit", "set ok", "set superseded", "invalidate ok", "load error", "get error",
		} {
			assert.Equal(t, want, redistest.Receive(t, heard))
		}
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	for field, cfg := range map[string]config{
		"Name":                 {TTL: time.Hour},
		"TTL":                  {Name: "n"},
		"Jitter":               patient(config{Jitter: -1}),
		"NotFoundTTL":          patient(config{NotFoundTTL: time.Microsecond}),
		"Schema":               patient(config{Schema: -1}),
		"LoadTimeout":          patient(config{LoadTimeout: math.MaxInt64}),
		"Lease":                patient(config{Lease: 3}),
		"RefreshAhead":         patient(config{RefreshAhead: time.Hour}),
		"StaleWhileRevalidate": patient(config{StaleWhileRevalidate: -1}),
		"StaleIfError":         patient(config{StaleIfError: -1}),
		"LocalSize":            patient(config{LocalSize: -1}),
		"LocalTTL":             patient(config{LocalTTL: -1}),
		"MaxLoads":             patient(config{MaxLoads: -1}),
		"MaxValueSize":         patient(config{MaxValueSize: 1 << 30}),
		"WaitReplicas":         patient(config{WaitReplicas: -1}),
	} {
		_, err := cacheaside.New[int](client, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid, field)
		require.ErrorContains(t, err, "Config."+field+" ")
	}
	_, err := cacheaside.New[int](nil, patient(config{}))
	require.ErrorIs(t, err, redrally.ErrInvalid)
	_, err = cacheaside.NewWithCodec[int](client, patient(config{}), nil)
	require.ErrorIs(t, err, redrally.ErrInvalid)
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	env, ctx := redistest.NewEnv(t, redistest.All[0]), t.Context()
	c := openOf[float64](t, env.Client(t), config{})
	require.NoError(t, c.Set(ctx, "amy", 1))
	one := func(_ float64, err error) error { return err }
	many := func(_ map[string]float64, err error) error { return err }
	none := func(context.Context, []string) (map[string]float64, error) { return nil, nil }

	for want, err := range map[string]error{
		`cacheaside "scores": the key is empty`: one(c.Get(ctx, "", returns(1.0))),
		"1025 bytes long":                       c.Set(ctx, strings.Repeat("k", 1025), 1),
		"the loader is nil":                     one(c.Get(ctx, "amy", nil)),
		"loader is nil":                         many(c.GetMany(ctx, []string{"amy"}, nil)),
		"keys[1]: the key is empty":             c.Invalidate(ctx, "amy", ""),
		"keys[0]: the key is empty":             many(c.GetMany(ctx, []string{""}, none)),
		"10001 keys":                            many(c.GetMany(ctx, make([]string, 10_001), none)),
		"encode float64":                        c.Set(ctx, "amy", math.NaN()),
		"unsupported value":                     one(c.Get(ctx, "bob", returns(math.NaN()))),
	} {
		require.ErrorIs(t, err, redrally.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	assert.Equal(t, []string{entryOf(env, "amy")}, env.AllKeys(t))
	assert.Equal(t, "=1", env.Admin.HGet(ctx, entryOf(env, "amy"), "v0").Val())
}
