package idgen

import (
	"cmp"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const (
	defaultMaxWait = time.Second
	maxMaxWait     = time.Minute

	defaultReserve = 3 * time.Second
	minReserve     = 100 * time.Millisecond
	maxReserve     = 10 * time.Minute
)

// Config describes a space of Snowflakes. IDs are unique among the generators that
// share its Name, Epoch and Bits. [LeaseSnowflake] stores Epoch, Bits and Reserve in
// Redis, and refuses a Config that differs in them.
type Config struct {
	// Name is the ID space, such as "match". [LeaseSnowflake] requires it; elsewhere
	// it only appears in errors.
	Name string

	// Epoch is the time that IDs count from, rounded down to a millisecond. It must
	// be in the past, and not before 1970. Default: 2025-01-01 UTC.
	Epoch time.Time

	// Bits are the widths of an ID's parts. Default: 41, 10 and 12, which give 69
	// years, 1,024 nodes and 4,096 IDs a millisecond on each.
	Bits Bits

	// MaxWait is the longest step back of the clock that [Snowflake.Next] sleeps
	// through; a longer one is [ErrClock]. From 1ms to 1m. Default: 1s.
	MaxWait time.Duration

	// Reserve is how far ahead of Redis's clock a lease reaches. A generator rides
	// out an outage of about five sixths of it. The price is that the first
	// [LeaseSnowflake] of a Name waits this long, and that a dead process keeps its
	// number this long. From 100ms to 10m. Default: 3s.
	Reserve time.Duration

	// WaitReplicas is how many replicas must confirm a lease or its renewal before IDs
	// are minted under it, from 0 to 64. A failover to one of them then cannot make a
	// duplicate. While too few answer, it is as in an outage. Default: 0.
	WaitReplicas int
}

// Bits are the widths of an ID's parts, from the most significant to the least.
// Unless all are zero, they are taken as they are. They may add up to 63 at most.
type Bits struct {
	Time     int // milliseconds since the epoch; from 1 to 53
	Node     int // from 0 to 31
	Sequence int // from 0 to 31
}

// JavaScriptBits returns widths that add up to 53, so that a float64 holds every ID
// exactly: 69 years, 32 nodes and 128 IDs a millisecond on each.
func JavaScriptBits() Bits { return Bits{Time: 41, Node: 5, Sequence: 7} }

// Layout returns the layout of the Config's IDs, for reading them without a generator.
func (c Config) Layout() (Layout, error) {
	c, err := c.resolve()
	if err != nil {
		return Layout{}, named(c.Name, err)
	}
	return c.layout(), nil
}

func (c Config) layout() Layout { return Layout{epoch: c.Epoch.UnixMilli(), bits: c.Bits} }

// resolve fills in the defaults and checks the result.
func (c Config) resolve() (Config, error) {
	if c.Epoch.IsZero() {
		c.Epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	c.Bits = cmp.Or(c.Bits, Bits{Time: 41, Node: 10, Sequence: 12})
	c.MaxWait = cmp.Or(c.MaxWait, defaultMaxWait)
	c.Reserve = cmp.Or(c.Reserve, defaultReserve)
	return c, cmp.Or(
		errs.CheckRange("the year of Config.Epoch", c.Epoch.UTC().Year(), 1970, 9999),
		errs.CheckRange("Config.Bits.Time", c.Bits.Time, 1, 53),
		errs.CheckRange("Config.Bits.Node", c.Bits.Node, 0, 31),
		errs.CheckRange("Config.Bits.Sequence", c.Bits.Sequence, 0, 31),
		errs.CheckRange("the sum of Config.Bits", c.Bits.Time+c.Bits.Node+c.Bits.Sequence, 1, 63),
		errs.CheckRange("Config.MaxWait", c.MaxWait, time.Millisecond, maxMaxWait),
		errs.CheckRange("Config.Reserve", c.Reserve, minReserve, maxReserve),
		pattern.CheckReplicas(c.WaitReplicas),
	)
}
