//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/script"
)

var scriptWorkload = workload.Workload{
	Name: "script", Run: scriptRun, Check: scriptCheck,
	Sabotages: []workload.Sabotage{
		{Name: "repeat under a new ID", Want: "times"},
		{Name: "answer without running", Want: "but never ran"},
		{Name: "change the answer", Want: "was answered"},
	},
}

const scriptScopes = 4

// scriptSource adds each of its runs to a list, and answers with its place there. Its failure
// reads like an outage, after which a careless library would run it again.
const scriptSource = `
local place = int(redis.call('RPUSH', KEYS[1], ARGV[1]))
if ARGV[2] == 'refusal' then refuse(place) end
if ARGV[2] == 'failure' then error('READONLY ' .. place) end
return place`

// scriptCall is named in the list by its Label, which is also its ID if it has one.
type scriptCall struct {
	Scope, Label, Ending string
	HasID                bool
}

var scriptDo = workload.Op[scriptCall, string]("do")

func (c scriptCall) do(ctx context.Context, s *script.Script, sabotage string) (answer string, _ error) {
	call := script.Call{Scope: c.Scope, Args: []string{c.Label, c.Ending}}
	if c.HasID {
		call.ID = c.Label
	}
	switch sabotage {
	case "repeat under a new ID":
		call.ID = keys.NewToken()
	case "answer without running":
		return c.answerAt(1), nil
	case "change the answer":
		call.Args[1] = "reply"
	}
	reply, err := s.Do(ctx, call)
	if refusal, ok := errors.AsType[*script.Refusal](err); ok {
		return "refusal " + refusal.Code, nil
	}
	if failure, ok := errors.AsType[*script.Error](err); ok {
		return failure.Message, nil
	}
	if err != nil {
		return "", err
	}
	return reply.Text()
}

func (c scriptCall) answerAt(place int) string {
	return fmt.Sprint(map[string]string{"refusal": "refusal ", "failure": "READONLY "}[c.Ending], place)
}

func scriptRun(ctx context.Context, env *workload.Env) error {
	s, err := script.New(env.Client, script.Config{
		Name: "log", Keys: []string{"runs"}, Source: scriptSource, WaitReplicas: env.Replicas,
	})
	for random := env.Rand(0); err == nil && workload.Pace(ctx, random, 30*time.Millisecond); {
		// IDs come from the clock, so that each is repeated for a second, by all the processes.
		n := time.Now().UnixMilli()/50 - random.Int64N(20)
		call := scriptCall{
			Scope: fmt.Sprint(n % scriptScopes), Label: fmt.Sprint(n), Ending: []string{"reply", "refusal", "failure"}[n%3], HasID: true,
		}
		if random.IntN(4) == 0 {
			call.Label, call.HasID = keys.NewToken(), false
		}
		if _, err = scriptDo.Do(env, call, func() (string, error) { return call.do(ctx, s, env.Sabotage) }); err == nil {
			env.Progressed()
		}
		err = inexcusable(ctx, err)
	}
	return err
}

// scriptCheck holds each answer to the list of runs.
func scriptCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	places := map[string][]int{}
	for scope := range scriptScopes {
		runs, err := env.Admin.LRange(ctx, env.Keys.Key(keys.ScriptData, "log", fmt.Sprint(scope), "runs"), 0, -1).Result()
		if err != nil {
			return err
		}
		for i, label := range runs {
			places[label] = append(places[label], i+1)
		}
	}

	var found workload.Findings
	for label, calls := range groupCalls(scriptDo.Calls(h), func(c scriptCall) string { return c.Label }) {
		ran := places[label]
		// Only eviction can take a receipt and leave its effect.
		evicted := calls[0].In.HasID && slices.ContainsFunc(h.Of(workload.Eviction), func(f workload.Fault) bool {
			return !calls[0].Start.After(f.End)
		})
		if len(ran) > 1 && !evicted {
			found.Addf("call %s ran %d times", label, len(ran))
		}
		for _, call := range calls {
			// A repeat may have been answered from the receipt of any earlier copy.
			switch {
			case call.Err != nil, h.MayForgetAcknowledged(workload.Span{Start: calls[0].Start, End: call.End}, h.End):
			case len(ran) == 0:
				found.Addf("call %s got %q, but never ran", label, call.Out)
			case call.Out != call.In.answerAt(ran[0]):
				found.Addf("call %s was answered %q, but its run gives %q", label, call.Out, call.In.answerAt(ran[0]))
			}
		}
	}
	return found.Err()
}
