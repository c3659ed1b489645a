package lock

import (
	"context"
	"time"

	"github.com/redrally/redrally"
)

// SemaphoreConfig holds a [Semaphore]'s settings. Name and Limit are required.
type SemaphoreConfig struct {
	// Name is the kind of semaphore, such as "dungeon". Do not give a Locker the same.
	Name string

	// Limit is how many may hold a key at once, from 1 to 10,000. It is stored with
	// the key while that is in use, and a Semaphore with another limit is refused
	// with [redrally.ErrInvalid] until the holders and waiters have gone.
	Limit int

	// TTL, FixedLease, Label and WaitReplicas are as in [Config].
	TTL          time.Duration
	FixedLease   bool
	Label        string
	WaitReplicas int
}

// Semaphore admits up to a limit of holders to each key, with the leases, fairness and
// loss signal of a [Locker]. Its fences are distinct and rise, but holders overlap, so
// a store must not refuse one just because it has seen a higher.
//
// A Semaphore is safe for concurrent use.
type Semaphore struct{ manager *manager }

// NewSemaphore returns a Semaphore. It does no I/O.
func NewSemaphore(c *redrally.Client, cfg SemaphoreConfig) (*Semaphore, error) {
	m, err := newManager(c, Config{
		Name: cfg.Name, TTL: cfg.TTL, FixedLease: cfg.FixedLease, Label: cfg.Label, WaitReplicas: cfg.WaitReplicas,
	}, cfg.Limit)
	if err != nil {
		return nil, err
	}
	return &Semaphore{m}, nil
}

// Acquire is [Locker.Acquire] for one of key's permits.
func (s *Semaphore) Acquire(ctx context.Context, key string) (*Lease, error) {
	return s.manager.acquire(ctx, key, wait)
}

// TryAcquire is [Locker.TryAcquire] for one of key's permits.
func (s *Semaphore) TryAcquire(ctx context.Context, key string) (*Lease, error) {
	return s.manager.acquire(ctx, key, try)
}

// Do is [Locker.Do] for one of key's permits.
func (s *Semaphore) Do(ctx context.Context, key string, fn func(ctx context.Context, fence int64) error) error {
	return s.manager.do(ctx, key, fn)
}
