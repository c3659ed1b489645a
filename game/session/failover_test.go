package session_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// ending is one way to stop a token from working.
type ending struct {
	name  string // also the name of the player whom it is tried on
	class error  // of the error, if no replica confirms it
	end   func(ctx context.Context, s *store, g session.Grant[wallet]) error
}

var endings = []ending{
	{"logout", redrally.ErrUnavailable, func(ctx context.Context, s *store, g session.Grant[wallet]) error {
		return s.Logout(ctx, g.Token)
	}},
	{"revoke", redrally.ErrUnavailable, func(ctx context.Context, s *store, g session.Grant[wallet]) error {
		return s.Revoke(ctx, g.Player, g.ID)
	}},
	{"revoke all", redrally.ErrUnavailable, func(ctx context.Context, s *store, g session.Grant[wallet]) error {
		return s.RevokeAll(ctx, g.Player)
	}},
	{"rotate", redrally.ErrOutcomeUnknown, func(ctx context.Context, s *store, g session.Grant[wallet]) error {
		_, err := s.Rotate(ctx, g.Token)
		return err
	}},
	{"same device", redrally.ErrOutcomeUnknown, func(ctx context.Context, s *store, g session.Grant[wallet]) error {
		_, err := s.Create(ctx, session.Login[wallet]{Player: g.Player, Device: g.Device})
		return err
	}},
	{"one device too many", redrally.ErrOutcomeUnknown, func(ctx context.Context, s *store, g session.Grant[wallet]) error {
		_, err := s.Create(ctx, session.Login[wallet]{Player: g.Player, Device: "another"})
		return err
	}},
}

// attempt is an ending under way.
type attempt struct {
	ending
	grant  session.Grant[wallet]
	result chan error
}

// start uses a client of its own, where no other call's wait can hold it back.
func (a attempt) start(t *testing.T, env *redistest.Env, replicas int) {
	t.Helper()
	s := open(t, env.Client(t), session.Config{MaxDevices: 1, WaitReplicas: replicas})
	go func() { a.result <- a.end(t.Context(), s, a.grant) }()
}

// endAllWhileLagging returns once the primary has taken each ending and the replica none.
func endAllWhileLagging(t *testing.T, env *redistest.Env, pair *redisproc.Pair, replicas int) (attempts []attempt) {
	t.Helper()
	env.SetTime(noon)
	plain := open(t, env.Client(t), session.Config{})
	for _, e := range endings {
		attempts = append(attempts, attempt{e, login(t, plain, e.name, "phone"), make(chan error, 1)})
	}
	pair.Lag(t)
	for _, a := range attempts {
		a.start(t, env, replicas)
	}
	for _, a := range attempts {
		redistest.Eventually(t, a.name+" has reached the primary", func() bool { return !opens(t, plain, a.grant.Token) })
	}
	return attempts
}

func TestAFailoverRevivesTokensByDefault(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		attempts := endAllWhileLagging(t, env, pair, 0)
		for _, a := range attempts {
			require.NoError(t, redistest.Receive(t, a.result), a.name)
		}
		pair.Failover(t)
		s := open(t, env.Client(t), session.Config{})
		for _, a := range attempts {
			assert.True(t, opens(t, s, a.grant.Token), a.name)
		}
	})
}

func TestWithWaitReplicasAnEndedTokenStaysEndedAfterAFailover(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		attempts := endAllWhileLagging(t, env, pair, 1)
		for _, a := range attempts {
			require.Empty(t, a.result, "%s returned before the replica had it", a.name)
		}
		pair.CatchUp(t)
		for _, a := range attempts {
			require.NoError(t, redistest.Receive(t, a.result), a.name)
		}
		pair.Failover(t)
		s := open(t, env.Client(t), session.Config{WaitReplicas: 1})
		for _, a := range attempts {
			assert.False(t, opens(t, s, a.grant.Token), a.name)
		}
	})
}

func TestAnUnconfirmedEndingIsReportedAndSoIsItsRepeat(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		env.CutWaits()
		var repeats []attempt
		for _, a := range endAllWhileLagging(t, env, pair, 1) {
			err := redistest.Receive(t, a.result)
			require.ErrorIs(t, err, redrally.ErrNotReplicated, a.name)
			require.ErrorIs(t, err, a.class, a.name)
			if errors.Is(err, redrally.ErrUnavailable) {
				a.start(t, env, 1) // it finds nothing left to end
				repeats = append(repeats, a)
			}
		}
		for _, a := range repeats {
			require.ErrorIs(t, redistest.Receive(t, a.result), redrally.ErrNotReplicated, a.name)
		}
	})
}

func TestAClientThatOnlyChecksLeavesADemotedPrimary(t *testing.T) {
	t.Parallel()
	for _, check := range []string{"records a use", "knows a new token"} {
		t.Run(check, func(t *testing.T) {
			redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
				env.SetTime(noon)
				client, proxy := env.FaultyClient(t)
				checker := open(t, client, session.Config{})
				token := login(t, open(t, env.Client(t), session.Config{}), "amy", "").Token
				require.True(t, opens(t, checker, token))

				pair.Switch(t)
				proxy.Move(pair.Addr, pair.Primary.Addr)
				later := noon.Add(time.Hour)
				env.SetTime(later)
				if check == "knows a new token" {
					pair.Lag(t)
					other, moved := env.FaultyClient(t)
					moved.Move(pair.Addr, pair.Primary.Addr)
					token = login(t, open(t, other, session.Config{}), "bob", "").Token
				}
				var got session.Session[wallet]
				var err error
				redistest.Eventually(t, "the check is answered", func() bool {
					got, err = checker.Check(t.Context(), token)
					return !errors.Is(err, redrally.ErrUnavailable)
				})
				require.NoError(t, err)
				assert.Equal(t, later, got.LastSeen)
			})
		})
	}
}
