package record

import (
	"cmp"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const (
	defaultKeepDeleted = 7 * 24 * time.Hour
	defaultDedupWindow = 24 * time.Hour
	defaultLimit       = 100

	maxDuration    = 10 * 365 * 24 * time.Hour
	maxShards      = 64
	maxIndexes     = 32
	maxIndexFields = 8
	maxFields      = 500
	maxName        = 128 // bytes in the name of a field or an index
	maxID          = 256
	maxRecord      = 1 << 20
	maxLimit       = 1000

	// scripts/entry.lua enforces these two, since a writer may not know every index.
	maxIndexedValue = 1024
	maxEntries      = 1000
)

// Config describes a Store. Shards and each index's definition are stored with the data, and
// a Store that disagrees with them gets an error that matches [redrally.ErrInvalid].
type Config struct {
	// Name tells this store from others, such as "profiles". Required.
	Name string

	// Indexes are those that this Store can query, up to 32. Its writes also keep up the
	// indexes that other programs have declared. One that is new to a store with data needs
	// [Store.Backfill].
	Indexes []Index

	// Shards spreads the records over this many slots of a Cluster, up to 64. A query then
	// asks every shard, and no index can be Unique. It cannot be changed later. The default is 1.
	Shards int

	// TTL makes a record expire this long after its last write, version and all. By
	// default records are kept, and a write takes away an earlier TTL.
	TTL time.Duration

	// KeepDeleted is how long the version of a deletion is remembered, so that a late Put
	// cannot bring the record back. The default is 7 days.
	KeepDeleted time.Duration

	// DedupWindow is how long an [Increment.ID] is remembered. The default is 24 hours.
	DedupWindow time.Duration

	// WaitReplicas makes Put, Delete, Update, Add and Remove wait until this many replicas
	// have their effect. While too few answer, they take effect on the primary but fail with
	// [redrally.ErrNotReplicated]. The default is none.
	WaitReplicas int
}

// Index orders records by some of their fields, and then by ID.
type Index struct {
	// Name is what a [Query] calls it. Required.
	Name string

	// Fields are from 1 to 8 names in the struct's tags, most significant first. A field
	// that is stored as JSON cannot be one of them. One may be a []string, which gives the
	// record an entry for each distinct element, and none if it is empty.
	Fields []string

	// Unique refuses, with [ErrTaken], a write that would give two records the same values.
	// Any number of records may have zero in all of the fields, such as no nickname yet.
	Unique bool
}

func (c Config) withDefaults() Config {
	c.Shards = cmp.Or(c.Shards, 1)
	c.KeepDeleted = cmp.Or(c.KeepDeleted, defaultKeepDeleted)
	c.DedupWindow = cmp.Or(c.DedupWindow, defaultDedupWindow)
	return c
}

func (c Config) validate() error {
	if c.TTL != 0 {
		if err := errs.CheckRange("Config.TTL", c.TTL, time.Millisecond, maxDuration); err != nil {
			return err
		}
	}
	return cmp.Or(
		errs.CheckRange("the length of Config.Indexes", len(c.Indexes), 0, maxIndexes),
		errs.CheckRange("Config.Shards", c.Shards, 1, maxShards),
		errs.CheckRange("Config.KeepDeleted", c.KeepDeleted, time.Second, maxDuration),
		errs.CheckRange("Config.DedupWindow", c.DedupWindow, time.Second, maxDuration),
		pattern.CheckReplicas(c.WaitReplicas),
	)
}
