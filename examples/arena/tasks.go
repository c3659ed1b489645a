package main

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
)

// retryAfter is how long a caller stays away after it was refused for overload.
const retryAfter = time.Second

type task = func(context.Context) error

// alongside runs tasks together. When one returns, the others are told to stop.
func alongside(ctx context.Context, tasks ...task) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, t := range tasks {
		group.Go(func() error {
			if err := t(ctx); err != nil {
				return err
			}
			stop()
			return nil
		})
	}
	return group.Wait()
}

// together does steps that do not depend on one another at once, so that they share round
// trips. It waits for all of them.
func together(steps ...func() error) error {
	failures := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { failures[i] = step() })
	}
	running.Wait()
	return errors.Join(failures...)
}

// forEach is [together] with a step for each item.
func forEach[T any](items []T, step func(T) error) error {
	steps := make([]func() error, len(items))
	for i, item := range items {
		steps[i] = func() error { return step(item) }
	}
	return together(steps...)
}

// every makes a task that does a chore again and again. A failure is logged, and the next
// turn tries afresh.
func every(interval time.Duration, what string, chore task) task {
	return func(ctx context.Context) error {
		turns := time.NewTicker(interval)
		defer turns.Stop()
		for {
			if err := chore(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("arena: a chore failed", "chore", what, "error", err)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-turns.C:
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// dawdle sleeps for between a half and one and a half times d.
func dawdle(ctx context.Context, d time.Duration) error { return sleep(ctx, d/2+rand.N(d)) }

// poll repeats try until it is done, through the errors that are safe to repeat after.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for {
		var done bool
		err := untilAdmitted(ctx, func() (err error) { done, err = try(); return err })
		if err == nil && done || err != nil && !errors.Is(err, redrally.ErrUnavailable) {
			return err
		}
		if ended := sleep(ctx, 20*time.Millisecond); ended != nil {
			return errors.Join(ended, err)
		}
	}
}

// untilAdmitted repeats a step that was refused for overload, as a client does after a 503.
// It pauses first, since to come back at once would add to the load.
func untilAdmitted(ctx context.Context, step func() error) error {
	for {
		if err := step(); !errors.Is(err, redrally.ErrOverloaded) || dawdle(ctx, retryAfter) != nil {
			return err
		}
	}
}
