package formats_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/session"
)

type profile struct {
	Region string
	Coins  int
}

// logins belongs to a tenant, so that its place in a key is pinned too.
func logins(t *testing.T, f *fixture) *session.Store[profile] {
	t.Helper()
	cfg := session.Config{Name: "players", MaxDevices: 2, RotationGrace: time.Hour}
	return of(session.New[profile](f.client.WithPrefix("eu"), cfg)).must(t)
}

func earn(p *profile) error {
	p.Coins++
	return nil
}

func storeSessions(t *testing.T, f *fixture) {
	ctx, s := t.Context(), logins(t, f)
	f.at(-time.Hour)
	for _, device := range []string{"", "phone 1"} {
		grant := of(s.Create(ctx, session.Login[profile]{Player: odd, Device: device, Data: profile{Region: odd}})).must(t)
		f.notes["token of "+device] = grant.Token
	}
	f.at(-time.Minute)
	of(s.Update(ctx, f.note("token of phone 1"), earn)).must(t)
	f.notes["rotated"] = of(s.Rotate(ctx, f.note("token of phone 1"))).must(t).Token
}

func useSessions(t *testing.T, f *fixture) {
	ctx, s := t.Context(), logins(t, f)
	of(s.List(ctx, odd)).expect(f, "list")
	for _, token := range []string{"token of ", "token of phone 1", "rotated"} {
		of(s.Check(ctx, f.note(token))).expect(f, "check "+token)
	}

	f.at(time.Hour)
	require.ErrorIs(t, of(s.Check(ctx, f.note("token of phone 1"))).err, session.ErrNotFound, "its grace is over")
	updated := of(s.Update(ctx, f.note("rotated"), earn)).expect(f, "update")
	again := of(s.Create(ctx, session.Login[profile]{Player: odd, Device: "phone 1"})).must(t)
	assert.Equal(t, []string{updated.ID}, again.Displaced)
	require.NoError(t, s.Logout(ctx, f.note("token of ")))
	assert.Equal(t, []session.Info{again.Info}, of(s.List(ctx, odd)).must(t))
}
