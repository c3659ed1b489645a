package outbox

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	maxConcurrency = 4096
	minLease       = 100 * time.Millisecond
	// maxDuration keeps sums and multiples of the settings from overflowing.
	maxDuration = 100 * 365 * 24 * time.Hour
)

// Config holds a Relay's settings. The zero value is ready to use.
type Config struct {
	// Concurrency is how many events are delivered at once, each of a different key.
	// More of them share each round trip to Redis. At most 4096. Default: 128.
	Concurrency int

	// PollInterval is how often an idle relay looks for events and for retries that
	// are due, with one read-only query. Default: 250ms.
	PollInterval time.Duration

	// Lease is how long a dead or frozen relay keeps others from the events it had
	// claimed. A live one renews it. At least 100ms. Default: 30s.
	Lease time.Duration

	// DeliverTimeout ends the context of one delivery. A call that ignores that for as long
	// again is counted as failed, and its event may be retried beside it. Default: 30s.
	DeliverTimeout time.Duration

	// MaxAttempts is how many failures park an event. Outages do not count. Default: 10.
	MaxAttempts int

	// MinBackoff and MaxBackoff bound the pause before a retry, which doubles with
	// each failure. After an outage it stops growing at 30s. Defaults: 1s and 5min, or
	// the other's value where these would cross.
	MinBackoff, MaxBackoff time.Duration

	// Retention is how long sent events are kept for [Relay.Replay]. Of several
	// relays' settings the shortest takes effect. Default: 24h.
	Retention time.Duration

	// Logger hears of parked events, panics, lost leases and trouble with the
	// database. Nothing is logged while all is well. Default: [slog.Default].
	Logger *slog.Logger

	// Observer is told of every delivery and operation, and of the backlog. Default: none.
	Observer redrally.Observer
}

func (c Config) withDefaults() Config {
	c.Concurrency = cmp.Or(c.Concurrency, 128)
	c.PollInterval = cmp.Or(c.PollInterval, 250*time.Millisecond)
	c.Lease = cmp.Or(c.Lease, 30*time.Second)
	c.DeliverTimeout = cmp.Or(c.DeliverTimeout, 30*time.Second)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 10)
	c.MaxBackoff = cmp.Or(c.MaxBackoff, max(c.MinBackoff, 5*time.Minute))
	c.MinBackoff = cmp.Or(c.MinBackoff, min(c.MaxBackoff, time.Second))
	c.Retention = cmp.Or(c.Retention, 24*time.Hour)
	c.Logger = run.Logger(c.Logger)
	return c
}

func (c Config) validate() error {
	return cmp.Or(
		errs.CheckRange("Config.Concurrency", c.Concurrency, 1, maxConcurrency),
		errs.CheckRange("Config.PollInterval", c.PollInterval, time.Millisecond, maxDuration),
		errs.CheckRange("Config.Lease", c.Lease, minLease, maxDuration),
		errs.CheckRange("Config.DeliverTimeout", c.DeliverTimeout, time.Millisecond, maxDuration),
		errs.CheckRange("Config.MaxAttempts", c.MaxAttempts, 1, 1<<31-1),
		errs.CheckRange("Config.MaxBackoff", c.MaxBackoff, time.Millisecond, maxDuration),
		errs.CheckRange("Config.MinBackoff", c.MinBackoff, time.Millisecond, c.MaxBackoff),
		errs.CheckRange("Config.Retention", c.Retention, time.Millisecond, maxDuration),
	)
}
