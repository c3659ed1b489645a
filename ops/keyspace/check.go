package keyspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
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
// the roles of the data in it, its persistence, its replicas and its default user. It
// learns the roles from the names of up to 100,000 keys on each.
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
	exams := make([]exam, len(primaries))
	var group errgroup.Group
	for i, primary := range primaries {
		group.Go(func() error {
			e := &exams[i]
			e.Addr = primary.Addr
			if e.outage = a.gather(ctx, walk, primary, e); errs.IsOutage(e.outage) {
				return nil
			}
			return e.outage
		})
	}
	if err := group.Wait(); err != nil {
		return Checkup{}, err
	}
	if len(exams) > 0 && !slices.ContainsFunc(exams, func(e exam) bool { return e.outage == nil }) {
		return Checkup{}, exams[0].outage
	}
	return conclude(exams, unserved), nil
}

func conclude(exams []exam, unserved int) Checkup {
	checkup := Checkup{Servers: []Server{}, Findings: []Finding{}}
	for _, e := range exams {
		if e.judge(); e.info != nil && e.outage == nil {
			checkup.Servers = append(checkup.Servers, e.Server)
		}
		checkup.Findings = append(checkup.Findings, e.findings...)
	}
	if unserved > 0 {
		checkup.Findings = append(checkup.Findings, Finding{
			Code: "slots_unserved", Severity: SeverityError,
			Problem: fmt.Sprintf("No primary serves %d of the Cluster's slots.", unserved),
			Advice:  "Bring their primary back, or assign them with redis-cli --cluster fix.",
		})
	}
	sortFindings(checkup.Findings)
	return checkup
}

// exam is what one primary has told, and what follows from that.
type exam struct {
	Server
	outage error

	// Each is nil if the server refused to tell.
	info, config map[string]string
	defaultUser  []string // its flags

	held     map[*family]bool
	partial  bool // there may be other families than those held
	findings []Finding
}

func (a *Auditor) gather(ctx context.Context, walk *scan.Walk, primary transport.Primary, e *exam) error {
	var failure error
	ask := func(code, what, advice string, command ...string) (wire.Value, bool) {
		if failure != nil {
			return wire.Value{}, false
		}
		reply, err := scan.Ask(ctx, a.h, primary, command...)
		if refused(err) {
			e.add(code, SeverityUnchecked, fmt.Sprintf("%s could not be checked: %v", what, err), advice)
		} else {
			failure = err
		}
		return reply, err == nil
	}
	if reply, ok := ask("info", "The version, memory, eviction, persistence and replicas",
		"Allow this user INFO.", "INFO"); ok {
		e.readInfo(reply.Text)
	}
	if reply, ok := ask("config", "Snapshots and fsync",
		"See in the provider's console that backups are on, or run this as a user who may CONFIG GET.",
		"CONFIG", "GET", "save", "appendfsync"); ok {
		e.config = map[string]string{}
		for name, value := range reply.Pairs() {
			e.config[name] = value.Text
		}
	}
	reply, _ := ask("default_user", "The default user",
		"See that a client without a password is refused, or run this as a user who may ACL GETUSER.",
		"ACL", "GETUSER", "default")
	for name, value := range reply.Pairs() {
		for i := 0; name == "flags" && i < len(value.Items); i++ {
			e.defaultUser = append(e.defaultUser, value.Items[i].Text)
		}
	}
	if failure != nil {
		return failure
	}
	return a.sample(ctx, walk, primary, e)
}

// sample learns which families a primary holds.
func (a *Auditor) sample(ctx context.Context, walk *scan.Walk, primary transport.Primary, e *exam) error {
	e.held, e.Roles = map[*family]bool{}, []Role{}
	err := walk.One(ctx, primary, func(_ context.Context, names []string) error {
		for _, name := range names {
			if f := a.families.find(name); f != nil {
				e.held[f] = true
			}
		}
		return nil
	})
	for _, role := range roles {
		if e.holds(func(f *family) bool { return f.Role == role }) != nil {
			e.Roles = append(e.Roles, role)
		}
	}
	switch e.partial = err != nil; {
	case refused(err):
		e.add("roles", SeverityUnchecked, "What the server holds could not be checked: "+err.Error(),
			"Allow this user SCAN and DBSIZE.")
	case !errors.Is(err, scan.ErrEnough):
		return err
	}
	return nil
}

func (e *exam) readInfo(text string) {
	e.info = map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		e.info[name] = value
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			e.Replicas++
		}
	}
	e.Product, e.Version = "redis", e.info["redis_version"]
	if version := e.info["valkey_version"]; version != "" {
		e.Product, e.Version = "valkey", version
	}
	e.UsedMemory, e.MaxMemory = e.number("used_memory"), e.number("maxmemory")
	e.Policy, e.AOF = e.info["maxmemory_policy"], e.info["aof_enabled"] == "1"
}

// number is 0 for a field that INFO lacks.
func (e *exam) number(field string) int64 {
	n, _ := strconv.ParseInt(e.info[field], 10, 64)
	return n
}

// holds names the patterns, and the application's families, that have such keys.
func (e *exam) holds(such func(*family) bool) []string {
	var names []string
	for f := range e.held {
		if such(f) {
			names = append(names, cmp.Or(f.pattern, f.Name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *exam) add(code string, severity Severity, problem, advice string) {
	e.findings = append(e.findings, Finding{Code: code, Severity: severity, Server: e.Addr, Problem: problem, Advice: advice})
}
