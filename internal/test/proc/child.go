package proc

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

const (
	roleVariable = "REDRALLY_TEST_CHILD"
	// childLifetime stops a child that its parent failed to.
	childLifetime = 5 * time.Minute
)

// Roles are the programs that a test binary can be started as, by name.
type Roles map[string]func(ctx context.Context, args []string) error

// RunChild plays a role and exits if this process was started by [StartChild], and
// otherwise returns. Call it first in TestMain.
func RunChild(roles Roles) {
	role := os.Getenv(roleVariable)
	if role == "" {
		return
	}
	time.AfterFunc(childLifetime, func() { os.Exit(2) })
	if err := roles[role](context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Child is a copy of the test binary that plays a role.
type Child struct {
	*Process
	// Lines yields its standard output, and is closed when that ends. The child
	// blocks if nobody reads.
	Lines <-chan string
}

// StartChild starts a child that is killed at the end of the test.
func StartChild(tb testing.TB, role string, args ...string) *Child {
	tb.Helper()
	self, err := os.Executable()
	if err != nil {
		tb.Fatal(err)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		tb.Fatal(err)
	}
	cmd := exec.CommandContext(tb.Context(), self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stdout = writer
	process, err := Start(cmd)
	_ = writer.Close() // the child has its own copy
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(process.Kill)

	lines := make(chan string, 1024)
	go func(ctx context.Context) {
		defer close(lines)
		defer reader.Close()
		for scanner := bufio.NewScanner(reader); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}(tb.Context())
	return &Child{Process: process, Lines: lines}
}

// Line returns the child's next line, and fails the test if none comes.
func (c *Child) Line(tb testing.TB) string {
	tb.Helper()
	select {
	case line, ok := <-c.Lines:
		if ok {
			return line
		}
		<-c.Exited()
	case <-time.After(Patience):
	}
	tb.Fatalf("the child printed no further line; its errors:\n%s", c.Output())
	return ""
}
