// Package inmemory is an in-process stand-in for Redis, for demos and for testing
// code that uses redrally. It opens no socket and needs nothing installed.
//
// Every pattern runs on it, with its real scripts. A test can move its clock, take
// it away, drop a reply or wipe it. It is built on miniredis and suits thousands
// of keys, not millions; never judge speed by it.
package inmemory

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/memredis"
	"github.com/redrally/redrally/internal/engine/wire/goredis"
	"github.com/redrally/redrally/internal/kit/connect"
	"github.com/redrally/redrally/internal/kit/errs"
)

// poolSize leaves room for the blocking reads of many workers.
const poolSize = 1024

// Server is one stand-in for Redis. It is safe for concurrent use.
type Server struct {
	redis  *memredis.Server
	rdb    *redis.Client
	driver *faultyDriver

	mu      sync.Mutex
	clients map[*redrally.Client]*faultyDriver // each with faults of its own
	closed  bool
}

// Start returns an empty server whose clock runs with the wall clock.
func Start() (*Server, error) {
	server := memredis.New()
	rdb := redis.NewClient(&redis.Options{
		Addr:            "127.0.0.1:0", // never dialled; a name would be looked up in DNS
		Dialer:          func(context.Context, string, string) (net.Conn, error) { return server.Dial() },
		Protocol:        2,
		DisableIdentity: true,
		PoolSize:        poolSize,
		ReadTimeout:     -1,
		WriteTimeout:    -1,
	})
	driver, err := goredis.New(rdb)
	if err != nil {
		return nil, fmt.Errorf("inmemory: %w", err)
	}
	return &Server{redis: server, rdb: rdb, driver: newFaultyDriver(driver), clients: map[*redrally.Client]*faultyDriver{}}, nil
}

// Client returns a new Client of the server. Several Clients behave like several
// processes that share one Redis.
func (s *Server) Client(cfg redrally.Config) (*redrally.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errs.Invalidf("inmemory: the server is closed")
	}
	link := newFaultyDriver(s.driver)
	client, err := connect.NewClient(link, cfg)
	if err != nil {
		return nil, err
	}
	s.clients[client] = link
	return client, nil
}

// Advance moves the server's clock forward by d, so that keys expire, windows pass
// and leases run out. A negative d does nothing. Timers in the clients are not
// affected; to move those too, run the test under [testing/synctest] and sleep.
func (s *Server) Advance(d time.Duration) { s.redis.Advance(d) }

// Now returns the time on the server's clock.
func (s *Server) Now() time.Time { return s.redis.Now() }

// SetAvailable takes the server away, as if it refused connections, or brings it
// back. Its data stays and its clock runs on.
func (s *Server) SetAvailable(available bool) { s.driver.setAvailable(available) }

// Disconnect cuts one of the server's Clients off for good, as the death of its process
// would: what it holds is not given back, and passes to others only as its leases run
// out. The server forgets the Client, so close it yourself. Any other Client is ignored.
func (s *Server) Disconnect(c *redrally.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if link, ok := s.clients[c]; ok {
		link.setAvailable(false)
		delete(s.clients, c)
	}
}

// DropNextReply lets the next request run and then loses its reply, as a broken
// connection would. Each call drops one more. Background work, such as renewing a
// lock, makes requests too.
func (s *Server) DropNextReply() { s.driver.dropNextReply() }

// LoseData removes every key and breaks the subscriptions, as a restart without
// persistence would.
func (s *Server) LoseData() {
	s.redis.FlushAll()
	s.driver.breakSubscribers()
}

// Close closes the server's Clients and then the server. It may be called twice.
func (s *Server) Close() error {
	s.mu.Lock()
	clients, closed := s.clients, s.closed
	s.clients, s.closed = nil, true
	s.mu.Unlock()
	if closed {
		return nil
	}
	var failures []error
	for client := range clients {
		failures = append(failures, client.Close())
	}
	failures = append(failures, s.rdb.Close())
	s.redis.Close()
	return errors.Join(failures...)
}
