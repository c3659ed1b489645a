//go:build chaos

package chaos_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/chaos/rig"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redisproc"
)

var (
	seedsFlag    = flag.String("seeds", "", "seeds and ranges of them, such as 3,11-20 (default: two for each topology)")
	topologyFlag = flag.String("topology", "", "some of standalone,sentinel,cluster (default: all)")
	workloadFlag = flag.String("workload", "", "names of workloads, with commas between (default: all)")
	keepFlag     = flag.String("keep", "", "a folder in which to keep the journals and the clients' logs")
)

// shortRun has every kind of fault once.
var shortRun = map[rig.Topology]string{rig.Standalone: "2,6", rig.Sentinel: "5,18", rig.Cluster: "3,5"}

func TestMain(m *testing.M) {
	rig.Serve(workloads)
	os.Exit(m.Run())
}

func TestChaos(t *testing.T) {
	chosen, r := chosenWorkloads(t), newRig(t)
	for _, topology := range choose(t, *topologyFlag, rig.Topologies, func(t rig.Topology) string { return string(t) }) {
		for _, seed := range parseSeeds(t, cmp.Or(*seedsFlag, shortRun[topology])) {
			t.Run(fmt.Sprintf("%s/%d", topology, seed), func(t *testing.T) {
				defer func() {
					if t.Failed() {
						t.Logf("to repeat it: go test -tags chaos ./internal/test/chaos -run TestChaos -topology %s -seeds %d", topology, seed)
					}
				}()
				if err := r.Run(t, rig.NewPlan(topology, seed), chosen); err != nil {
					t.Errorf("a guarantee was broken:\n%v", err)
				}
			})
		}
	}
}

func TestCheckersCanFail(t *testing.T) {
	r := newRig(t)
	for _, w := range chosenWorkloads(t) {
		assert.NotEmpty(t, w.Sabotages, w.Name)
		for _, sabotage := range w.Sabotages {
			t.Run(w.Name+"/"+sabotage.Name, func(t *testing.T) {
				t.Parallel()
				require.NotEmpty(t, sabotage.Want)
				plan := rig.Plan{Topology: rig.Standalone, Seed: 1, Sabotage: sabotage.Name, Calm: time.Second}
				require.ErrorContains(t, r.Run(t, plan, []workload.Workload{w}), sabotage.Want)
			})
		}
	}
}

func newRig(t *testing.T) rig.Rig {
	t.Helper()
	redisproc.Require(t)
	pgtest.Require(t)
	postgres, err := pgtest.Start()
	require.NoError(t, err)
	t.Cleanup(postgres.Close)
	return rig.Rig{Postgres: postgres, Keep: *keepFlag}
}

func chosenWorkloads(t *testing.T) []workload.Workload {
	t.Helper()
	return choose(t, *workloadFlag, workloads, func(w workload.Workload) string { return w.Name })
}

// choose returns the items that a flag names, or all if it is empty.
func choose[T any](t *testing.T, list string, all []T, name func(T) string) (chosen []T) {
	t.Helper()
	if list == "" {
		return all
	}
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	for wanted := range strings.SplitSeq(list, ",") {
		require.Contains(t, names, wanted)
		chosen = append(chosen, all[slices.Index(names, wanted)])
	}
	return chosen
}

func parseSeeds(t *testing.T, list string) (seeds []uint64) {
	t.Helper()
	const maxRange = 10_000
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 63)
		if firstErr != nil || lastErr != nil || last < first || last-first >= maxRange {
			t.Fatalf("-seeds: %q is neither a number nor a range of up to %d, such as 1-20", part, maxRange)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}
