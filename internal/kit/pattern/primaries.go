package pattern

import (
	"context"

	"github.com/redrally/redrally/internal/engine/transport"
)

// Primaries is [transport.Transport.Primaries], with routes in the handle's namespace.
func (h *Handle) Primaries(ctx context.Context) (all []transport.Primary, unserved int, err error) {
	return h.engine.Transport.Primaries(ctx, h.Keys.Prefix())
}
