//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var idempotencyWorkload = workload.Workload{
	Name: "idempotency", Run: idempotencyRun, Check: idempotencyCheck,
	Sabotages: []workload.Sabotage{
		{Name: "forget answers at once", Want: "ran again"},
		{Name: "alter a replay", Want: "two answers"},
		{Name: "share nothing", Want: "ran twice at once"},
	},
}

const idempotencyLease = time.Second

// idempotencyCall is the call of Do that a run of the function belongs to.
type idempotencyCall struct {
	Key   string
	Began time.Time
}

var (
	idempotencyDo       = workload.Op[string, string]("do")
	idempotencyFunction = workload.Op[idempotencyCall, string]("function")

	errDeclined = errors.New("declined")
)

func idempotencyRun(ctx context.Context, env *workload.Env) error {
	cfg := idempotency.Config{Name: "orders", Lease: idempotencyLease, WaitReplicas: env.Replicas}
	switch env.Sabotage {
	case "forget answers at once":
		cfg.TTL = time.Millisecond
	case "share nothing":
		cfg.Name += fmt.Sprint(env.Process)
	}
	store, err := idempotency.New[string](env.Client, cfg)
	if err != nil {
		return err
	}
	var callers errgroup.Group
	for caller := range 2 {
		callers.Go(func() error { return idempotencyCalls(ctx, env, store, caller) })
	}
	return callers.Wait()
}

// idempotencyCalls takes its keys from the clock, so that all processes race for the newest and
// now and then repeat an older one.
func idempotencyCalls(ctx context.Context, env *workload.Env, store *idempotency.Store[string], caller int) error {
	for random := env.Rand(caller); workload.Pace(ctx, random, 80*time.Millisecond); {
		call := idempotencyCall{Began: time.Now()}
		call.Key = fmt.Sprint(call.Began.UnixMilli()/200 - int64(random.IntN(3)/2*random.IntN(20)))
		slowness, fails := time.Duration(random.IntN(150))*time.Millisecond, random.IntN(5) == 0
		_, err := idempotencyDo.Do(env, call.Key, func() (string, error) {
			own := keys.NewToken()
			// The journal must outlast the function, so the call does not leave it behind.
			answer, err := store.Do(context.WithoutCancel(ctx), idempotency.Request{Key: call.Key}, func(context.Context) (string, error) {
				return idempotencyFunction.Do(env, call, func() (string, error) {
					if time.Sleep(slowness); fails {
						return "", errDeclined
					}
					return own, nil
				})
			})
			if env.Sabotage == "alter a replay" {
				answer = own
			}
			return answer, err
		})
		if err == nil {
			env.Progressed()
		} else if err := inexcusable(ctx, err, errDeclined, idempotency.ErrInFlight); err != nil {
			return err
		}
	}
	return nil
}

func idempotencyCheck(_ context.Context, _ *workload.Env, h *workload.History) error {
	var found workload.Findings
	runs, repeats := groupCalls(idempotencyFunction.Calls(h), func(call idempotencyCall) string { return call.Key }), 0
	for key, calls := range groupCalls(idempotencyDo.Calls(h), itself) {
		// A replay vouches for a write that any earlier call may have made.
		mayForget := func(by time.Time) bool {
			return h.MayForgetAcknowledged(workload.Span{Start: calls[0].Start, End: by}, by)
		}
		var first *workload.Call[string, string]
		for _, call := range calls {
			switch {
			case call.Err != nil:
			case first == nil:
				first = &call
			default:
				if repeats++; call.Out != first.Out && !mayForget(call.End) && !mayForget(first.End) {
					found.Addf("key %s has two answers, at %v and at %v", key, first.End.Sub(h.Start), call.End.Sub(h.Start))
				}
			}
		}
		for i, run := range runs[key] {
			if mayForget(run.Start) {
				continue
			}
			if first != nil && run.In.Began.After(first.End) {
				found.Addf("key %s ran again at %v, after its answer at %v", key, run.Start.Sub(h.Start), first.End.Sub(h.Start))
			}
			for _, earlier := range runs[key][:i] {
				// Neither lease can have ended, however the processes were scheduled.
				leased := max(run.Start.Sub(earlier.In.Began), run.Start.Sub(run.In.Began)) < idempotencyLease*9/10
				if leased && run.Start.Before(earlier.End) {
					found.Addf("key %s ran twice at once, at %v", key, run.Start.Sub(h.Start))
				}
			}
		}
	}
	if repeats == 0 {
		found.Addf("no request was repeated")
	}
	return found.Err()
}
