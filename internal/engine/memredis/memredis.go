// Package memredis is miniredis with a clock that runs and can be moved, reached
// without a socket.
package memredis

import (
	"bytes"
	"net"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// Server is safe for concurrent use.
type Server struct {
	redis  *miniredis.Miniredis
	adjust sync.Once

	mu     sync.Mutex
	offset time.Duration // how far Advance has moved the clock
	agedTo time.Time     // the moment up to which TTLs have been run down
	closed bool
}

// New returns a running server.
func New() *Server {
	return &Server{redis: miniredis.NewMiniRedis(), agedTo: time.Now()}
}

// Advance moves the clock forward, expiring what falls due.
func (s *Server) Advance(d time.Duration) {
	s.mu.Lock()
	s.offset += max(d, 0)
	s.mu.Unlock()
	s.tick()
}

// Now returns the server's time.
func (s *Server) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Add(s.offset)
}

// tick runs before each request. miniredis's own running clock would walk all
// keys at every access, and let a key expire in the middle of a script.
func (s *Server) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().Add(s.offset)
	s.redis.SetTime(now)
	if elapsed := now.Sub(s.agedTo); elapsed >= time.Millisecond {
		s.redis.FastForward(elapsed)
		s.agedTo = now
		s.forgetVersions()
	}
}

// forgetVersions empties the map in which miniredis counts the writes to every key
// that has ever existed, and which would grow for as long as the server runs. It serves
// only WATCH, which no pattern uses, and there is no exported way to reach it.
func (s *Server) forgetVersions() {
	versions := reflect.ValueOf(s.redis.DB(0)).Elem().FieldByName("keyVersion")
	if versions.Kind() == reflect.Map {
		s.redis.Lock()
		defer s.redis.Unlock()
		reflect.NewAt(versions.Type(), versions.Addr().UnsafePointer()).Elem().Clear()
	}
}

// FlushAll removes every key.
func (s *Server) FlushAll() { s.redis.FlushAll() }

// Close ends every connection and refuses new ones.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.redis.Close()
}

// Dial opens a connection.
func (s *Server) Dial() (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, &net.OpError{Op: "dial", Net: "memory", Err: net.ErrClosed}
	}
	pipe, err := s.redis.Dial()
	if err != nil {
		return nil, err
	}
	s.adjust.Do(func() { // the first Dial makes the server
		s.redis.Server().SetPreHook(confirmWait)
		markReadOnly(s.redis.Server(), "TIME")
	})
	return &conn{Conn: pipe, server: s}, nil
}

// markReadOnly lets read-only scripts call a command that miniredis takes for a write.
// There is no exported way to change a command once it is registered.
func markReadOnly(srv *server.Server, command string) {
	commands := reflect.ValueOf(srv).Elem().FieldByName("cmds")
	if commands.Kind() != reflect.Map {
		return
	}
	if entry := commands.MapIndex(reflect.ValueOf(command)); entry.Kind() == reflect.Pointer {
		allow := reflect.ValueOf(server.ReadOnlyOption())
		allow.Call([]reflect.Value{reflect.NewAt(entry.Type().Elem(), entry.UnsafePointer())})
	}
}

// confirmWait answers WAIT as if there were replicas enough, so that a production
// Config.WaitReplicas works in tests.
func confirmWait(peer *server.Peer, command string, args ...string) (answered bool) {
	if command != "WAIT" || len(args) != 2 {
		return false
	}
	replicas, err := strconv.Atoi(args[0])
	if err == nil {
		peer.WriteInt(replicas)
	}
	return err == nil
}

// conn buffers writes. On the bare pipe a long pipeline would deadlock: the
// client is still writing while the server waits for it to read.
type conn struct {
	net.Conn
	server *Server

	mu      sync.Mutex
	queue   [][]byte
	pumping bool
}

func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, bytes.Clone(p))
	if !c.pumping {
		c.pumping = true
		go c.pump()
	}
	return len(p), nil
}

func (c *conn) pump() {
	for chunk := c.next(); chunk != nil; chunk = c.next() {
		c.server.tick()
		if _, err := c.Conn.Write(chunk); err != nil {
			_ = c.Close() // the reader reports it
		}
	}
}

func (c *conn) next() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		c.pumping = false
		return nil
	}
	chunk := c.queue[0]
	c.queue = c.queue[1:]
	return chunk
}
