package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/proc"
)

const (
	clientRole = "chaos-client"
	// minProgress is what each workload must do in each process, before the faults and after.
	minProgress = 2
	// patience bounds a wait for something that must happen.
	patience = 40 * time.Second
)

// orders tell a process its part in a run.
type orders struct {
	Plan      Plan
	Route     route
	Database  string
	Folder    string
	Workloads []string
	Process   int
	Rueidis   bool
}

func (o orders) journal(name string) string {
	return filepath.Join(o.Folder, fmt.Sprintf("%s-%d.jsonl", name, o.Process))
}

func (o orders) env(name string, client *redrally.Client, admin redis.UniversalClient, db *pgxpool.Pool) *workload.Env {
	return &workload.Env{
		Client: client.WithPrefix(name), Keys: keys.Space{}.Sub(name), Admin: admin, DB: db,
		Seed: o.Plan.Seed, Process: o.Process, Replicas: o.Plan.Replicas, Sabotage: o.Plan.Sabotage,
	}
}

// Serve plays a client and exits if this process was started as one, and otherwise
// returns. Call it first in TestMain, with every workload.
func Serve(workloads []workload.Workload) {
	proc.RunChild(proc.Roles{clientRole: func(ctx context.Context, args []string) error {
		var o orders
		if err := json.Unmarshal([]byte(args[0]), &o); err != nil {
			return err
		}
		unwanted := func(w workload.Workload) bool { return !slices.Contains(o.Workloads, w.Name) }
		return o.serve(ctx, slices.DeleteFunc(workloads, unwanted))
	}})
}

// serve prints a line once every workload has made progress. After SIGTERM it stops
// as soon as each has made more.
func (o orders) serve(ctx context.Context, workloads []workload.Workload) error {
	finish := make(chan os.Signal, 1)
	signal.Notify(finish, syscall.SIGTERM)
	floods := make(chan os.Signal, 1)
	signal.Notify(floods, floodSignal)
	workload.Share(len(workloads))
	redis.SetLogger(silence{})
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))

	var client *redrally.Client
	var closeDriver func()
	err := await(ctx, func() (err error) { // rueidis cannot start during an outage
		client, closeDriver, err = o.Route.connect(o.Rueidis, redrally.Config{Timeout: workload.Timeout})
		return err
	})
	if err != nil {
		return err
	}
	defer closeDriver()
	db, err := pgxpool.New(ctx, o.Database)
	if err != nil {
		return err
	}
	admin := o.Route.direct().goRedis()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	envs := map[string]*workload.Env{}
	for _, w := range workloads {
		env := o.env(w.Name, client, admin, db)
		if env.Journal, err = workload.CreateJournal(o.journal(w.Name)); err != nil {
			return err
		}
		envs[w.Name] = env
		group.Go(func() error {
			if err := w.Run(ctx, env); err != nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())) {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
			return nil
		})
	}
	group.Go(func() error { return floodWhenAsked(ctx, client, floods) })
	group.Go(func() error {
		defer stop()
		if err := awaitProgress(ctx, envs); err != nil {
			return fmt.Errorf("since its start: %w", err)
		}
		fmt.Println("working")
		select {
		case <-finish:
		case <-ctx.Done():
		}
		if err := awaitProgress(ctx, envs); err != nil {
			return fmt.Errorf("since the last fault: %w", err)
		}
		return nil
	})
	return errors.Join(group.Wait(), client.Close())
}

func awaitProgress(ctx context.Context, envs map[string]*workload.Env) error {
	before := map[string]int64{}
	for name, env := range envs {
		before[name] = env.Progress()
	}
	return await(ctx, func() (err error) {
		for name, env := range envs {
			if env.Progress() < before[name]+minProgress {
				err = errors.Join(err, fmt.Errorf("%s has made no real progress", name))
			}
		}
		return err
	})
}

// await polls until ready returns nil, and returns its last error if it never does.
func await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := ready()
	for err != nil && workload.Sleep(ctx, 20*time.Millisecond) {
		err = ready()
	}
	return err
}

// silence mutes go-redis, which logs every fault.
type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}
