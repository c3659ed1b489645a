//go:build chaos

package chaos_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/lock"
)

const lockTTL = time.Second

var (
	lockKeys = []string{"amy", "bob"}

	lockWorkload = lockLoad{name: "lock", limit: 1}.workload(
		workload.Sabotage{Name: "erase the lock", Want: "holders at once"},
		workload.Sabotage{Name: "lower a fence", Want: "is not above"},
		workload.Sabotage{Name: "never release", Want: "still taken"},
	)
	semaphoreWorkload = lockLoad{name: "semaphore", limit: 2}.workload(
		workload.Sabotage{Name: "erase the lock", Want: "holders at once"},
	)

	lockAcquire = workload.Op[string, lockGrant]("acquire")
	lockHeld    = workload.Op[lockProof, workload.None]("held")
)

type lockGrant struct{ Fence int64 }

// lockProof says that a lease's context was still alive after an instant, and that the
// process was running steadily enough to have been told otherwise.
type lockProof struct {
	Key   string
	Fence int64
	At    time.Time
}

// lockSource is a Locker or a Semaphore.
type lockSource interface {
	Acquire(ctx context.Context, key string) (*lock.Lease, error)
	TryAcquire(ctx context.Context, key string) (*lock.Lease, error)
}

// lockLoad contends for a few keys, each of which admits limit holders.
type lockLoad struct {
	name  string
	limit int
}

func (l lockLoad) workload(sabotages ...workload.Sabotage) workload.Workload {
	return workload.Workload{Name: l.name, Run: l.run, Check: l.check, Sabotages: sabotages}
}

func (l lockLoad) open(env *workload.Env) (lockSource, error) {
	if l.limit == 1 {
		return lock.New(env.Client, lock.Config{Name: l.name, TTL: lockTTL, WaitReplicas: env.Replicas})
	}
	return lock.NewSemaphore(env.Client, lock.SemaphoreConfig{
		Name: l.name, Limit: l.limit, TTL: lockTTL, WaitReplicas: env.Replicas,
	})
}

func (l lockLoad) run(ctx context.Context, env *workload.Env) error {
	source, err := l.open(env)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range 1 + l.limit {
		group.Go(func() error {
			for random := env.Rand(i); workload.Pace(ctx, random, 30*time.Millisecond); {
				key, acquire, hold := lockKeys[random.IntN(len(lockKeys))], source.Acquire, 40*time.Millisecond
				if random.IntN(4) == 0 {
					acquire = source.TryAcquire
				}
				if random.IntN(25) == 0 {
					hold = lockTTL * 6 / 5 // which takes renewals
				}
				if err := l.turn(ctx, env, key, acquire, hold); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (l lockLoad) turn(
	ctx context.Context, env *workload.Env, key string,
	acquire func(context.Context, string) (*lock.Lease, error), hold time.Duration,
) error {
	wait, cancel := context.WithTimeout(ctx, lockTTL) // so that some waiters give up
	defer cancel()
	var lease *lock.Lease
	grant, err := lockAcquire.Do(env, key, func() (grant lockGrant, err error) {
		if lease, err = acquire(wait, key); err == nil {
			grant.Fence = lease.Fence()
		}
		if env.Sabotage == "lower a fence" && env.Progress() == 2 {
			grant.Fence -= time.Minute.Microseconds()
		}
		return grant, err
	})
	if err != nil {
		return workload.Unexpected(err, lock.ErrHeld, redrally.ErrUnavailable, context.DeadlineExceeded, context.Canceled)
	}
	env.Progressed()
	if env.Sabotage == "erase the lock" {
		env.Admin.Del(ctx, env.Keys.Key(keys.LockState, l.name, key), env.Keys.Key(keys.LockHolders, l.name, key))
	}
	lockWatch(env, lease, lockProof{Key: key, Fence: grant.Fence}, hold)
	return workload.Unexpected(lease.Release(ctx), lock.ErrLost, redrally.ErrUnavailable, context.Canceled)
}

// lockWatch holds a lease, and journals proofs of that. A paused process cannot know of a
// loss, so an instant counts only if the context is alive a tick later, when its timer has
// had a turn. Its lease then covered that instant, short of a pause longer than the margin
// between the two timers' goroutines.
func lockWatch(env *workload.Env, lease *lock.Lease, proof lockProof, hold time.Duration) {
	const tick = 20 * time.Millisecond
	for end := time.Now().Add(hold); time.Now().Before(end); {
		proof.At = time.Now()
		if !workload.Sleep(lease.Context(), tick) {
			return
		}
		lockHeld.Note(env, proof)
	}
}

// lockTenure is a grant, and the time for which its holder had reason to trust it.
type lockTenure struct {
	process     int
	fence       int64
	asked, held workload.Span
}

func (t lockTenure) String() string {
	return fmt.Sprintf("process %d (fence %d, asked %v, held %v)", t.process, t.fence, t.asked, t.held)
}

func (l lockLoad) check(ctx context.Context, env *workload.Env, h *workload.History) error {
	var findings workload.Findings
	for _, key := range lockKeys {
		tenures := lockTenures(h, key)
		if len(tenures) < 2 {
			findings.Addf("%s was granted only %d times", key, len(tenures))
		}
		for i, next := range tenures {
			l.judge(h, key, tenures[:i], next, &findings)
		}
	}
	return errors.Join(findings.Err(), l.checkFree(ctx, env))
}

// lockTenures returns a key's tenures in the order in which they began.
func lockTenures(h *workload.History, key string) (tenures []lockTenure) {
	until := map[[2]int64]time.Time{}
	for _, proof := range lockHeld.Calls(h) {
		if proof.In.Key == key {
			until[[2]int64{int64(proof.Process), proof.In.Fence}] = proof.In.At
		}
	}
	for _, call := range lockAcquire.Calls(h) {
		if call.In == key && call.Err == nil {
			held := workload.Span{Start: call.End, End: until[[2]int64{int64(call.Process), call.Out.Fence}]}
			tenures = append(tenures, lockTenure{process: call.Process, fence: call.Out.Fence, asked: call.Span, held: held})
		}
	}
	slices.SortFunc(tenures, func(a, b lockTenure) int { return a.held.Start.Compare(b.held.Start) })
	return tenures
}

// judge compares a grant with those before it. Fences must rise whatever was lost.
func (l lockLoad) judge(h *workload.History, key string, earlier []lockTenure, next lockTenure, findings *workload.Findings) {
	var holders []lockTenure
	for _, t := range earlier {
		if t.fence == next.fence || t.fence > next.fence && t.asked.End.Before(next.asked.Start) {
			findings.Addf("%s: the fence of %v is not above that of %v", key, next, t)
		}
		if t.held.End.Before(next.held.Start) || next.held.End.IsZero() {
			continue
		}
		// Either of the two can be the one that Redis granted first, and forgot.
		excused := func(t lockTenure) bool {
			return h.MayForgetAcknowledged(workload.Span{Start: t.asked.Start, End: next.held.Start}, next.held.Start)
		}
		if !excused(t) && !excused(next) {
			holders = append(holders, t)
		}
	}
	if len(holders) >= l.limit {
		findings.Addf("%s had %d holders at once: %v joined %v", key, len(holders)+1, next, holders)
	}
}

// checkFree checks that the dead have left nothing that outlasts its lease.
func (l lockLoad) checkFree(ctx context.Context, env *workload.Env) error {
	source, err := l.open(env)
	if err != nil {
		return err
	}
	patience := 20 * lockTTL
	if env.Sabotage == "never release" {
		_, err = source.Acquire(ctx, lockKeys[0])
		patience = lockTTL
	}
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, key := range lockKeys {
		for range l.limit { // closing the client releases them
			if _, taken := source.Acquire(wait, key); taken != nil {
				err = cmp.Or(err, fmt.Errorf("%s is still taken after every client has gone: %w", key, taken))
			}
		}
	}
	return err
}
