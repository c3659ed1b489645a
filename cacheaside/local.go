package cacheaside

import (
	"hash/maphash"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/kit/keys"
)

const stripeCount = 256

// localTier keeps decoded values in this process. A nil one keeps nothing.
type localTier[V any] struct {
	cfg       *Config
	seed      maphash.Seed
	epoch     time.Time // deadlines count from here, which halves the cost of the clock
	subscribe func()

	tagLog  *tagLog
	tagKeys keys.Template
	// subscribeToTags is called only once tags are in use, since an ACL may forbid their channel.
	subscribeToTags func()
	// tagsHeard is the moment in tagLog since which no tag's invalidation has gone unheard.
	tagsHeard atomic.Uint64

	// generation is nil while invalidations may go unheard, and is never reused after that.
	generation atomic.Pointer[generation[V]]
}

// generation is what the tier holds during one unbroken subscription.
type generation[V any] struct {
	items   *otter.Cache[string, *localItem[V]]
	stripes [stripeCount]stripe
}

type localItem[V any] struct {
	answer   answer[V]
	deadline time.Duration
	tagged   *localTags // nil without tags
}

// localTags is what decides whether a tagged item still stands.
type localTags struct {
	stamps stamps
	places []*atomic.Uint64 // in the tagLog
	asOf   moment           // there, before the item was read
}

// stripe counts the drops among a share of the keys.
type stripe struct {
	mu    sync.Mutex // orders puts against drops
	drops atomic.Uint64
}

// permit allows a put if the key has not been dropped since it was taken. Taken
// before a read, it keeps a slow reply from undoing an invalidation that overtook it.
type permit[V any] struct {
	generation *generation[V]
	stripe     *stripe
	drops      uint64
	asOf       moment // in the tagLog
}

func newLocalTier[V any](r *remote, cfg *Config) *localTier[V] {
	t := &localTier[V]{cfg: cfg, seed: maphash.MakeSeed(), epoch: time.Now(), tagLog: tagLogOf(r.handle), tagKeys: r.tagKeys}
	t.subscribe = sync.OnceFunc(func() {
		r.handle.Hub.Listen(r.invalidations, pubsub.Listener{Message: func(key string) { t.drop(key) }, Live: t.setLive})
	})
	t.setTagsLive(false)
	t.subscribeToTags = sync.OnceFunc(func() {
		r.handle.Hub.Listen(tagChannel(r.handle), pubsub.Listener{
			Message: func(tag string) { t.tagLog.note(t.tagKeys.Key(tag)) }, Live: t.setTagsLive,
		})
	})
	return t
}

func (t *localTier[V]) listenForTags() {
	if t != nil {
		t.subscribeToTags()
	}
}

func (t *localTier[V]) setTagsLive(live bool) {
	if live {
		t.tagsHeard.Store(uint64(t.tagLog.clock.step()))
	} else {
		t.tagsHeard.Store(math.MaxUint64)
	}
}

func (t *localTier[V]) setLive(live bool) {
	if !live {
		t.generation.Store(nil)
		return
	}
	// Expiry is left out of otter, where it would start a goroutine for each generation.
	t.generation.Store(&generation[V]{items: otter.Must(&otter.Options[string, *localItem[V]]{MaximumSize: t.cfg.LocalSize})})
}

func (t *localTier[V]) current() *generation[V] {
	if t == nil {
		return nil
	}
	return t.generation.Load()
}

func (t *localTier[V]) stripeOf(s *generation[V], key string) *stripe {
	return &s.stripes[maphash.String(t.seed, key)%stripeCount]
}

// get returns nil on a miss. Handing out a pointer spares a hit several copies of V.
func (t *localTier[V]) get(key string, tags []string) *answer[V] {
	if s := t.current(); s != nil {
		if item, ok := s.items.GetIfPresent(key); ok && time.Since(t.epoch) < item.deadline && t.serves(item.tagged, tags) {
			return &item.answer
		}
	}
	return nil
}

// serves is [record.serves] for an item.
func (t *localTier[V]) serves(item *localTags, tags []string) bool {
	if item == nil {
		return len(tags) == 0
	}
	for _, invalidated := range item.places {
		if moment(invalidated.Load()) > item.asOf {
			return false
		}
	}
	return moment(t.tagsHeard.Load()) <= item.asOf && item.stamps.cover(tags)
}

// track returns nil for a record without tags.
func (t *localTier[V]) track(rec record, asOf moment) *localTags {
	if len(rec.stamps) == 0 {
		return nil
	}
	t.subscribeToTags()
	item := &localTags{asOf: asOf}
	for _, s := range rec.stamps {
		item.stamps = append(item.stamps, stamp{tag: strings.Clone(s.tag)}) // or it would keep the whole stored text
		item.places = append(item.places, t.tagLog.place(t.tagKeys.Key(s.tag)))
	}
	return item
}

func (t *localTier[V]) permit(key string) permit[V] {
	if t != nil {
		t.subscribe()
	}
	s := t.current()
	if s == nil {
		return permit[V]{}
	}
	stripe := t.stripeOf(s, key)
	return permit[V]{generation: s, stripe: stripe, drops: stripe.drops.Load(), asOf: t.tagLog.clock.now()}
}

// put keeps an answer for as long as its record is sure to be fresh and not due for
// a refresh. That is no time at all unless Redis holds the record.
func (t *localTier[V]) put(p permit[V], key string, got answer[V], rec record) {
	if p.generation == nil {
		return
	}
	left := rec.left - time.Millisecond // Redis rounds its clock down
	if got.found {
		left -= t.cfg.RefreshAhead
	}
	if left <= 0 {
		return
	}
	item := &localItem[V]{answer: got, deadline: rec.asOf.Sub(t.epoch) + min(left, t.cfg.LocalTTL), tagged: t.track(rec, p.asOf)}
	p.stripe.mu.Lock()
	defer p.stripe.mu.Unlock()
	if p.stripe.drops.Load() == p.drops {
		p.generation.items.Set(key, item)
	}
}

func (t *localTier[V]) drop(names ...string) {
	s := t.current()
	if s == nil {
		return
	}
	for _, key := range names {
		stripe := t.stripeOf(s, key)
		stripe.mu.Lock()
		stripe.drops.Add(1)
		s.items.Invalidate(key)
		stripe.mu.Unlock()
	}
}
