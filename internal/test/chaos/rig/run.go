package rig

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
)

// Rig runs plans. Those with a PostgreSQL restart must not run beside others.
type Rig struct {
	Postgres *pgtest.Server
	Keep     string // a folder in which to keep journals and logs, if any
}

// run is one plan under way.
type run struct {
	orders    orders // the test process's own
	workloads []workload.Workload
	started   time.Time

	mu     sync.Mutex
	faults []workload.Fault
}

// Run runs a plan, and returns what the workloads' checks found. It fails the test if a
// fault has no effect, or a client fails or makes no progress.
func (r Rig) Run(tb testing.TB, plan Plan, workloads []workload.Workload) error {
	tb.Helper()
	redis.SetLogger(silence{})
	ctx := tb.Context()
	servers := startServers(tb, plan.Topology, r.Postgres)
	run := &run{workloads: workloads, orders: orders{
		Plan: plan, Route: servers.route, Database: r.Postgres.Database(tb), Folder: r.folder(tb),
	}}
	for _, w := range workloads {
		run.orders.Workloads = append(run.orders.Workloads, w.Name)
	}
	require.NoError(tb, run.inTestProcess(ctx, func(ctx context.Context, w workload.Workload, env *workload.Env) error {
		if w.Setup == nil {
			return nil
		}
		return w.Setup(ctx, env)
	}))

	run.started = time.Now()
	clients := startClients(tb, run.orders, servers.addrs())
	defer func() {
		if r.Keep != "" {
			run.save(tb, "servers.txt", servers.report(ctx))
			for _, p := range clients.all {
				run.save(tb, fmt.Sprintf("log-%d.txt", p.orders.Process), p.Output())
			}
		}
		tb.Logf("%vwhat happened:\n%s", plan, run.timeline())
	}()
	require.NoError(tb, clients.awaitWorking())
	var beside errgroup.Group
	beside.Go(func() error { return run.follow(ctx, plan.OnServers, servers.strike) })
	require.NoError(tb, errors.Join(run.follow(ctx, plan.OnClients, clients.strike), beside.Wait()))
	workload.Sleep(ctx, plan.Calm)
	require.NoError(tb, clients.stop())

	span := workload.Span{Start: run.started, End: time.Now()}
	return run.inTestProcess(ctx, func(ctx context.Context, w workload.Workload, env *workload.Env) error {
		history := &workload.History{Span: span, Faults: run.faults, Replicas: plan.Replicas}
		for _, p := range clients.all {
			err := history.Read(p.orders.journal(w.Name), p.orders.Process, p.gone)
			if err != nil && (p.working || !errors.Is(err, os.ErrNotExist)) { // one may be killed as it starts
				return err
			}
		}
		var err error
		if env.Journal, err = workload.CreateJournal(run.orders.journal(w.Name)); err != nil {
			return err
		}
		defer env.Journal.Close()
		return errors.Join(w.Check(ctx, env, history), history.UnexplainedLosses())
	})
}

func (r Rig) folder(tb testing.TB) string {
	tb.Helper()
	if r.Keep == "" {
		return tb.TempDir()
	}
	require.NoError(tb, os.MkdirAll(r.Keep, 0o700))
	folder, err := os.MkdirTemp(r.Keep, strings.ReplaceAll(tb.Name(), "/", "-")+"-") //nolint:usetesting // it is to outlast the test
	require.NoError(tb, err)
	tb.Logf("journals and logs are in %s", folder)
	return folder
}

func (r *run) save(tb testing.TB, name, text string) {
	tb.Helper()
	assert.NoError(tb, os.WriteFile(filepath.Join(r.orders.Folder, name), []byte(text), 0o600))
}

// inTestProcess calls do for all workloads at once, on new and direct connections.
func (r *run) inTestProcess(ctx context.Context, do func(context.Context, workload.Workload, *workload.Env) error) error {
	ctx, cancel := context.WithTimeout(ctx, proc.Patience)
	defer cancel()
	cfg := redrally.Config{Timeout: patience, Logger: slog.New(slog.DiscardHandler)}
	client, closeDriver, err := r.orders.Route.connect(false, cfg)
	if err != nil {
		return err
	}
	defer closeDriver()
	defer client.Close()
	db, err := pgxpool.New(ctx, r.orders.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	admin := r.orders.Route.goRedis()
	defer admin.Close()

	errs := make([]error, len(r.workloads))
	var wg sync.WaitGroup
	for i, w := range r.workloads {
		wg.Go(func() {
			if err := do(ctx, w, r.orders.env(w.Name, client, admin, db)); err != nil {
				errs[i] = fmt.Errorf("%s: %w", w.Name, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// follow does one list of steps.
func (r *run) follow(ctx context.Context, steps []Step, strike func(context.Context, Step, *workload.Fault) error) error {
	for _, step := range steps {
		workload.Sleep(ctx, step.After)
		fault := workload.Fault{Kind: step.Kind}
		fault.Start = time.Now()
		err := strike(ctx, step, &fault)
		fault.End = time.Now()
		r.mu.Lock()
		r.faults = append(r.faults, fault)
		slices.SortFunc(r.faults, func(a, b workload.Fault) int { return a.Start.Compare(b.Start) })
		r.mu.Unlock()
		if err != nil {
			return fmt.Errorf("the fault %q did not go as planned: %w", step.Kind, err)
		}
	}
	return nil
}

func (r *run) timeline() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, f := range r.faults {
		fmt.Fprintf(&text, "  %v  %-27s %s\n", f.Span, f.Kind, f.Effect)
	}
	return text.String()
}
