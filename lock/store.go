package lock

import (
	"context"
	"embed"
	"errors"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
)

//go:embed scripts/*.lua
var scripts embed.FS

var (
	acquireScript = lua.MustLoad(scripts, "scripts/acquire.lua")
	renewScript   = lua.MustLoad(scripts, "scripts/renew.lua")
	releaseScript = lua.MustLoad(scripts, "scripts/release.lua")
	inspectScript = lua.MustLoad(scripts, "scripts/inspect.lua")
)

const (
	// maxMerged calls share one run of a script.
	maxMerged = 64
	// tombstoneLife is how late an abandoned acquire may arrive and still be refused.
	tombstoneLife = time.Minute
	// otherLimit is the scripts' code for a lock in use with a different limit.
	otherLimit = "LIMIT"
)

// The bits of the reply to a renewal or a release.
const (
	heldBit  = 1 // the token held the lock
	queueBit = 2 // the lock's queue is in use
)

// mode says whether an acquire joins the queue.
type mode string

const (
	wait mode = "wait"
	try  mode = "try"
)

// store runs the scripts for one Locker or Semaphore.
type store struct {
	h         *pattern.Handle
	limit     int
	replicas  int    // that must confirm an acquire or a renewal
	inbox     string // the channel on which its waiters hear of hand-overs
	templates []keys.Template

	acquires, releases watchedGroup
	renewals, inspects transport.Group
	sole               *sole // nil if the limit is above one
}

// watchedGroup is a script that is safe to repeat, but whose caller must know if it was.
type watchedGroup struct {
	first, again transport.Group
	shortcut     *transport.Group // of the store's sole, if it has one
	replicas     int
}

func newStore(h *pattern.Handle, cfg Config, limit int) *store {
	inbox := keys.NewToken()
	channels := h.Keys.Key(keys.LockGrants, cfg.Name, "")
	owner := inbox + cfg.Label
	args := []string{strconv.Itoa(limit), owner, channels, lua.Micros(cfg.TTL), lua.Micros(placeLife(cfg.TTL))}
	group := func(kind transport.Kind, script *lua.Script) transport.Group {
		return transport.Group{Kind: kind, Script: script, Args: args, MaxWeight: maxMerged}
	}
	s := &store{
		h: h, limit: limit, replicas: cfg.WaitReplicas, inbox: channels + inbox,
		acquires: watchedGroup{first: group(transport.Once, acquireScript), again: group(transport.Repeatable, acquireScript)},
		releases: watchedGroup{first: group(transport.Once, releaseScript), again: group(transport.Repeatable, releaseScript)},
		renewals: group(transport.Repeatable, renewScript),
		inspects: group(transport.Repeatable, inspectScript),
	}
	// Releases do not wait: one that a failover undoes only keeps the lock shut for a lease.
	s.acquires.replicas = s.replicas
	for _, family := range []*keys.Family{keys.LockState, keys.LockQueue, keys.LockDeadlines} {
		s.templates = append(s.templates, h.Keys.Template(family, cfg.Name))
	}
	if limit > 1 {
		s.templates = append(s.templates, h.Keys.Template(keys.LockHolders, cfg.Name))
	} else {
		s.sole = newSole(h, owner, lua.Micros(cfg.TTL))
		s.acquires.shortcut, s.releases.shortcut = &s.sole.acquires, &s.sole.releases
	}
	return s
}

// ticket identifies one acquisition of one lock to Redis.
type ticket struct {
	key   string
	state []string // the name of its state in Redis, alone
	token string
}

func (s *store) newTicket(key string) ticket {
	return ticket{key: key, state: []string{s.templates[0].Key(key)}, token: keys.NewToken()}
}

func (s *store) keys(key string) []string {
	names := make([]string, len(s.templates))
	for i, template := range s.templates {
		names[i] = template.Key(key)
	}
	return names
}

// standing is where a ticket stands: it has either a fence or a place in the queue.
type standing struct {
	fence    int64
	placeEnd int64         // on Redis's clock, so good only for comparing
	vacancy  time.Duration // until a holder's lease runs out, unless it is renewed
}

// acquire also reports whether a copy of the request went unanswered, in which case
// it may have run, or may yet.
func (s *store) acquire(ctx context.Context, t ticket, m mode) (_ standing, stray bool, _ error) {
	reply, stray, err := s.send(ctx, &s.acquires, t, string(m), true)
	switch {
	case err != nil:
		return standing{}, stray, s.explain(err)
	case reply.Type == wire.Array:
		return standing{placeEnd: reply.At(0).Int, vacancy: time.Duration(reply.At(1).Int) * time.Microsecond}, stray, nil
	case reply.Int == 0:
		return standing{}, stray, ErrHeld
	case reply.Int < 0:
		return standing{}, stray, errQueueFull
	}
	return standing{fence: reply.Int}, stray, nil
}

func (s *store) renew(ctx context.Context, t ticket, d time.Duration) (held bool, _ error) {
	var renewal transport.Request
	if s.sole != nil {
		renewal = s.sole.renewals.Call(1, t.state, t.token, lua.Micros(d))
	} else {
		holders := s.templates[len(s.templates)-1].Key(t.key)
		renewal = s.renewals.Call(1, []string{t.state[0], holders}, t.token, lua.Micros(d))
	}
	return wasHeld(s.h.Do(ctx, renewal.Replicated(s.replicas, t.state[0])))
}

// release reports a stray copy as acquire does. With bury it leaves a tombstone.
func (s *store) release(ctx context.Context, t ticket, bury bool) (held, stray bool, _ error) {
	tombstone := ""
	if bury {
		tombstone = lua.Micros(tombstoneLife)
	}
	reply, stray, err := s.send(ctx, &s.releases, t, tombstone, !bury)
	if err == nil && s.sole != nil {
		s.sole.mark(t.key).Store(reply.Int&queueBit != 0)
	}
	held, err = wasHeld(reply, err)
	return held, stray, err
}

// sendOnce asks the general script unless quick is set and the shortcut does the job.
func (s *store) sendOnce(ctx context.Context, g *watchedGroup, t ticket, arg string, quick bool) (wire.Value, error) {
	if quick && g.shortcut != nil {
		if reply, err := s.sole.attempt(ctx, g.shortcut, t, g.replicas); err != nil || reply.Int != 0 {
			return reply, err
		}
	}
	reply, err := s.h.Do(ctx, g.first.Call(1, s.keys(t.key), t.token, arg).Replicated(g.replicas, t.state[0]))
	if s.sole != nil && slotMoving(err) {
		s.sole.mark(t.key).Store(false) // the shortcut has one key, so it may still work
	}
	return reply, err
}

// send repeats a request after a lost reply, as the transport would, but says so.
// Knowing that spares all other releases the cost of a tombstone.
func (s *store) send(ctx context.Context, g *watchedGroup, t ticket, arg string, quick bool) (_ wire.Value, stray bool, _ error) {
	start := time.Now()
	reply, err := s.sendOnce(ctx, g, t, arg, quick)
	if !errors.Is(err, errs.ErrOutcomeUnknown) {
		return reply, false, err
	}
	limited, cancel := context.WithDeadline(ctx, start.Add(s.h.Timeout()))
	defer cancel()
	silence := errNoReply
	if errors.Is(err, errs.ErrNotReplicated) {
		silence = errUnconfirmed
	}
	reply, err = s.h.Do(limited, g.again.Call(1, s.keys(t.key), t.token, arg).Replicated(g.replicas, t.state[0]))
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = silence
	}
	return reply, true, err
}

func (s *store) explain(err error) error {
	if code, stored := wire.Reason(err); code == otherLimit {
		return errs.Invalidf("it is in use with a Limit of %s, not %d (a Locker's is 1); use another Name", stored, s.limit)
	}
	return err
}

// slotMoving reports whether Redis refused a script because the lock's Cluster slot is
// on its way to another node. That lasts until the whole slot has moved.
func slotMoving(err error) bool {
	if err == nil {
		return false
	}
	code, _ := wire.Reason(err)
	return code == "TRYAGAIN" || code == "ASK" || code == "MOVED"
}

func wasHeld(reply wire.Value, err error) (bool, error) {
	if err == nil {
		return reply.Int&heldBit != 0, nil
	}
	if code, _ := wire.Reason(err); code == otherLimit {
		return false, nil // the limit changes only once every lease has ended
	}
	return false, err
}
