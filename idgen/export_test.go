package idgen

import (
	"context"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// NewSnowflakeOn is NewSnowflake on another clock.
func NewSnowflakeOn(now func() time.Time, node int64, cfg Config) (*Snowflake, error) {
	return newFixed(node, cfg, now)
}

// Distort passes the generator's readings of its clock through distort. It must not
// overlap a call of Next.
func (s *Snowflake) Distort(distort func(time.Time) time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now
	s.now = func() time.Time { return distort(now()) }
}

// Claimant is a lease with no generator and no renewals of its own.
type Claimant struct{ registry *registry }

func NewClaimant(c *redrally.Client, cfg Config, firstChoice int64) (*Claimant, error) {
	h, err := pattern.Open(c, "idgen", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg, err = cfg.resolve()
	registry := newRegistry(h, cfg)
	registry.node = firstChoice
	return &Claimant{registry}, err
}

func (c *Claimant) Claim(ctx context.Context) (node, floor, ceiling int64, err error) {
	g, _, err := c.registry.claim(ctx)
	return g.node, g.floor, g.ceiling, err
}

func (c *Claimant) Release(ctx context.Context, last int64) error {
	return c.registry.release(ctx, last)
}

// RedisClock is the estimate of Redis's time.
type RedisClock = redisClock

func (c *redisClock) Correct(reading, sent, received time.Time) { c.correct(reading, sent, received) }
func (c *redisClock) Now() time.Time                            { return c.now() }
