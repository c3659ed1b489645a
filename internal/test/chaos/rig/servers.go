package rig

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// Without fsync the append-only file is still written before each reply, so it loses
// nothing when only the process dies.
var serverArgs = []string{"--appendonly", "yes", "--appendfsync", "no"}

// servers is what the clients of a run depend on.
type servers struct {
	route    route
	shards   []*redisproc.Shard
	address  *faultproxy.Proxy            // leads to a standalone primary, or is nil
	sentinel *redisproc.Sentinel          // or nil
	cluster  *redisproc.ReplicatedCluster // or nil
	postgres *pgtest.Server
}

func startServers(tb testing.TB, topology Topology, postgres *pgtest.Server) *servers {
	tb.Helper()
	s := &servers{route: route{Topology: topology}, postgres: postgres}
	switch topology {
	case Standalone:
		shard := &redisproc.Shard{Primary: redisproc.New(tb, serverArgs...), Replica: redisproc.New(tb, serverArgs...)}
		require.NoError(tb, shard.Link(tb.Context()))
		s.address = faultproxy.NewLine()
		tb.Cleanup(s.address.Close)
		front, err := s.address.Front(tb.Context(), shard.Primary.Addr)
		require.NoError(tb, err)
		s.shards, s.route.Addrs = []*redisproc.Shard{shard}, []string{front}
	case Sentinel:
		s.sentinel = redisproc.NewSentinel(tb, serverArgs...)
		s.shards, s.route.Addrs = []*redisproc.Shard{&s.sentinel.Shard}, []string{s.sentinel.Watcher.Addr}
	case Cluster:
		s.cluster = redisproc.NewReplicatedCluster(tb, serverArgs...)
		s.shards, s.route.Addrs = s.cluster.Shards, s.cluster.Addrs()
	}
	return s
}

// addrs returns the addresses by which clients reach the servers that hold data.
func (s *servers) addrs() (addrs []string) {
	if s.address != nil {
		return s.route.Addrs
	}
	for _, shard := range s.shards {
		addrs = append(addrs, shard.Primary.Addr, shard.Replica.Addr)
	}
	return addrs
}

// settle returns once all servers are in service and the replicas have caught up.
func (s *servers) settle(ctx context.Context) error {
	if s.cluster != nil {
		return s.cluster.Settle(ctx)
	}
	return s.shards[0].Sync(ctx)
}

// report returns what each server says of itself, to tell one that is stuck from one that is busy.
func (s *servers) report(ctx context.Context) string {
	var text strings.Builder
	for _, shard := range s.shards {
		for _, server := range []*redisproc.Server{shard.Primary, shard.Replica} {
			info, err := server.Admin.WithTimeout(5*time.Second).Info(ctx, "everything").Result()
			fmt.Fprintf(&text, "== %s: %v\n%s\n%s\n", server.Addr, err, info, server.Log())
		}
	}
	return text.String()
}

func (s *servers) onPrimaries(do func(*redis.Client) error) (err error) {
	for _, shard := range s.shards {
		err = errors.Join(err, do(shard.Primary.Admin))
	}
	return err
}

// refusals counts the errors with these codes that the servers have given.
func refusals(ctx context.Context, servers []*redisproc.Server, codes ...string) (total int, err error) {
	for _, server := range servers {
		info := server.Admin.InfoMap(ctx, "errorstats")
		for _, code := range codes {
			n, _ := strconv.Atoi(strings.TrimPrefix(info.Item("Errorstats", "errorstat_"+code), "count=")) // absent is none
			total += n
		}
		err = errors.Join(err, info.Err())
	}
	return total, err
}

// provoke calls cause, and waits until a client has been given one of the errors for it by
// a server that was a primary before.
func (s *servers) provoke(ctx context.Context, cause func() error, codes ...string) (effect string, err error) {
	var primaries []*redisproc.Server
	for _, shard := range s.shards {
		primaries = append(primaries, shard.Primary)
	}
	before, err := refusals(ctx, primaries, codes...)
	if err == nil {
		err = cause()
	}
	if err != nil {
		return "", err
	}
	err = await(ctx, func() error {
		after, err := refusals(ctx, primaries, codes...)
		if effect = fmt.Sprintf("%d replies of %v", after-before, codes); err == nil && after == before {
			err = errors.New(effect)
		}
		return err
	})
	return effect, err
}

// rigPrefix opens the rig's own keys.
const rigPrefix = "rig:"

// plant writes a new key on a primary, whose fate shows what a fault did to its data.
func plant(ctx context.Context, primary *redis.Client) (key string, err error) {
	for range 1000 { // in a Cluster, until one lies in a slot of this node
		key = rigPrefix + "{" + keys.NewToken() + "}"
		if err = primary.Set(ctx, key, "", 0).Err(); !redis.HasErrorPrefix(err, "MOVED") {
			break
		}
	}
	return key, err
}

// expect checks that a planted key has survived, or that it has not.
func expect(ctx context.Context, primary *redis.Client, key string, survives bool) error {
	n, err := primary.Exists(ctx, key).Result()
	if err == nil && (n == 1) != survives {
		err = fmt.Errorf("a key that was written for the purpose exists: %t, but should: %t", n == 1, survives)
	}
	return err
}
