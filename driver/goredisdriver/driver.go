// Package goredisdriver runs redrally on github.com/redis/go-redis/v9.
package goredisdriver

import (
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/wire/goredis"
	"github.com/redrally/redrally/internal/kit/connect"
)

// New returns a Client that borrows rdb, which it never closes or reconfigures.
// It does no I/O. The client's retry and timeout settings can stay as they are.
//
// rdb must be a [*redis.Client], standalone or Sentinel, or a
// [*redis.ClusterClient]. Clients that could send a command anywhere but to the
// key's one primary are refused with [redrally.ErrInvalid]: a Ring, a
// MultiDBClient, and a ClusterClient that reads from replicas. A ReplicaOnly
// Sentinel client cannot be recognised without I/O, so its calls fail instead.
//
// Hooks see commands as pipelines, with the caller's context values only if the
// pipeline has one caller; use [redrally.Observer] to trace calls. On a Cluster, add
// hooks through OnNewNode. After a failover or a silent connection, the client's idle
// connections are closed, so that it dials anew.
func New(rdb redis.UniversalClient, cfg redrally.Config) (*redrally.Client, error) {
	driver, err := goredis.New(rdb)
	if err != nil {
		return nil, fmt.Errorf("goredisdriver: %w", err)
	}
	return connect.NewClient(driver, cfg)
}
