package queue

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// maxIDs is the most IDs in one call of Redrive or Purge.
const maxIDs = 10_000

// Parked is an event that waits for an operator.
type Parked struct {
	Event    Event
	Seq      int64
	Attempts int
	At       time.Time
	Reason   string
}

// Parked returns up to limit parked events whose Seq is above after, in order.
func (q *Queue) Parked(ctx context.Context, after int64, limit int) ([]Parked, error) {
	var page []Parked
	err := q.db.Query(ctx, func(row Row) error {
		var (
			p  Parked
			r  record
			at int64
		)
		if err := row.Scan(&p.Seq, &p.Attempts, &at, &p.Reason, &r.id, &r.topic, &r.key, &r.headers, &r.payload); err != nil {
			return err
		}
		p.At = time.UnixMicro(at).UTC()
		p.Event, _ = r.decode() // damage is what it was parked for, so Reason tells of it
		page = append(page, p)
		return nil
	}, q.sql.parked, after, limit)
	return page, explain(err)
}

// Redrive makes the parked events with these IDs ready, and returns their number.
func (q *Queue) Redrive(ctx context.Context, ids []string) (int, error) {
	if err := checkIDs(ids); err != nil {
		return 0, err
	}
	var count int64
	err := q.locked(ctx, q.sql.lock, func(tx Querier) (err error) {
		count, err = tx.Exec(ctx, q.sql.redrive, list(ids))
		return err
	})
	if err != nil {
		return 0, err
	}
	return int(count), nil
}

// Purge deletes the parked events with these IDs, and returns their number.
func (q *Queue) Purge(ctx context.Context, ids []string) (int, error) {
	if err := checkIDs(ids); err != nil {
		return 0, err
	}
	var keys []string
	err := q.locked(ctx, q.sql.lock, func(tx Querier) error {
		if err := tx.Query(ctx, appendTo(&keys), q.sql.purge, list(ids)); err != nil {
			return err
		}
		x := exchange{tx: tx, sql: &q.sql}
		return x.unhold(ctx, keys)
	})
	if err != nil {
		return 0, err
	}
	return len(keys), nil
}

func checkIDs(ids []string) error {
	if len(ids) > maxIDs {
		return errs.Invalidf("%d IDs in one call; the limit is %d", len(ids), maxIDs)
	}
	for _, id := range ids {
		if err := checkText("ID", id, maxID); err != nil {
			return err
		}
	}
	return nil
}

// Stats is the underlying type of outbox.Stats.
type Stats = struct {
	Unsent    int64
	Parked    int64
	OldestAge time.Duration
}

// Stats measures the backlog.
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	var (
		stats Stats
		age   int64
	)
	if err := q.db.Query(ctx, into(&stats.Unsent, &stats.Parked, &age), q.sql.stats); err != nil {
		return Stats{}, explain(err)
	}
	stats.OldestAge = time.Duration(max(age, 0)) * time.Microsecond
	return stats, nil
}
