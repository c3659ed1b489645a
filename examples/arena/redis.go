package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/driver/rueidisdriver"
)

// deployment is a Redis that each of the game's servers connects to.
type deployment struct {
	connect func(redrally.Config) (connection, error)
	prefix  string
	close   func() error // also removes the keys
}

// connection is one server's client.
type connection struct {
	*redrally.Client
	hangUp func() // closes what the client borrows
}

func (c connection) close() error {
	defer c.hangUp()
	return c.Close()
}

func openRedis(ctx context.Context, opts options, prefix string) (deployment, error) {
	connect := connectGoRedis
	if opts.client == "rueidis" {
		connect = connectRueidis
	} else if opts.client != "goredis" {
		return deployment{}, fmt.Errorf("-client is %q; it must be goredis or rueidis", opts.client)
	}
	if opts.redis == "" {
		return startInMemory(prefix)
	}
	where, err := locate(ctx, opts.redis)
	if err == nil && opts.client == "rueidis" && strings.HasPrefix(where.Addrs[0], "/") {
		err = errors.New("a unix:// URL needs -client goredis")
	}
	return deployment{
		prefix:  prefix,
		connect: func(cfg redrally.Config) (connection, error) { return connect(where, cfg) },
		close:   func() error { return removeKeys(context.WithoutCancel(ctx), where, prefix) },
	}, err
}

func startInMemory(prefix string) (deployment, error) {
	server, err := inmemory.Start()
	if err != nil {
		return deployment{}, err
	}
	return deployment{prefix: prefix, close: server.Close, connect: func(cfg redrally.Config) (connection, error) {
		client, err := server.Client(cfg)
		return connection{Client: client, hangUp: func() { server.Disconnect(client) }}, err
	}}, nil
}

func connectGoRedis(where *redis.UniversalOptions, cfg redrally.Config) (connection, error) {
	rdb := redis.NewUniversalClient(where)
	client, err := goredisdriver.New(rdb, cfg)
	if err != nil {
		return connection{}, errors.Join(err, rdb.Close())
	}
	return connection{Client: client, hangUp: func() { _ = rdb.Close() }}, nil
}

func connectRueidis(where *redis.UniversalOptions, cfg redrally.Config) (connection, error) {
	rdb, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: where.Addrs, Username: where.Username, Password: where.Password, SelectDB: where.DB, TLSConfig: where.TLSConfig,
		Sentinel: rueidis.SentinelOption{
			MasterSet: where.MasterName, Username: where.SentinelUsername, Password: where.SentinelPassword, TLSConfig: where.TLSConfig,
		},
		DisableCache: true, // redrally does not use it, and hosted services may lack what it needs
	})
	if err != nil {
		return connection{}, err
	}
	client, err := rueidisdriver.New(rdb, cfg)
	if err != nil {
		rdb.Close()
	}
	return connection{Client: client, hangUp: rdb.Close}, err
}

func removeKeys(ctx context.Context, where *redis.UniversalOptions, prefix string) error {
	rdb := redis.NewUniversalClient(where)
	defer rdb.Close()
	sweep := func(ctx context.Context, node redis.Cmdable) error {
		keys := node.Scan(ctx, 0, prefix+":*", 1000).Iterator()
		_, err := node.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for key := range keys.Vals(ctx) {
				pipe.Unlink(ctx, key)
			}
			return keys.Err()
		})
		return err
	}
	if cluster, ok := rdb.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error { return sweep(ctx, node) })
	}
	return sweep(ctx, rdb)
}
