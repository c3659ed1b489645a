package idempotency_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestARepeatGetsTheFirstAnswer(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s, other := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		changed := request{Scope: order.Scope, Key: order.Key, Fingerprint: []byte("a shield")}

		first := pause(t.Context(), t, s, order, returns(1))
		refused(t, other, order, idempotency.ErrInFlight)
		refused(t, other, changed, idempotency.ErrMismatch)
		env.AssertKeysDeclared(t)
		require.Equal(t, result{value: 1}, first.finish(t))

		assert.Equal(t, 1, do(t, other, order, 2))
		refused(t, other, changed, idempotency.ErrMismatch)
		env.AssertKeysDeclared(t)
		assert.InDelta(t, 24*time.Hour, env.Admin.PTTL(t.Context(), recordOf(env, order)).Val(), float64(time.Minute))
	})
}

func TestScopesKeysNamesAndTenantsAreKeptApart(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		renamed, err := idempotency.New[int](client, config{Name: "shop:a"})
		require.NoError(t, err)
		stores := []*store{open(t, client, config{}), open(t, client.WithPrefix("eu"), config{}), renamed}
		requests := []request{
			{Scope: "amy", Key: "k"}, {Scope: "bob", Key: "k"}, {Key: "k"}, {Scope: "a", Key: "b:c"}, {Scope: "a:b", Key: "c"},
			{Scope: "b", Key: "c"}, {Scope: "}{", Key: "\x00\xff *"}, {Scope: strings.Repeat("s", 1024), Key: strings.Repeat("k", 255)},
		}
		for round := range 2 {
			for i, s := range stores {
				for j, r := range requests {
					assert.Equal(t, 100*i+j, do(t, s, r, 100*i+j+round))
				}
			}
		}
		env.AssertKeysDeclared(t)
	})
}

func TestAnErrorIsNotStored(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), config{})
		for range 20 {
			_, err := s.Do(t.Context(), order, fails)
			require.ErrorIs(t, err, errShop)
		}
		env.AssertKeysDeclared(t)
		assert.Less(t, len(env.Admin.HGet(t.Context(), recordOf(env, order), "ended").Val()), 200, "failures do not pile up")
		assert.Equal(t, 2, do(t, s, request{Scope: order.Scope, Key: order.Key, Fingerprint: []byte("corrected")}, 2))
	})
}

func TestAnAnswerExpires(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	s := open(t, env.Client(t), config{TTL: time.Hour})
	do(t, s, order, 1)
	env.Elapse(59 * time.Minute)
	assert.Equal(t, 1, do(t, s, order, 2))
	env.Elapse(2 * time.Minute)
	assert.Equal(t, 3, do(t, s, order, 3))
}

func TestAFirstCallCostsTwoRoundTripsAndAReplayOne(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, config{})
		// The fewest of several, since a new connection or an unknown script costs more.
		first, replay := int64(math.MaxInt64), int64(math.MaxInt64)
		for key := range strings.SplitSeq("abcdefgh", "") {
			for _, fewest := range []*int64{&first, &replay} {
				before := proxy.Requests()
				do(t, s, request{Key: key}, 1)
				*fewest = min(*fewest, proxy.Requests()-before)
			}
		}
		assert.EqualValues(t, 2, first)
		assert.EqualValues(t, 1, replay)
	})
}

func sameTwice[R any](t *testing.T, client *redrally.Client, key string, value, want R) {
	t.Helper()
	s := openOf[R](t, client, config{})
	for _, returned := range []R{value, *new(R)} {
		got, err := s.Do(t.Context(), request{Key: key}, returns(returned))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestEveryCallerGetsTheSameValue(t *testing.T) {
	t.Parallel()
	type receipt struct {
		ID     int64
		secret string
	}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		sameTwice(t, client, "number", int64(9007199254740993), 9007199254740993)
		sameTwice(t, client, "bytes", []byte("!\x00\xff"), []byte("!\x00\xff"))
		sameTwice(t, client, "empty", "", "")
		sameTwice(t, client, "nil", (*receipt)(nil), nil)
		sameTwice(t, client, "hidden field", receipt{1, "lost"}, receipt{ID: 1})
		sameTwice(t, client, "largest", strings.Repeat("x", 1<<20), strings.Repeat("x", 1<<20))
	})
}

func TestAnAnswerThatCannotBeKeptIsNotRunAgain(t *testing.T) {
	t.Parallel()
	type bag = map[string]any
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := openOf[bag](t, env.Client(t), config{MaxAnswerSize: 100})
		for cause, value := range map[string]bag{
			"Config.MaxAnswerSize": {"text": strings.Repeat("x", 100)},
			"9007199254740993":     {"id": int64(9007199254740993)},
			"+Inf":                 {"ratio": math.Inf(1)},
		} {
			got, err := s.Do(t.Context(), request{Key: cause}, returns(value))
			require.ErrorIs(t, err, idempotency.ErrUnstorable)
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, cause)
			assert.Equal(t, value, got)

			got, err = s.Do(t.Context(), request{Key: cause}, returns(bag{"ran": "again"}))
			require.ErrorIs(t, err, idempotency.ErrUnstorable)
			assert.Nil(t, got)
		}
	})
}

func TestAnUnreadableRecordRunsNothing(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		s := open(t, client, config{})
		_, err := openOf[string](t, client, config{}).Do(ctx, order, returns("no number"))
		require.NoError(t, err)
		refused(t, s, order, redrally.ErrUnreadable)

		require.NoError(t, env.Admin.HSet(ctx, recordOf(env, order), "answer", "7").Err())
		refused(t, s, order, redrally.ErrUnreadable)
		require.NoError(t, env.Admin.Set(ctx, recordOf(env, order), "no hash", 0).Err())
		refused(t, s, order, redrally.ErrUnreadable)
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	client := env.Client(t)
	invalid := func(err error, cause string) {
		t.Helper()
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	for field, cfg := range map[string]config{
		"Name": {}, "TTL": {Name: "n", TTL: -1}, "Lease": {Name: "n", Lease: 10}, "RunTimeout": {Name: "n", RunTimeout: -1},
		"MaxAnswerSize": {Name: "n", MaxAnswerSize: 1 << 30}, "WaitReplicas": {Name: "n", WaitReplicas: -1},
	} {
		_, err := idempotency.New[int](client, cfg)
		invalid(err, "Config."+field)
	}
	_, err := idempotency.New[int](nil, config{Name: "n"})
	invalid(err, "Client")
	_, err = idempotency.New[chan int](client, config{Name: "n"})
	invalid(err, "chan int")

	s := open(t, client, config{})
	for cause, r := range map[string]request{
		"Request.Key is empty":     {Scope: "amy"},
		"Request.Key is 256 bytes": {Key: strings.Repeat("k", 256)},
		"Request.Scope":            {Scope: strings.Repeat("s", 1025), Key: "k"},
	} {
		_, err = s.Do(t.Context(), r, never(t))
		invalid(err, cause)
	}
	_, err = s.Do(t.Context(), order, nil)
	invalid(err, "nil")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.Do(ended, order, never(t))
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, env.AllKeys(t))
}

func TestTheObserverHearsHowEachCallEnded(t *testing.T) {
	t.Parallel()
	statuses := make(chan string, 10)
	client := redistest.NewEnv(t, redistest.All[0]).Client(t, redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, out redrally.Outcome) {
			statuses <- op.Action + " " + out.Status
		},
	}))
	s := open(t, client, config{})
	first := pause(t.Context(), t, s, order, returns(1))
	refused(t, s, order, idempotency.ErrInFlight)
	first.finish(t)
	do(t, s, order, 2)
	refused(t, s, request{Scope: order.Scope, Key: order.Key}, idempotency.ErrMismatch)
	for _, want := range []string{"do in_flight", "do ok", "do replayed", "do mismatch"} {
		assert.Equal(t, want, redistest.Receive(t, statuses))
	}
}
