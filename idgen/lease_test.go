package idgen_test

import (
	"context"
	"log/slog"
	"sync"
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

func TestEachGeneratorHasItsOwnNumberUntilNoneIsLeft(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 2)
		clients := []*redrally.Client{env.Client(t), env.Client(t)}
		results := make([]error, 8)
		generators := make([]*idgen.Snowflake, len(results))
		var rivals sync.WaitGroup
		for i := range results {
			rivals.Go(func() { generators[i], results[i] = idgen.LeaseSnowflake(t.Context(), clients[i%2], cfg) })
		}
		rivals.Wait()

		var nodes []int
		var sources []func() (idgen.ID, error)
		for i, s := range generators {
			if results[i] != nil {
				require.ErrorIs(t, results[i], idgen.ErrNoFreeNode)
				require.ErrorContains(t, results[i], `idgen "match": no node number is free: all 4`)
				continue
			}
			_, parts := mint(t, s)
			assert.WithinRange(t, parts.Time, origin, origin.Add(cfg.Reserve), "stamped by Redis's clock, not the host's")
			nodes, sources = append(nodes, parts.Node), append(sources, s.Next)
		}
		require.ElementsMatch(t, []int{0, 1, 2, 3}, nodes)
		assertDistinctAndIncreasing(t, 8, 500, sources...)
		env.AssertKeysDeclared(t)
	})
}

func TestASuccessorWithASlowClockStartsAboveTheCrashedOwner(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 0)
		cutOff, proxy := env.FaultyClient(t)
		owner := lease(t, cutOff, cfg)
		proxy.Refuse()
		setOwnersClock := pin(owner)
		setOwnersClock(11 * time.Second)
		_, parts := mint(t, owner)
		require.Equal(t, origin.Add(11*time.Second), parts.Time)

		client := env.Client(t)
		env.SetTime(origin.Add(10 * time.Second))
		_, err := idgen.LeaseSnowflake(t.Context(), client, cfg)
		require.ErrorIs(t, err, idgen.ErrNoFreeNode)

		env.SetTime(origin.Add(cfg.Reserve))
		successor := lease(t, client, cfg)
		setSuccessorsClock := pin(successor)
		for _, at := range []time.Duration{10 * time.Second, 11 * time.Second} {
			setSuccessorsClock(at)
			_, err = successor.Next()
			require.Error(t, err)
		}

		// The owner was only cut off. Its last millisecond and the successor's first meet.
		setOwnersClock(cfg.Reserve)
		last, _ := mint(t, owner)
		setOwnersClock(cfg.Reserve + time.Millisecond)
		_, err = owner.Next()
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		setSuccessorsClock(cfg.Reserve + time.Millisecond)
		first, _ := mint(t, successor)
		assert.Equal(t, last+1<<12, first)
	})
}

func TestClosingHandsOverTheUnusedReserve(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 0)
		for i, closeClient := range []bool{false, true, false} {
			client := env.Client(t)
			s := lease(t, client, cfg)
			used := time.Duration(i+1) * time.Minute
			pin(s)(used)
			mint(t, s)
			if closeClient {
				require.NoError(t, client.Close())
			} else {
				require.NoError(t, s.Close())
			}
			_, err := s.Next()
			require.ErrorIs(t, err, redrally.ErrClosed)
			require.NoError(t, s.Close())

			env.SetTime(origin.Add(used - time.Millisecond))
			_, err = idgen.LeaseSnowflake(t.Context(), env.Client(t), cfg)
			require.ErrorIs(t, err, idgen.ErrNoFreeNode)
			env.SetTime(origin.Add(used))
		}
	})
}

func TestStoredSettingsMustMatch(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		stored, client := steady(t, env, 2), env.Client(t)
		for want, change := range map[string]func(*idgen.Config){
			`Config.Epoch is 1999-01-01T00:00:00Z, but this ID space was made with "2025-01-01T00:00:00Z"`: func(c *idgen.Config) {
				c.Epoch = oldEpoch
			},
			`Config.Bits is 41/5/7, but this ID space was made with "41/2/12"`: func(c *idgen.Config) { c.Bits = idgen.JavaScriptBits() },
			`Config.Reserve is 3s, but this ID space was made with "10m0s"`:    func(c *idgen.Config) { c.Reserve = 0 },

			"Config.Name is empty":   func(c *idgen.Config) { c.Name = "" },
			"before Config.Epoch":    func(c *idgen.Config) { c.Name, c.Epoch = "unborn", origin.Add(time.Second) },
			"Config.Bits.Time is 30": func(c *idgen.Config) { c.Name, c.Bits.Time = "spent", 30 },
		} {
			cfg := stored
			change(&cfg)
			_, err := idgen.LeaseSnowflake(t.Context(), client, cfg)
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, want)
		}
		assert.Len(t, env.AllKeys(t), 1, "a refused Config is not stored")

		stored.Epoch = time.Date(2025, time.January, 1, 7, 0, 0, 0, time.FixedZone("", 7*60*60))
		lease(t, client, stored)
	})
}

func TestARegistryFromTheFutureIsAnErrorNotAWait(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 1)
		env.SetTime(origin.Add(-2 * time.Hour))
		_, err := idgen.LeaseSnowflake(t.Context(), env.Client(t), cfg)
		require.ErrorIs(t, err, idgen.ErrClock)
	})
}

func TestTheClockMovesOnlyAsFarAsAReadingProves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock idgen.RedisClock
		for _, step := range []struct {
			why                      string
			reading, roundTrip, want time.Duration
		}{
			{"the first reading is taken as it is", 1000, 50, 1000},
			{"a later one is believed", 1020, 5, 1020},
			{"a slow reply explains an earlier one", 100, 5000, 1020},
			{"a quick reply does not", 100, 5, 105},
		} {
			clock.Correct(origin.Add(step.reading), time.Now().Add(-step.roundTrip), time.Now())
			assert.Equal(t, origin.Add(step.want), clock.Now(), step.why)
		}
		time.Sleep(time.Second)
		assert.Equal(t, origin.Add(time.Second+105), clock.Now())
	})
}

// inBubble runs a timeline on the default settings, with a clock that is exact.
func inBubble(t *testing.T, observer redrally.Observer, test func(*testing.T, *inmemory.Server, *redrally.Client, idgen.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := inmemory.Start()
		require.NoError(t, err)
		defer server.Close()
		client, err := server.Client(redrally.Config{Logger: slog.New(slog.DiscardHandler), Observer: observer})
		require.NoError(t, err)
		test(t, server, client, idgen.Config{Name: "match", Epoch: oldEpoch})
	})
}

func TestOnlyTheFirstLeaseWaits(t *testing.T) {
	inBubble(t, redrally.Observer{}, func(t *testing.T, _ *inmemory.Server, client *redrally.Client, cfg idgen.Config) {
		start := time.Now()
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := idgen.LeaseSnowflake(hasty, client, cfg)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "Config.Reserve")

		for range 2 {
			_, err = lease(t, client, cfg).Next()
			require.NoError(t, err)
			assert.Equal(t, 3001*time.Millisecond, time.Since(start))
		}
	})
}

func TestTheTimelineOfAnOutage(t *testing.T) {
	var mu sync.Mutex
	seen, reserves := map[string]bool{}, map[float64]bool{}
	observer := redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
			mu.Lock()
			defer mu.Unlock()
			seen[op.Action+" "+outcome.Status] = true
		},
		Gauge: func(_ context.Context, gauge redrally.Gauge) {
			mu.Lock()
			defer mu.Unlock()
			reserves[gauge.Value] = gauge.Metric == "reserve"
		},
	}
	inBubble(t, observer, func(t *testing.T, server *inmemory.Server, client *redrally.Client, cfg idgen.Config) {
		s := lease(t, client, cfg)
		time.Sleep(time.Minute + 498*time.Millisecond) // the worst moment: a renewal is about to be sent
		server.SetAvailable(false)
		time.Sleep(2500 * time.Millisecond)
		_, err := s.Next()
		require.NoError(t, err)
		time.Sleep(2 * time.Millisecond)
		_, err = s.Next()
		require.ErrorIs(t, err, redrally.ErrUnavailable)

		time.Sleep(10 * time.Second)
		server.SetAvailable(true)
		time.Sleep(time.Second)
		_, err = s.Next()
		require.NoError(t, err)
		require.NoError(t, s.Close())
	})
	assert.Equal(t, map[string]bool{"lease ok": true, "renew ok": true, "renew unavailable": true, "release ok": true}, seen)
	assert.True(t, reserves[3.001] && reserves[0], "the gauge fell from full to empty: %v", reserves)
}

func TestLosingTheRegistryCostsOnePauseAndNoError(t *testing.T) {
	inBubble(t, redrally.Observer{}, func(t *testing.T, server *inmemory.Server, client *redrally.Client, cfg idgen.Config) {
		s := lease(t, client, cfg)
		server.LoseData()
		var paused time.Duration
		for range 100 {
			start := time.Now()
			_, err := s.Next()
			require.NoError(t, err)
			paused += time.Since(start)
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, 500*time.Millisecond, paused)
	})
}
