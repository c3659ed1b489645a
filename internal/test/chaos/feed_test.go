//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var feedWorkload = workload.Workload{
	Name: "feed", Run: feedRun, Check: feedCheck,
	Sabotages: []workload.Sabotage{
		{Name: "skip an event", Want: "and elsewhere it follows"},
		{Name: "append twice", Want: "is in the window 2 times"},
		{Name: "append elsewhere", Want: "is not in the window"},
		{Name: "make a cursor up", Want: "told of a gap"},
	},
}

// feedPost is an event's channel and its data, which no other has.
type feedPost struct{ Channel, Data string }

// feedStep is what a follower was given, and the cursor that it held before.
type feedStep struct {
	After, Cursor feed.Cursor
	Gap           bool
}

var (
	feedAppend = workload.Op[feedPost, workload.None]("append")
	feedGiven  = workload.Op[feedStep, workload.None]("given")

	feedChannels = []string{"lobby", "guild"}
)

// feedOpen has a window that no run fills, so only a loss of data can make a gap.
func feedOpen(env *workload.Env) (*feed.Feed, error) {
	return feed.New(env.Client, feed.Config{Name: "chat", MaxSize: 10_000})
}

func feedRun(ctx context.Context, env *workload.Env) error {
	chat, err := feedOpen(env)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, channel := range feedChannels {
		group.Go(func() error { return feedWrite(ctx, env, chat, channel, i) })
		group.Go(func() error { return feedFollow(ctx, env, chat, channel) })
	}
	return group.Wait()
}

// feedWrite gives every other message an ID, and repeats whatever it is told is safe to.
func feedWrite(ctx context.Context, env *workload.Env, chat *feed.Feed, channel string, writer int) error {
	for random, n := env.Rand(writer), 0; workload.Pace(ctx, random, 70*time.Millisecond); {
		m, to := feed.Message{Data: fmt.Sprint(env.Process, "-", n)}, channel
		if n%2 == 0 {
			m.ID = m.Data
		} else if env.Sabotage == "append elsewhere" {
			to = "elsewhere"
		}
		_, err := feedAppend.Do(env, feedPost{channel, m.Data}, func() (none workload.None, err error) {
			if _, err = chat.Append(ctx, to, m); err == nil && env.Sabotage == "append twice" {
				_, err = chat.Append(ctx, to, m)
			}
			return none, err
		})
		if !errors.Is(err, redrally.ErrUnavailable) {
			n++
		}
		if err := inexcusable(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// feedFollow now and then starts again from its cursor, as a browser does.
func feedFollow(ctx context.Context, env *workload.Env, chat *feed.Feed, channel string) error {
	var cursor feed.Cursor
	for random := env.Rand(int(channel[0])); workload.Pace(ctx, random, 50*time.Millisecond); {
		if env.Sabotage == "make a cursor up" && cursor != "" {
			cursor = "9" + cursor
		}
		for e, err := range chat.Follow(ctx, channel, cursor) {
			gap := errors.Is(err, feed.ErrGap)
			if err != nil && !gap {
				if err := inexcusable(ctx, err); err != nil {
					return err
				}
				break
			}
			if env.Sabotage == "skip an event" && random.IntN(3) == 0 {
				continue
			}
			feedGiven.Note(env, feedStep{After: cursor, Cursor: e.Cursor, Gap: gap})
			if cursor = e.Cursor; strings.HasPrefix(e.Data, fmt.Sprint(env.Process, "-")) {
				env.Progressed()
			}
			if random.IntN(10) == 0 {
				break
			}
		}
	}
	return nil
}

func feedCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	chat, err := feedOpen(env)
	if err != nil {
		return err
	}
	// A failover can give an event two successors, but nothing can give one two predecessors.
	copies, predecessor := map[feedPost]int{}, map[feed.Cursor]feed.Cursor{}
	for _, channel := range feedChannels {
		window, err := feedWindow(ctx, chat, channel)
		if err != nil {
			return err
		}
		for i, e := range window {
			if copies[feedPost{channel, e.Data}]++; i > 0 {
				predecessor[window[i-1].Cursor] = e.Cursor
			}
		}
	}

	var found workload.Findings
	for _, given := range feedGiven.Calls(h) {
		step := given.In
		switch before, known := predecessor[step.Cursor]; {
		case step.Gap && !h.MayForget(h.Span, given.End):
			found.Addf("process %d was told of a gap after %s, though Redis had lost nothing", given.Process, step.After)
		case step.Gap, step.After == "":
		case known && before != step.After:
			found.Addf("process %d was given %s after %s, and elsewhere it follows %s", given.Process, step.Cursor, step.After, before)
		default:
			predecessor[step.Cursor] = step.After
		}
	}
	for post, tries := range groupCalls(feedAppend.Calls(h), itself) {
		last := tries[len(tries)-1]
		span := workload.Span{Start: tries[0].Start, End: last.End}
		if copies[post] > 1 {
			found.Addf("%v is in the window %d times, after %d tries", post, copies[post], len(tries))
		}
		if copies[post] == 0 && last.Err == nil && !h.MayForget(span, h.End) {
			found.Addf("%v was appended at %v and is not in the window", post, last.End.Sub(h.Start))
		}
	}
	return found.Err()
}

// feedWindow returns a channel's events, the newest first.
func feedWindow(ctx context.Context, chat *feed.Feed, channel string) (events []feed.Event, _ error) {
	for before := feed.Cursor(""); ; {
		page, err := chat.Recent(ctx, channel, before, 100)
		events = append(events, page.Events...)
		if before = page.Next; err != nil || before == "" {
			return events, err
		}
	}
}
