package redisproc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Shard is a primary and its replica.
type Shard struct {
	Primary, Replica *Server
}

// Link makes the replica follow the primary, outside a Cluster, and then is Sync.
func (s *Shard) Link(ctx context.Context) error {
	host, port, _ := net.SplitHostPort(s.Primary.Addr)
	if err := s.Replica.Admin.Do(ctx, "REPLICAOF", host, port).Err(); err != nil {
		return err
	}
	return s.Sync(ctx)
}

// Sync returns once the replica has all that was written before the call, and the
// primary counts it.
func (s *Shard) Sync(ctx context.Context) error {
	var goal int64 = -1
	return s.Replica.process.Await(func() error {
		primary := s.Primary.Admin.InfoMap(ctx, "replication")
		replica := s.Replica.Admin.InfoMap(ctx, "replication")
		if err := errors.Join(primary.Err(), replica.Err()); err != nil {
			return err
		}
		ours, theirs := primary.Val()["Replication"], replica.Val()["Replication"]
		if theirs["master_link_status"] != "up" || theirs["master_replid"] != ours["master_replid"] ||
			!strings.Contains(ours["slave0"], "state=online") {
			return fmt.Errorf("the replica does not follow: %v", theirs)
		}
		if goal < 0 {
			goal, _ = strconv.ParseInt(ours["master_repl_offset"], 10, 64)
		}
		if offset, _ := strconv.ParseInt(theirs["slave_repl_offset"], 10, 64); offset < goal {
			return fmt.Errorf("the replica is at %d of %d", offset, goal)
		}
		return nil
	})
}

// Detach lets the replica have all that was written so far, and nothing until Attach.
func (s *Shard) Detach(ctx context.Context) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	// The primary knows no such user, so every attempt to reconnect fails.
	if err := s.Replica.Admin.Do(ctx, "CONFIG", "SET", "masteruser", "nobody", "masterauth", "x").Err(); err != nil {
		return err
	}
	return s.Replica.Admin.ClientKillByFilter(ctx, "TYPE", "master").Err()
}

// Attach lets a detached replica connect again, which it does within a second.
func (s *Shard) Attach(ctx context.Context) error {
	return s.Replica.Admin.Do(ctx, "CONFIG", "SET", "masteruser", "", "masterauth", "").Err()
}

// Swap promotes the replica and has the primary follow it, outside a Cluster. The two change
// places in s, and both keep their clients' connections.
func (s *Shard) Swap(ctx context.Context) error {
	if err := s.Replica.Admin.Do(ctx, "REPLICAOF", "NO", "ONE").Err(); err != nil {
		return err
	}
	if err := s.Attach(ctx); err != nil {
		return err
	}
	s.Primary, s.Replica = s.Replica, s.Primary
	return s.Link(ctx)
}

// Log returns what the server has logged since its last start.
func (s *Server) Log() string { return s.process.Output() }

// Wipe kills the server and removes its data, but not its place in a Cluster.
func (s *Server) Wipe() error {
	s.Kill()
	return errors.Join(os.RemoveAll(filepath.Join(s.dir, "appendonlydir")), os.RemoveAll(filepath.Join(s.dir, "dump.rdb")))
}
