package session_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redistest"
)

// get sends a request with the given two headers through the middleware.
func get(t *testing.T, s *store, authorization, cookie string) *httptest.ResponseRecorder {
	t.Helper()
	r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
	r.Header.Set("Authorization", authorization)
	r.Header.Set("Cookie", cookie)
	s.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current, _ := s.FromContext(r.Context())
		fmt.Fprint(w, "hello ", current.Player)
	})).ServeHTTP(w, r)
	return w
}

func TestMiddlewareAdmitsOnlyAGoodToken(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := open(t, client, session.Config{Cookie: "__Host-s"})
		amy, bob := login(t, s, "amy", "").Token, login(t, s, "bob", "").Token
		revoked := login(t, s, "bob", "").Token
		require.NoError(t, s.Logout(t.Context(), revoked))
		for _, c := range []struct{ authorization, cookie, want string }{
			{"Bearer " + amy, "", "hello amy"},
			{"bearer  " + amy, "", "hello amy"},
			{"", "__Host-s=" + bob, "hello bob"},
			{"", "__Host-s=" + revoked + "; __Host-s=" + bob, "hello bob"},
			{"", strings.Repeat("__Host-s=junk; ", 20) + "__Host-s=" + bob, "hello bob"},
			{"", "__Host-s=" + amy + "; __Host-s=" + bob, "hello amy"},
			{"", strings.Repeat("__Host-s="+revoked+"; ", 8) + "__Host-s=" + bob, "Unauthorized\n"},
			{"Basic abc", "__Host-s=" + bob, "hello bob"},
			{"Bearer " + amy, "__Host-s=" + bob, "hello amy"},
			{"Bearer wrong", "__Host-s=" + bob, "Unauthorized\n"},
			{amy, "other=" + bob, "Unauthorized\n"},
		} {
			w := get(t, s, c.authorization, c.cookie)
			assert.Equal(t, c.want, w.Body.String(), "%+v", c)
			assert.Equal(t, []string{"Cookie", "Authorization"}, w.Header().Values("Vary"))
		}

		w := get(t, open(t, client, session.Config{}), "", "__Host-s="+bob)
		assert.Equal(t, http.StatusUnauthorized, w.Code)
		assert.Equal(t, "Bearer", w.Header().Get("WWW-Authenticate"))
	})
}

func TestALogoutEndsTheSessionOfTheCookieThatWasAccepted(t *testing.T) {
	s := open(t, redistest.NewEnv(t, redistest.All[0]).Client(t), session.Config{Cookie: "sid"})
	replaced, valid := login(t, s, "amy", "phone").Token, login(t, s, "amy", "phone").Token
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	r.Header.Set("Cookie", "sid="+replaced+"; sid="+valid)
	s.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.NoError(t, s.Logout(r.Context(), s.Token(r)))
	})).ServeHTTP(httptest.NewRecorder(), r)
	assert.False(t, opens(t, s, valid))
}

func TestMiddlewareAnswers503WhileRedisIsAway(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, session.Config{})
		bearer := "Bearer " + login(t, s, "amy", "").Token
		proxy.Refuse()
		w := get(t, s, bearer, "")
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Equal(t, "Service Unavailable\n", w.Body.String())
		assert.Equal(t, "1", w.Header().Get("Retry-After"))

		proxy.Accept()
		redistest.Eventually(t, "the token works again", func() bool {
			return get(t, s, bearer, "").Code == http.StatusOK
		})
	})
}

func TestDataOfAnotherTypeIsAServerErrorAndCostsNoToken(t *testing.T) {
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	texts, err := session.New[string](client, session.Config{Name: "players"})
	require.NoError(t, err)
	grant, err := texts.Create(t.Context(), session.Login[string]{Player: "amy", Data: "not JSON"})
	require.NoError(t, err)

	s := open(t, client, session.Config{})
	assert.Equal(t, http.StatusInternalServerError, get(t, s, "Bearer "+grant.Token, "").Code)
	_, err = s.Rotate(t.Context(), grant.Token)
	require.ErrorContains(t, err, "decode session_test.wallet")
	_, err = texts.Check(t.Context(), grant.Token)
	require.NoError(t, err)
}

func TestOneStoresSessionIsNotAnothers(t *testing.T) {
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	players := open(t, client, session.Config{})
	admins, err := session.New[wallet](client, session.Config{Name: "admins"})
	require.NoError(t, err)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.Header.Set("Authorization", "Bearer "+login(t, players, "amy", "").Token)

	var isPlayer, isAdmin bool
	players.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, isPlayer = players.FromContext(r.Context())
		_, isAdmin = admins.FromContext(r.Context())
	})).ServeHTTP(httptest.NewRecorder(), r)
	assert.True(t, isPlayer)
	assert.False(t, isAdmin)
}

func TestCookiesAreSecure(t *testing.T) {
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	s, w := open(t, client, session.Config{Cookie: "__Host-s"}), httptest.NewRecorder()
	grant := login(t, s, "amy", "")
	require.NoError(t, s.SetCookie(w, grant))
	require.NoError(t, s.ClearCookie(w))
	require.ErrorIs(t, s.SetCookie(w, session.Grant[wallet]{}), redrally.ErrInvalid)
	require.ErrorContains(t, open(t, client, session.Config{}).SetCookie(w, grant), "Config.Cookie")
	assert.Equal(t, []string{
		"__Host-s=" + grant.Token + "; Path=/; Max-Age=2592000; HttpOnly; Secure; SameSite=Lax",
		"__Host-s=; Path=/; Max-Age=0; HttpOnly; Secure; SameSite=Lax",
	}, w.Header().Values("Set-Cookie"))
}

func TestAnOverloadLogsNobodyOut(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		s := open(t, client, session.Config{Cookie: "sid"})
		token := login(t, s, "amy", "").Token
		refuse.Store(true)
		_, err := s.Check(t.Context(), token)
		require.ErrorIs(t, err, redrally.ErrOverloaded)
		assert.Equal(t, http.StatusServiceUnavailable, get(t, s, "", "sid="+token).Code)
		refuse.Store(false)
		assert.Equal(t, http.StatusOK, get(t, s, "", "sid="+token).Code)
	})
}
