package feed

import (
	"cmp"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

const (
	maxSize    = 10_000
	maxBacklog = 1 << 20
	// minTTL leaves a followed channel time to be extended by a re-check.
	minTTL = time.Minute
	maxTTL = 10 * 365 * 24 * time.Hour
)

// Config describes a feed. Only Name is required.
type Config struct {
	// Name is the kind of feed, such as "inbox" or "guild-chat".
	Name string

	// MaxSize is how many events each channel keeps, and so how far behind a returning
	// follower may be. The default is 100, and the limit 10,000.
	MaxSize int

	// TTL is how long a channel lives after its last append. It does not expire while
	// it is followed. The default is 24 hours, and the least a minute.
	TTL time.Duration

	// DedupWindow is how long a message's ID is remembered, whether or not its event
	// is still kept. Each ID costs two small fields of the channel's key for that long.
	// It is at most the TTL. The default is 10 minutes, or the TTL if that is less.
	DedupWindow time.Duration

	// MaxBacklog is how many live events may wait for one follower before it is dropped
	// with [ErrSlow]. Followers share the events themselves. The default is 1,024.
	MaxBacklog int
}

func (c Config) withDefaults() Config {
	c.MaxSize = cmp.Or(c.MaxSize, 100)
	c.TTL = cmp.Or(c.TTL, 24*time.Hour)
	c.DedupWindow = cmp.Or(c.DedupWindow, min(10*time.Minute, c.TTL))
	c.MaxBacklog = cmp.Or(c.MaxBacklog, 1024)
	return c
}

func (c Config) validate() error {
	return cmp.Or(
		errs.CheckRange("Config.MaxSize", c.MaxSize, 1, maxSize),
		errs.CheckRange("Config.TTL", c.TTL, minTTL, maxTTL),
		errs.CheckRange("Config.DedupWindow", c.DedupWindow, time.Second, c.TTL),
		errs.CheckRange("Config.MaxBacklog", c.MaxBacklog, 1, maxBacklog),
	)
}
