package session_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redistest"
)

// race runs work on 16 goroutines, spread over two clients.
func race(t *testing.T, env *redistest.Env, cfg session.Config, work func(s *store, i int)) {
	t.Helper()
	stores := []*store{open(t, env.Client(t), cfg), open(t, env.Client(t), cfg)}
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() { work(stores[i%2], i) })
	}
	group.Wait()
}

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		token := login(t, s, "amy", "").Token
		race(t, env, session.Config{}, func(s *store, _ int) {
			for range 4 {
				_, err := s.Update(t.Context(), token, earn)
				assert.NoError(t, err)
			}
		})
		got, err := s.Check(t.Context(), token)
		require.NoError(t, err)
		assert.Equal(t, 64, got.Data.Coins)
	})
}

func TestConcurrentLoginsKeepToTheCap(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		var displaced atomic.Int64
		race(t, env, session.Config{MaxDevices: 3}, func(s *store, _ int) {
			grant, err := s.Create(t.Context(), session.Login[wallet]{Player: "amy"})
			displaced.Add(int64(len(grant.Displaced)))
			assert.NoError(t, err)
		})
		assert.Len(t, listed(t, open(t, env.Client(t), session.Config{}), "amy"), 3)
		assert.EqualValues(t, 13, displaced.Load())
	})
}

func TestOneOfConcurrentRotationsWins(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		cfg := session.Config{RotationGrace: time.Hour}
		s := open(t, env.Client(t), cfg)
		token := login(t, s, "amy", "").Token
		winners := make(chan string, 16)
		race(t, env, cfg, func(s *store, _ int) {
			if grant, err := s.Rotate(t.Context(), token); err == nil {
				winners <- grant.Token
			} else {
				assert.ErrorIs(t, err, session.ErrNotFound)
			}
		})
		require.Len(t, winners, 1)
		assert.True(t, opens(t, s, <-winners))
	})
}

func TestMergedChecksEachGetTheirOwnAnswer(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		broken := login(t, s, "broken", "")
		require.NoError(t, env.Admin.Set(t.Context(), env.AllKeys(t)[0], "not a hash", time.Hour).Err())
		grants := []session.Grant[wallet]{broken, login(t, s, "amy", ""), login(t, s, "bob", ""), login(t, s, "gone", "")}
		require.NoError(t, s.RevokeAll(t.Context(), "gone"))

		want := []struct {
			player string
			err    error
		}{{err: redrally.ErrInvalid}, {player: "amy"}, {player: "bob"}, {err: session.ErrNotFound}}

		race(t, env, session.Config{}, func(s *store, i int) {
			for n := range 8 {
				which := (i/2 + n) % len(grants)
				got, err := s.Check(t.Context(), grants[which].Token)
				if assert.ErrorIs(t, err, want[which].err) {
					assert.Equal(t, want[which].player, got.Player)
				}
			}
		})
	})
}
