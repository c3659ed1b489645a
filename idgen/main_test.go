package idgen_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"minter": minter})
	redistest.Main(m, pgtest.Stop)
}

var (
	// origin is where controlled clocks start.
	origin = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	// oldEpoch is before the year 2000, in which testing/synctest's clock starts.
	oldEpoch = time.Date(1999, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// brisk is a space of 2^nodeBits numbers whose leases lapse while a test waits.
func brisk(nodeBits int) idgen.Config {
	return idgen.Config{Name: "match", Bits: idgen.Bits{Time: 41, Node: nodeBits, Sequence: 12}, Reserve: 300 * time.Millisecond}
}

// steady is a space of 2^nodeBits numbers that are not renewed while a test runs. It
// was made long ago, and Redis's clock is stopped at origin.
func steady(tb testing.TB, env *redistest.Env, nodeBits int) idgen.Config {
	tb.Helper()
	cfg := brisk(nodeBits)
	cfg.Reserve = 10 * time.Minute
	env.SetTime(origin.Add(-time.Hour))
	founder, err := idgen.NewClaimant(env.Client(tb), cfg, 0)
	require.NoError(tb, err)
	_, _, _, err = founder.Claim(tb.Context())
	require.NoError(tb, err)
	env.SetTime(origin)
	return cfg
}

func lease(tb testing.TB, client *redrally.Client, cfg idgen.Config) *idgen.Snowflake {
	tb.Helper()
	s, err := idgen.LeaseSnowflake(tb.Context(), client, cfg)
	require.NoError(tb, err)
	return s
}

// mint returns the next ID's parts, waiting out a lapse of the lease.
func mint(tb testing.TB, s *idgen.Snowflake) (idgen.ID, idgen.Parts) {
	tb.Helper()
	var id idgen.ID
	var err error
	redistest.Eventually(tb, "an ID", func() bool {
		id, err = s.Next()
		return !errors.Is(err, redrally.ErrUnavailable)
	})
	require.NoError(tb, err)
	return id, decode(tb, s, id)
}

func decode(tb testing.TB, s *idgen.Snowflake, id idgen.ID) idgen.Parts {
	tb.Helper()
	parts, err := s.Layout().Decode(id)
	require.NoError(tb, err)
	return parts
}

// pin stops a generator's clock, and returns the function that sets it to origin+d.
func pin(s *idgen.Snowflake) (set func(d time.Duration)) {
	var offset atomic.Int64
	s.Distort(func(time.Time) time.Time { return origin.Add(time.Duration(offset.Load())) })
	return func(d time.Duration) { offset.Store(int64(d)) }
}

// assertDistinctAndIncreasing has callers share the sources, and draw each values.
func assertDistinctAndIncreasing[T ~int64](t *testing.T, callers, each int, sources ...func() (T, error)) {
	t.Helper()
	drawn := make([][]T, callers)
	var group sync.WaitGroup
	for i := range drawn {
		group.Go(func() {
			for range each {
				value, err := sources[i%len(sources)]()
				if err != nil {
					t.Error(err)
					return
				}
				drawn[i] = append(drawn[i], value)
			}
		})
	}
	group.Wait()
	distinct, descents := map[T]bool{}, 0
	for _, own := range drawn {
		for i, value := range own {
			distinct[value] = true
			if i > 0 && value <= own[i-1] {
				descents++
			}
		}
	}
	assert.Zero(t, descents)
	assert.Zero(t, callers*each-len(distinct), "values that were repeated")
}
