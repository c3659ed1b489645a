package record_test

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

func TestOneOfManyTakesANicknameAndTheOthersLeaveNothing(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		stores := []*store{open(t, env.Client(t), standard), open(t, env.Client(t), standard)}
		var taken atomic.Int64
		var callers sync.WaitGroup
		for n := range 20 {
			callers.Go(func() {
				err := stores[n%2].Put(t.Context(), player(n), profile{Nick: "Amy"}, 1)
				if errors.Is(err, record.ErrTaken) {
					taken.Add(1)
					assert.Zero(t, env.Admin.Exists(t.Context(), key(env, keys.RecordHash, player(n))).Val())
				} else {
					assert.NoError(t, err)
				}
			})
		}
		callers.Wait()
		assert.EqualValues(t, 19, taken.Load())
		assert.Len(t, find(t, stores[0], equal("level")), 1)
		assertSound(t, stores[0], 1)
	})
}

func TestConcurrentChangesAreAllKeptOverASlowLink(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		far, proxy := env.FaultyClient(t)
		proxy.Delay(10 * time.Millisecond)
		stores := []*store{open(t, far, standard), open(t, env.Client(t), standard)}
		var callers sync.WaitGroup
		for n := range 24 {
			callers.Go(func() {
				s := stores[n%2]
				assert.NoError(t, only(s.Update(t.Context(), "amy", earn)))
				assert.NoError(t, only(s.Add(t.Context(), "amy", record.Increment{ID: strconv.Itoa(n / 2), Field: "level", By: 1})))
			})
		}
		callers.Wait()
		want := record.Record[profile]{ID: "amy", Value: profile{Coins: 24, Level: 12}, Version: 36}
		assert.Equal(t, want, get(t, stores[0], "amy"))
		assertSound(t, stores[0], 1)
	})
}

func TestAnUpdateNoticesARecordMadeAnewWithTheSameVersion(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), open(t, env.Client(t), standard)
		env.SetTime(noon)
		require.NoError(t, s.Put(ctx, "amy", profile{Coins: 10}, 1))
		replace := sync.OnceFunc(func() {
			env.Evict(t, keys.RecordHash) // as expiry does
			env.SetTime(noon.Add(time.Second))
			require.NoError(t, s.Put(ctx, "amy", profile{Coins: 50}, 1))
		})
		got, err := s.Update(ctx, "amy", func(p *profile) error { replace(); return earn(p) })
		require.NoError(t, err)
		assert.EqualValues(t, 51, got.Value.Coins)
	})
}

// A burst needs more than twice what the link can carry within the timeout.
func TestPastCapacityEachAnswerIsTrue(t *testing.T) {
	t.Parallel()
	redistest.Slow(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(time.Second))
		s, direct := open(t, client, standard), open(t, env.Client(t), standard)
		fill(t, direct, 1)
		const calls, callBytes = 200, 150 // a call has more
		var counted, unknown atomic.Int64
		burst := func() {
			var callers sync.WaitGroup
			for range calls {
				callers.Go(func() {
					switch _, err := s.Add(t.Context(), player(0), record.Increment{Field: "level", By: 1}); {
					case err == nil:
						counted.Add(1)
					case errors.Is(err, redrally.ErrOutcomeUnknown):
						unknown.Add(1)
					default:
						assert.ErrorIs(t, err, redrally.ErrUnavailable)
					}
				})
			}
			callers.Wait()
		}
		succeeds := func() bool {
			before := counted.Load()
			burst()
			return counted.Load() > before
		}
		redistest.Eventually(t, "the client has connected", succeeds)
		before := counted.Load()
		proxy.Limit(calls * callBytes / 2)
		burst()
		assert.Less(t, counted.Load()-before, int64(calls))
		proxy.Limit(0)
		redistest.Eventually(t, "calls succeed again", succeeds)

		level := get(t, direct, player(0)).Value.Level
		assert.GreaterOrEqual(t, level, counted.Load())
		assert.LessOrEqual(t, level, counted.Load()+unknown.Load())
		assertSound(t, direct, 1)
	})
}
