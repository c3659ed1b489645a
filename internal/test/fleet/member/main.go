// Command member is one of two servers, "old" and "new", that use every released pattern at
// the same time on the same data. It fails if anything is lost or counted twice.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
)

// A member is this process. It keeps the checks' own tallies in Redis, past the library.
type member struct {
	name, peer string
	client     *redrally.Client
	tallies    *redis.Client
	postgres   string
}

func main() {
	var m member
	flag.StringVar(&m.name, "name", "", `"old" for the last release, or "new"`)
	flag.StringVar(&m.postgres, "postgres", "", "the URL of an empty database")
	addr := flag.String("redis", "", "the address of an empty Redis")
	flag.Parse()
	if m.peer = map[string]string{"old": "new", "new": "old"}[m.name]; m.peer == "" || m.postgres == "" || *addr == "" {
		log.Fatal("-name, -postgres and -redis are required")
	}
	if err := m.run(*addr); err != nil {
		log.Fatal(err)
	}
}

func (m *member) run(addr string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	m.tallies = redis.NewClient(&redis.Options{Addr: addr})
	if m.client, err = goredisdriver.New(m.tallies, redrally.Config{Timeout: 20 * time.Second}); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for name, check := range map[string]func(context.Context) error{
		"activity": m.visits, "cacheaside": m.cachedReads, "idgen": m.ids, "leaderboard": m.boards, "lock": m.locks,
		"matchmaking": m.matches, "outbox, stream and feed": m.deliveries, "presence": m.heartbeats,
		"ratelimit": m.limits, "rebuilds": m.rebuilds, "session": m.logins,
	} {
		group.Go(func() error {
			if err := m.meet(ctx, name+" begins"); err != nil {
				return err
			}
			if err := check(ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), m.client.Close())
}

// swap gives the peer a value, and waits for the one that it gives under the same name.
func (m *member) swap(ctx context.Context, name, value string) (theirs string, err error) {
	if err := m.tallies.HSet(ctx, name, m.name, value).Err(); err != nil {
		return "", err
	}
	arrived := func() (bool, error) { return m.tallies.HExists(ctx, name, m.peer).Result() }
	if err := until(ctx, "the peer reaches "+name, arrived); err != nil {
		return "", err
	}
	return m.tallies.HGet(ctx, name, m.peer).Result()
}

// sum waits for the peer, and adds its count to this member's.
func (m *member) sum(ctx context.Context, name string, count int64) (int64, error) {
	if err := m.tallies.IncrBy(ctx, name+" sum", count).Err(); err != nil {
		return 0, err
	}
	if _, err := m.swap(ctx, name, ""); err != nil {
		return 0, err
	}
	return m.tallies.Get(ctx, name+" sum").Int64()
}

// meet waits for the peer to get as far.
func (m *member) meet(ctx context.Context, name string) error {
	_, err := m.swap(ctx, name, "")
	return err
}

func until(ctx context.Context, what string, holds func() (bool, error)) error {
	for {
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting until %s: %w", what, ctx.Err())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// beside runs the loops for as long as work takes.
func beside(ctx context.Context, work func(context.Context) error, loops ...func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, loop := range loops {
		group.Go(func() error { return loop(ctx) })
	}
	err := work(ctx)
	stop()
	return errors.Join(group.Wait(), err)
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}
