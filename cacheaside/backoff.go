package cacheaside

import (
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/redrally/redrally/internal/kit/run"
)

// maxBackoffKeys bounds the keys whose failures are remembered.
const maxBackoffKeys = 10_000

var refreshDelay = run.Backoff{Min: 100 * time.Millisecond, Max: 10 * time.Second}

// refreshBackoff spaces out the background refreshes of keys for which they fail.
// Otherwise every hit would ask a source that is in trouble. It is nil in a cache that
// does not refresh.
type refreshBackoff struct {
	byKey *otter.Cache[string, refreshPause]
}

type refreshPause struct {
	failures int // in a row
	until    time.Time
}

func newRefreshBackoff() *refreshBackoff {
	return &refreshBackoff{otter.Must(&otter.Options[string, refreshPause]{MaximumSize: maxBackoffKeys})}
}

// pausing reports whether it is too soon to refresh key again.
func (b *refreshBackoff) pausing(key string) bool {
	if b == nil {
		return false
	}
	last, ok := b.byKey.GetIfPresent(key)
	return ok && time.Now().Before(last.until)
}

// note takes how a load of key ended. Any that works ends the pause, and only a refresh
// that fails lengthens it.
func (b *refreshBackoff) note(key string, refresh bool, err error) {
	switch {
	case b == nil:
	case err == nil:
		b.byKey.Invalidate(key)
	case refresh:
		last, _ := b.byKey.GetIfPresent(key)
		failures := last.failures + 1
		b.byKey.Set(key, refreshPause{failures: failures, until: time.Now().Add(refreshDelay.Delay(failures))})
	}
}
