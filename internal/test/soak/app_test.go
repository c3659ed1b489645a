//go:build soak

package soak_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

const (
	// pace is the time from one step of a workload to its next.
	pace = 100 * time.Millisecond
	// retention is how long the patterns are told to keep things. It rides out a busy machine.
	retention = 10 * time.Second
)

// An app is one application: two Clients, as if of two servers, on one driver.
type app struct {
	env          *redistest.Env
	network      *network
	client, peer *redrally.Client
}

// A turn numbers a step.
type turn int64

// id is a name that no other turn has. All are of one length, so that they cost the same.
func (n turn) id() string { return fmt.Sprintf("%012d", n) }

// every is true on one turn in k.
func (n turn) every(k turn) bool { return n%k == 0 }

// A step is one unit of a workload's work. It fails unless the work was really done.
type step func(ctx context.Context, n turn) error

// A workload sets a pattern up.
type workload func(t *testing.T, a app) step

// background runs a loop until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	t.Helper()
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context())) })
	t.Cleanup(running.Wait)
}

// progress counts a workload's steps.
type progress struct {
	taken, failed atomic.Int64
	failure       atomic.Pointer[error]
}

func (p *progress) lastFailure() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// drive takes a step for each beat until the test ends. It makes up for missed beats, since
// what the patterns hold depends on how much they did lately. Only faults excuse a failed step.
func drive(t *testing.T, name string, take step, faults bool) *progress {
	t.Helper()
	var steps progress
	patience := proc.Patience
	if faults {
		patience = 2 * faultyTimeout // a step may wait for a message that a fault took
	}
	background(t, func(ctx context.Context) error {
		for beat := time.Now(); ; beat = beat.Add(pace) {
			time.Sleep(time.Until(beat))
			stepCtx, cancel := context.WithTimeout(ctx, patience)
			err := take(stepCtx, turn(steps.taken.Load()))
			cancel()
			switch {
			case ctx.Err() != nil:
				return nil //nolint:nilerr // the end of the test cuts the last step short
			case err != nil && !faults:
				return fmt.Errorf("%s, step %d: %w", name, steps.taken.Load(), err)
			case err != nil:
				steps.failed.Add(1)
				steps.failure.Store(&err)
				time.Sleep(pace) // or a moment's refusal would fail every step that is overdue
			}
			steps.taken.Add(1)
		}
	})
	return &steps
}

// arrivals carries IDs from a background handler to the step that waits for them.
type arrivals chan string

func (a arrivals) report(ctx context.Context, id string) error {
	select {
	case a <- id:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// await passes over repeats of earlier IDs.
func (a arrivals) await(ctx context.Context, id string) error {
	for {
		select {
		case arrived := <-a:
			if arrived == id {
				return nil
			}
		case <-ctx.Done():
			return fmt.Errorf("%s did not arrive: %w", id, ctx.Err())
		}
	}
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, not %v", what, got, want)
	}
	return nil
}

// errorOf drops a result that a step has no use for.
func errorOf[T any](_ T, err error) error { return err }
