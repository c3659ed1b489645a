//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

var snowflakeWorkload = workload.Workload{
	Name: "snowflake", Run: snowflakeRun, Check: snowflakeCheck,
	Setup: func(ctx context.Context, env *workload.Env) error { // sits out the first lease's wait
		generator, err := idgen.LeaseSnowflake(ctx, env.Client, snowflakeConfig(env))
		if err != nil {
			return err
		}
		return generator.Close()
	},
	Sabotages: []workload.Sabotage{{Name: "share a node number", Want: "was minted twice"}},
}

const sequenceBlock = 3

var sequenceWorkload = workload.Workload{
	Name: "sequence", Setup: sequenceCreate, Run: sequenceRun, Check: sequenceCheck,
	Sabotages: []workload.Sabotage{{Name: "count each process apart", Want: "was handed out twice"}},
}

var (
	snowflakeMinted = workload.Op[[]idgen.ID, workload.None]("minted")
	sequenceNext    = workload.Op[int, int64]("next") // asked by a goroutine's Sequence
)

// snowflakeConfig has barely more node numbers than there are processes, so that they
// change hands all the time.
func snowflakeConfig(env *workload.Env) idgen.Config {
	return idgen.Config{
		Name: "match", Bits: idgen.Bits{Time: 41, Node: 2, Sequence: 8},
		Reserve: 800 * time.Millisecond, WaitReplicas: env.Replicas,
	}
}

func snowflakeRun(ctx context.Context, env *workload.Env) error {
	for random := env.Rand(0); workload.Pace(ctx, random, 20*time.Millisecond); {
		generator, err := idgen.LeaseSnowflake(ctx, env.Client, snowflakeConfig(env))
		if err == nil && env.Sabotage == "share a node number" {
			_ = generator.Close() // the number comes free by itself otherwise
			generator, err = idgen.NewSnowflake(0, snowflakeConfig(env))
		}
		if err == nil {
			if err := snowflakeMint(ctx, env, generator, 1+random.IntN(25)); err != nil {
				return err
			}
			err = generator.Close()
		}
		if err := inexcusable(ctx, err, idgen.ErrNoFreeNode); err != nil {
			return err
		}
	}
	return nil
}

// snowflakeMint mints every few milliseconds, so two holders of one number soon collide.
func snowflakeMint(ctx context.Context, env *workload.Env, generator *idgen.Snowflake, batches int) error {
	for range batches {
		var minted []idgen.ID
		for tries := 0; tries < 20 && workload.Sleep(ctx, 3*time.Millisecond); tries++ {
			id, err := generator.Next()
			if err == nil {
				minted = append(minted, id)
			} else if err := inexcusable(ctx, err); err != nil {
				return err
			}
		}
		if len(minted) > 0 {
			snowflakeMinted.Note(env, minted)
			env.Progressed()
		}
	}
	return nil
}

func snowflakeCheck(_ context.Context, env *workload.Env, h *workload.History) error {
	cfg := snowflakeConfig(env)
	layout, err := cfg.Layout()
	if err != nil {
		return err
	}
	var found workload.Findings
	minter := map[idgen.ID]int{}
	for _, batch := range snowflakeMinted.Calls(h) {
		for _, id := range batch.In {
			parts, err := layout.Decode(id)
			if err != nil {
				return err
			}
			// Only a lease or a renewal that a failover forgot can explain a duplicate.
			leased := workload.Span{Start: parts.Time.Add(-cfg.Reserve), End: parts.Time}
			if other, twice := minter[id]; twice && !failoversOf(h).MayForgetAcknowledged(leased, batch.End) {
				found.Addf("the ID of node %d at %v was minted twice, by processes %d and %d",
					parts.Node, parts.Time.Sub(h.Start), other, batch.Process)
			}
			minter[id] = batch.Process
		}
	}
	return found.Err()
}

// sequenceCreate starts above every number so far, as far fewer than one is used in a microsecond.
func sequenceCreate(ctx context.Context, env *workload.Env) error {
	return idgen.CreateSequence(ctx, env.Client, "guild", time.Now().UnixMicro())
}

func sequenceRun(ctx context.Context, env *workload.Env) error {
	group, ctx := errgroup.WithContext(ctx)
	for user := range 2 {
		group.Go(func() error { return sequenceDraw(ctx, env, user) })
	}
	return group.Wait()
}

func sequenceDraw(ctx context.Context, env *workload.Env, user int) error {
	cfg := idgen.SequenceConfig{Name: "guild", BlockSize: sequenceBlock, WaitReplicas: env.Replicas}
	if env.Sabotage == "count each process apart" {
		cfg.Name += fmt.Sprint(env.Process)
		if err := idgen.CreateSequence(ctx, env.Client, cfg.Name, 1); err != nil {
			return err
		}
	}
	sequence, err := idgen.NewSequence(env.Client, cfg)
	for random := env.Rand(user); err == nil && workload.Pace(ctx, random, 40*time.Millisecond); {
		_, err = sequenceNext.Do(env, user, func() (int64, error) { return sequence.Next(ctx) })
		if err == nil {
			env.Progressed()
		} else if errors.Is(err, idgen.ErrNoSequence) {
			err = sequenceCreate(ctx, env)
		}
		err = inexcusable(ctx, err)
	}
	return err
}

func sequenceCheck(_ context.Context, _ *workload.Env, h *workload.History) error {
	type user struct{ process, number int }
	var found workload.Findings
	fetchedAt, drawn, failovers := map[int64]workload.Span{}, map[user][]workload.Call[int, int64]{}, failoversOf(h)
	for _, call := range sequenceNext.Calls(h) {
		if call.Err != nil {
			continue
		}
		by := user{call.Process, call.In}
		before := drawn[by]
		if n := len(before); n > 0 && call.Out <= before[n-1].Out {
			found.Addf("one Sequence gave %d after %d", call.Out, before[n-1].Out)
		}
		drawn[by] = append(before, call)

		// A Sequence holds at most two blocks, which bounds when this number's was fetched.
		fetched := workload.Span{Start: h.Start, End: call.End}
		if back := len(before) - 2*sequenceBlock; back >= 0 {
			fetched.Start = before[back].Start
		}
		first, twice := fetchedAt[call.Out]
		if twice && !failovers.MayForgetAcknowledged(first, call.End) && !failovers.MayForgetAcknowledged(fetched, call.End) {
			found.Addf("%d was handed out twice, at %v and %v", call.Out, first.End.Sub(h.Start), call.End.Sub(h.Start))
		}
		fetchedAt[call.Out] = fetched
	}
	return found.Err()
}
