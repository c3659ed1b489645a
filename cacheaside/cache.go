package cacheaside

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/maypok86/otter/v2/stats"
	"golang.org/x/sync/semaphore"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// Cache holds values of type V under string keys of up to 1,024 bytes. It is safe for
// concurrent use. Make one for each name and keep it: flights, the local tier, the
// cap on loads and the counters all belong to the Cache, and to its views.
type Cache[V any] struct {
	cfg    Config
	codec  Codec[V]
	handle *pattern.Handle
	remote *remote
	local  *localTier[V] // nil unless configured

	flights   *flightTable
	recheck   time.Duration // between a waiter's looks at another's lease
	unleased  chan struct{} // holds an item for each load that Redis does not coordinate
	refreshes *semaphore.Weighted
	backoff   *refreshBackoff

	counts *counters
	logs   throttles

	// A view is a copy of its Cache that differs in these alone.
	tags    []string // sorted
	tagsErr error
}

// New returns a cache that stores a string or a []byte as it is, and any other type
// as JSON. It refuses a type that JSON cannot carry. It does no I/O.
func New[V any](c *redrally.Client, cfg Config) (*Cache[V], error) {
	cache, err := NewWithCodec[V](c, cfg, codec.Default[V]())
	if err != nil {
		return nil, err
	}
	if err := codec.Check[V](); err != nil {
		return nil, cache.handle.Wrap(err)
	}
	return cache, nil
}

// NewWithCodec is [New] with an encoding of the caller's choice.
func NewWithCodec[V any](c *redrally.Client, cfg Config, codec Codec[V]) (*Cache[V], error) {
	handle, err := pattern.Open(c, "cacheaside", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, handle.Wrap(err)
	}
	if codec == nil {
		return nil, handle.Wrap(errs.Invalidf("the Codec is nil"))
	}
	cache := &Cache[V]{
		cfg:       cfg,
		codec:     codec,
		handle:    handle,
		remote:    newRemote(handle, &cfg),
		recheck:   min(maxRecheck, cfg.Lease),
		unleased:  make(chan struct{}, cfg.MaxLoads),
		refreshes: semaphore.NewWeighted(int64(cfg.MaxLoads)),
		flights:   &flightTable{},
		counts:    &counters{localHits: stats.NewCounter()},
		logs:      newThrottles(),
	}
	if cfg.RefreshAhead > 0 || cfg.StaleWhileRevalidate > 0 {
		cache.backoff = newRefreshBackoff()
	}
	if cfg.LocalSize > 0 {
		cache.local = newLocalTier[V](cache.remote, &cfg)
	}
	return cache, nil
}

var errNilLoader = errs.Invalidf("the loader is nil")

// Get returns the value of key, and calls load for it if the cache has none.
//
// Of all the callers that miss a key together, in every process, one has its load
// called and the others wait for that result, so all loaders of a key must be
// interchangeable. Each caller gets a copy of its own, which has been through the
// codec, unless the local tier is on. An error or a panic from load is returned to
// those in this process who were waiting when it began; only [ErrNotFound] is cached.
//
// load runs on another goroutine and may outlive this call, so it must not use what
// ends with the caller, such as a transaction. Its context has ctx's values, and ends
// only at Config.LoadTimeout or when the Client is closed. If ctx ends, Get returns at
// once and the load goes on for the others. load may look up other keys in this Cache,
// and should pass its context to those calls.
//
// While the process asks more of Redis than it can answer, Get may fail with
// [redrally.ErrOverloaded]. It does not call load then.
func (c *Cache[V]) Get(ctx context.Context, key string, load func(context.Context) (V, error)) (_ V, err error) {
	ctx, span := c.handle.Begin(ctx, "get")
	defer span.Finish(&err)

	var zero V
	if err := checkKey(key); err != nil {
		return zero, err
	}
	if load == nil {
		return zero, errNilLoader
	}
	if c.tagsErr != nil {
		return zero, c.tagsErr
	}
	got, from := c.local.get(key, c.tags), fromLocal
	if got == nil {
		l := c.newLookup(key)
		c.getRemote(ctx, &l, load)
		got, from, err = &l.answer, l.from, l.err
	}
	c.counts.add(from)
	if err != nil {
		return zero, err
	}
	span.Status = from.String()
	if !got.found {
		return zero, ErrNotFound
	}
	return got.value, nil
}

func (c *Cache[V]) getRemote(ctx context.Context, l *lookup[V], load func(context.Context) (V, error)) {
	if c.consider(l, c.remote.readOne(ctx, l.entry, c.tags)); l.need == needNothing {
		return
	}
	// A copy goes to the heap, so that a hit's lookup need not.
	kept := new(*l)
	c.resolve(ctx, []*lookup[V]{kept}, func(ctx context.Context, keys []string) (map[string]V, error) {
		value, err := load(ctx)
		return map[string]V{keys[0]: value}, err
	})
	*l = *kept
}

// GetMany is [Cache.Get] for up to 10,000 keys, which may lie on any nodes. Keys that
// the source lacks are absent from the result. If some keys fail, it returns the
// values of the others together with the first error.
//
// load is called once, with the missing keys that nobody else is loading. It leaves
// out of its map those that do not exist, and they are cached as [ErrNotFound]. It
// is called again, perhaps concurrently, only for keys that are due for a background
// refresh, and for those whose load by somebody else came to nothing.
func (c *Cache[V]) GetMany(
	ctx context.Context, keys []string, load func(ctx context.Context, keys []string) (map[string]V, error),
) (_ map[string]V, err error) {
	ctx, span := c.handle.Begin(ctx, "get_many")
	defer span.Finish(&err)

	if len(keys) > maxKeys {
		return nil, errs.Invalidf("GetMany was given %d keys; the limit is %d", len(keys), maxKeys)
	}
	if err := cmp.Or(checkKeys(keys), c.tagsErr); err != nil {
		return nil, err
	}
	if load == nil {
		return nil, errNilLoader
	}

	values := make(map[string]V, len(keys))
	collect := func(key string, got answer[V], from origin) {
		c.counts.add(from)
		span.Count(from.String())
		if got.found {
			values[key] = got.value
		}
	}
	var lookups []*lookup[V]
	seen := make(map[string]bool, len(keys))
	for _, key := range keys {
		if seen[key] {
			continue
		}
		seen[key] = true
		if got := c.local.get(key, c.tags); got != nil {
			collect(key, *got, fromLocal)
		} else {
			lookups = append(lookups, new(c.newLookup(key)))
		}
	}

	c.readAll(ctx, lookups)
	c.resolve(ctx, lookups, load)
	for _, l := range lookups {
		collect(l.key, l.answer, l.from)
	}
	if i := slices.IndexFunc(lookups, func(l *lookup[V]) bool { return l.err != nil }); i >= 0 {
		return values, fmt.Errorf("key %q: %w", lookups[i].key, lookups[i].err)
	}
	return values, nil
}

func (c *Cache[V]) readAll(ctx context.Context, lookups []*lookup[V]) {
	entries := make([]string, len(lookups))
	for i, l := range lookups {
		entries[i] = l.entry
	}
	for i, found := range c.remote.readAll(ctx, entries, c.tags) {
		c.consider(lookups[i], found)
	}
}

func checkKey(key string) error { return errs.CheckText("the key", key, maxKeyLen) }

func checkKeys(keys []string) error {
	for i, key := range keys {
		if err := checkKey(key); err != nil {
			return fmt.Errorf("keys[%d]: %w", i, err)
		}
	}
	return nil
}
