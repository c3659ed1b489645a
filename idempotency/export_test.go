package idempotency

import (
	"context"

	"github.com/redrally/redrally/internal/engine/transport"
)

// Forget removes the requests' records, as an eviction would.
func (s *Store[R]) Forget(ctx context.Context, requests ...Request) {
	for _, r := range requests {
		record := s.remote.newAttempt(r).record
		if _, err := s.handle.Do(ctx, transport.Command(transport.Repeatable, record, "DEL", record)); err != nil {
			panic(err)
		}
	}
}
