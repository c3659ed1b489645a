package main

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/kit/serverurl/redisurl"
)

// locate reads a URL, and asks the server whether it is part of a Cluster.
func locate(ctx context.Context, address string) (*redis.UniversalOptions, error) {
	location, err := redisurl.Parse("-redis", address)
	if err != nil {
		return nil, err
	}
	where := &location.UniversalOptions
	if where.MasterName != "" && where.Password == "" {
		// A URL with only one login means the primary's.
		where.Username, where.Password = where.SentinelUsername, where.SentinelPassword
		where.SentinelUsername, where.SentinelPassword = "", ""
	}
	probe := redis.NewUniversalClient(where)
	defer probe.Close()
	if location.Single == nil {
		return where, location.Explain(probe.Ping(ctx).Err())
	}
	info := probe.InfoMap(ctx)
	if info.Item("Server", "redis_mode") == "sentinel" || info.Item("Server", "server_mode") == "sentinel" { // Valkey's name
		return nil, errors.New("-redis leads to a Sentinel; add ?master_name=NAME")
	}
	where.IsClusterMode = info.Item("Cluster", "cluster_enabled") == "1"
	return where, location.Explain(info.Err())
}
