package redisproc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// SentinelName is the name under which the primary is monitored.
const SentinelName = "main"

// sentinelUser is whom the Sentinel logs in as, so that it alone can be shut out.
const (
	sentinelUser  = "sentinel"
	sentinelLogin = "user " + sentinelUser + " on nopass ~* &* +@all\n"
)

// Sentinel is a primary, its replica and one Sentinel that watches them.
type Sentinel struct {
	Shard
	Watcher *Server
}

// NewSentinel returns once the Sentinel has reached the replica. All three last as long
// as the test. args go to the primary and the replica.
func NewSentinel(tb testing.TB, args ...string) *Sentinel {
	tb.Helper()
	s := &Sentinel{Shard: Shard{Primary: newServer(tb, sentinelLogin, args), Replica: newServer(tb, sentinelLogin, args)}}
	require.NoError(tb, s.Link(tb.Context()))
	host, port, _ := net.SplitHostPort(s.Primary.Addr)
	var err error
	config := fmt.Sprintf("sentinel monitor %[1]s %[2]s %[3]s 1\nsentinel auth-user %[1]s %[4]s\nsentinel auth-pass %[1]s any\n",
		SentinelName, host, port, sentinelUser)
	s.Watcher, err = start(config, []string{"--sentinel"})
	require.NoError(tb, err)
	tb.Cleanup(s.Watcher.Close)
	// A Sentinel that a busy machine stalls would otherwise stop acting for half a minute.
	require.NoError(tb, s.Watcher.Admin.Do(tb.Context(), "SENTINEL", "DEBUG", "tilt-trigger", 60_000).Err())
	require.NoError(tb, s.Watcher.process.Await(func() error {
		replicas := redis.NewMapStringStringSliceCmd(tb.Context(), "SENTINEL", "REPLICAS", SentinelName)
		err := s.Watcher.Admin.Process(tb.Context(), replicas)
		// A replica is at first flagged as disconnected too, and clients then pass it over.
		if known := replicas.Val(); err == nil && (len(known) == 0 || known[0]["flags"] != "slave") {
			err = errors.New("no replica is connected yet")
		}
		return err
	}))
	return s
}

func (s *Sentinel) switched(from, to *Server) bool {
	event := fmt.Sprint("+switch-master ", SentinelName, " ", from.Addr, " ", to.Addr)
	return strings.Contains(s.Watcher.Log(), strings.ReplaceAll(event, ":", " "))
}

// Partition shuts the Sentinel out of the primary, whose replica must be detached, and waits
// until it has noticed and promoted that replica. It calls split while both are primaries,
// and then makes the old one the replica.
func (s *Sentinel) Partition(ctx context.Context, split func()) error {
	downAfter := func(ms int) error {
		return s.Watcher.Admin.Do(ctx, "SENTINEL", "SET", SentinelName, "down-after-milliseconds", ms, "failover-timeout", 5000).Err()
	}
	allow := func(rule string) error { return s.Primary.Admin.Do(ctx, "ACL", "SETUSER", sentinelUser, rule).Err() }
	if err := errors.Join(downAfter(1000), allow("-@all")); err != nil {
		return err
	}
	err := s.Watcher.process.Await(func() error {
		if !s.switched(s.Primary, s.Replica) {
			return errors.New("the primary has not been switched")
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = downAfter(30_000)
	split()
	return errors.Join(err, allow("+@all"), s.Swap(ctx))
}

// Promote has the Sentinel replace the primary, which must have been killed, without
// waiting to find it dead. It then starts the old primary again as the replica.
func (s *Sentinel) Promote(ctx context.Context) error {
	s.Primary, s.Replica = s.Replica, s.Primary
	err := s.Watcher.process.Await(func() error {
		if s.switched(s.Replica, s.Primary) {
			return nil
		}
		// It gives up if it has not heard from the replica lately, and refuses while it is at work.
		refusal := s.Watcher.Admin.Do(ctx, "SENTINEL", "FAILOVER", SentinelName).Err()
		return errors.Join(errors.New("the primary has not been switched"), refusal)
	})
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(s.Primary.Addr)
	config, err := os.OpenFile(s.Replica.args[0], os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(config, "\nreplicaof %s %s\n", host, port)
	return errors.Join(err, config.Close(), s.Replica.Restart())
}
