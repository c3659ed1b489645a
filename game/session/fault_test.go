package session_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestACheckIsOneRequest(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, session.Config{})
		token := login(t, s, "amy", "").Token
		requests := 0
		proxy.DropReplies(func([]string) bool {
			requests++
			return false
		})
		assert.True(t, opens(t, s, token))
		assert.False(t, opens(t, s, "not a token"))
		proxy.Disarm()
		assert.Equal(t, 1, requests)
	})
}

func TestALostReplyNeverDoublesALoginOrAnUpdate(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, session.Config{})
		proxy.DropReply(faultproxy.Script("create.lua"))
		_, err := s.Create(t.Context(), session.Login[wallet]{Player: "amy", Device: "phone"})
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		grant := login(t, s, "amy", "phone")
		assert.Equal(t, []string{grant.ID}, listed(t, s, "amy"))

		proxy.DropReply(faultproxy.Script("update.lua"))
		_, err = s.Update(t.Context(), grant.Token, earn)
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		fault := proxy.DropReply(faultproxy.Script("check.lua"))
		got, err := s.Check(t.Context(), grant.Token)
		require.NoError(t, err)
		fault.Wait(t)
		assert.Equal(t, 1, got.Data.Coins)
	})
}

func TestRotationSurvivesALostReplyOrSaysItCannotTell(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, session.Config{})
		old := login(t, s, "amy", "")
		fault := proxy.DropReply(faultproxy.Script("rotate.lua"))
		next, err := s.Rotate(t.Context(), old.Token)
		require.NoError(t, err)
		fault.Wait(t)
		assert.False(t, opens(t, s, old.Token))
		assert.True(t, opens(t, s, next.Token))

		proxy.DropReplies(faultproxy.Script("rotate.lua"))
		_, err = s.Rotate(t.Context(), next.Token)
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		assert.NotErrorIs(t, err, redrally.ErrUnavailable)
	})
}

func TestAWriteDeliveredAfterLogoutRevivesNothing(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		slow, s := open(t, client, session.Config{}), open(t, env.Client(t), session.Config{})
		for script, write := range map[string]func(token string) error{
			"update.lua": func(token string) error { _, err := slow.Update(t.Context(), token, earn); return err },
			"rotate.lua": func(token string) error { _, err := slow.Rotate(t.Context(), token); return err },
		} {
			token := login(t, s, "amy", "").Token
			fault := proxy.HoldRequest(faultproxy.Script(script))
			done := make(chan error, 1)
			go func() { done <- write(token) }()
			fault.Wait(t)
			require.NoError(t, s.Logout(t.Context(), token))
			fault.Release(t)
			require.ErrorIs(t, redistest.Receive(t, done), session.ErrNotFound)
			assert.Empty(t, env.AllKeys(t))
		}
	})
}

func TestALateCopyOfRevokeAllSparesTheNextLogin(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, session.Config{})
		old := login(t, s, "amy", "phone")
		fault := proxy.HoldRequest(faultproxy.Command("HDEL"))
		done := make(chan error, 1)
		go func() { done <- s.RevokeAll(t.Context(), "amy") }()
		fault.CutClient(t)
		require.NoError(t, redistest.Receive(t, done))
		assert.False(t, opens(t, s, old.Token))

		next := login(t, s, "amy", "phone")
		fault.Release(t)
		assert.True(t, opens(t, s, next.Token))
	})
}

func TestAnOutageIsNotABadTokenButALossOfDataIs(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		token := login(t, s, "amy", "").Token
		client, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
		proxy.Freeze()
		_, err := open(t, client, session.Config{}).Check(t.Context(), token)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		require.NotErrorIs(t, err, session.ErrNotFound)

		assert.True(t, opens(t, s, token))
		env.LoseData(t)
		assert.False(t, opens(t, s, token))
	})
}

func TestAFullServerStillChecksAndRevokes(t *testing.T) {
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		env.SetTime(noon)
		s := open(t, env.Client(t), session.Config{MaxDevices: 2})
		a, b := login(t, s, "amy", ""), login(t, s, "amy", "")
		require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		env.SetTime(noon.Add(time.Hour))

		_, err := s.Create(t.Context(), session.Login[wallet]{Player: "amy"})
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		_, err = s.Update(t.Context(), a.Token, earn)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		_, err = s.Rotate(t.Context(), a.Token)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		assert.True(t, opens(t, s, a.Token))
		assert.True(t, opens(t, s, b.Token))
		require.NoError(t, s.Logout(t.Context(), a.Token))
		require.NoError(t, s.RevokeAll(t.Context(), "amy"))
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestAClockThatStepsBackRevivesNothing(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{IdleTimeout: time.Hour})
		for name, end := range map[string]func(token string){
			"refused":    func(token string) { assert.False(t, opens(t, s, token)) },
			"logged out": func(token string) { require.NoError(t, s.Logout(t.Context(), token)) },
			"revoked":    func(string) { require.NoError(t, s.RevokeAll(t.Context(), "amy")) },
		} {
			env.SetTime(noon)
			token := login(t, s, "amy", "").Token
			env.SetTime(noon.Add(time.Hour))
			end(token)
			env.SetTime(noon.Add(time.Hour - time.Second))
			assert.False(t, opens(t, s, token), name)
		}
	})
}
