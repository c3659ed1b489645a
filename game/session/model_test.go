package session_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redistest"
)

var modelConfig = session.Config{IdleTimeout: 2 * time.Hour, Lifetime: 4 * time.Hour, MaxDevices: 3}

// modelLogin is what the documentation says of one session.
type modelLogin struct {
	id, player, device, token string
	created, seen             time.Time
	coins                     int
	revoked                   bool
}

type model struct {
	now    time.Time
	logins []*modelLogin
}

func (m *model) live(l *modelLogin) bool {
	return !l.revoked && m.now.Sub(l.seen) < modelConfig.IdleTimeout && m.now.Sub(l.created) < modelConfig.Lifetime
}

// of returns a player's live sessions, the most recently used first.
func (m *model) of(player string) []*modelLogin {
	found := slices.DeleteFunc(slices.Clone(m.logins), func(l *modelLogin) bool { return l.player != player || !m.live(l) })
	slices.SortFunc(found, func(a, b *modelLogin) int { return b.seen.Compare(a.seen) })
	return found
}

func (m *model) add(grant session.Grant[wallet]) {
	kept := 1
	for _, l := range m.of(grant.Player) {
		if l.revoked = l.device != "" && l.device == grant.Device || kept == modelConfig.MaxDevices; !l.revoked {
			kept++
		}
	}
	m.logins = append(m.logins, &modelLogin{
		id: grant.ID, player: grant.Player, device: grant.Device, token: grant.Token, created: m.now, seen: m.now,
	})
}

// use applies a call that presented l's token, and checks its result.
func (m *model) use(t *testing.T, l *modelLogin, got session.Session[wallet], err error) {
	t.Helper()
	if !m.live(l) {
		require.ErrorIs(t, err, session.ErrNotFound)
		return
	}
	require.NoError(t, err)
	require.Equal(t, l.coins, got.Data.Coins)
	l.seen = m.now
}

func (m *model) step(t *testing.T, s *store, random *rand.Rand) {
	t.Helper()
	action := random.IntN(10)
	if action < 3 || len(m.logins) == 0 {
		m.add(login(t, s, []string{"amy", "bob"}[random.IntN(2)], []string{"", "", "phone", "pc"}[random.IntN(4)]))
		return
	}
	l := m.logins[max(0, len(m.logins)-1-random.IntN(8))]
	switch action {
	case 3:
		l.coins++
		got, err := s.Update(t.Context(), l.token, earn)
		m.use(t, l, got, err)
	case 4:
		grant, err := s.Rotate(t.Context(), l.token)
		if m.use(t, l, grant.Session, err); err == nil {
			require.False(t, opens(t, s, l.token))
			l.token = grant.Token
		}
	case 5:
		l.revoked = true
		require.NoError(t, s.Revoke(t.Context(), l.player, l.id))
	default:
		got, err := s.Check(t.Context(), l.token)
		m.use(t, l, got, err)
	}
}

func TestRandomHistoriesAgreeWithAModel(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				s, random, m := open(t, env.Client(t), modelConfig), rand.New(rand.NewPCG(seed, 0)), &model{now: noon}
				for step := range 200 {
					m.now = m.now.Add(time.Duration(1+random.IntN(20)) * time.Minute)
					env.SetTime(m.now)
					m.step(t, s, random)
					for _, player := range []string{"amy", "bob"} {
						var want []string
						for _, l := range m.of(player) {
							want = append(want, l.id)
						}
						require.Equal(t, want, listed(t, s, player), "step %d", step)
					}
				}
			})
		})
	}
}
