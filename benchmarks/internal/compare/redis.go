package compare

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/rueidisdriver"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// Redis is a real server on loopback. It and the clients it hands out, all at
// their default settings, last as long as the benchmark.
type Redis struct {
	*redisproc.Server
}

// NewRedis starts a server with extra command-line arguments.
func NewRedis(b *testing.B, args ...string) Redis {
	b.Helper()
	return Redis{redisproc.New(b, args...)}
}

// GoRedis returns a new go-redis client.
func (r Redis) GoRedis(b *testing.B) *redis.Client {
	b.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: r.Addr})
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
