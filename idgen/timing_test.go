package idgen_test

import (
	"context"
	"net/url"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAGeneratorWhoseRepliesCameLateStopsBelowItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := redistest.NewBubble(t)
		cfg := idgen.Config{Name: "match", Epoch: oldEpoch, Bits: idgen.Bits{Time: 41, Sequence: 12}}
		client, link := server.Client(t)
		link.DelayReplies(400*time.Millisecond, "match")
		owner := lease(t, client, cfg)
		time.Sleep(5 * time.Second)
		link.Freeze(true)

		other, _ := server.Client(t)
		var last, first idgen.ID
		for range 400 {
			if id, err := owner.Next(); err == nil {
				last = id
			}
			if first == 0 {
				if successor, err := idgen.LeaseSnowflake(t.Context(), other, cfg); err == nil {
					first, _ = mint(t, successor)
				}
			}
			time.Sleep(10 * time.Millisecond)
		}
		require.Positive(t, last)
		assert.Greater(t, first, last)
	})
}

func TestALeaseIsRenewedAndGivenBackAheadOfOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, link := redistest.NewBubble(t).Client(t, redistest.Timeout(time.Minute))
		s := lease(t, client, idgen.Config{Name: "match", Epoch: oldEpoch})
		link.Jam(client, 20*time.Second)
		time.Sleep(10 * time.Second)
		start := time.Now()
		_, err := s.Next()
		require.NoError(t, err)
		require.NoError(t, s.Close())
		assert.Zero(t, time.Since(start))
	})
}

func TestAnObserverThatEndsItsGoroutineStopsNoLease(t *testing.T) {
	var reserve float64
	observer := redrally.Observer{
		End:   func(context.Context, redrally.Operation, redrally.Outcome) { runtime.Goexit() },
		Gauge: func(_ context.Context, gauge redrally.Gauge) { reserve = gauge.Value; runtime.Goexit() },
	}
	inBubble(t, observer, func(t *testing.T, _ *inmemory.Server, client *redrally.Client, cfg idgen.Config) {
		s := lease(t, client, cfg)
		time.Sleep(10 * time.Second)
		_, err := s.Next()
		require.NoError(t, err)
		require.NoError(t, s.Close())
		assert.Zero(t, reserve, "the gauge ends with the lease")
	})
}

func TestASourceThatIgnoresItsDeadlineHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		s := sequenceFrom(t, func(_ context.Context, size int64) (idgen.Block, error) {
			calls++
			time.Sleep(time.Hour)
			return idgen.Block{First: 7, Count: size}, nil
		})
		start := time.Now()
		for range 2 {
			_, err := s.Next(t.Context())
			require.ErrorIs(t, err, redrally.ErrUnavailable)
		}
		assert.Less(t, time.Since(start), time.Minute)
		time.Sleep(time.Hour)
		assert.Equal(t, []int64{7}, draw(t, s, 1))
		assert.Equal(t, 1, calls)
	})
}

func TestASourceThatNeedsItsOwnSequenceIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s *idgen.Sequence
		s = sequenceFrom(t, func(ctx context.Context, size int64) (idgen.Block, error) {
			first, err := s.Next(ctx)
			return idgen.Block{First: first, Count: size}, err
		})
		_, err := s.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrInvalid)
	})
}

func TestANilErrorOfAPointerTypeIsAContainedFailure(t *testing.T) {
	s := sequenceFrom(t, func(context.Context, int64) (idgen.Block, error) { return idgen.Block{}, (*url.Error)(nil) })
	_, err := s.Next(t.Context())
	require.ErrorAs(t, err, new(*redrally.PanicError))
}
