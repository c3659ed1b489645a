package session_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

type wallet struct{ Coins int }

type store = session.Store[wallet]

var noon = time.Date(2030, time.March, 1, 12, 0, 0, 123456000, time.UTC)

func open(tb testing.TB, client *redrally.Client, cfg session.Config) *store {
	tb.Helper()
	cfg.Name = "players"
	s, err := session.New[wallet](client, cfg)
	require.NoError(tb, err)
	return s
}

func login(tb testing.TB, s *store, player, device string) session.Grant[wallet] {
	tb.Helper()
	grant, err := s.Create(tb.Context(), session.Login[wallet]{Player: player, Device: device})
	require.NoError(tb, err)
	return grant
}

// opens reports whether the token is good, which counts as a use of it.
func opens(tb testing.TB, s *store, token string) bool {
	tb.Helper()
	_, err := s.Check(tb.Context(), token)
	if err != nil {
		require.ErrorIs(tb, err, session.ErrNotFound)
	}
	return err == nil
}

func listed(tb testing.TB, s *store, player string) (ids []string) {
	tb.Helper()
	sessions, err := s.List(tb.Context(), player)
	require.NoError(tb, err)
	for _, info := range sessions {
		ids = append(ids, info.ID)
	}
	return ids
}

func earn(w *wallet) error {
	w.Coins++
	return nil
}

func TestATokenOpensItsSessionUntilLogout(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		s := open(t, env.Client(t), session.Config{})
		const player, device = "a b\x00\n{%*}:é\xff", "7 \x00phone\n"
		grant, err := s.Create(t.Context(), session.Login[wallet]{Player: player, Device: device, Data: wallet{5}})
		require.NoError(t, err)
		assert.Regexp(t, `^[\w-]{66}$`, grant.Token)
		want := session.Session[wallet]{Data: wallet{5}, Info: session.Info{
			ID: grant.ID, Player: player, Device: device,
			CreatedAt: noon, LastSeen: noon, IdleExpiresAt: noon.AddDate(0, 0, 1), ExpiresAt: noon.AddDate(0, 0, 30),
		}}
		assert.Equal(t, want, grant.Session)

		got, err := open(t, env.Client(t), session.Config{}).Check(t.Context(), grant.Token)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		env.AssertKeysDeclared(t)

		require.NoError(t, s.Logout(t.Context(), grant.Token))
		require.NoError(t, s.Logout(t.Context(), grant.Token))
		assert.False(t, opens(t, s, grant.Token))
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestNothingInRedisServesAsAToken(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{RotationGrace: time.Hour})
		first := login(t, s, "amy", "")
		second, err := s.Rotate(t.Context(), first.Token)
		require.NoError(t, err)

		key := env.AllKeys(t)[0]
		stored := key + fmt.Sprint(env.Admin.HGetAll(t.Context(), key).Val())
		require.Contains(t, stored, "amy")
		assert.NotContains(t, stored, first.Token[44:])
		assert.NotContains(t, stored, second.Token[44:])
	})
}

func TestOnlyTheExactTokenInItsOwnStoreIsAccepted(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := open(t, client, session.Config{})
		token := login(t, s, "amy", "").Token
		wrong := []string{"", "-", token[1:], token + "A", strings.Repeat("}", 66), strings.Repeat("A", 1<<20)}
		for i := range token {
			wrong = append(wrong, token[:i]+string(token[i]^1)+token[i+1:])
		}
		for _, text := range wrong {
			assert.False(t, opens(t, s, text))
			_, err := s.Update(t.Context(), text, earn)
			require.ErrorIs(t, err, session.ErrNotFound)
			_, err = s.Rotate(t.Context(), text)
			require.ErrorIs(t, err, session.ErrNotFound)
			require.NoError(t, s.Logout(t.Context(), text))
		}
		admins, err := session.New[wallet](client, session.Config{Name: "admins"})
		require.NoError(t, err)
		assert.False(t, opens(t, admins, token))
		assert.False(t, opens(t, open(t, client.WithPrefix("other"), session.Config{}), token))
		assert.True(t, opens(t, s, token))
	})
}

func TestUseDefersTheIdleTimeoutButNotTheLifetime(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		s := open(t, env.Client(t), session.Config{IdleTimeout: time.Hour, Lifetime: 2 * time.Hour})
		busy, idle := login(t, s, "amy", ""), login(t, s, "amy", "")

		env.SetTime(noon.Add(time.Hour - time.Microsecond))
		assert.True(t, opens(t, s, busy.Token))
		assert.Len(t, listed(t, s, "amy"), 2)
		env.SetTime(noon.Add(time.Hour))
		assert.False(t, opens(t, s, idle.Token))
		assert.Equal(t, []string{busy.ID}, listed(t, s, "amy"))

		env.SetTime(noon.Add(90 * time.Minute))
		rotated, err := s.Rotate(t.Context(), busy.Token)
		require.NoError(t, err)
		assert.Equal(t, busy.ExpiresAt, rotated.IdleExpiresAt)
		env.SetTime(noon.Add(2*time.Hour - time.Microsecond))
		assert.True(t, opens(t, s, rotated.Token))
		env.SetTime(noon.Add(2 * time.Hour))
		assert.False(t, opens(t, s, rotated.Token))
	})
}

func TestTheKeyLastsAsLongAsItsLongestSession(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		env.SetTime(noon)
		client := env.Client(t)
		s := open(t, client, session.Config{IdleTimeout: 10 * time.Hour})
		grant := login(t, s, "amy", "")
		login(t, open(t, client, session.Config{IdleTimeout: time.Hour}), "amy", "")
		key := env.AllKeys(t)[0]
		assert.InDelta(t, 10, env.Admin.PTTL(t.Context(), key).Val().Hours(), 0.1)

		// TTLs do not follow the test's clock, so the key is aged to match.
		env.SetTime(noon.Add(9 * time.Hour))
		require.NoError(t, env.Admin.Expire(t.Context(), key, time.Hour).Err())
		assert.True(t, opens(t, s, grant.Token))
		assert.InDelta(t, 10, env.Admin.PTTL(t.Context(), key).Val().Hours(), 0.1)

		login(t, s, "amy", "")
		assert.EqualValues(t, 4, env.Admin.HLen(t.Context(), key).Val(), "a login clears expired sessions away")
	})
}

func TestASlowRequestThatSavesAfterLogoutStaysLoggedOut(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		grant := login(t, s, "amy", "")
		_, err := s.Update(t.Context(), grant.Token, func(w *wallet) error {
			w.Coins++
			return s.Logout(t.Context(), grant.Token)
		})
		require.ErrorIs(t, err, session.ErrNotFound)
		assert.False(t, opens(t, s, grant.Token))
		assert.Empty(t, env.AllKeys(t))
	})
}

func TestAFailedChangeSavesNothing(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		token := login(t, s, "amy", "").Token
		errBroke := errors.New("broke")
		_, err := s.Update(t.Context(), token, func(w *wallet) error { return errors.Join(earn(w), errBroke) })
		require.ErrorIs(t, err, errBroke)
		_, err = s.Update(t.Context(), token, func(w *wallet) error { panic(earn(w)) })
		require.ErrorContains(t, err, "store_test.go")

		got, err := s.Update(t.Context(), token, earn)
		require.NoError(t, err)
		assert.Equal(t, 1, got.Data.Coins)
	})
}

func TestRotationKeepsTheOldTokenOnlyForItsGrace(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		for _, grace := range []time.Duration{0, 10 * time.Second} {
			env.SetTime(noon)
			s := open(t, env.Client(t), session.Config{RotationGrace: grace})
			old := login(t, s, "amy", "phone")
			next, err := s.Rotate(t.Context(), old.Token)
			require.NoError(t, err)
			assert.Equal(t, old.Session, next.Session)
			_, err = s.Rotate(t.Context(), old.Token)
			require.ErrorIs(t, err, session.ErrNotFound)

			env.SetTime(noon.Add(grace - time.Microsecond))
			assert.Equal(t, grace > 0, opens(t, s, old.Token))
			env.SetTime(noon.Add(grace))
			assert.False(t, opens(t, s, old.Token))
			assert.True(t, opens(t, s, next.Token))

			require.NoError(t, s.Logout(t.Context(), old.Token))
			assert.False(t, opens(t, s, next.Token))
		}
	})
}

func TestALoginDisplacesTheSameDeviceOrTheLeastRecentlyUsed(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := open(t, client, session.Config{MaxDevices: 2})
		env.SetTime(noon)
		phone := login(t, s, "amy", "phone")
		env.SetTime(noon.Add(time.Hour))
		laptop := login(t, s, "amy", "laptop")
		env.SetTime(noon.Add(2 * time.Hour))
		assert.True(t, opens(t, s, phone.Token))

		env.SetTime(noon.Add(3 * time.Hour))
		console := login(t, s, "amy", "console")
		assert.Equal(t, []string{laptop.ID}, console.Displaced)
		again := login(t, s, "amy", "console")
		assert.Equal(t, []string{console.ID}, again.Displaced)
		assert.Equal(t, []string{again.ID, phone.ID}, listed(t, s, "amy"))
		assert.False(t, opens(t, s, laptop.Token))

		only := login(t, open(t, client, session.Config{MaxDevices: 1}), "amy", "")
		assert.Equal(t, []string{phone.ID, again.ID}, only.Displaced)
	})
}

func TestRevocationReachesOnlyThePlayersOwnSessions(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), session.Config{})
		a, b, c, bob := login(t, s, "amy", ""), login(t, s, "amy", ""), login(t, s, "amy", ""), login(t, s, "bob", "")
		require.NoError(t, s.Revoke(t.Context(), "amy", bob.ID))
		require.NoError(t, s.Revoke(t.Context(), "amy", a.ID))
		assert.ElementsMatch(t, []string{b.ID, c.ID}, listed(t, s, "amy"))
		require.NoError(t, s.RevokeAll(t.Context(), "amy", c.ID))
		assert.Equal(t, []string{c.ID}, listed(t, s, "amy"))
		require.NoError(t, s.RevokeAll(t.Context(), "amy"))
		require.NoError(t, s.RevokeAll(t.Context(), "amy"))
		assert.False(t, opens(t, s, c.Token))
		assert.True(t, opens(t, s, bob.Token))
		assert.Len(t, env.AllKeys(t), 1)
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	client, ctx := env.Client(t), t.Context()
	refused := func(err error, want string) {
		t.Helper()
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	for want, cfg := range map[string]session.Config{
		"Config.Name":          {},
		"Config.IdleTimeout":   {Name: "x", IdleTimeout: 3600},
		"Config.Lifetime":      {Name: "x", Lifetime: math.MaxInt64},
		"Config.MaxDevices":    {Name: "x", MaxDevices: 101},
		"Config.RotationGrace": {Name: "x", RotationGrace: -1},
		"Config.Cookie":        {Name: "x", Cookie: "a;b"},
		"Config.WaitReplicas":  {Name: "x", WaitReplicas: -1},
	} {
		_, err := session.New[wallet](client, cfg)
		refused(err, want)
	}

	_, err := session.New[struct{ coins int }](client, session.Config{Name: "x"})
	refused(err, "struct { coins int } has only unexported fields")
	_, err = session.NewWithCodec[wallet](client, session.Config{Name: "x"}, nil)
	refused(err, "the Codec is nil")

	type data struct {
		Text  string
		Float float64
		Err   error
	}
	s, err := session.New[data](client, session.Config{Name: "x"})
	require.NoError(t, err)
	for want, login := range map[string]session.Login[data]{
		"player's ID is empty":      {},
		"Login.Device is 257 bytes": {Player: "amy", Device: strings.Repeat("x", 257)},
		"the limit is 65536":        {Player: "amy", Data: data{Text: strings.Repeat("x", 64<<10)}},
		"not valid UTF-8":           {Player: "amy", Data: data{Text: "\xff"}},
		"NaN":                       {Player: "amy", Data: data{Float: math.NaN()}},
		"in the interface error":    {Player: "amy", Data: data{Err: context.Canceled}},
	} {
		_, err := s.Create(ctx, login)
		refused(err, want)
	}
	_, err = s.Update(ctx, "", nil)
	refused(err, "nil")
	refused(s.Revoke(ctx, "amy", strings.Repeat("A", 66)), "use Info.ID")
	refused(s.RevokeAll(ctx, "amy", ""), "use Info.ID")
	refused(s.RevokeAll(ctx, ""), "player's ID")
	assert.Empty(t, env.AllKeys(t))
}

func TestTheObserverTellsABadTokenFromAFailure(t *testing.T) {
	var seen []string
	s := open(t, redistest.NewEnv(t, redistest.All[0]).Client(t, redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
			seen = append(seen, op.Action+" "+outcome.Status)
		},
	})), session.Config{})
	token := login(t, s, "amy", "").Token
	opens(t, s, token)
	require.NoError(t, s.RevokeAll(t.Context(), "amy"))
	opens(t, s, token)
	require.NoError(t, s.Logout(t.Context(), "Bearer "+token))
	assert.Equal(t, []string{"create ok", "check ok", "revoke_all ok", "check refused", "logout refused"}, seen)
}

// purse is a type that JSON cannot carry.
type purse struct{ coins int }

type purseCodec struct{}

func (purseCodec) Encode(p purse) ([]byte, error) { return []byte(strconv.Itoa(p.coins)), nil }

func (purseCodec) Decode(data []byte) (p purse, err error) {
	p.coins, err = strconv.Atoi(string(data))
	return p, err
}

func TestDataGoesThroughTheStoresCodec(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s, err := session.NewWithCodec[purse](client, session.Config{Name: "players"}, purseCodec{})
		require.NoError(t, err)
		grant, err := s.Create(t.Context(), session.Login[purse]{Player: "amy", Data: purse{5}})
		require.NoError(t, err)
		got, err := s.Check(t.Context(), grant.Token)
		require.NoError(t, err)
		assert.Equal(t, purse{5}, got.Data)

		_, err = s.Check(t.Context(), login(t, open(t, client, session.Config{}), "bob", "").Token)
		require.ErrorIs(t, err, redrally.ErrUnreadable)
		assert.ErrorIs(t, err, strconv.ErrSyntax)
	})
}
