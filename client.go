package redrally

import (
	"log/slog"
	"time"

	"github.com/redrally/redrally/internal/engine/core"
)

// Config holds a Client's settings. The zero value is ready to use.
type Config struct {
	// Prefix is the namespace of every key and channel, at most 256 bytes. A colon
	// is added after it, and one inside it is escaped. Default: none.
	Prefix string

	// Timeout limits one round trip, its retries included, whatever the timeouts
	// of the underlying Redis client are. Default: 2s.
	Timeout time.Duration

	// Logger hears of trouble that no caller can be told about. Nothing is logged
	// while all is well. Default: [slog.Default].
	Logger *slog.Logger

	// Observer is told of every operation. Default: none.
	Observer Observer
}

// Client connects the patterns to one Redis deployment. Get one from a driver
// package and share it: concurrent calls through one Client share round trips
// and a single Pub/Sub connection. It is safe for concurrent use.
type Client core.Client[Observer]

// WithPrefix returns a view of c whose keys and channels lie in a namespace of
// the tenant's own. Views are cheap, can be nested, and share c's connections.
//
// The tenant must be 1 to 256 bytes long. If it is not, every constructor that is
// given the view returns [ErrInvalid], so a missing tenant ID never reaches the
// parent's data.
func (c *Client) WithPrefix(tenant string) *Client {
	return (*Client)((*core.Client[Observer])(c).View(tenant))
}

// Close ends all background work and releases held locks, waiting at most twice
// [Config.Timeout] for that. Calls then fail with [ErrClosed]. The borrowed Redis
// client stays open, and should be closed afterwards.
//
// Closing a view does nothing, and neither does closing twice.
func (c *Client) Close() error {
	return (*core.Client[Observer])(c).Close()
}
