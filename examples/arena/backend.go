package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/lock"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/stream"
)

const (
	duelMode     = "duel"
	scoringGroup = "scoring"
	// reportBurst is how many matches a player may report in quick succession.
	reportBurst = 6
	// longestMatch is how long Redis keeps a match, and holds a player who never leaves it.
	longestMatch = 2 * time.Minute
	// repeatWindow is how long Redis recognises a repeat. A real game keeps the defaults,
	// which are longer; so it does for the leases and pauses below.
	repeatWindow = 2 * time.Minute
)

// rules are the settings that depend on the pace of play.
type rules struct {
	reports    ratelimit.Limit
	pairing    matchmaking.Rule
	backlog    int           // events in the stream, past which the rest wait in the outbox
	claimAfter time.Duration // the silence after which another worker takes over an event
}

// backend is one game server. Any number of them could share the database and Redis.
//
// A change is committed to SQL together with an event. The outbox's relay moves the
// event to a stream, whose worker brings the board, the cache and the inboxes up to date.
type backend struct {
	rules  rules
	db     *database
	relay  *outbox.Relay
	events *stream.Stream

	sessions *session.Store[struct{}]
	online   *presence.Tracker
	visits   *activity.Log
	queue    *matchmaking.Pool
	inboxes  *feed.Feed
	screens  *feed.Feed // what spectators see; only the latest event matters

	matchIDs *idgen.Snowflake // leased only by a server that takes reports
	reports  *ratelimit.Limiter
	board    *leaderboard.Board
	profiles *cacheaside.Cache[profile]
	wallets  *lock.Locker
}

// newBackend does no I/O.
func newBackend(c *redrally.Client, db *database, r rules) (*backend, error) {
	b := &backend{rules: r, db: db}
	var errs [12]error
	b.relay, errs[0] = outbox.NewRelay(db.outbox, outbox.Config{MaxBackoff: time.Second, Retention: repeatWindow})
	b.events, errs[1] = stream.New(c, stream.Config{Name: "events", DedupWindow: repeatWindow, MaxBacklog: r.backlog})
	b.sessions, errs[2] = session.New[struct{}](c, session.Config{Name: "players"})
	b.online, errs[3] = presence.New(c, presence.Config{Name: "players", TTL: timeLimit})
	b.visits, errs[4] = activity.New(c, activity.Config{Name: "players", Zone: time.UTC})
	b.queue, errs[5] = matchmaking.New(c, matchmaking.Config{Name: "world", MatchTTL: longestMatch})
	b.inboxes, errs[6] = feed.New(c, feed.Config{Name: "inbox", DedupWindow: repeatWindow})
	b.reports, errs[7] = ratelimit.New(c, ratelimit.Config{Name: "reports", Limits: []ratelimit.Limit{r.reports}})
	b.board, errs[8] = leaderboard.New(c, leaderboard.Config{Name: "season", DedupWindow: repeatWindow})
	b.profiles, errs[9] = cacheaside.New[profile](c, cacheaside.Config{Name: "profiles", TTL: time.Hour})
	b.wallets, errs[10] = lock.New(c, lock.Config{Name: "wallet"})
	b.screens, errs[11] = feed.New(c, feed.Config{Name: "screens", MaxSize: 1, MaxBacklog: 16})
	return b, errors.Join(errs[:]...)
}

// start prepares a new game.
func (b *backend) start(ctx context.Context, c *redrally.Client) error {
	// A new ID space waits for one Reserve, so a demo keeps that short.
	ids := idgen.Config{Name: "matches", Reserve: time.Second}
	return together(
		func() (err error) { b.matchIDs, err = idgen.LeaseSnowflake(ctx, c, ids); return err },
		func() error { return b.board.Create(ctx) },
	)
}

// run relays events and pairs players until ctx ends.
func (b *backend) run(ctx context.Context) error {
	matcher, err := b.queue.NewMatcher(matchmaking.MatcherConfig{Mode: duelMode, Rule: b.rules.pairing})
	if err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return b.relay.Run(ctx, b.publishEvent) })
	tasks.Go(func() error { return matcher.Run(ctx) })
	return tasks.Wait()
}

type eventHandler = func(context.Context, stream.Delivery) error

// work handles events until ctx ends.
func (b *backend) work(ctx context.Context, handle eventHandler) error {
	worker, err := b.events.NewWorker(stream.WorkerConfig{Group: scoringGroup, ClaimAfter: b.rules.claimAfter})
	if err != nil {
		return err
	}
	return worker.Run(ctx, handle)
}
