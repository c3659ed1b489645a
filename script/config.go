package script

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
)

const (
	defaultDedupWindow = 24 * time.Hour
	maxDedupWindow     = 400 * 24 * time.Hour

	maxName     = 256 // of a space, a key, a scope or an ID
	maxSource   = 256 << 10
	maxKeys     = 100
	maxArgs     = 1000
	maxArgBytes = 1 << 20
)

// Config describes a Script.
type Config struct {
	// Name labels the script in errors and telemetry, and tells its IDs from those of other
	// scripts. Keep it when you change the Source. Required.
	Name string

	// Space names the script's keys. Scripts with the same Space see the same keys, as one that
	// spends energy and one that shows it should. The default is Name.
	Space string

	// Source is the Lua, of up to 256 KiB. It runs with the rights of the Redis user, so it must
	// be your own: what players send belongs in [Call.Args]. Required.
	Source string

	// Keys names up to 100 keys. The script finds them in KEYS, in this order, each within the
	// call's scope. It must touch no others, and decides itself when they expire.
	Keys []string

	// ReadOnly makes every write an error. Calls then take no ID, and are always safe to repeat.
	ReadOnly bool

	// DedupWindow is how long a [Call.ID] is remembered after its call first ran, from a second
	// to 400 days. It must outlast the latest repeat. The default is 24 hours.
	DedupWindow time.Duration

	// WaitReplicas is how many replicas must have a call's effect before it is answered. If too
	// few confirm in time, the call fails with [redrally.ErrNotReplicated]. A ReadOnly script
	// does not wait. The default is 0.
	WaitReplicas int
}

func (cfg Config) withDefaults() Config {
	cfg.Space = cmp.Or(cfg.Space, cfg.Name)
	cfg.Source = strings.TrimPrefix(cfg.Source, "\ufeff") // which an editor may have saved
	cfg.Keys = slices.Clone(cfg.Keys)
	cfg.DedupWindow = cmp.Or(cfg.DedupWindow, defaultDedupWindow)
	return cfg
}

func (cfg Config) validate() error {
	if err := cmp.Or(
		errs.CheckText("Config.Space", cfg.Space, maxName),
		errs.CheckText("Config.Source", cfg.Source, maxSource),
		errs.CheckRange("the number of Config.Keys", len(cfg.Keys), 0, maxKeys),
		errs.CheckRange("Config.DedupWindow", cfg.DedupWindow, time.Second, maxDedupWindow),
		pattern.CheckReplicas(cfg.WaitReplicas),
	); err != nil {
		return err
	}
	if strings.HasPrefix(cfg.Source, "#!") {
		return errs.Invalidf("Config.Source begins with #!; remove that line, and set Config.ReadOnly in place of no-writes")
	}
	for i, key := range cfg.Keys {
		if err := errs.CheckText("a name in Config.Keys", key, maxName); err != nil {
			return err
		}
		if slices.Contains(cfg.Keys[:i], key) {
			return errs.Invalidf("Config.Keys has %q twice", key)
		}
	}
	return nil
}
