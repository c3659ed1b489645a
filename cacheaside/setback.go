package cacheaside

import (
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/redrally/redrally/internal/kit/run"
)

// maxSetbacks bounds the keys whose failures are remembered.
const maxSetbacks = 10_000

var refreshDelay = run.Backoff{Min: 100 * time.Millisecond, Max: 10 * time.Second}

// setbacks spaces out the background refreshes of keys for which they fail. Otherwise
// every hit would ask a source that is in trouble.
type setbacks struct{ byKey *otter.Cache[string, setback] }

type setback struct {
	failures int // in a row
	until    time.Time
}

func newSetbacks() *setbacks {
	return &setbacks{otter.Must(&otter.Options[string, setback]{MaximumSize: maxSetbacks})}
}

// pausing reports whether it is too soon to refresh key again. A nil one never pauses.
func (s *setbacks) pausing(key string) bool {
	if s == nil {
		return false
	}
	last, ok := s.byKey.GetIfPresent(key)
	return ok && time.Now().Before(last.until)
}

// note takes how a refresh of key ended.
func (s *setbacks) note(key string, err error) {
	switch {
	case s == nil:
	case err == nil:
		s.byKey.Invalidate(key)
	default:
		last, _ := s.byKey.GetIfPresent(key)
		failures := last.failures + 1
		s.byKey.Set(key, setback{failures: failures, until: time.Now().Add(refreshDelay.Delay(failures))})
	}
}
