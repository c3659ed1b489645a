package lock

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/lua"
)

// maxListed bounds the holders that Status describes.
const maxListed = 100

// Status is a lock or a semaphore at one instant. It is for people and dashboards: it
// may be out of date by the time it is read, so it must not decide who may act.
type Status struct {
	Holding int      // how many hold it: 0 or 1 for a lock
	Holders []Holder // up to 100 of them, the one with the least time left first
	Waiting int
}

// Holder describes one lease.
type Holder struct {
	Label    string        // its Config.Label
	TimeLeft time.Duration // until Redis expires it, unless it is renewed
}

// Status tells who holds the lock on key and how many wait for it.
func (l *Locker) Status(ctx context.Context, key string) (Status, error) {
	return l.manager.inspect(ctx, key)
}

// Status tells who holds key's permits and how many wait for one.
func (s *Semaphore) Status(ctx context.Context, key string) (Status, error) {
	return s.manager.inspect(ctx, key)
}

func (m *manager) inspect(ctx context.Context, key string) (_ Status, err error) {
	ctx, span := m.h.Begin(ctx, "status")
	defer span.Finish(&err)
	if err := checkKey(key); err != nil {
		return Status{}, err
	}
	status, err := m.store.inspect(ctx, key)
	return status, forKey(key, err)
}

func (s *store) inspect(ctx context.Context, key string) (Status, error) {
	weight := 1 + min(s.limit, maxListed)/10
	reply := lua.Read(s.h.Do(ctx, s.inspects.Call(weight, s.keys(key), "", lua.Int(maxListed)))).List()
	status := Status{Holding: int(reply.Int()), Waiting: int(reply.Int())}
	for holders := reply.List(); holders.Len() > 0; {
		status.Holders = append(status.Holders, Holder{Label: holders.Text(), TimeLeft: microseconds(holders)})
	}
	if err := reply.Err(); err != nil {
		return Status{}, s.explain(err)
	}
	return status, nil
}
