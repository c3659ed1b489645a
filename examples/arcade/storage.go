package main

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/kit/serverurl/redisurl"
)

const (
	keyPrefix    = "arcade"
	redisTimeout = 2 * time.Second
)

// storage holds the scores, through client, and the list of boards. The two always
// live in the same place, so that neither outlasts the other.
type storage struct {
	client   *redrally.Client
	registry registry
	ping     func(context.Context) error
	close    func() error
}

// openStorage does no I/O, so the service can start before Redis does.
func openStorage(redisURL string) (storage, error) {
	cfg := redrally.Config{Prefix: keyPrefix, Timeout: redisTimeout}
	if redisURL == "" {
		return openMemory(cfg)
	}
	return openRedis(redisURL, cfg)
}

func openMemory(cfg redrally.Config) (storage, error) {
	server, err := inmemory.Start()
	if err != nil {
		return storage{}, err
	}
	client, err := server.Client(cfg)
	if err != nil {
		return storage{}, errors.Join(err, server.Close())
	}
	return storage{
		client:   client,
		registry: &memoryRegistry{records: map[string]record{}},
		ping:     func(context.Context) error { return nil },
		close:    server.Close,
	}, nil
}

func openRedis(redisURL string, cfg redrally.Config) (storage, error) {
	where, err := redisurl.Parse("REDIS_CONN_STRING", redisURL)
	if err != nil {
		return storage{}, err
	}
	rdb := newRedisClient(where)
	client, err := goredisdriver.New(rdb, cfg)
	if err != nil {
		return storage{}, errors.Join(err, rdb.Close())
	}
	return storage{
		client:   client,
		registry: redisRegistry{rdb},
		ping: func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, redisTimeout)
			defer cancel()
			return where.Explain(rdb.Ping(ctx).Err())
		},
		close: func() error { return errors.Join(client.Close(), rdb.Close()) },
	}, nil
}

// newRedisClient returns one that heeds deadlines, which the registry's own commands need.
func newRedisClient(where *redisurl.Location) redis.UniversalClient {
	if where.Single != nil {
		where.Single.ContextTimeoutEnabled = true
		return redis.NewClient(where.Single)
	}
	where.ContextTimeoutEnabled = true
	return redis.NewUniversalClient(&where.UniversalOptions)
}
