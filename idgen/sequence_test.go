package idgen_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func newSequence(tb testing.TB, client *redrally.Client, first, blockSize int64) *idgen.Sequence {
	tb.Helper()
	require.NoError(tb, idgen.CreateSequence(tb.Context(), client, "guild", first))
	s, err := idgen.NewSequence(client, idgen.SequenceConfig{Name: "guild", BlockSize: blockSize})
	require.NoError(tb, err)
	return s
}

func sequenceFrom(t *testing.T, source idgen.BlockSource) *idgen.Sequence {
	t.Helper()
	s, err := idgen.NewSequenceFrom(source, idgen.SequenceConfig{Name: "guild", BlockSize: 10})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func draw(tb testing.TB, s *idgen.Sequence, count int) []int64 {
	tb.Helper()
	numbers := make([]int64, count)
	for i := range numbers {
		var err error
		numbers[i], err = s.Next(tb.Context())
		require.NoError(tb, err)
	}
	return numbers
}

func TestALoneSequenceHasNoGapsAndEndsAt2To53(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const end = 1 << 53
		client := env.Client(t)
		s := newSequence(t, client, end-5, 2)
		assert.Equal(t, []int64{end - 5, end - 4, end - 3, end - 2, end - 1}, draw(t, s, 5))
		_, err := s.Next(t.Context())
		require.ErrorIs(t, err, idgen.ErrExhausted)
		env.AssertKeysDeclared(t)
	})
}

func TestSequencesOfAnyBlockSizeShareACounter(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var sources []func() (int64, error)
		for _, size := range []int64{1, 7, 0} {
			s := newSequence(t, env.Client(t), 0, size)
			sources = append(sources, func() (int64, error) { return s.Next(t.Context()) })
		}
		assertDistinctAndIncreasing(t, 12, 40, sources...)
	})
}

func TestAMissingCounterIsNeverMadeSilently(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := newSequence(t, client, 1, 4)
		draw(t, s, 1)
		env.LoseData(t)
		assert.Equal(t, []int64{2, 3, 4}, draw(t, s, 3))
		_, err := s.Next(t.Context())
		require.ErrorIs(t, err, idgen.ErrNoSequence)
		require.ErrorIs(t, err, redrally.ErrDataLost)
		require.ErrorContains(t, err, `idgen "guild": the sequence does not exist: call CreateSequence`)
		assert.Empty(t, env.AllKeys(t))

		require.NoError(t, idgen.CreateSequence(t.Context(), client, "guild", 500))
		assert.Equal(t, []int64{500}, draw(t, s, 1))
	})
}

func TestCreateRaisesButNeverLowers(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for _, step := range []struct{ first, want int64 }{{1000, 1000}, {1, 1010}, {1020, 1020}, {5000, 5000}} {
			assert.Equal(t, []int64{step.want}, draw(t, newSequence(t, client, step.first, 10), 1))
		}
	})
}

func TestARollBackIsReportedAndNotRepeated(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		statuses := make(chan string, 8)
		s := newSequence(t, env.Client(t, redistest.Observe(redrally.Observer{
			End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
				statuses <- op.Action + " " + outcome.Status
			},
		})), 1, 4)
		draw(t, s, 1)
		require.NoError(t, env.Admin.Set(t.Context(), env.Keys.Key(keys.IDGenSequence, "guild"), 1, 0).Err())
		assert.Equal(t, []int64{2, 3, 4, 5}, draw(t, s, 4))
		for _, want := range []string{"create ok", "fetch ok", "fetch rolled_back"} {
			assert.Equal(t, want, redistest.Receive(t, statuses))
		}
	})
}

func TestSequenceRefusals(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for want, cfg := range map[string]idgen.SequenceConfig{
			"Config.Name is empty":               {},
			"SequenceConfig.BlockSize is -1":     {Name: "guild", BlockSize: -1},
			"SequenceConfig.FetchTimeout is 5ns": {Name: "guild", FetchTimeout: 5},
			"Config.WaitReplicas is -1":          {Name: "guild", WaitReplicas: -1},
		} {
			_, err := idgen.NewSequence(client, cfg)
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, want)
		}
		for _, first := range []int64{-1, 1 << 53} {
			require.ErrorIs(t, idgen.CreateSequence(t.Context(), client, "guild", first), redrally.ErrInvalid)
		}
		_, err := idgen.NewSequenceFrom(nil, idgen.SequenceConfig{})
		require.ErrorIs(t, err, redrally.ErrInvalid)

		s := newSequence(t, client, 1, 0)
		draw(t, s, 1)
		require.NoError(t, client.Close())
		_, err = s.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrClosed)
	})
}

func TestFetchingAheadHidesASlowSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var next int64
		s := sequenceFrom(t, func(_ context.Context, size int64) (idgen.Block, error) {
			time.Sleep(4 * time.Millisecond)
			next += size
			return idgen.Block{First: next - size, Count: size}, nil
		})
		draw(t, s, 1)
		start := time.Now()
		for range 100 {
			time.Sleep(time.Millisecond)
			draw(t, s, 1)
		}
		assert.Equal(t, 100*time.Millisecond, time.Since(start))
		assert.Equal(t, int64(110), next, "nothing is fetched before it is nearly needed")
	})
}

func TestBadBlocksAndPanicsAreErrors(t *testing.T) {
	for _, bad := range []idgen.Block{{}, {First: -1, Count: 5}, {First: math.MaxInt64, Count: 1}, {First: 11, Count: 5}} {
		blocks := []idgen.Block{{First: 10, Count: 2}, bad}
		s := sequenceFrom(t, func(context.Context, int64) (idgen.Block, error) {
			block := blocks[0]
			blocks[0] = blocks[1]
			return block, nil
		})
		assert.Equal(t, []int64{10, 11}, draw(t, s, 2))
		_, err := s.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrInvalid, "%+v", bad)
	}
	_, err := sequenceFrom(t, func(context.Context, int64) (idgen.Block, error) { panic("no database") }).Next(t.Context())
	require.ErrorContains(t, err, "panic: no database")
}

func TestASourceThatEndsItsGoroutineFailsOnlyThatFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := int64(0)
		s := sequenceFrom(t, func(_ context.Context, size int64) (idgen.Block, error) {
			if calls++; calls == 1 {
				runtime.Goexit()
			}
			return idgen.Block{First: calls * size, Count: size}, nil
		})
		_, err := s.Next(t.Context())
		require.ErrorAs(t, err, new(*redrally.PanicError))
		assert.Equal(t, []int64{20}, draw(t, s, 1))
	})
}

func TestAHungSourceEndsByTimeoutOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		s := sequenceFrom(t, func(ctx context.Context, _ int64) (idgen.Block, error) {
			calls++
			<-ctx.Done()
			return idgen.Block{}, ctx.Err()
		})
		start := time.Now()
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := s.Next(hasty)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		_, err = s.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 10*time.Second, time.Since(start))
		assert.Equal(t, 1, calls, "the second caller shared the first one's fetch")

		time.AfterFunc(time.Second, func() { assert.NoError(t, s.Close()) })
		_, err = s.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrClosed)
		assert.Equal(t, 11*time.Second, time.Since(start))
	})
}

func TestEveryNumberOfAFlakySourceIsHandedOutInOrder(t *testing.T) {
	errFlaky := errors.New("flaky")
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			pace, random := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			var next int64
			var want, got []int64
			s := sequenceFrom(t, func(context.Context, int64) (idgen.Block, error) {
				time.Sleep(time.Duration(random.IntN(10)))
				if random.IntN(3) == 0 {
					return idgen.Block{}, errFlaky
				}
				block := idgen.Block{First: next + random.Int64N(3), Count: 1 + random.Int64N(6)}
				for next = block.First; next < block.First+block.Count; next++ {
					want = append(want, next)
				}
				return block, nil
			})
			for len(got) < 200 {
				time.Sleep(time.Duration(pace.IntN(5)))
				if n, err := s.Next(t.Context()); !errors.Is(err, errFlaky) {
					require.NoError(t, err)
					got = append(got, n)
				}
			}
			require.NoError(t, s.Close())
			assert.Equal(t, want[:len(got)], got, "seed %d", seed)
		})
	}
}
