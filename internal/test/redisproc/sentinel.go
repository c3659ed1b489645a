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

// Sentinel is a primary, its replica and one Sentinel that watches them.
type Sentinel struct {
	Shard
	Watcher *Server
}

// NewSentinel returns once the Sentinel has reached the replica. All three last as long
// as the test. args go to the primary and the replica.
func NewSentinel(tb testing.TB, args ...string) *Sentinel {
	tb.Helper()
	s := &Sentinel{Shard: Shard{Primary: New(tb, args...), Replica: New(tb, args...)}}
	require.NoError(tb, s.Link(tb.Context()))
	host, port, _ := net.SplitHostPort(s.Primary.Addr)
	var err error
	s.Watcher, err = start(fmt.Sprintf("sentinel monitor %s %s %s 1\n", SentinelName, host, port), []string{"--sentinel"})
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

// Promote has the Sentinel replace the primary, which must have been killed, without
// waiting to find it dead. It then starts the old primary again as the replica.
func (s *Sentinel) Promote(ctx context.Context) error {
	s.Primary, s.Replica = s.Replica, s.Primary
	switched := strings.ReplaceAll(fmt.Sprint("+switch-master ", SentinelName, " ", s.Replica.Addr, " ", s.Primary.Addr), ":", " ")
	err := s.Watcher.process.Await(func() error {
		if strings.Contains(s.Watcher.Log(), switched) {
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
