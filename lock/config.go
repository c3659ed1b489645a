package lock

import (
	"cmp"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const (
	defaultTTL = 10 * time.Second
	minTTL     = 10 * time.Millisecond
	maxTTL     = 30 * 24 * time.Hour

	maxKeyBytes   = 1024
	maxLabelBytes = 256
	maxKeys       = 256
	maxLimit      = 10_000
)

// Config holds a [Locker]'s settings. Only Name is required, and processes that
// share locks need agree on nothing else.
type Config struct {
	// Name is the kind of lock, such as "trade": 1 to 256 bytes.
	Name string

	// TTL is the lease, from 10ms to 30 days. It is how long a dead holder keeps
	// others waiting. A live holder rides out a stall or an outage of somewhat under
	// half of it. Default: 10s.
	TTL time.Duration

	// FixedLease turns background renewal off: a lock is lost after TTL, less the
	// margin that [Lease.Context] describes, unless [Lease.Extend] is called. Use it
	// where a holder that hangs must not keep its lock.
	FixedLease bool

	// Label tells [Locker.Status] who the holder is, in at most 256 bytes.
	// Default: the host's name and the process ID, as in "game-7:4120".
	Label string

	// WaitReplicas is how many replicas must confirm a grant or a renewal before it
	// counts, from 0 to 64. A failover to one of them then keeps the lock. While too
	// few answer, acquires fail with [redrally.ErrNotReplicated] and leases run out.
	// Give every process that shares the locks the same. Default: 0.
	WaitReplicas int
}

var defaultLabel = sync.OnceValue(func() string {
	host, _ := os.Hostname() // the process ID alone is still a label
	return host[:min(len(host), maxLabelBytes/2)] + ":" + strconv.Itoa(os.Getpid())
})

func (cfg Config) withDefaults() Config {
	cfg.TTL = cmp.Or(cfg.TTL, defaultTTL)
	cfg.Label = cmp.Or(cfg.Label, defaultLabel())
	return cfg
}

func (cfg Config) validate(limit int) error {
	return cmp.Or(
		errs.CheckRange("SemaphoreConfig.Limit", limit, 1, maxLimit),
		checkTTL("Config.TTL", cfg.TTL),
		errs.CheckText("Config.Label", cfg.Label, maxLabelBytes),
		pattern.CheckReplicas(cfg.WaitReplicas),
	)
}

func checkTTL(what string, ttl time.Duration) error {
	return errs.CheckRange(what, ttl, minTTL, maxTTL)
}

func checkKey(key string) error { return errs.CheckText("the key", key, maxKeyBytes) }
