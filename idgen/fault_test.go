package idgen_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// drain mints until the generator fails closed, and returns its last ID.
func drain(t *testing.T, s *idgen.Snowflake, last idgen.ID) idgen.ID {
	t.Helper()
	redistest.Eventually(t, "the lease to lapse", func() bool {
		id, err := s.Next()
		if err != nil {
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			return true
		}
		last = id
		return false
	})
	return last
}

func TestNextSendsNothingAndRidesOutAnOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 2)
		client, proxy := env.FaultyClient(t)
		s := lease(t, client, cfg)
		proxy.Freeze()
		assertDistinctAndIncreasing(t, 4, 2000, s.Next)
		proxy.Thaw()
		require.NoError(t, s.Close())
	})
}

func TestAGeneratorRecoversUnderAnotherNumber(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		cfg := brisk(1)
		client, proxy := env.FaultyClient(t)
		s := lease(t, client, cfg)
		last, before := mint(t, s)
		proxy.Freeze()
		last = drain(t, s, last)

		var floor int64
		redistest.Eventually(t, "a rival to take the number", func() bool {
			rival, err := idgen.NewClaimant(env.Client(t), cfg, int64(before.Node))
			require.NoError(t, err)
			var node int64
			if node, floor, _, err = rival.Claim(t.Context()); err == nil && node != int64(before.Node) {
				require.NoError(t, rival.Release(t.Context(), 0))
			}
			return err == nil && node == int64(before.Node)
		})
		assert.GreaterOrEqual(t, floor, decode(t, s, last).Time.UnixMilli())
		// The rival keeps the number however long the test takes.
		registry := env.Keys.Key(keys.IDGenNodes, cfg.Name)
		require.NoError(t, env.Admin.HSet(t.Context(), registry, before.Node, "rival 0 9999999999999").Err())

		proxy.Thaw()
		id, after := mint(t, s)
		assert.Greater(t, id, last)
		assert.NotEqual(t, before.Node, after.Node)
	})
}

func TestLostRepliesCostNoNumber(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 0)
		client, proxy := env.FaultyClient(t)
		fault := proxy.DropReply(faultproxy.Script("claim.lua"))
		s := lease(t, client, cfg)
		fault.Wait(t)

		fault = proxy.DropReply(faultproxy.Script("release.lua"))
		require.NoError(t, s.Close())
		fault.Wait(t)
		lease(t, client, cfg)
	})
}

func TestLateRequestsOfAClosedGeneratorChangeNothing(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 0)
		client, proxy := env.FaultyClient(t)
		// late holds the first copy of a request back, and lets the second through.
		late := func(script string, request func() error) *faultproxy.Fault {
			fault, done := proxy.HoldRequest(faultproxy.Script(script)), make(chan error, 1)
			go func() { done <- request() }()
			fault.CutClient(t)
			require.NoError(t, redistest.Receive(t, done))
			return fault
		}
		var s *idgen.Snowflake
		claim := late("claim.lua", func() (err error) {
			s, err = idgen.LeaseSnowflake(t.Context(), client, cfg)
			return err
		})
		release := late("release.lua", s.Close)

		claim.Release(t)
		lease(t, client, cfg)
		release.Release(t)
		_, err := idgen.LeaseSnowflake(t.Context(), client, cfg)
		require.ErrorIs(t, err, idgen.ErrNoFreeNode)
	})
}

func TestARestartWhileAnOldHolderStillMints(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		cfg := brisk(0)
		cfg.Reserve = time.Second
		cutOff, proxy := env.FaultyClient(t)
		old := lease(t, cutOff, cfg)
		last, _ := mint(t, old)
		proxy.Freeze()
		require.NoError(t, server.Restart())

		first, _ := mint(t, lease(t, env.Client(t), cfg))
		assert.Greater(t, first, drain(t, old, last))
		// The new holder keeps the number however long the test takes.
		require.NoError(t, env.Admin.HSet(t.Context(), env.Keys.Key(keys.IDGenNodes, cfg.Name), 0, "rival 0 9999999999999").Err())

		proxy.Thaw()
		redistest.Eventually(t, "the old holder to learn why", func() bool {
			_, err := old.Next()
			return errors.Is(err, idgen.ErrNoFreeNode) && errors.Is(err, redrally.ErrUnavailable)
		})
	})
}

func TestADamagedRecordIsNotTakenForAFreeNumber(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		cfg := steady(t, env, 0)
		require.NoError(t, env.Admin.HSet(t.Context(), env.Keys.Key(keys.IDGenNodes, cfg.Name), "0", "?").Err())
		_, err := idgen.LeaseSnowflake(t.Context(), env.Client(t), cfg)
		require.ErrorContains(t, err, "node 0 is damaged")
		require.ErrorIs(t, err, redrally.ErrUnreadable)

		s := newSequence(t, env.Client(t), 1, 10)
		require.NoError(t, env.Admin.Set(t.Context(), env.Keys.Key(keys.IDGenSequence, "guild"), "?", 0).Err())
		_, err = s.Next(t.Context())
		require.ErrorIs(t, err, redrally.ErrUnreadable)
	})
}

func TestALostBlockLeavesAGap(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		fault := proxy.DropReply(faultproxy.Script("create.lua"))
		s := newSequence(t, client, 1, 10)
		fault.Wait(t)
		proxy.DropReply(faultproxy.Script("take.lua"))
		assert.Equal(t, []int64{11, 12}, draw(t, s, 2))
	})
}

func TestASequenceSpendsWhatItHoldsInAnOutage(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := newSequence(t, client, 1, 4)
		draw(t, s, 1)
		proxy.Freeze()
		assert.Equal(t, []int64{2, 3, 4}, draw(t, s, 3))
		hasty, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := s.Next(hasty)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		proxy.Thaw()
		assert.Greater(t, draw(t, s, 1)[0], int64(4))
	})
}
