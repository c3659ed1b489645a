package queue

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
)

const (
	// historyBatch is about how many sent events one transaction moves or deletes.
	historyBatch = 1000
	// historyPause lets other writers in between batches: SQLite's lock is not fair.
	historyPause = 5 * time.Millisecond
)

// Replay queues again, in the order they were sent, the events sent at or after
// since. An empty topic means all. It returns their number, also with an error.
func (q *Queue) Replay(ctx context.Context, since time.Time, topic string) (int, error) {
	if err := checkText("Topic", topic, maxTopic); err != nil {
		return 0, err
	}
	// An event that was delivered but is not yet marked would escape the replay.
	// Without its lease it cannot be marked, and so is delivered again.
	var now int64
	err := q.locked(ctx, q.sql.lock, func(tx Querier) error {
		if _, err := tx.Exec(ctx, q.sql.revokeAll); err != nil {
			return err
		}
		return tx.Query(ctx, into(&now), q.sql.clock)
	})
	if err != nil {
		return 0, err
	}
	if q.cfg.Dialect == SQLite {
		since = since.Truncate(time.Millisecond) // as its clock does
	}
	return q.sweep(ctx, since.UnixMicro(), now, topic, q.sql.requeue, q.sql.forget)
}

// Prune deletes the events sent more than retention ago.
func (q *Queue) Prune(ctx context.Context, retention time.Duration) error {
	var now int64
	if err := q.db.Query(ctx, into(&now), q.sql.clock); err != nil {
		return err
	}
	_, err := q.sweep(ctx, 0, now-retention.Microseconds(), "", q.sql.forget)
	return err
}

// sweep runs the statements on the events sent from one time to another, both
// included, a batch to a transaction. It returns how many events there were.
func (q *Queue) sweep(ctx context.Context, from, to int64, topic string, statements ...string) (total int, err error) {
	for {
		var (
			end   *int64
			count int64
		)
		err := q.locked(ctx, q.sql.lock, func(tx Querier) (err error) {
			err = tx.Query(ctx, into(&end), q.sql.batchEnd, from, to, historyBatch)
			for i := 0; err == nil && end != nil && i < len(statements); i++ {
				count, err = tx.Exec(ctx, statements[i], from, *end, topic)
			}
			return err
		})
		if err != nil || end == nil {
			return total, err
		}
		total, from = total+int(count), *end+1
		if err := run.Sleep(ctx, historyPause); err != nil {
			return total, err
		}
	}
}
