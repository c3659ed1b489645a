//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var activityWorkload = workload.Workload{
	Name: "activity", Run: activityRun, Check: activityCheck,
	Sabotages: []workload.Sabotage{
		{Name: "record nothing", Want: "is missing from the calendar"},
		{Name: "record a stranger", Want: "the calendars give"},
		{Name: "record another day", Want: "who never came then"},
	},
}

const (
	activityDay  = 24 * time.Hour
	activityDays = 4
)

var activityRecord = workload.Op[activity.Visit, workload.None]("record")

func activityOpen(env *workload.Env, name string) (*activity.Log, error) {
	return activity.New(env.Client, activity.Config{Name: name, Zone: time.UTC})
}

func activityRun(ctx context.Context, env *workload.Env) error {
	log, err := activityOpen(env, "logins")
	for random := env.Rand(0); err == nil && workload.Pace(ctx, random, 50*time.Millisecond); {
		day := time.Now().UTC().Truncate(activityDay).AddDate(0, 0, -random.IntN(activityDays))
		visit := activity.Visit{Player: fmt.Sprint(random.IntN(100)), At: day}
		_, err = activityRecord.Do(env, visit, func() (none workload.None, _ error) {
			switch env.Sabotage {
			case "record nothing":
				return none, nil
			case "record a stranger":
				visit.Player += "-stranger"
			case "record another day":
				visit.At = day.Add(-activityDays * activityDay)
			}
			return none, log.Record(ctx, visit)
		})
		if err == nil {
			env.Progressed()
		}
		err = inexcusable(ctx, err)
	}
	return err
}

// activityCheck holds the calendars to the journal, and the counts to the calendars. Then
// it repairs the log as the manual says, by recording everything again.
func activityCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	log, err := activityOpen(env, "logins")
	if err != nil {
		return err
	}
	var found workload.Findings
	var tried, acknowledged, kept []activity.Visit
	for player, calls := range groupCalls(activityRecord.Calls(h), func(v activity.Visit) string { return v.Player }) {
		days, err := log.Calendar(ctx, player, h.Start.Add(-2*activityDays*activityDay), h.End)
		if err != nil {
			return err
		}
		for _, call := range calls {
			if tried = append(tried, call.In); call.Err != nil {
				continue
			}
			acknowledged = append(acknowledged, call.In)
			if !slices.ContainsFunc(days, call.In.At.Equal) && !h.MayForget(call.Span, h.End) {
				found.Addf("the visit of %s on %v is missing from the calendar", player, call.In.At)
			}
		}
		for _, day := range days {
			kept = append(kept, activity.Visit{Player: player, At: day})
			if !slices.ContainsFunc(tried, func(v activity.Visit) bool { return v.Player == player && v.At.Equal(day) }) {
				found.Addf("%v is in the calendar of %s, who never came then", day, player)
			}
		}
	}

	judge := activityJudge{env, log, &found}
	switch {
	case len(h.Of(workload.Eviction)) == 0: // nothing else can part a calendar from the counts
		err = judge.compare(ctx, "the calendars", kept, activityEqual)
	case activityMustNotice(env, h):
		err = judge.compare(ctx, "the acknowledged visits", acknowledged, func(got, want int64, err error) bool {
			return errors.Is(err, redrally.ErrDataLost) || err == nil && got >= want
		})
	}
	return errors.Join(err,
		activityRecordAll(ctx, log, tried),
		log.MarkRepaired(ctx, h.Start.Add(-activityDays*activityDay), h.End),
		judge.compare(ctx, "all the visits", tried, activityEqual),
		found.Err())
}

// activityMustNotice reports whether eviction was the only loss, and spared the ledger.
func activityMustNotice(env *workload.Env, h *workload.History) bool {
	ledger := env.Keys.Key(keys.ActivityLedger, "logins")
	return !slices.ContainsFunc(h.Faults, func(f workload.Fault) bool {
		return slices.Contains(f.Evicted, ledger) || f.Kind != workload.Eviction && f.Kind.Loss() != workload.LosesNothing
	})
}

// activityEqual has no tolerance, since an estimate depends only on the set that it is of.
func activityEqual(got, want int64, err error) bool { return err == nil && got == want }

type activityJudge struct {
	env   *workload.Env
	log   *activity.Log
	found *workload.Findings
}

// compare sets each day's count against that of a new log of the visits.
func (j activityJudge) compare(
	ctx context.Context, source string, visits []activity.Visit, agree func(got, want int64, err error) bool,
) error {
	reference, err := activityOpen(j.env, source)
	if err != nil {
		return err
	}
	if err := activityRecordAll(ctx, reference, visits); err != nil {
		return err
	}
	for back := range activityDays + 1 {
		day := time.Now().UTC().AddDate(0, 0, -back)
		want, err := reference.Day(ctx, day)
		if err != nil {
			return err
		}
		if got, err := j.log.Day(ctx, day); !agree(got, want, err) {
			j.found.Addf("%s counts %d players (error: %v), and %s give %d", day.Format(time.DateOnly), got, err, source, want)
		}
	}
	return nil
}

func activityRecordAll(ctx context.Context, log *activity.Log, visits []activity.Visit) error {
	var group errgroup.Group
	for _, visit := range visits {
		group.Go(func() error { return log.Record(ctx, visit) })
	}
	return group.Wait()
}
