package cacheaside

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const (
	maxKeyLen    = 1024
	maxKeys      = 10_000 // in one GetMany
	maxTags      = 32     // on one value
	maxTagLen    = 256
	maxValueSize = 64 << 20
	maxLocalSize = 1 << 30
	maxDuration  = 10 * 365 * 24 * time.Hour
	minLease     = 10 * time.Millisecond
)

// Config describes a cache. Only Name and TTL are required. Processes that share a
// Name may differ in every other field, provided that those with the same Schema can
// decode each other's values.
type Config struct {
	// Name identifies the cache in keys, errors and metrics.
	Name string

	// TTL is the least time for which a stored value is fresh.
	TTL time.Duration

	// Jitter is the most that each write adds to TTL at random, so that values stored
	// together do not expire together. The default is a fifth of TTL.
	Jitter time.Duration

	// NotFoundTTL is how long [ErrNotFound] is cached, plus jitter in the same
	// proportion. The default is 10s, or TTL if that is shorter.
	NotFoundTTL time.Duration

	// Schema numbers the layout of the values. Raise it when a release changes their
	// type or codec: each schema keeps its own value for a key, and an invalidation by
	// any of them removes all.
	Schema int

	// LoadTimeout limits one call of a loader. The default is 10s.
	LoadTimeout time.Duration

	// Lease is how long a process that dies while loading holds up the others. It is
	// renewed while the loader runs. The default is 3s.
	Lease time.Duration

	// RefreshAhead makes a hit start a load in the background when the value has no
	// more than this left to be fresh. It must be less than TTL. It is off by default.
	RefreshAhead time.Duration

	// StaleWhileRevalidate is how long after its expiry a value is still returned at
	// once, while a load runs in the background. It is off by default.
	StaleWhileRevalidate time.Duration

	// StaleIfError is how long after its expiry a value is returned in place of a
	// loader's failure. It is off by default.
	StaleIfError time.Duration

	// LocalSize turns on a tier of that many decoded values in this process. Callers
	// then share those values and must not change them, and an invalidation by another
	// Cache takes effect a moment after it returns. Such a Cache stays subscribed, and
	// in memory, until its Client is closed.
	LocalSize int

	// LocalTTL is the longest that the local tier keeps a value. It never keeps one
	// past its expiry in Redis. The default is one minute.
	LocalTTL time.Duration

	// MaxLoads caps the loader calls that this Cache runs at once without Redis's help
	// and, separately, its background refreshes. A load that another of the Cache's
	// loaders waits for counts as part of that one. The default is 64.
	MaxLoads int

	// MaxValueSize is the size in bytes of the largest encoded value to store. A
	// larger one is returned, logged and counted, but not stored. The default is
	// 1 MiB and the limit 64 MiB.
	MaxValueSize int

	// WaitReplicas is how many replicas must confirm Invalidate, Set, SetVersioned and
	// [Cache.InvalidateTags], from 0 to 64, so that a failover to one of them cannot bring
	// the old value back. If too few do, the error matches [redrally.ErrNotReplicated].
	// Reads and loads never wait. The default is 0.
	WaitReplicas int
}

func (c Config) withDefaults() Config {
	c.Jitter = cmp.Or(c.Jitter, c.TTL/5)
	c.NotFoundTTL = cmp.Or(c.NotFoundTTL, min(c.TTL, 10*time.Second))
	c.LoadTimeout = cmp.Or(c.LoadTimeout, 10*time.Second)
	c.Lease = cmp.Or(c.Lease, 3*time.Second)
	c.LocalTTL = cmp.Or(c.LocalTTL, time.Minute)
	c.MaxLoads = cmp.Or(c.MaxLoads, 64)
	c.MaxValueSize = cmp.Or(c.MaxValueSize, 1<<20)
	return c
}

func (c Config) validate() error {
	return cmp.Or(
		errs.CheckRange("Config.TTL", c.TTL, time.Millisecond, maxDuration),
		errs.CheckRange("Config.Jitter", c.Jitter, 0, maxDuration),
		errs.CheckRange("Config.NotFoundTTL", c.NotFoundTTL, time.Millisecond, maxDuration),
		errs.CheckRange("Config.Schema", c.Schema, 0, 1<<31-1),
		errs.CheckRange("Config.LoadTimeout", c.LoadTimeout, time.Millisecond, maxDuration),
		errs.CheckRange("Config.Lease", c.Lease, minLease, maxDuration),
		errs.CheckRange("Config.RefreshAhead", c.RefreshAhead, 0, c.TTL-time.Millisecond),
		errs.CheckRange("Config.StaleWhileRevalidate", c.StaleWhileRevalidate, 0, maxDuration),
		errs.CheckRange("Config.StaleIfError", c.StaleIfError, 0, maxDuration),
		errs.CheckRange("Config.LocalSize", c.LocalSize, 0, maxLocalSize),
		errs.CheckRange("Config.LocalTTL", c.LocalTTL, time.Millisecond, maxDuration),
		errs.CheckRange("Config.MaxLoads", c.MaxLoads, 1, 1<<31-1),
		errs.CheckRange("Config.MaxValueSize", c.MaxValueSize, 1, maxValueSize),
		pattern.CheckReplicas(c.WaitReplicas),
	)
}

// needsAge reports whether reads must learn how long a value stays fresh.
func (c *Config) needsAge() bool {
	return c.RefreshAhead > 0 || c.StaleWhileRevalidate > 0 || c.StaleIfError > 0 || c.LocalSize > 0
}

// lifetime is how long a stored text is fresh, and how long it is kept after that.
type lifetime struct {
	ttl, grace time.Duration
}

// drawLifetime picks a fresh random lifetime for one write.
func (c *Config) drawLifetime(text string) lifetime {
	if text == notFoundText {
		share := min(1, float64(c.Jitter)/float64(c.TTL))
		return lifetime{ttl: c.NotFoundTTL + time.Duration(rand.Float64()*share*float64(c.NotFoundTTL))}
	}
	return lifetime{ttl: c.TTL + rand.N(c.Jitter+1), grace: max(c.StaleWhileRevalidate, c.StaleIfError)}
}
