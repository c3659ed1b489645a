package rig

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// maxSlotsFromShard keeps a move short: every node rewrites its configuration for each slot.
const maxSlotsFromShard = 8

// moveSlots moves slots that the workloads use from the other shards to one, all at once
// and lingering in each state on the way.
func (s *servers) moveSlots(ctx context.Context, to *redisproc.Shard, step Step) error {
	random := step.random()
	var group errgroup.Group
	for _, from := range s.shards {
		if from == to {
			continue
		}
		slots, err := busySlots(ctx, from.Primary, random)
		if err != nil {
			return err
		}
		random.Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
		for _, slot := range slots[:min(len(slots), maxSlotsFromShard)] {
			group.Go(func() error { return s.moveSlot(ctx, slot, from.Primary, to.Primary, step) })
		}
	}
	return group.Wait()
}

func (s *servers) moveSlot(ctx context.Context, slot int, from, to *redisproc.Server, step Step) error {
	const migrating = 2 // the number of steps after which keys can move
	var steps int
	var halfErr error
	err := s.cluster.MoveSlot(ctx, slot, from, to, func() {
		workload.Sleep(ctx, step.For/4)
		if steps++; steps == migrating {
			halfErr = moveHalf(ctx, slot, from, to)
			workload.Sleep(ctx, step.For/4)
		}
	})
	return cmp.Or(err, halfErr)
}

// moveHalf parts keys that belong together.
func moveHalf(ctx context.Context, slot int, from, to *redisproc.Server) error {
	keys, err := from.Admin.ClusterGetKeysInSlot(ctx, slot, 100).Result()
	if len(keys) < 2 {
		return err
	}
	return from.Migrate(ctx, to, keys[:len(keys)/2])
}

// busySlots picks, for each workload that has keys on the node, the slot with most of
// them and another by chance.
func busySlots(ctx context.Context, node *redisproc.Server, random *rand.Rand) ([]int, error) {
	keys, err := node.Admin.Keys(ctx, "*").Result()
	if err != nil {
		return nil, err
	}
	pipe := node.Admin.Pipeline()
	slotOf := make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		slotOf[i] = pipe.ClusterKeySlot(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	counts := map[string]map[int]int{}
	for i, key := range keys {
		name, _, _ := strings.Cut(key, ":")
		if counts[name] == nil {
			counts[name] = map[int]int{}
		}
		counts[name][int(slotOf[i].Val())]++
	}
	delete(counts, strings.TrimSuffix(rigPrefix, ":"))
	var picked []int
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		slots := slices.Sorted(maps.Keys(counts[name]))
		fullest := slices.MaxFunc(slots, func(a, b int) int { return counts[name][a] - counts[name][b] })
		picked = append(picked, fullest, slots[random.IntN(len(slots))])
	}
	slices.Sort(picked)
	return slices.Compact(picked), nil
}
