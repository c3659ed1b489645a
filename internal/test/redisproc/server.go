// Package redisproc runs real Redis servers on loopback for tests and benchmarks.
package redisproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/test/proc"
)

// portAttempts covers losing the race for a free port to another test binary.
const portAttempts = 5

// Binary finds the server named by REDRALLY_REDIS_SERVER, or else redis-server.
func Binary() (string, error) {
	return exec.LookPath(cmp.Or(os.Getenv("REDRALLY_REDIS_SERVER"), "redis-server"))
}

// Require skips or fails the test if there is no server to run.
func Require(tb testing.TB) {
	tb.Helper()
	if _, err := Binary(); err != nil {
		proc.Missing(tb, err)
	}
}

// Server is one process with a folder of its own and, by default, no persistence.
type Server struct {
	Addr  string
	Admin *redis.Client // a direct connection

	dir     string
	busPort string
	args    []string
	process *proc.Process
}

// New starts a server that lasts as long as the test.
func New(tb testing.TB, args ...string) *Server {
	tb.Helper()
	return newServer(tb, "", args)
}

func newServer(tb testing.TB, config string, args []string) *Server {
	tb.Helper()
	Require(tb)
	s, err := start(config, args)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Start starts a server with extra command-line arguments.
func Start(args ...string) (*Server, error) { return start("", args) }

func start(config string, args []string) (s *Server, err error) {
	for range portAttempts {
		if s, err = prepare(config, args); err != nil {
			return nil, err
		}
		if err = s.Restart(); err == nil {
			return s, nil
		}
		if s.Close(); !errors.Is(err, proc.ErrExited) {
			break
		}
	}
	return nil, err
}

func prepare(config string, args []string) (*Server, error) {
	port, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	busPort, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "redrally-redis-")
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: "127.0.0.1:" + port, dir: dir, busPort: busPort}
	admin := &redis.Options{Addr: s.Addr, ReadTimeout: proc.Patience, DialerRetries: 1}
	if i := slices.Index(args, Secured); i >= 0 {
		args = slices.Concat(args[:i], args[i+1:])
		admin.TLSConfig, admin.Username, admin.Password = TLSConfig(), AdminUser, Password
		lines, err := secure(dir, port)
		if err != nil {
			return nil, err
		}
		config += lines
	}
	s.Admin = redis.NewClient(admin)
	s.args = append([]string{dir + "/redis.conf"}, args...)
	config = fmt.Sprintf("bind 127.0.0.1\nport %s\ncluster-port %s\ndir %q\nsave \"\"\nrepl-diskless-sync-delay 0\n%s",
		port, busPort, dir, config)
	return s, os.WriteFile(s.args[0], []byte(config), 0o600)
}

// Restart kills the server if it is running, and starts it again at the same
// address. It comes back empty unless it was started with persistence.
func (s *Server) Restart() error {
	s.Kill()
	binary, err := Binary()
	if err != nil {
		return err
	}
	if s.process, err = proc.Start(exec.CommandContext(context.Background(), binary, s.args...)); err != nil {
		return err
	}
	// The log, not a connection, tells that this process and no other has the port.
	return s.process.Await(func() error {
		if log := s.process.Output(); !strings.Contains(log, "eady to accept connections") &&
			!strings.Contains(log, "+monitor") {
			return errors.New("it does not accept connections yet")
		}
		return nil
	})
}

// Kill ends the process as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Close kills the server and removes its files.
func (s *Server) Close() {
	_ = s.Admin.Close()
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// awaitText polls a command until its reply contains want.
func (s *Server) awaitText(want string, command func(context.Context) *redis.StringCmd) error {
	return s.process.Await(func() error {
		text, err := command(context.Background()).Result()
		if err == nil && !strings.Contains(text, want) {
			err = fmt.Errorf("%q is not in: %s", want, text)
		}
		return err
	})
}
