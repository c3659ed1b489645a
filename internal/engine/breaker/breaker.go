// Package breaker keeps a frozen Redis from adding its timeout to every call.
package breaker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

const (
	// Threshold is the number of outages in a row that opens a breaker.
	Threshold = 3
	// Cooldown is the time between probes while a breaker is open.
	Cooldown = 500 * time.Millisecond
)

// Breaker tracks the health of one server. The zero value is closed, and while
// it stays so its methods cost one atomic load.
type Breaker struct {
	failures atomic.Int32 // in a row, up to Threshold

	mu      sync.Mutex
	probing bool
	retryAt time.Time
}

// Open reports whether calls should skip Redis.
func (b *Breaker) Open() bool {
	return b.failures.Load() >= Threshold
}

// Record takes the result of a round trip and reports whether it opened or
// closed the breaker. Only outages count as failures. Results that say nothing
// about the server, such as the caller's own cancellation, must not be recorded.
func (b *Breaker) Record(err error) (changed bool) {
	failed := err != nil && errs.IsOutage(err)
	if !failed && b.failures.Load() == 0 {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	wasOpen := b.Open()
	switch {
	case !failed:
		b.failures.Store(0)
	case !wasOpen:
		b.failures.Add(1)
		b.retryAt = time.Now().Add(Cooldown)
	}
	return wasOpen != b.Open()
}

// StartProbe reports whether it is the caller's turn to test the server. If so,
// the caller must Record what it finds and then call EndProbe.
func (b *Breaker) StartProbe() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.probing || time.Now().Before(b.retryAt) {
		return false
	}
	b.probing = true
	return true
}

// EndProbe starts the wait for the next probe.
func (b *Breaker) EndProbe() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probing = false
	b.retryAt = time.Now().Add(Cooldown)
}
