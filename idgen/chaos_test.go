//go:build unix

package idgen_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

var leastIDs = flag.Int64("ids", 2_000_000, "how many IDs the child processes must mint; the full size is 10000000")

// run is the consecutive IDs from first to last, and who minted them.
type run struct {
	first, last int64
	by          *proc.Child
}

func (r run) node() int64 { return r.first >> 12 & 3 }

// ledger gathers what the children print.
type ledger struct {
	readers sync.WaitGroup

	mu    sync.Mutex
	runs  []run
	total int64
}

func (l *ledger) start(t *testing.T, env *redistest.Env, skew time.Duration) *proc.Child {
	child := proc.StartChild(t, "minter", env.Address(), skew.String())
	l.readers.Go(func() {
		for line := range child.Lines {
			r := run{by: child}
			if _, err := fmt.Sscan(line, &r.first, &r.last); err != nil {
				t.Errorf("a child printed %q: %v", line, err)
			}
			l.mu.Lock()
			l.runs, l.total = append(l.runs, r), l.total+r.last-r.first+1
			l.mu.Unlock()
		}
	})
	return child
}

func (l *ledger) read() ([]run, int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.runs, l.total
}

// await returns the first run from now on that is wanted.
func (l *ledger) await(t *testing.T, what string, wanted func(run) bool) (found run) {
	seen, _ := l.read()
	redistest.Eventually(t, what, func() bool {
		runs, _ := l.read()
		i := slices.IndexFunc(runs[len(seen):], wanted)
		if i >= 0 {
			found = runs[len(seen)+i]
		}
		return i >= 0
	})
	return found
}

func TestNoDuplicateFromKilledPausedAndSkewedProcesses(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		const processes, leastBlows = 6, 8
		skews := [processes]time.Duration{-200, 200, -120, 120, 0, 250}
		var l ledger
		children := make([]*proc.Child, processes)
		start := func(i int) { children[i] = l.start(t, env, skews[i]*time.Millisecond) } //nolint:durationcheck // counts
		for i := range children {
			start(i)
		}
		stop := func(child *proc.Child) {
			child.Kill()
			assert.Empty(t, child.Output(), "a child failed")
		}

		random := rand.New(rand.NewPCG(1, 0))
		blows := 0
		for total := int64(0); blows < leastBlows || total < *leastIDs; _, total = l.read() {
			node := random.Int64N(4)
			victim := l.await(t, "a holder", func(r run) bool { return r.node() == node && slices.Contains(children, r.by) }).by
			takenOver := func(r run) bool { return r.node() == node && r.by != victim }
			if blows++; blows%2 == 0 {
				stop(victim)
				start(slices.Index(children, victim))
				l.await(t, "the dead one's successor", takenOver)
			} else {
				require.NoError(t, victim.Signal(syscall.SIGSTOP))
				l.await(t, "the paused one's successor", takenOver)
				require.NoError(t, victim.Signal(syscall.SIGCONT))
			}
		}
		for _, child := range children {
			stop(child)
		}
		l.readers.Wait()

		runs, total := l.read()
		slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.first, b.first) })
		for i, r := range runs[1:] {
			require.Greater(t, r.first, runs[i].last, "an ID was minted twice")
		}
		t.Logf("%d IDs, %d kills and pauses", total, blows)
	})
}
