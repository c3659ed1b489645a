// Package proc starts the processes that tests need, and makes sure they end.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen. It is far
// beyond what a busy machine needs, so that it only ever ends a test that hangs.
const Patience = 60 * time.Second

// Process is a running program.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	output syncBuffer
}

// Start runs cmd, which is killed with the test binary where the system allows.
// Output that cmd does not redirect is kept for [Process.Output].
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	cmd.Stderr = &p.output
	cmd.WaitDelay = time.Second
	tieToParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // most are killed; Succeeded tells the rest
		close(p.exited)
	}()
	return p, nil
}

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the process at once and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Succeeded waits for the process and reports whether its exit code was zero.
func (p *Process) Succeeded() bool {
	<-p.exited
	return p.cmd.ProcessState.Success()
}

// Output returns what the process has printed so far.
func (p *Process) Output() string { return p.output.String() }

// ErrExited means that a server ended while it was being waited for, which is
// what happens when another process took its port first.
var ErrExited = errors.New("the process exited")

// Await polls ready until it returns nil.
func (p *Process) Await(ready func() error) error {
	deadline := time.Now().Add(Patience)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is not ready: %w\n%s", p.cmd.Path, err, p.Output())
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s: %w\n%s", p.cmd.Path, ErrExited, p.Output())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort() (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

// Missing skips a test for want of a server, or fails it if
// REDRALLY_REQUIRE_SERVERS is 1.
func Missing(tb testing.TB, why error) {
	tb.Helper()
	if os.Getenv("REDRALLY_REQUIRE_SERVERS") == "1" {
		tb.Fatalf("REDRALLY_REQUIRE_SERVERS is set, but: %v", why)
	}
	tb.Skip(why)
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
