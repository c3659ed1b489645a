package keyspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/scan"
)

// sampleSize is how many keys of a primary Check examines to learn what it holds.
const sampleSize = 100_000

// Checkup is what [Auditor.Check] found.
type Checkup struct {
	Servers  []Server  `json:"servers"`  // the primaries that answered INFO, by address
	Findings []Finding `json:"findings"` // the worst first
}

// Server describes one primary.
type Server struct {
	Addr       string `json:"addr"`    // on a Cluster; otherwise empty
	Product    string `json:"product"` // "redis" or "valkey"
	Version    string `json:"version"`
	UsedMemory int64  `json:"used_memory"` // in bytes
	MaxMemory  int64  `json:"max_memory"`  // 0 if there is no limit
	Policy     string `json:"policy"`      // of eviction
	AOF        bool   `json:"aof"`
	Replicas   int    `json:"replicas"` // those that are online
	Roles      []Role `json:"roles"`    // of the keys that were seen under the prefix
}

// Check examines every primary: its version, its memory limit and eviction policy against
// the roles of the data in it, its persistence, its replicas, its default user, and
// whether it has WAIT. It learns the roles from the names of up to 100,000 keys on each.
//
// What a server refuses to tell, as managed services do, becomes a finding of
// [SeverityUnchecked]. A primary that is unreachable is a finding too, unless all are.
func (a *Auditor) Check(ctx context.Context) (_ Checkup, err error) {
	ctx, span := a.h.Begin(ctx, "check")
	defer span.Finish(&err)
	primaries, unserved, err := a.h.Primaries(ctx)
	if err != nil {
		return Checkup{}, err
	}
	walk := a.walk()
	walk.Limit = sampleSize
	checks := make([]nodeCheck, len(primaries))
	var group errgroup.Group
	for i, primary := range primaries {
		group.Go(func() error {
			c := &checks[i]
			c.Addr = primary.Addr
			if c.outage = a.gather(ctx, walk, primary, c); errs.IsOutage(c.outage) {
				return nil
			}
			return c.outage
		})
	}
	if err := group.Wait(); err != nil {
		return Checkup{}, err
	}
	if len(checks) > 0 && !slices.ContainsFunc(checks, func(c nodeCheck) bool { return c.outage == nil }) {
		return Checkup{}, checks[0].outage
	}
	return conclude(checks, unserved), nil
}

func conclude(checks []nodeCheck, unserved int) Checkup {
	checkup := Checkup{Servers: []Server{}, Findings: []Finding{}}
	for _, c := range checks {
		if c.judge(); c.info != nil && c.outage == nil {
			checkup.Servers = append(checkup.Servers, c.Server)
		}
		checkup.Findings = append(checkup.Findings, c.findings...)
	}
	if unserved > 0 {
		checkup.Findings = append(checkup.Findings, Finding{
			Code: "slots_unserved", Severity: SeverityError,
			Problem: fmt.Sprintf("No primary serves %d of the Cluster's slots.", unserved),
			Advice:  "Bring their primary back, or assign them with redis-cli --cluster fix. On a hosted service, tell the provider.",
		})
	}
	sortFindings(checkup.Findings)
	return checkup
}

func (a *Auditor) gather(ctx context.Context, walk *scan.Walk, primary transport.Primary, c *nodeCheck) error {
	ask := func(command ...string) *lua.Reply { return scan.Ask(ctx, a.h, primary, command...) }
	if err := c.readInfo(ask("INFO")); err != nil {
		return err
	}
	if err := c.readConfig(ask("CONFIG", "GET", "save", "appendfsync")); err != nil {
		return err
	}
	if err := c.readDefaultUser(ask("ACL", "GETUSER", "default")); err != nil {
		return err
	}
	if err := c.readWait(ask("WAIT", "0", "1")); err != nil { // for no replicas, so it returns at once
		return err
	}
	return a.sample(ctx, walk, primary, c)
}

// sample learns which families a primary holds.
func (a *Auditor) sample(ctx context.Context, walk *scan.Walk, primary transport.Primary, c *nodeCheck) error {
	c.held, c.Roles = map[*family]bool{}, []Role{}
	err := walk.One(ctx, primary, func(_ context.Context, names []string) error {
		for _, name := range names {
			if f := a.families.find(name); f != nil {
				c.held[f] = true
			}
		}
		return nil
	})
	for _, role := range roles {
		if c.holds(func(f *family) bool { return f.Role == role }) != nil {
			c.Roles = append(c.Roles, role)
		}
	}
	if c.partial = err != nil; errors.Is(err, scan.ErrEnough) {
		return nil
	}
	return c.noteRefusal(err, "roles", "What the server holds", "Allow this user SCAN and DBSIZE.")
}
