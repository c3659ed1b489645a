package session_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAnEvictedKeyLogsOutOnePlayerOnEveryDevice(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		phone, pc := login(t, s, "amy", "phone"), login(t, s, "amy", "pc")
		amys := env.AllKeys(t)
		require.Len(t, amys, 1, "a second key could be lost apart from the first")
		bob := login(t, s, "bob", "")
		require.NoError(t, env.Admin.Del(t.Context(), amys[0]).Err())

		assert.False(t, opens(t, s, phone.Token))
		_, err := s.Update(t.Context(), pc.Token, earn)
		require.ErrorIs(t, err, session.ErrNotFound)
		assert.Empty(t, listed(t, s, "amy"))
		assert.True(t, opens(t, s, bob.Token))
	})
}
