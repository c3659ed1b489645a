package pattern

import "github.com/redrally/redrally/internal/engine/breaker"

// Node tells one server from another, as the key of a map.
type Node struct{ own *breaker.Breaker }

// Node returns the server of key, as far as that is known. It does no I/O.
func (h *Handle) Node(key string) Node { return Node{h.engine.Transport.Breaker(key)} }
