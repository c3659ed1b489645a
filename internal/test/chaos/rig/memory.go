package rig

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/test/chaos/workload"
)

func limitMemory(ctx context.Context, primary *redis.Client, policy string, bytes int) error {
	return primary.Do(ctx, "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", bytes).Err()
}

// fill has every primary refuse what needs memory.
func (s *servers) fill(ctx context.Context, step Step) (effect string, err error) {
	effect, err = s.provoke(ctx, func() error {
		defer workload.Sleep(ctx, step.For)
		return s.onPrimaries(func(primary *redis.Client) error { return limitMemory(ctx, primary, "noeviction", 1) })
	}, "OOM")
	return effect, errors.Join(err, s.onPrimaries(func(primary *redis.Client) error {
		return limitMemory(ctx, primary, "noeviction", 0)
	}))
}

// evict has every primary evict a share of its keys, and returns the workloads' among them.
func (s *servers) evict(ctx context.Context, step Step) (evicted []string, err error) {
	percent := 10 + step.random().IntN(40)
	err = await(ctx, func() error {
		err := s.onPrimaries(func(primary *redis.Client) error {
			keys, err := squeeze(ctx, primary, percent)
			evicted = append(evicted, keys...)
			return err
		})
		if err == nil && len(evicted) == 0 {
			err = errors.New("no workload's key was evicted")
		}
		return err
	})
	return evicted, err
}

// squeeze adds ballast that outweighs the workloads' keys, and then takes a part of that
// much memory away. With one sample, LRU picks almost at random, so keys in use go too.
func squeeze(ctx context.Context, primary *redis.Client, percent int) (evicted []string, err error) {
	const pieces, pieceSize = 500, 4000
	tag, err := plant(ctx, primary)
	if err != nil {
		return nil, err
	}
	listener := primary.Subscribe(ctx, "__keyevent@0__:evicted")
	defer listener.Close()
	if _, err := listener.Receive(ctx); err != nil {
		return nil, err
	}
	var ballast []string
	pipe := primary.Pipeline()
	pipe.Do(ctx, "CONFIG", "SET", "notify-keyspace-events", "Ee", "maxmemory-samples", 1, "maxmemory-eviction-tenacity", 100)
	for i := range pieces {
		ballast = append(ballast, tag+strconv.Itoa(i))
		pipe.SetRange(ctx, ballast[i], pieceSize, "x")
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	info := primary.InfoMap(ctx, "memory")
	used, err := strconv.Atoi(info.Item("Memory", "used_memory"))
	if err != nil {
		return nil, err
	}
	err = limitMemory(ctx, primary, "allkeys-lru", used-pieces*pieceSize*percent/100)
	workload.Sleep(ctx, workload.Timeout/2)
	err = errors.Join(err, limitMemory(ctx, primary, "noeviction", 0), primary.Del(ctx, ballast...).Err(), listener.Ping(ctx))
	for err == nil {
		received, err := listener.ReceiveTimeout(ctx, patience)
		message, ok := received.(*redis.Message)
		if !ok { // the answer to the ping follows the last message
			return evicted, err
		}
		if !strings.HasPrefix(message.Payload, rigPrefix) {
			evicted = append(evicted, message.Payload)
		}
	}
	return nil, err
}
