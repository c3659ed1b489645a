package keyspace

import (
	"cmp"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/scan"
)

const defaultBigKey = 64 << 20

// Config holds an [Auditor]'s settings. The zero value is ready to use.
type Config struct {
	// Families declares the application's own keys, in up to 1,000 families. A key
	// belongs to the library's family if it has one, or else to the first that matches.
	Families []Family

	// Rate is about how many keys are examined each second on each primary, up to
	// 10 million. Keys outside the client's prefix count too. Default: 10,000.
	Rate int

	// BigKey is the size in bytes from which a key is reported. Default: 64 MiB.
	BigKey int64

	// OnProgress is called after each page of keys. Calls by one Scan or Check do not
	// overlap. Default: none.
	OnProgress func(Progress)
}

// Progress tells how far a scan has come. Both numbers are estimates, and cover the
// whole database, whatever the prefix. Total grows as primaries are reached.
type Progress struct {
	Examined, Total int64
}

// Auditor examines the keys under a Client's prefix, those of its tenants included,
// and the primaries that hold them. It is safe for concurrent use.
type Auditor struct {
	h        *pattern.Handle
	cfg      Config
	families *catalog
}

// New returns an Auditor. It does no I/O.
func New(c *redrally.Client, cfg Config) (*Auditor, error) {
	h, err := pattern.Open(c, "keyspace", "audit")
	if err != nil {
		return nil, err
	}
	cfg.Rate, cfg.BigKey = cmp.Or(cfg.Rate, scan.DefaultRate), cmp.Or(cfg.BigKey, defaultBigKey)
	families, err := newCatalog(h.Keys.Prefix(), cfg.Families)
	if cfg.BigKey < 0 {
		err = errs.Invalidf("Config.BigKey is %d; it must not be negative", cfg.BigKey)
	}
	if err := cmp.Or(err, errs.CheckRange("Config.Rate", cfg.Rate, 1, scan.MaxRate)); err != nil {
		return nil, h.Wrap(err)
	}
	return &Auditor{h: h, cfg: cfg, families: families}, nil
}

func (a *Auditor) walk() *scan.Walk {
	w := &scan.Walk{Handle: a.h, Match: a.h.Keys.Prefix() + "*", Rate: a.cfg.Rate}
	if a.cfg.OnProgress != nil {
		w.Progress = func(p scan.Progress) { a.cfg.OnProgress(Progress(p)) }
	}
	return w
}

// refused reports whether a working server declined a command, as it does one that
// an ACL forbids or a managed service has removed.
func refused(err error) bool {
	code, _ := wire.Reason(err)
	return code != "" && !errs.IsOutage(err)
}
