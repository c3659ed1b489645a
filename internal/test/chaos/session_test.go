//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var sessionWorkload = workload.Workload{
	Name: "session", Run: sessionRun, Check: sessionCheck,
	Sabotages: []workload.Sabotage{
		{Name: "end nothing", Want: "after it had ended"},
		{Name: "log out in secret", Want: "though nothing had ended it"},
		{Name: "overwrite the data", Want: "lacks update"},
		{Name: "update twice", Want: "has an update twice"},
	},
}

// A session's data is the numbers of its updates.
type sessionStore = session.Store[[]int]

// sessionKey is a token and whose it is. Each player logs in once.
type sessionKey struct{ Player, Token string }

type sessionChange struct {
	Player string
	Number int
}

type sessionView struct {
	Open bool
	Data []int
}

var (
	sessionIssue  = workload.Op[string, string]("issue") // a player's Create or Rotate, and its token
	sessionRetire = workload.Op[string, bool]("retire")  // a token, and whether the call found it
	sessionUpdate = workload.Op[sessionChange, bool]("update")
	sessionOpen   = workload.Op[sessionKey, sessionView]("check")
)

type sessionClient struct {
	env   *workload.Env
	store *sessionStore
}

func newSessionClient(env *workload.Env) (sessionClient, error) {
	store, err := session.New[[]int](env.Client, session.Config{Name: "players", WaitReplicas: env.Replicas})
	return sessionClient{env, store}, err
}

func sessionRun(ctx context.Context, env *workload.Env) error {
	c, err := newSessionClient(env)
	var issued []sessionKey
	for random, n := env.Rand(0), 0; err == nil && workload.Pace(ctx, random, 100*time.Millisecond); n++ {
		var fresh []sessionKey
		fresh, err = c.live(ctx, fmt.Sprint(env.Process, "-", n), random)
		issued = append(issued, fresh...)
		if err = inexcusable(ctx, err, session.ErrNotFound); err == nil && len(issued) > 0 {
			key := issued[random.IntN(len(issued))]
			_, err = sessionOpen.Do(env, key, func() (sessionView, error) { return c.view(ctx, key.Token) })
			err = inexcusable(ctx, err)
		}
	}
	return err
}

// live logs a player in, and races two updates with each other and with what ends the token.
func (c sessionClient) live(ctx context.Context, player string, random *rand.Rand) (issued []sessionKey, _ error) {
	var grant session.Grant[[]int]
	login := session.Login[[]int]{Player: player, Device: "phone"}
	issue := func(call func() (session.Grant[[]int], error)) error {
		token, err := sessionIssue.Do(c.env, player, func() (_ string, err error) {
			grant, err = call()
			return grant.Token, err
		})
		if err == nil {
			issued = append(issued, sessionKey{player, token})
		}
		return err
	}
	if err := issue(func() (session.Grant[[]int], error) { return c.store.Create(ctx, login) }); err != nil {
		return nil, err
	}
	c.env.Progressed()
	first := grant
	var updates errgroup.Group
	for number := range 2 {
		updates.Go(func() error { return c.update(ctx, first.Token, sessionChange{player, number}) })
	}
	time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)

	endings := []func() error{
		func() error { return c.store.Logout(ctx, first.Token) },
		func() error { return c.store.Revoke(ctx, player, first.ID) },
		func() error { return c.store.RevokeAll(ctx, player) },
		func() error { _, err := c.store.Create(ctx, login); return err },
		func() error {
			return issue(func() (session.Grant[[]int], error) { return c.store.Rotate(ctx, first.Token) })
		},
	}
	var err error
	if choice := random.IntN(len(endings) + 3); choice < len(endings) {
		_, err = sessionRetire.Do(c.env, first.Token, func() (bool, error) {
			if c.env.Sabotage == "end nothing" {
				return true, nil
			}
			return sessionFound(endings[choice]())
		})
	} else if c.env.Sabotage == "log out in secret" {
		err = endings[0]()
	}
	return issued, errors.Join(updates.Wait(), inexcusable(ctx, err))
}

func (c sessionClient) update(ctx context.Context, token string, change sessionChange) error {
	_, err := sessionUpdate.Do(c.env, change, func() (bool, error) {
		_, err := c.store.Update(ctx, token, func(data *[]int) error {
			switch c.env.Sabotage {
			case "overwrite the data":
				*data = nil
			case "update twice":
				*data = append(*data, change.Number)
			}
			*data = append(*data, change.Number)
			return nil
		})
		return sessionFound(err)
	})
	return inexcusable(ctx, err)
}

func (c sessionClient) view(ctx context.Context, token string) (sessionView, error) {
	s, err := c.store.Check(ctx, token)
	open, err := sessionFound(err)
	return sessionView{open, s.Data}, err
}

func sessionFound(err error) (bool, error) {
	if errors.Is(err, session.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// sessionCheck judges the run's checks, and one more of every token.
func sessionCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	c, err := newSessionClient(env)
	if err != nil {
		return err
	}
	checks, issues := sessionOpen.Calls(h), sessionIssue.Calls(h)
	for _, issue := range issues {
		if issue.Err == nil {
			view, err := c.view(ctx, issue.Out)
			if err != nil {
				return err
			}
			checks = append(checks, workload.Call[sessionKey, sessionView]{
				Span: workload.Span{Start: h.End, End: h.End}, In: sessionKey{issue.In, issue.Out}, Out: view,
			})
		}
	}

	var found workload.Findings
	logins, retirements := groupCalls(issues, itself), groupCalls(sessionRetire.Calls(h), itself)
	updates := groupCalls(sessionUpdate.Calls(h), func(change sessionChange) string { return change.Player })
	for _, check := range checks {
		player, retired := check.In.Player, retirements[check.In.Token]
		switch {
		case check.Err != nil:
		case check.Out.Open:
			sessionCheckData(&found, h, check, updates[player])
			if len(retired) > 0 && retired[0].Out && !failoversOf(h).MayForgetAcknowledged(retired[0].Span, check.End) {
				found.Addf("the token of %s opened its session at %v, after it had ended at %v",
					player, check.Start.Sub(h.Start), retired[0].End.Sub(h.Start))
			}
		case len(retired) == 0:
			issued := logins[player]
			if !h.MayForgetAcknowledged(workload.Span{Start: issued[0].Start, End: issued[len(issued)-1].End}, check.End) {
				found.Addf("the session of %s was gone at %v, though nothing had ended it", player, check.End.Sub(h.Start))
			}
		}
	}
	return found.Err()
}

func sessionCheckData(
	found *workload.Findings, h *workload.History,
	check workload.Call[sessionKey, sessionView], updates []workload.Call[sessionChange, bool],
) {
	data := check.Out.Data
	if len(slices.Compact(slices.Sorted(slices.Values(data)))) < len(data) {
		found.Addf("the session of %s has an update twice: %v", check.In.Player, data)
	}
	for _, update := range updates {
		if update.Out && !slices.Contains(data, update.In.Number) && !failoversOf(h).MayForget(update.Span, check.End) {
			found.Addf("the session of %s lacks update %d: %v", check.In.Player, update.In.Number, data)
		}
	}
}
