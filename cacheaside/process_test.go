package cacheaside_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

const callersPerProcess = 100

func connectChild(address string, cfg config) (*cache, error) {
	client, err := redistest.Connect(address)
	if err != nil {
		return nil, err
	}
	return cacheaside.New[int](client, patient(cfg))
}

func poll(condition func() bool) {
	for !condition() {
		time.Sleep(10 * time.Millisecond)
	}
}

// stampedeRole says when all its callers have missed. Its loader waits for a file.
func stampedeRole(ctx context.Context, args []string) error {
	c, err := connectChild(args[0], config{})
	if err != nil {
		return err
	}
	load := func(ctx context.Context) (int, error) {
		poll(func() bool { _, err := os.Stat(args[1]); return err == nil })
		return 7, ctx.Err()
	}
	var callers sync.WaitGroup
	results := make([]result, callersPerProcess)
	for i := range results {
		callers.Go(func() { results[i].value, results[i].err = c.Get(ctx, "amy", load) })
	}
	poll(func() bool { return c.Waiting("amy") == callersPerProcess })
	fmt.Println("missed")
	callers.Wait()
	for _, got := range results {
		if got != (result{value: 7}) {
			return fmt.Errorf("a caller got %v", got)
		}
	}
	fmt.Println(c.Stats().Loads)
	return nil
}

func TestEightProcessesOfAHundredCallersLoadOnce(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		signal := filepath.Join(t.TempDir(), "go")
		children := make([]*proc.Child, 8)
		for i := range children {
			children[i] = proc.StartChild(t, "stampede", env.Address(), signal)
		}
		for _, child := range children {
			require.Equal(t, "missed", child.Line(t))
		}
		require.NoError(t, os.WriteFile(signal, nil, 0o600))
		loads := map[string]int{}
		for _, child := range children {
			loads[child.Line(t)]++
		}
		assert.Equal(t, map[string]int{"0": 7, "1": 1}, loads, "processes by their number of loads")
	})
}

func hangRole(ctx context.Context, args []string) error {
	c, err := connectChild(args[0], config{Lease: 300 * time.Millisecond})
	if err != nil {
		return err
	}
	_, err = c.Get(ctx, "amy", func(ctx context.Context) (int, error) {
		fmt.Println("loading")
		<-ctx.Done()
		return 0, ctx.Err()
	})
	return err
}

func TestAProcessThatDiesInMidLoadIsReplaced(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		child := proc.StartChild(t, "hang", env.Address())
		require.Equal(t, "loading", child.Line(t))
		c := open(t, env.Client(t), config{})
		waiter := start(t.Context(), c, "amy", returns(2))
		child.Kill()
		expect(t, 2, waiter)
		assert.Equal(t, 2, get(t, c, "amy", 3))
	})
}
