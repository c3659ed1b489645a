// Package workload is what a pattern's part in the chaos run is written against.
package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
)

// Workload uses one pattern as an application would, and judges what came of it.
type Workload struct {
	Name string

	// Setup, if set, runs once in the test's process, before any client or fault.
	Setup func(ctx context.Context, env *Env) error

	// Run runs in every client process until ctx ends. It carries on through faults,
	// repairing what an application would have to. An error fails the run, unless it is
	// that of ctx.
	Run func(ctx context.Context, env *Env) error

	// Check runs in the test's process, when the faults are over and the clients have
	// gone. It returns how the guarantee was broken, if it was.
	Check func(ctx context.Context, env *Env, history *History) error

	// Sabotages are the ways to break the guarantee on purpose.
	Sabotages []Sabotage
}

// Sabotage is a run in which Check must fail. The workload does the harm itself, when
// it finds the name in [Env.Sabotage].
type Sabotage struct {
	Name string
	Want string // a part of Check's error
}

// Env is a workload's surroundings in one process.
type Env struct {
	// Client has a namespace of the workload's own. In Run it suffers the faults and has
	// a timeout of [Timeout]; in Setup and Check it is direct and patient.
	Client *redrally.Client
	Keys   keys.Space            // builds the names that Client uses
	Admin  redis.UniversalClient // past the network's faults, for sabotage and inspection
	DB     *pgxpool.Pool         // an empty database, shared by the run's workloads

	Seed uint64
	// Process counts the client processes from 1, and is 0 in Setup and Check. The
	// successor of a killed one has a new number.
	Process  int
	Replicas int    // for Config.WaitReplicas
	Sabotage string // empty in an honest run

	Journal  *Journal // set in Run and in Check: see [History.Include]
	progress atomic.Int64
}

// Timeout is the clients' Config.Timeout. Faults last from half of it to twice as long.
const Timeout = 400 * time.Millisecond

// Rand returns a seeded source for one goroutine, different for each process and stream.
func (e *Env) Rand(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(e.Seed, uint64(e.Process)<<32|uint64(stream)))
}

// Progressed records a piece of real work: one that needed Redis and succeeded. Faults
// begin only when every process has made progress, and a run fails unless every process
// makes more after the last one.
func (e *Env) Progressed() { e.progress.Add(1) }

// Progress returns how often Progressed has been called.
func (e *Env) Progress() int64 { return e.progress.Load() }

// slowdown multiplies every pace.
var slowdown = 1

// Share tells a process, before it starts them, how many workloads it runs. Many go more
// slowly, so that together they need no more of the machine than a few.
func Share(workloads int) {
	const atFullPace = 8
	slowdown = (workloads + atFullPace - 1) / atFullPace
}

// Pace sleeps for a random time that averages mean, or more after [Share], and reports
// whether to go on.
func Pace(ctx context.Context, random *rand.Rand, mean time.Duration) bool {
	mean *= time.Duration(slowdown)
	return Sleep(ctx, mean/2+time.Duration(random.Int64N(int64(mean))))
}

// RunUntil keeps run going until done returns nil. If run or ctx ends first, it returns
// done's last complaint.
func RunUntil(ctx context.Context, run func(context.Context) error, done func() error) error {
	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- run(ctx)
	}()
	err := done()
	for err != nil && Sleep(ctx, 100*time.Millisecond) {
		err = done()
	}
	stop()
	return errors.Join(err, <-ended)
}

// Sleep waits for d or the end of ctx, and reports whether to go on.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
