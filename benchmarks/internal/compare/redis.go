package compare

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/rueidisdriver"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// linkVariable names the environment variable that puts a delay line, such as 1ms, before
// every server that [NewRedis] starts.
const linkVariable = "REDRALLY_RTT"

func link(b *testing.B) time.Duration {
	b.Helper()
	rtt, err := time.ParseDuration(cmp.Or(os.Getenv(linkVariable), "0"))
	require.NoError(b, err, linkVariable)
	return rtt
}

// Redis is a real server on loopback. It and the clients it hands out last as long as the
// benchmark. They are at their default settings, but for a peer's pool on a long link.
type Redis struct {
	*redisproc.Server
	Addr string // where clients reach it
	pool int    // for a peer's go-redis client; zero is the default
}

// running is the servers whose processor time [Time] counts.
var running = map[*redisproc.Server]*testing.B{}

// NewRedis starts a server with extra command-line arguments.
func NewRedis(b *testing.B, args ...string) Redis {
	b.Helper()
	server := redisproc.New(b, args...)
	running[server] = b
	b.Cleanup(func() { delete(running, server) })
	r := Redis{Server: server, Addr: server.Addr}
	if rtt := link(b); rtt > 0 {
		return r.Behind(b, rtt, 0)
	}
	return r
}

// Behind returns the server at the end of a link. A bandwidth of zero is no limit.
func (r Redis) Behind(b *testing.B, rtt time.Duration, bytesPerSecond int) Redis {
	b.Helper()
	line := faultproxy.NewLine()
	b.Cleanup(line.Close)
	line.Delay(rtt)
	line.Limit(bytesPerSecond)
	front, err := line.Front(b.Context(), r.Server.Addr)
	require.NoError(b, err)
	return Redis{Server: r.Server, Addr: front, pool: slices.Max(Concurrency)}
}

// GoRedis returns a new go-redis client.
func (r Redis) GoRedis(b *testing.B) *redis.Client {
	b.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: r.Addr, PoolSize: r.pool})
	b.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

// Rueidis returns a new rueidis client.
func (r Redis) Rueidis(b *testing.B) rueidis.Client {
	b.Helper()
	rdb, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{r.Addr}})
	require.NoError(b, err)
	b.Cleanup(rdb.Close)
	return rdb
}

// OnGoRedis returns a redrally Client on a new go-redis client.
func (r Redis) OnGoRedis(b *testing.B) *redrally.Client {
	b.Helper()
	r.pool = 0
	client, err := goredisdriver.New(r.GoRedis(b), redrally.Config{})
	require.NoError(b, err)
	b.Cleanup(func() { _ = client.Close() })
	return client
}

// OnRueidis returns a redrally Client on a new rueidis client.
func (r Redis) OnRueidis(b *testing.B) *redrally.Client {
	b.Helper()
	client, err := rueidisdriver.New(r.Rueidis(b), redrally.Config{})
	require.NoError(b, err)
	b.Cleanup(func() { _ = client.Close() })
	return client
}

// UsedMemory returns the bytes that the server has allocated.
func (r Redis) UsedMemory(b *testing.B) float64 {
	b.Helper()
	used, err := strconv.ParseFloat(r.Admin.InfoMap(b.Context(), "memory").Item("Memory", "used_memory"), 64)
	require.NoError(b, err)
	return used
}

// serversCPU returns the processor time that all the running servers have used.
func serversCPU() (seconds float64) {
	for server, b := range running {
		seconds += Redis{Server: server}.CPUSeconds(b)
	}
	return seconds
}

// CPUSeconds returns the processor time that the server has used.
func (r Redis) CPUSeconds(b *testing.B) (seconds float64) {
	b.Helper()
	info := r.Admin.InfoMap(b.Context(), "cpu")
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		used, err := strconv.ParseFloat(info.Item("CPU", field), 64)
		require.NoError(b, err)
		seconds += used
	}
	return seconds
}
