// Package redistest runs a test on every server, driver and protocol with one call.
//
//	func TestMain(m *testing.M) { redistest.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		redistest.Run(t, func(t *testing.T, env *redistest.Env) {
//			client := env.Client(t)
//			...
//		})
//	}
//
// Servers are shared by a test binary's tests, each of which gets a prefix of its own.
package redistest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/redrally/redrally/internal/engine/memredis"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// Server is a kind of deployment.
type Server string

// The deployments.
const (
	Miniredis  Server = "miniredis"
	Standalone Server = "redis"
	Cluster    Server = "cluster"
)

// Driver is a Redis client library.
type Driver string

// The drivers.
const (
	GoRedis Driver = "goredis"
	Rueidis Driver = "rueidis"
)

// Target is one way to reach Redis.
type Target struct {
	Server Server
	Driver Driver
	RESP2  bool
}

func (t Target) String() string {
	name := fmt.Sprintf("%s-%s", t.Server, t.Driver)
	if t.RESP2 {
		name += "-resp2"
	}
	return name
}

// The sets of targets to pass to [RunOn].
var (
	// All is every target.
	All = append([]Target{{Server: Miniredis, Driver: GoRedis, RESP2: true}}, Real...)
	// Real leaves out miniredis, for what it cannot show.
	Real = []Target{
		{Server: Standalone, Driver: GoRedis},
		{Server: Standalone, Driver: GoRedis, RESP2: true},
		{Server: Standalone, Driver: Rueidis},
		{Server: Standalone, Driver: Rueidis, RESP2: true},
		{Server: Cluster, Driver: GoRedis},
		{Server: Cluster, Driver: Rueidis},
	}
	// Pair has each driver and each real deployment once, for costly tests.
	Pair = []Target{{Server: Standalone, Driver: GoRedis}, {Server: Cluster, Driver: Rueidis}}
	// Clusters is the Cluster on each driver.
	Clusters = []Target{{Server: Cluster, Driver: GoRedis}, {Server: Cluster, Driver: Rueidis}}
)

// Run runs test on [All] targets.
func Run(t *testing.T, test func(t *testing.T, env *Env)) {
	t.Helper()
	RunOn(t, All, test)
}

// RunOn runs test as a parallel subtest for each target.
func RunOn(t *testing.T, targets []Target, test func(t *testing.T, env *Env)) {
	t.Helper()
	for _, target := range chosen(targets) {
		t.Run(target.String(), func(t *testing.T) {
			t.Parallel()
			test(t, NewEnv(t, target))
		})
	}
}

// chosen leaves out miniredis under REDRALLY_ONLY_REAL=1, which is for trying another server,
// and with -short every real target but the first.
func chosen(targets []Target) (kept []Target) {
	reals := 0
	for _, target := range targets {
		if target.Server == Miniredis {
			if os.Getenv("REDRALLY_ONLY_REAL") != "1" {
				kept = append(kept, target)
			}
		} else if reals++; reals == 1 || !testing.Short() {
			kept = append(kept, target)
		}
	}
	return kept
}

func drivers() []Driver {
	if testing.Short() {
		return []Driver{GoRedis}
	}
	return []Driver{GoRedis, Rueidis}
}

// RunPrivate runs test once for each driver, on a real server of its own that it
// may flush, fill, reconfigure or restart. args go to redis-server.
func RunPrivate(t *testing.T, test func(t *testing.T, env *Env, server *redisproc.Server), args ...string) {
	t.Helper()
	for _, driver := range drivers() {
		t.Run(string(driver), func(t *testing.T) {
			t.Parallel()
			server := redisproc.New(t, args...)
			test(t, At(t, Target{Server: Standalone, Driver: driver}, server.Addr), server)
		})
	}
}

// RunFailover runs test once for each driver, on a primary and a replica of its own.
func RunFailover(t *testing.T, test func(t *testing.T, env *Env, pair *redisproc.Pair), args ...string) {
	t.Helper()
	for _, driver := range drivers() {
		t.Run(string(driver), func(t *testing.T) {
			t.Parallel()
			pair := redisproc.NewPair(t, args...)
			test(t, At(t, Target{Server: Standalone, Driver: driver}, pair.Addr), pair)
		})
	}
}

// Bench runs a benchmark on real Redis with each driver or, if there is none, on
// miniredis under a name that says so.
func Bench(b *testing.B, bench func(b *testing.B, env *Env)) {
	b.Helper()
	targets := []Target{{Server: Standalone, Driver: GoRedis}, {Server: Standalone, Driver: Rueidis}}
	if _, err := redisproc.Binary(); err != nil {
		targets = All[:1]
	}
	for _, target := range targets {
		b.Run(target.String(), func(b *testing.B) {
			b.ReportAllocs()
			bench(b, NewEnv(b, target))
		})
	}
}

// NewEnv returns a fresh namespace on the target's shared server.
func NewEnv(tb testing.TB, target Target) *Env {
	tb.Helper()
	if target.Server == Miniredis {
		mini := memredis.New()
		tb.Cleanup(mini.Close)
		return newEnv(tb, target, []string{"127.0.0.1:0"}, open, mini)
	}
	redisproc.Require(tb)
	start := sharedServer
	if target.Server == Cluster {
		start = sharedCluster
	}
	addrs, err := start()
	if err != nil {
		tb.Fatal(err)
	}
	return newEnv(tb, target, addrs, sharedAccess(), nil)
}

// At returns a fresh namespace on real servers that the test started itself.
func At(tb testing.TB, target Target, addrs ...string) *Env {
	tb.Helper()
	return newEnv(tb, target, addrs, open, nil)
}

var (
	// Each is written once, under its own OnceValues, and read after the tests.
	stopServer, stopCluster = func() {}, func() {}

	sharedServer = sync.OnceValues(func() ([]string, error) {
		server, err := redisproc.Start(sharedAccess().serverArgs()...)
		if err != nil {
			return nil, err
		}
		stopServer = server.Close
		return []string{server.Addr}, nil
	})
	sharedCluster = sync.OnceValues(func() ([]string, error) {
		cluster, err := redisproc.StartCluster(sharedAccess().serverArgs()...)
		if err != nil {
			return nil, err
		}
		stopCluster = cluster.Close
		return cluster.Addrs(), nil
	})
)

// minParallel is above a small machine's core count because tests mostly wait.
const minParallel = "8"

// Main runs the tests, calls the clean-ups, stops the shared servers, fails if the
// module's code has leaked a goroutine, and exits.
func Main(m *testing.M, cleanUps ...func()) {
	redis.SetLogger(silence{})
	if err := flag.Set("test.parallel", minParallel); err != nil { // the command line, parsed later, wins
		panic(err)
	}
	code := m.Run()
	for _, cleanUp := range append(cleanUps, stopServer, stopCluster) {
		cleanUp()
	}
	if code == 0 {
		if err := findLeaks(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// findLeaks allows for a busy machine and for the clients' own slow exits.
func findLeaks() (err error) {
	for range 30 {
		if err = goleak.Find(); err == nil {
			break
		}
	}
	return err
}

// silence mutes go-redis, which logs every fault that the tests cause.
type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}
