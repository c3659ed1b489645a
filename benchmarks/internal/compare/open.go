package compare

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redrally/redrally"
)

// Arrivals is how long the calls of an open loop took, by how they ended.
type Arrivals struct {
	Succeeded, Refused, Failed []time.Duration
}

// Offer starts calls at a steady rate, whatever becomes of the earlier ones, as players do.
// It returns when the last has ended.
func Offer(b *testing.B, perSecond float64, length time.Duration, op Op) *Arrivals {
	var (
		mu    sync.Mutex
		ended Arrivals
		calls sync.WaitGroup
	)
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	start := time.Now()
	for n := range max(int(perSecond*length.Seconds()), 1) {
		time.Sleep(time.Until(start.Add(time.Duration(float64(n) / perSecond * float64(time.Second)))))
		calls.Go(func() {
			begin := time.Now()
			err := op(ctx, 0, n)
			took := time.Since(begin)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				ended.Succeeded = append(ended.Succeeded, took)
			case errors.Is(err, redrally.ErrOverloaded):
				ended.Refused = append(ended.Refused, took)
			default:
				ended.Failed = append(ended.Failed, took)
			}
		})
	}
	calls.Wait()
	return &ended
}
