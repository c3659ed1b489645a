package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/ratelimit"
)

// speed is how many times as fast as at a human pace a live game runs.
type speed int

const maxSpeed speed = 10

// scale returns how long something takes that takes d at a human pace.
func (s speed) scale(d time.Duration) time.Duration { return d / time.Duration(s) }

// liveRules make players wait a little for an opponent, and keep the stream so short that
// a dead worker soon backs events up into the outbox.
func liveRules(s speed) rules {
	return rules{
		reports:    ratelimit.TokenBucket(30, s.scale(time.Minute), reportBurst),
		pairing:    matchmaking.Rule{Window: 0.5, WidenPerSecond: 3 * float64(s)},
		backlog:    10,
		claimAfter: s.scale(4 * time.Second),
	}
}

// serve keeps the game and its page up until ctx ends.
func serve(ctx context.Context, opts options, out io.Writer) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(opts.port)))
	if err != nil {
		return fmt.Errorf("choose another -port: %w", err)
	}
	defer listener.Close()

	return withBackend(ctx, opts, liveRules(opts.speed), func(ctx context.Context, b *backend, redis deployment) error {
		news := &journal{}
		players := &crowd{backend: b, speed: opts.speed}
		workers := &supervisor{redis: redis, db: b.db, news: news, speed: opts.speed}
		mischief := &trouble{backend: b, workers: workers, news: news, speed: opts.speed}
		screen := &dashboard{backend: b, players: players, workers: workers, news: news}
		handler, err := newHandler(b.screens, mischief)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "The arena is at http://%s/ until you press Ctrl-C.\n", listener.Addr()); err != nil {
			return err
		}
		err = alongside(ctx,
			players.play,
			workers.run,
			every(opts.speed.scale(time.Second), "update the page", screen.update),
			every(opts.speed.scale(time.Second), "check the board", mischief.mendBoard),
			every(time.Minute, "archive", func(ctx context.Context) error {
				return b.db.archive(ctx, time.Now().Add(-2*repeatWindow))
			}),
			func(ctx context.Context) error { return serveHTTP(ctx, listener, handler) },
		)
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	})
}
