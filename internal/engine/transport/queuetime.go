package transport

import (
	"context"
	"sync/atomic"
	"time"
)

// QueueTime adds up how long the requests that are made under one context wait to be sent.
type QueueTime struct {
	context.Context //nolint:containedctx // it is that context
	total           atomic.Int64
}

type queueTimeKey struct{}

// WithQueueTime returns a context that starts a new sum.
func WithQueueTime(ctx context.Context) *QueueTime { return &QueueTime{Context: ctx} }

// Value implements [context.Context].
func (q *QueueTime) Value(key any) any {
	if key == (queueTimeKey{}) {
		return q
	}
	return q.Context.Value(key)
}

// Total returns the sum so far. Requests that waited together count once.
func (q *QueueTime) Total() time.Duration { return time.Duration(q.total.Load()) }

func addQueueTime(ctx context.Context, waited time.Duration) {
	if q, ok := ctx.Value(queueTimeKey{}).(*QueueTime); ok {
		q.total.Add(int64(waited))
	}
}
