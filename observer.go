package redrally

import (
	"context"
	"time"
)

// Observer connects the library to metrics and tracing. Every function is
// optional, and one that is nil costs nothing. They are called concurrently, on
// the goroutine doing the work, so they should be quick. A panic in one is logged
// and does not affect the operation.
type Observer struct {
	// Start is called as an operation begins. The context it returns, which may
	// carry a span, is used for the operation and passed to End.
	Start func(ctx context.Context, op Operation) context.Context

	// End is called as an operation returns.
	End func(ctx context.Context, op Operation, outcome Outcome)

	// Gauge receives the current value of a level, such as a consumer's lag.
	Gauge func(ctx context.Context, gauge Gauge)

	// Inject writes ctx's trace context into the fields of an outgoing message.
	Inject func(ctx context.Context, fields map[string]string)

	// Extract returns ctx joined to the trace in a received message's fields.
	Extract func(ctx context.Context, fields map[string]string) context.Context
}

// Operation identifies a kind of call. It never holds a player's ID or another
// per-call key, so its fields are safe to use as metric labels.
type Operation struct {
	Pattern string // the package, such as "leaderboard"
	Name    string // the Config.Name of the board, cache, stream and so on
	Tenant  string // what was given to WithPrefix; nested names are joined by colons
	Action  string // what was done, such as "submit"
}

// Outcome is how an operation ended.
type Outcome struct {
	// Status is one word from a small set: a result that the pattern's page in the
	// docs lists, such as "hit" or "refused", or else "ok", "invalid",
	// "data_lost", "not_replicated", "overloaded", "unavailable", "unknown", "canceled"
	// or "error".
	Status   string
	Err      error // what the caller was given
	Duration time.Duration

	// Queued is the part of Duration that the operation's requests spent waiting in this
	// process for their turn to be sent. It rises before calls fail with [ErrOverloaded].
	Queued time.Duration

	// Items counts by status the parts of a call that can end differently, such as
	// the keys of a cache's GetMany. It is nil for other calls.
	Items map[string]int
}

// Gauge is one reading of a level. Pattern, Name and Tenant are as in [Operation].
type Gauge struct {
	Pattern string
	Name    string
	Tenant  string
	Group   string // the consumer group, where there is one
	Metric  string // what was measured, such as "lag"; times are in seconds
	Value   float64
}
