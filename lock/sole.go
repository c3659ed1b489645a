package lock

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
)

var (
	soleAcquireScript = lua.MustLoad(scripts, "scripts/sole_acquire.lua")
	soleRenewScript   = lua.MustLoad(scripts, "scripts/sole_renew.lua")
	soleReleaseScript = lua.MustLoad(scripts, "scripts/sole_release.lua")
)

// sole runs the scripts that need only a lock's state, which serve a limit of one. They
// cost much less than the general ones, but decline to take or free a contended lock.
type sole struct {
	h                            *pattern.Handle
	acquires, renewals, releases transport.Group

	// crowded marks, by hash, the keys on which they would probably decline, to save
	// that round trip. A wrong mark costs only time.
	crowded [256]atomic.Bool
	seed    maphash.Seed
}

func newSole(h *pattern.Handle, owner, lease string) *sole {
	group := func(kind transport.Kind, script *lua.Script, args ...string) transport.Group {
		return transport.Group{Kind: kind, Script: script, Args: args, MaxWeight: maxMerged}
	}
	return &sole{
		h: h, seed: maphash.MakeSeed(),
		acquires: group(transport.Once, soleAcquireScript, owner, lease),
		renewals: group(transport.Repeatable, soleRenewScript, owner),
		releases: group(transport.Once, soleReleaseScript, owner),
	}
}

func (s *sole) mark(key string) *atomic.Bool {
	return &s.crowded[maphash.String(s.seed, key)%uint64(len(s.crowded))]
}

// attempt's reply is 0 if the script declined or was not asked.
func (s *sole) attempt(ctx context.Context, g *transport.Group, t ticket, replicas int) (wire.Value, error) {
	crowded := s.mark(t.key)
	if crowded.Load() {
		return wire.Value{}, nil
	}
	reply, err := s.h.Do(ctx, g.Call(1, t.state, t.token).Replicated(replicas, t.state[0]))
	if err == nil && reply.Int == 0 {
		crowded.Store(true)
	}
	return reply, err
}
