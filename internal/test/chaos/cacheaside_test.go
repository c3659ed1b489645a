//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var cacheWorkload = workload.Workload{
	Name: "cacheaside", Run: cacheRun, Check: cacheCheck,
	Sabotages: []workload.Sabotage{
		{Name: "invalidate nothing", Want: "loaded before an invalidation"},
		{Name: "invalidate no tag", Want: "loaded before an invalidation"},
		{Name: "read another key", Want: "the value of"},
	},
}

// cacheValue says when its load began, which is all that the guarantee is about.
type cacheValue struct {
	Key    string
	Loaded time.Time
}

var (
	cacheGet           = workload.Op[string, cacheValue]("get")
	cacheInvalidate    = workload.Op[string, workload.None]("invalidate")
	cacheInvalidateTag = workload.Op[string, workload.None]("invalidate a tag")
)

const (
	cacheKeys = 6
	// localLag is how long another process's invalidation may take to reach a local tier, with
	// half a second for a process that is kept from running.
	localLag = pubsub.Heartbeat + workload.Timeout + 500*time.Millisecond
)

// cacheTags has keys with no tag, one and two.
var cacheTags = map[string][]string{"2": {"red"}, "3": {"red"}, "4": {"blue"}, "5": {"red", "blue"}}

func hasLocalTier(process int) bool { return process%3 == 0 }

func cacheRun(ctx context.Context, env *workload.Env) error {
	cfg := cacheaside.Config{Name: "profiles", TTL: time.Minute, Lease: 500 * time.Millisecond, WaitReplicas: env.Replicas}
	if env.Process%2 == 0 { // serving what has expired must not weaken the guarantee
		cfg.TTL, cfg.RefreshAhead, cfg.StaleWhileRevalidate = 200*time.Millisecond, 100*time.Millisecond, time.Minute
	}
	if hasLocalTier(env.Process) {
		cfg.LocalSize, cfg.LocalTTL = cacheKeys, cfg.TTL
	}
	cache, err := cacheaside.New[cacheValue](env.Client, cfg)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for reader := range 2 {
		group.Go(func() error { return cacheRead(ctx, env, cache, reader) })
	}
	group.Go(func() error {
		for random := env.Rand(2); workload.Pace(ctx, random, 100*time.Millisecond); {
			op, name, invalidate, sabotage := cacheInvalidate, fmt.Sprint(random.IntN(cacheKeys)), cache.Invalidate, "invalidate nothing"
			if tags := cacheTags[name]; len(tags) > 0 && random.IntN(2) == 0 {
				op, name, invalidate, sabotage = cacheInvalidateTag, tags[len(tags)-1], cache.InvalidateTags, "invalidate no tag"
			}
			_, err := op.Do(env, name, func() (none workload.None, _ error) {
				if env.Sabotage == sabotage {
					return none, nil
				}
				return none, invalidate(ctx, name)
			})
			if err := inexcusable(ctx, err); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// cacheRead has slow loaders, so that invalidations often land during a load.
func cacheRead(ctx context.Context, env *workload.Env, cache *cacheaside.Cache[cacheValue], reader int) error {
	for random := env.Rand(reader); workload.Pace(ctx, random, 40*time.Millisecond); {
		key, slowness := fmt.Sprint(random.IntN(cacheKeys)), time.Duration(random.IntN(80))*time.Millisecond
		asked, start := key, time.Now()
		if env.Sabotage == "read another key" {
			asked = "0"
		}
		value, err := cacheGet.Do(env, key, func() (cacheValue, error) {
			return cache.WithTags(cacheTags[asked]...).Get(ctx, asked, func(context.Context) (cacheValue, error) {
				defer time.Sleep(slowness)
				return cacheValue{Key: asked, Loaded: time.Now()}, nil
			})
		})
		switch {
		case err != nil && ctx.Err() == nil && !errors.Is(err, redrally.ErrOverloaded):
			return fmt.Errorf("a Get failed although its source is well: %w", err)
		case err == nil && value.Loaded.Before(start):
			env.Progressed()
		}
	}
	return nil
}

func cacheCheck(_ context.Context, _ *workload.Env, h *workload.History) error {
	var found workload.Findings
	invalidations, failovers, judged := groupCalls(cacheInvalidate.Calls(h), itself), failoversOf(h), 0
	byTag := groupCalls(cacheInvalidateTag.Calls(h), itself)
	for key, tags := range cacheTags {
		for _, tag := range tags {
			invalidations[key] = append(invalidations[key], byTag[tag]...)
		}
	}
	for _, get := range cacheGet.Calls(h) {
		if get.Err != nil {
			continue
		}
		if get.Out.Key != get.In {
			found.Addf("key %s gave the value of key %s", get.In, get.Out.Key)
		}
		for _, invalidation := range invalidations[get.In] {
			heard := invalidation.End
			if hasLocalTier(get.Process) && get.Process != invalidation.Process {
				heard = heard.Add(localLag)
			}
			if invalidation.Err != nil || !heard.Before(get.Start) ||
				failovers.MayForgetAcknowledged(invalidation.Span, get.End) {
				continue
			}
			if judged++; get.Out.Loaded.Before(invalidation.Start) {
				found.Addf("key %s: a Get at %v gave a value of %v, loaded before an invalidation that returned at %v",
					get.In, get.Start.Sub(h.Start), get.Out.Loaded.Sub(h.Start), invalidation.End.Sub(h.Start))
				break
			}
		}
	}
	if judged == 0 {
		found.Addf("no Get followed an invalidation")
	}
	return found.Err()
}
