package lock

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/lua"
)

var (
	fastAcquireScript = lua.MustLoad(scripts, "scripts/fast_acquire.lua")
	fastRenewScript   = lua.MustLoad(scripts, "scripts/fast_renew.lua")
	fastReleaseScript = lua.MustLoad(scripts, "scripts/fast_release.lua")
)

// fastPath is the scripts that need only a lock's state, which serve a limit of one. They
// cost much less than the general ones, but decline to take or free a contended lock.
type fastPath struct {
	acquires, renewals, releases transport.Group

	marks [256]atomic.Bool
	seed  maphash.Seed
}

func newFastPath(owner, lease string) *fastPath {
	group := func(kind transport.Kind, script *lua.Script, args ...string) transport.Group {
		return transport.Group{Kind: kind, Script: script, Args: args, MaxWeight: maxMerged}
	}
	return &fastPath{
		seed:     maphash.MakeSeed(),
		acquires: group(transport.Once, fastAcquireScript, owner, lease),
		renewals: group(transport.Repeatable, fastRenewScript, owner),
		releases: group(transport.Once, fastReleaseScript, owner),
	}
}

// contended returns the mark that says that the scripts would probably decline key, which
// saves that round trip. Keys share marks, since a wrong one costs only time.
func (f *fastPath) contended(key string) *atomic.Bool {
	return &f.marks[maphash.String(f.seed, key)%uint64(len(f.marks))]
}

// declined reports whether a fast script did nothing, and the general one must decide.
// That one can also serve holders and waiters while Redis is out of memory.
func declined(value wire.Value, err error) bool {
	if err != nil {
		code, _ := wire.Reason(err)
		return code == "OOM"
	}
	reply := lua.Read(value, nil)
	return reply.Int() == 0 && reply.Err() == nil
}
