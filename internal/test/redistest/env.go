package redistest

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/engine/memredis"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// Env is one test's namespace on one target. Its clients all see the same keys,
// like the processes of one application.
type Env struct {
	Target
	Addrs  []string
	Prefix string
	Keys   keys.Space            // builds the names that the clients use
	Admin  redis.UniversalClient // direct access, past any fault

	access access
	mini   *memredis.Server // nil on a real server
	clock  clock
	noWait atomic.Bool
}

func newEnv(tb testing.TB, target Target, addrs []string, access access, mini *memredis.Server) *Env {
	tb.Helper()
	e := &Env{Target: target, Addrs: addrs, Prefix: "t" + keys.NewToken()[:10], access: access, mini: mini}
	e.Keys = keys.Space{}.Sub(e.Prefix)
	e.Admin = newGoRedis(Target{Server: target.Server, RESP2: true}, addrs, access.login(redisproc.AdminUser), e.dial)
	tb.Cleanup(func() { _ = e.Admin.Close() })
	return e
}

func (e *Env) dial(ctx context.Context, addr string) (net.Conn, error) {
	if e.mini != nil {
		return e.mini.Dial()
	}
	return e.access.dial(ctx, addr)
}

// Real reports whether the server is a real one.
func (e *Env) Real() bool { return e.mini == nil }

// Elapse lets d pass for the server's keys and scripts: at once on miniredis, and
// by sleeping on a real server. Prefer [Env.SetTime] where TTLs play no part.
func (e *Env) Elapse(d time.Duration) {
	if e.mini != nil {
		e.mini.Advance(d)
		return
	}
	time.Sleep(d)
}

// SetTime stops the clock that the scripts of this Env's clients read, at now. It
// works on real servers too. TTLs and stream IDs keep to the server's own clock.
func (e *Env) SetTime(now time.Time) { e.clock.set(now) }

// CutWaits has the waits for replicas of this Env's clients run out at once, until restore is
// called. A short Timeout would leave a busy machine too little of it to read the reply in.
func (e *Env) CutWaits() (restore func()) {
	e.noWait.Store(true)
	return func() { e.noWait.Store(false) }
}

// AllKeys returns the keys in the namespace, sorted.
func (e *Env) AllKeys(tb testing.TB) []string {
	tb.Helper()
	var mu sync.Mutex
	var found []string
	scan := func(ctx context.Context, node *redis.Client) error {
		it := node.Scan(ctx, 0, e.Keys.Prefix()+"*", 10_000).Iterator()
		for key := range it.Vals(ctx) {
			mu.Lock()
			found = append(found, key)
			mu.Unlock()
		}
		return it.Err()
	}
	switch admin := e.Admin.(type) {
	case *redis.ClusterClient:
		require.NoError(tb, admin.ForEachMaster(tb.Context(), scan))
	case *redis.Client:
		require.NoError(tb, scan(tb.Context(), admin))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// LoseData removes every key in the namespace.
func (e *Env) LoseData(tb testing.TB) {
	tb.Helper()
	for _, key := range e.AllKeys(tb) {
		require.NoError(tb, e.Admin.Unlink(tb.Context(), key).Err())
	}
}

// AssertKeysDeclared checks that the namespace has keys, and that each belongs to
// a declared family and has that family's type and, if it should expire, a TTL.
func (e *Env) AssertKeysDeclared(tb testing.TB) {
	tb.Helper()
	all := e.AllKeys(tb)
	assert.NotEmpty(tb, all)
	for _, key := range all {
		family := keys.Lookup(key)
		if !assert.NotNil(tb, family, "%q belongs to no family", key) || family.Type == keys.Any {
			continue
		}
		kind, err := e.Admin.Type(tb.Context(), key).Result()
		require.NoError(tb, err)
		ttl, err := e.Admin.PTTL(tb.Context(), key).Result()
		require.NoError(tb, err)
		if kind == "none" || ttl == -2 {
			continue // it has expired meanwhile
		}
		if kind == "hll" { // miniredis's name for a HyperLogLog
			kind = string(keys.String)
		}
		assert.Equal(tb, string(family.Type), kind, "type of %q", key)
		if !family.MayPersist {
			assert.Equal(tb, family.Expiry != "", ttl != -1, "whether %q expires", key)
		}
	}
}

// Eventually polls until condition holds, and fails the test if it never does. It
// is for states that send no signal; the condition runs on the test's goroutine.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(proc.Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Receive returns the next value of a channel, and fails the test if none comes.
func Receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(proc.Patience):
		tb.Fatal("gave up waiting on a channel")
	}
	return value
}
