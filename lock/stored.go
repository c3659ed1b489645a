package lock

import (
	"context"
	"fmt"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// StoredLimit tells how many may hold key, for a tool that wants to inspect it without
// knowing the settings: 1 for a lock, the Limit for a semaphore, and 0 if key has not
// been in use lately. A [Semaphore] with that limit can inspect either kind.
func StoredLimit(ctx context.Context, c *redrally.Client, name, key string) (limit int, err error) {
	h, err := pattern.Open(c, "lock", name)
	if err != nil {
		return 0, err
	}
	ctx, span := h.Begin(ctx, "stored_limit")
	defer span.Finish(&err)
	if err := checkKey(key); err != nil {
		return 0, err
	}
	stateKey := h.Keys.Key(keys.LockState, name, key)
	reply := lua.Read(h.Do(ctx, transport.Command(transport.Repeatable, stateKey, "GET", stateKey)))
	if reply.Nil() {
		return 0, nil
	}
	state := reply.Text()
	if err := reply.Err(); err != nil {
		return 0, forKey(key, err)
	}
	var fence int64
	if _, err := fmt.Sscanf(state, "%d %d", &fence, &limit); err != nil {
		return 0, forKey(key, errs.Unreadablef("the stored value is not the state of a lock"))
	}
	return limit, nil
}
