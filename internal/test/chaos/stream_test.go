//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/stream"
)

const (
	streamName       = "events"
	streamGroup      = "workers"
	streamPartitions = 4
	streamClaimAfter = time.Second
)

var (
	streamWorkload = streamLoad{}.workload("stream",
		workload.Sabotage{Name: "finish without handling", Want: "was neither handled nor kept"},
		workload.Sabotage{Name: "report a refusal", Want: "was refused, and yet"},
	)
	streamOrderedWorkload = streamLoad{ordered: true}.workload("ordered",
		workload.Sabotage{Name: "publish without the key", Want: "began before"},
		workload.Sabotage{Name: "handle twice at once", Want: "ran at the same time"},
		workload.Sabotage{Name: "repeat under another ID", Want: "times in the stream"},
	)

	streamPublish = workload.Op[streamItem, workload.None]("publish")
	streamHandle  = workload.Op[string, streamResult]("handle")
)

// streamItem is a message. Its Name is the payload, and the ID too unless it is Anonymous.
type streamItem struct {
	Name, Key string
	Anonymous bool
	Delay     time.Duration
}

type streamResult struct {
	Permanent bool
	Owned     time.Time // if set, the handler's context lived until after this
}

// streamLoad publishes and consumes in every process. The ordered stream keeps its entries
// for the check to count, and the other is trimmed all the time.
type streamLoad struct{ ordered bool }

func (l streamLoad) workload(name string, sabotages ...workload.Sabotage) workload.Workload {
	return workload.Workload{Name: name, Run: l.run, Check: l.check, Sabotages: sabotages}
}

type streamApp struct {
	env     *workload.Env
	stream  *stream.Stream
	worker  *stream.Worker
	handled atomic.Bool // since the last progress
}

func (l streamLoad) open(env *workload.Env) (app *streamApp, err error) {
	cfg := stream.Config{Name: streamName, Partitions: streamPartitions, WaitReplicas: env.Replicas}
	if l.ordered {
		cfg.Retention = time.Hour
	}
	app = &streamApp{env: env}
	if app.stream, err = stream.New(env.Client, cfg); err != nil {
		return nil, err
	}
	app.worker, err = app.stream.NewWorker(stream.WorkerConfig{
		Group: streamGroup, Ordered: l.ordered, Concurrency: 8, ClaimAfter: streamClaimAfter, MaxAttempts: 100,
		MinBackoff: 50 * time.Millisecond, MaxBackoff: 200 * time.Millisecond,
	})
	return app, err
}

func (l streamLoad) run(ctx context.Context, env *workload.Env) error {
	app, err := l.open(env)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return app.worker.Run(ctx, app.handle) })
	for i := range 2 {
		group.Go(func() error { return app.produce(ctx, i) })
	}
	group.Go(func() error {
		for random := env.Rand(2); workload.Pace(ctx, random, time.Second); {
			if _, err := app.stream.Trim(ctx); workload.Unexpected(err, redrally.ErrUnavailable) != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// produce publishes under a key of its own, each message once the one before is acknowledged.
func (a *streamApp) produce(ctx context.Context, producer int) error {
	key := fmt.Sprintf("p%d-%d", a.env.Process, producer)
	for n, random := 0, a.env.Rand(producer); workload.Pace(ctx, random, 80*time.Millisecond); n++ {
		item := streamItem{Name: fmt.Sprintf("%s-%d", key, n)}
		switch n % 6 {
		case 2:
			item.Anonymous = true
		case 4:
			item.Delay = 200 * time.Millisecond
		default:
			item.Key = key
		}
		_, err := streamPublish.Do(a.env, item, func() (workload.None, error) { return workload.None{}, a.publish(ctx, item) })
		if err == nil && a.handled.Swap(false) {
			a.env.Progressed()
		}
		if err := workload.Unexpected(err, redrally.ErrUnavailable, redrally.ErrOutcomeUnknown); err != nil {
			return err
		}
	}
	return nil
}

// publish repeats a message that has an ID until it is acknowledged.
func (a *streamApp) publish(ctx context.Context, item streamItem) error {
	m := stream.Message{ID: item.Name, Key: item.Key, Payload: []byte(item.Name)}
	switch a.env.Sabotage {
	case "publish without the key":
		m.Key = ""
	case "repeat under another ID":
		_, _ = a.stream.Publish(ctx, stream.Message{Key: m.Key, Payload: m.Payload})
	}
	if item.Anonymous {
		m.ID = ""
		_, err := a.stream.Publish(ctx, m)
		if a.env.Sabotage == "report a refusal" {
			err = redrally.ErrUnavailable
		}
		return err
	}
	for {
		var err error
		if item.Delay > 0 {
			_, err = a.stream.PublishAfter(ctx, m, item.Delay)
		} else {
			_, err = a.stream.Publish(ctx, m)
		}
		if !errors.Is(err, redrally.ErrUnavailable) || !workload.Sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

func (a *streamApp) handle(ctx context.Context, d stream.Delivery) error {
	a.handled.Store(true)
	name := string(d.Payload)
	switch a.env.Sabotage {
	case "finish without handling":
		if d.Key == "" {
			return nil
		}
	case "handle twice at once":
		var twin errgroup.Group
		twin.Go(func() error { return a.work(ctx, name, d.Attempt) })
		defer func() { _ = twin.Wait() }()
	}
	return a.work(ctx, name, d.Attempt)
}

// work fails some messages at first, and a few for good.
func (a *streamApp) work(ctx context.Context, name string, attempt int) error {
	const tick = 10 * time.Millisecond
	_, err := streamHandle.Do(a.env, name, func() (result streamResult, err error) {
		workload.Sleep(ctx, tick)
		now := time.Now()
		if !workload.Sleep(ctx, tick) { // a paused process needs a moment to notice a loss
			return result, context.Cause(ctx)
		}
		result.Owned = now
		switch fate := crc32.ChecksumIEEE([]byte(name)) % 24; {
		case fate == 0:
			result.Permanent, err = true, stream.Permanent(errOnPurpose)
		case fate <= 3 && attempt == 1, attempt <= 3 && a.env.Sabotage == "publish without the key":
			err = errOnPurpose
		}
		return result, err
	})
	return err
}
