package cacheaside

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const tagPlaces = 1 << 14

// tagLog tells the local tiers of one Client when each tag was last invalidated, so that an
// invalidation need not visit the values. Its size is fixed: tags share places, which can
// only send a lookup to Redis.
type tagLog struct {
	seed  maphash.Seed
	clock clock

	mu          sync.Mutex // keeps a place from going back in time
	invalidated [tagPlaces]atomic.Uint64
}

// tagLogs has the log of each open Client that has a local tier. The key is the Client's
// *pubsub.Hub, which its tenants' views share.
var tagLogs sync.Map

func tagLogOf(handle *pattern.Handle) *tagLog {
	log, found := tagLogs.Load(handle.Hub)
	if !found {
		if log, found = tagLogs.LoadOrStore(handle.Hub, &tagLog{seed: maphash.MakeSeed()}); !found {
			context.AfterFunc(handle.Life(), func() { tagLogs.Delete(handle.Hub) })
		}
	}
	return log.(*tagLog)
}

// noteTags tells the local tiers of handle's Client, if it has any, of an invalidation.
func noteTags(handle *pattern.Handle, tags []string) {
	if log, found := tagLogs.Load(handle.Hub); found {
		for _, tag := range tags {
			log.(*tagLog).note(handle.Keys.Key(keys.CacheTag, tag))
		}
	}
}

// place returns where the moment of a tag's last invalidation is kept.
func (l *tagLog) place(tagKey string) *atomic.Uint64 {
	return &l.invalidated[maphash.String(l.seed, tagKey)%tagPlaces]
}

func (l *tagLog) note(tagKey string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.place(tagKey).Store(uint64(l.clock.step()))
}
