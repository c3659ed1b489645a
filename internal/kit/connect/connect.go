// Package connect builds a Client for the driver packages.
package connect

import (
	"cmp"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/core"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	defaultTimeout = 2 * time.Second
	minTimeout     = time.Millisecond
	maxTimeout     = 24 * time.Hour
)

// NewClient checks cfg and returns a Client that sends through driver.
func NewClient(driver wire.Driver, cfg redrally.Config) (*redrally.Client, error) {
	timeout := cmp.Or(cfg.Timeout, defaultTimeout)
	if timeout < minTimeout || timeout > maxTimeout {
		return nil, errs.Invalidf("redrally: Config.Timeout is %v; it must be from %v to %v", timeout, minTimeout, maxTimeout)
	}
	if cfg.Prefix != "" {
		if err := errs.CheckText("redrally: Config.Prefix", cfg.Prefix, core.MaxName); err != nil {
			return nil, err
		}
	}
	engine := core.NewEngine(driver, timeout, run.Logger(cfg.Logger))
	return (*redrally.Client)(core.NewClient(engine, cfg.Prefix, cfg.Observer)), nil
}
