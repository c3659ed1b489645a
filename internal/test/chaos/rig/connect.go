package rig

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/rueidisdriver"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// route is how to reach a deployment. The clients are left at their defaults.
type route struct {
	Topology Topology
	Addrs    []string          // where a client starts: the server, the Sentinel or the nodes
	Via      map[string]string // a proxy for a server's address
}

func (r route) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", cmp.Or(r.Via[addr], addr))
}

func (r route) masterName() string {
	if r.Topology == Sentinel {
		return redisproc.SentinelName
	}
	return ""
}

func (r route) direct() route { return route{Topology: r.Topology, Addrs: r.Addrs} }

func (r route) goRedis() redis.UniversalClient {
	return redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: slices.Clone(r.Addrs), MasterName: r.masterName(), Dialer: r.dial,
	})
}

// connect returns a Client, and what closes the Redis client under it.
func (r route) connect(useRueidis bool, cfg redrally.Config) (*redrally.Client, func(), error) {
	if !useRueidis {
		rdb := r.goRedis()
		client, err := goredisdriver.New(rdb, cfg)
		return client, func() { _ = rdb.Close() }, err
	}
	rdb, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress:       slices.Clone(r.Addrs),
		ForceSingleClient: r.Topology == Standalone,
		Sentinel:          rueidis.SentinelOption{MasterSet: r.masterName()},
		DialCtxFn: func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return r.dial(ctx, "tcp", addr)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	client, err := rueidisdriver.New(rdb, cfg)
	return client, rdb.Close, err
}
