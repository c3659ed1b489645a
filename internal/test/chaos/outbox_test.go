//go:build chaos

package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
)

const (
	outboxMatches = matchTable("outbox_matches")
	outboxKeys    = 6
)

var (
	// Matches are committed with their events, and relays in all processes feed a board.
	outboxWorkload = workload.Workload{
		Name: "outbox", Setup: outboxSetup, Run: outboxRun, Check: outboxCheck,
		Sabotages: []workload.Sabotage{
			{Name: "forget the event", Want: "was never delivered"},
			{Name: "add outside the transaction", Want: "was delivered, but not committed"},
			{Name: "leave out the key", Want: "began before"},
			{Name: "swallow a failure", Want: "is not on the board"},
			{Name: "delete one key", Want: "a loss that no fault explains"},
			{Name: "delete the board", Want: "incomplete"},
		},
	}

	outboxDeliver = workload.Op[outboxEvent, workload.None]("deliver")

	errOnPurpose = errors.New("failed on purpose")
)

// outboxEvent is a payload. Each key's committed events are numbered from 1 without gaps.
type outboxEvent struct {
	Key, Number int
	Match       leaderboard.Match
}

type outboxApp struct {
	env   *workload.Env
	store *pgxstore.Store
	relay *outbox.Relay
	board *leaderboard.Board
}

func openOutbox(env *workload.Env) (app *outboxApp, err error) {
	app = &outboxApp{env: env}
	if app.board, err = openBoard(env); err != nil {
		return nil, err
	}
	if app.store, err = pgxstore.New(env.DB, pgxstore.Config{}); err != nil {
		return nil, err
	}
	app.relay, err = outbox.NewRelay(app.store, outbox.Config{
		PollInterval: 100 * time.Millisecond, Lease: time.Second, MaxAttempts: 100,
		MinBackoff: 50 * time.Millisecond, MaxBackoff: 200 * time.Millisecond, Logger: slog.Default(),
	})
	return app, err
}

func outboxSetup(ctx context.Context, env *workload.Env) error {
	app, err := openOutbox(env)
	if err != nil {
		return err
	}
	const create = `CREATE TABLE outbox_keys AS SELECT generate_series(0, %d) AS key, 0 AS last`
	_, err = env.DB.Exec(ctx, fmt.Sprintf(create, outboxKeys-1))
	return errors.Join(err, outboxMatches.create(ctx, env.DB), app.store.Migrate(ctx), app.board.Create(ctx))
}

func outboxRun(ctx context.Context, env *workload.Env) error {
	app, err := openOutbox(env)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return app.relay.Run(ctx, app.deliver) })
	var awaited []string
	for n, random := 0, env.Rand(0); workload.Pace(ctx, random, 60*time.Millisecond); n++ {
		m := newMatch(fmt.Sprintf("match-%d-%d", env.Process, n), random)
		e := outboxEvent{Key: random.IntN(outboxKeys), Match: m}
		// SQL itself records which of these took effect.
		if pgx.BeginFunc(ctx, env.DB, func(tx pgx.Tx) error { return app.play(ctx, tx, n, e) }) == nil {
			awaited = append(awaited, m.ID)
		}
		app.relay.Wake()
		// Relays need not share the work evenly, so progress is an arrival by any of them.
		if arrived, _ := app.board.Friends(ctx, awaited...); len(arrived) > 0 {
			awaited = nil
			env.Progressed()
		}
	}
	return group.Wait()
}

func (a *outboxApp) play(ctx context.Context, tx pgx.Tx, n int, e outboxEvent) error {
	err := tx.QueryRow(ctx, `UPDATE outbox_keys SET last = last + 1 WHERE key = $1 RETURNING last`, e.Key).Scan(&e.Number)
	if err != nil {
		return err
	}
	payload, err := json.Marshal(e)
	if err != nil {
		return err
	}
	event, rollBack := outbox.Event{ID: e.Match.ID, Key: fmt.Sprint(e.Key), Payload: payload}, n%8 == 1
	add := func(tx pgx.Tx) error { return a.store.Add(ctx, tx, event) }
	switch sabotage := a.env.Sabotage; {
	case sabotage == "forget the event" && n == 0:
	case sabotage == "add outside the transaction":
		err = pgx.BeginFunc(ctx, a.env.DB, add)
	case sabotage == "leave out the key":
		event.Key = ""
		fallthrough
	default:
		err = add(tx)
	}
	if err == nil && rollBack {
		err = errOnPurpose
	}
	if err != nil {
		return err
	}
	return outboxMatches.insert(ctx, tx, e.Match)
}

func (a *outboxApp) deliver(ctx context.Context, event outbox.Event) error {
	var e outboxEvent
	if err := json.Unmarshal(event.Payload, &e); err != nil || event.ID != e.Match.ID {
		return outbox.Permanent(fmt.Errorf("event %s has the payload %s", event.ID, event.Payload))
	}
	_, err := outboxDeliver.Do(a.env, e, func() (workload.None, error) { return workload.None{}, a.submit(ctx, e) })
	return err
}

func (a *outboxApp) submit(ctx context.Context, e outboxEvent) error {
	switch {
	case e.Number == 1 && a.env.Sabotage == "swallow a failure":
		return nil
	case e.Number == 2 && a.env.Sabotage == "delete one key":
		a.env.Admin.Del(ctx, a.env.Keys.Key(keys.Board.Live.Players, boardName))
	case e.Number == 1 && a.env.Sabotage == "leave out the key" && a.env.Process > 0, a.env.Process > 0 && rand.IntN(12) == 0:
		return errOnPurpose
	}
	_, err := a.board.Submit(ctx, e.Match)
	if errors.Is(err, redrally.ErrDataLost) {
		_ = a.board.Delete(ctx) // or else the next delivery does; the check replays what it held
	}
	return err
}

// drain runs a relay until nothing is left to send.
func (a *outboxApp) drain(ctx context.Context) error {
	return workload.RunUntil(ctx, func(ctx context.Context) error { return a.relay.Run(ctx, a.deliver) }, func() error {
		stats, err := a.relay.Stats(ctx)
		if err == nil && stats.Unsent > 0 {
			err = fmt.Errorf("the outbox does not drain: %+v", stats)
		}
		return err
	})
}

func outboxCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	app, err := openOutbox(env)
	if err != nil {
		return err
	}
	if err := errors.Join(app.drain(ctx), h.Include(env.Journal)); err != nil {
		return err
	}
	committed, err := outboxMatches.all(ctx, env.DB)
	if err != nil {
		return err
	}
	if err := outboxJudge(committed, outboxDeliver.Calls(h)); err != nil {
		return err
	}
	if env.Sabotage == "delete the board" {
		err = app.board.Delete(ctx)
	}
	return errors.Join(err, app.checkBoard(ctx, h))
}

// outboxJudge allows for no fault at all, since none of them costs PostgreSQL a commit.
func outboxJudge(committed []leaderboard.Match, deliveries []workload.Call[outboxEvent, workload.None]) error {
	var findings workload.Findings
	succeeded := map[string]bool{}
	for _, m := range committed {
		succeeded[m.ID] = false
	}
	doneAt := map[[2]int]time.Time{}
	for _, d := range deliveries {
		id, place := d.In.Match.ID, [2]int{d.In.Key, d.In.Number}
		if _, ok := succeeded[id]; !ok {
			findings.Addf("%s was delivered, but not committed", id)
			continue
		}
		if done, ok := doneAt[[2]int{d.In.Key, d.In.Number - 1}]; d.In.Number > 1 && (!ok || done.After(d.Start)) {
			findings.Addf("event %d of key %d began before its forerunner had succeeded (%v)", d.In.Number, d.In.Key, d.Span)
		}
		if done, ok := doneAt[place]; d.Err == nil && (!ok || d.End.Before(done)) {
			succeeded[id], doneAt[place] = true, d.End
		}
	}
	for id, ok := range succeeded {
		if !ok {
			findings.Addf("%s was committed, but was never delivered", id)
		}
	}
	return findings.Err()
}

// checkBoard checks what the deliveries made, and that a replay mends what Redis lost of it.
func (a *outboxApp) checkBoard(ctx context.Context, h *workload.History) error {
	deliveries := outboxDeliver.Calls(h)
	status, err := a.board.Status(ctx)
	if err != nil {
		return err
	}
	since := h.Start
	if status.Complete {
		counted, err := outboxMatches.compare(ctx, a.env.DB, a.board)
		if err != nil {
			return err
		}
		failovers := h.Only(workload.LosesTail)
		if i := slices.IndexFunc(deliveries, func(d workload.Call[outboxEvent, workload.None]) bool {
			return d.Err == nil && !counted[d.In.Match.ID] && !failovers.MayForgetAcknowledged(d.Span, h.End)
		}); i >= 0 {
			return fmt.Errorf("%s was delivered (%v), but is not on the board", deliveries[i].In.Match.ID, deliveries[i].Span)
		}
		if since = h.End.Add(-time.Second); len(failovers.Faults) > 0 {
			since = failovers.Faults[0].Start.Add(-time.Second)
		}
	} else if h.Only(workload.LosesAny).Lossless() {
		return errBoardIncomplete
	} else if err := a.board.Delete(ctx); err != nil {
		return err
	}
	if _, err := a.relay.Replay(ctx, outbox.ReplayOptions{Since: since}); err != nil {
		return err
	}
	if err := a.drain(ctx); err != nil {
		return err
	}
	return outboxMatches.compareAll(ctx, a.env.DB, a.board)
}
