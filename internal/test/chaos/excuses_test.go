//go:build chaos

package chaos_test

import (
	"context"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

// inexcusable returns err unless an outage, the end of the run or one of the expected
// errors explains it.
func inexcusable(ctx context.Context, err error, expected ...error) error {
	if ctx.Err() != nil || errs.IsOutage(err) {
		return nil //nolint:nilerr // the end of the run excuses it
	}
	return workload.Unexpected(err, expected...)
}

// failoversOf returns the history without its other faults. It is for what only a step
// back in time can harm: an empty restart or an eviction cannot undo a removal.
func failoversOf(h *workload.History) *workload.History {
	return h.Only(workload.LosesTail)
}

// groupCalls sorts calls into groups, each still in the order of their starts.
func groupCalls[K comparable, In, Out any](calls []workload.Call[In, Out], key func(In) K) map[K][]workload.Call[In, Out] {
	groups := map[K][]workload.Call[In, Out]{}
	for _, call := range calls {
		groups[key(call.In)] = append(groups[key(call.In)], call)
	}
	return groups
}

// itself groups calls by their whole input.
func itself[T any](value T) T { return value }
