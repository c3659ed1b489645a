package idempotency

import (
	"cmp"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const (
	maxKeyLen     = 255
	maxScopeLen   = 1024
	maxAnswerSize = 64 << 20
	minLease      = 100 * time.Millisecond
	maxDuration   = 10 * 365 * 24 * time.Hour
)

// Config describes a Store. Processes that share a Name may differ in every other field.
type Config struct {
	// Name tells this store's keys from those of others, such as "purchases". Required.
	Name string

	// TTL is how long an answer is kept. A repeat that comes later runs the function
	// again. The default is 24 hours.
	TTL time.Duration

	// Lease is how long repeats get [ErrInFlight] after the process that ran the function
	// has died. It is renewed while the function runs, whose context ends if no renewal
	// succeeds for this long. It should be several round trips long, and must be at least
	// 100ms. The default is 10s.
	Lease time.Duration

	// RunTimeout ends the function's context. A function that goes on regardless keeps
	// its lease. The default is one minute.
	RunTimeout time.Duration

	// MaxAnswerSize is the size in bytes of the largest encoded answer to keep; see
	// [ErrUnstorable]. The default is 1 MiB and the limit 64 MiB.
	MaxAnswerSize int

	// WaitReplicas is how many replicas must confirm a lease before the function runs, and
	// an answer before it is returned, so that a failover to one of them forgets neither.
	// While too few answer, calls fail with [redrally.ErrNotReplicated]. The default is none.
	WaitReplicas int
}

func (c Config) withDefaults() Config {
	c.TTL = cmp.Or(c.TTL, 24*time.Hour)
	c.Lease = cmp.Or(c.Lease, 10*time.Second)
	c.RunTimeout = cmp.Or(c.RunTimeout, time.Minute)
	c.MaxAnswerSize = cmp.Or(c.MaxAnswerSize, 1<<20)
	return c
}

func (c Config) validate() error {
	return cmp.Or(
		errs.CheckRange("Config.TTL", c.TTL, time.Millisecond, maxDuration),
		errs.CheckRange("Config.Lease", c.Lease, minLease, maxDuration),
		errs.CheckRange("Config.RunTimeout", c.RunTimeout, time.Millisecond, maxDuration),
		errs.CheckRange("Config.MaxAnswerSize", c.MaxAnswerSize, 1, maxAnswerSize),
		pattern.CheckReplicas(c.WaitReplicas),
	)
}
