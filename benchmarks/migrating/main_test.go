package migrating

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// sideBySide returns a go-redis client of an empty server, and a Client that borrows it.
func sideBySide(t *testing.T) (*redis.Client, *redrally.Client) {
	rdb := redis.NewClient(&redis.Options{Addr: redisproc.New(t).Addr, ReadTimeout: proc.Patience})
	t.Cleanup(func() { _ = rdb.Close() })
	client, err := goredisdriver.New(rdb, redrally.Config{Prefix: "game", Timeout: proc.Patience})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return rdb, client
}
