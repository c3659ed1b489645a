// Package queue is the outbox's tables and all that is done to them. The stores
// only adapt a database driver to it.
//
// An unsent event is in one of four states. It is ready when added. A failure
// makes it waiting, until a time, or parked, until an operator acts. A ready event
// that cannot go because of another with its key is made held, which takes it out
// of the index range that relays scan. A claim is not a state: it is the event's
// number in a relay's row of the lease table, so claiming writes one row, however
// many events it takes.
//
// Everything but adding happens in short transactions under one lock, and keeps
// two things true:
//
//   - A relay's claims on a key include every earlier unsent event of that key.
//     The order of delivery rests on this alone, not on leases or clocks.
//   - A key with a held event also has one that is not held, whose removal lets
//     the next ones go. So nothing stays held for ever.
package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	defaultTable = "outbox"
	// PostgreSQL cuts identifiers at 63 bytes, and the table's name takes suffixes.
	maxTable, maxSchema = 48, 63
)

// Row is one row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Execer runs a statement and returns how many rows it changed.
type Execer interface {
	Exec(ctx context.Context, statement string, args ...any) (int64, error)
}

// Querier runs statements, in a transaction or outside one.
type Querier interface {
	Execer
	// Query calls each for every row.
	Query(ctx context.Context, each func(Row) error, statement string, args ...any) error
}

// DB is a pool of connections.
type DB interface {
	Querier
	// Transact commits if work returns nil, and otherwise rolls back. Each statement
	// sees all that was committed before it began.
	Transact(ctx context.Context, work func(tx Querier) error) error
}

// ListenFunc calls wake once it is listening and at each notification on the
// channel, until ctx ends or the connection fails.
type ListenFunc func(ctx context.Context, channel string, wake func()) error

// Config is what a store knows about its queue.
type Config struct {
	Dialect       Dialect
	Schema, Table string
	Observer      redrally.Observer
	Listen        ListenFunc // optional
}

// Queue is one outbox in one database.
type Queue struct {
	db       DB
	cfg      Config
	sql      statements
	reporter *pattern.Reporter
}

// New checks the configuration and prepares the SQL. It does no I/O.
func New(db DB, cfg Config) (*Queue, error) {
	cfg.Table = cmp.Or(cfg.Table, defaultTable)
	err := cmp.Or(checkText("Config.Table", cfg.Table, maxTable), checkText("Config.Schema", cfg.Schema, maxSchema))
	if err == nil && cfg.Schema != "" && cfg.Dialect == SQLite {
		err = errs.Invalidf("Config.Schema is set, but SQLite has no schemas")
	}
	if err != nil {
		return nil, fmt.Errorf("outbox: %w", err)
	}
	q := &Queue{db: db, cfg: cfg}
	q.reporter = q.Reporter(run.Logger(nil), cfg.Observer)
	q.sql, err = render(cfg)
	return q, q.reporter.Wrap(err)
}

// Reporter returns a reporter that bears the queue's name.
func (q *Queue) Reporter(logger *slog.Logger, observer redrally.Observer) *pattern.Reporter {
	name := q.cfg.Table
	if q.cfg.Schema != "" {
		name = q.cfg.Schema + "." + name
	}
	return pattern.NewReporter("outbox", name, "", logger, observer)
}

// Notify wakes the relays that listen, in a transaction of its own.
func (q *Queue) Notify(ctx context.Context) (err error) {
	ctx, span := q.reporter.Begin(ctx, "notify")
	defer span.Finish(&err)
	if q.cfg.Dialect != PostgreSQL {
		return errs.Invalidf("Notify needs PostgreSQL; call Relay.Wake instead")
	}
	_, err = q.db.Exec(ctx, q.sql.notify)
	return err
}

// Listens reports whether the store was set up for [Queue.Listen].
func (q *Queue) Listens() bool { return q.cfg.Listen != nil }

// Listen runs the store's [ListenFunc] on the queue's channel.
func (q *Queue) Listen(ctx context.Context, wake func()) error {
	return q.cfg.Listen(ctx, channel(q.cfg.Table), wake)
}

// locked runs work in a transaction that excludes all other such transactions.
func (q *Queue) locked(ctx context.Context, lock string, work func(tx Querier) error) error {
	return explain(q.db.Transact(ctx, func(tx Querier) error {
		if _, err := tx.Exec(ctx, lock); err != nil {
			return err
		}
		return work(tx)
	}))
}

// ErrNotMigrated marks the error of a statement that did not find its table.
var ErrNotMigrated = errors.New("the outbox's tables are missing (call Migrate)")

// explain adds the remedy to the one database error whose cause is known.
func explain(err error) error {
	if err == nil {
		return nil
	}
	type stateError interface {
		error
		SQLState() string
	}
	const undefinedTable, undefinedSchema = "42P01", "3F000"
	missing := strings.Contains(err.Error(), "no such table") // SQLite has no code for it
	if coded, ok := errors.AsType[stateError](err); ok {
		missing = coded.SQLState() == undefinedTable || coded.SQLState() == undefinedSchema
	}
	if missing {
		return fmt.Errorf("%w: %w", ErrNotMigrated, err)
	}
	return err
}

// into returns a Query callback for a result of one row.
func into(dest ...any) func(Row) error {
	return func(row Row) error { return row.Scan(dest...) }
}

// appendTo returns a Query callback for a result of one column.
func appendTo[T any](values *[]T) func(Row) error {
	return func(row Row) error {
		var value T
		err := row.Scan(&value)
		*values = append(*values, value)
		return err
	}
}

// list encodes values as a JSON array, the one form of list that every driver of
// both databases can bind to a single parameter.
func list[T int64 | string](values []T) string {
	if len(values) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(values) // numbers and strings always encode
	return string(text)
}

// Store is what the outbox package asks of a store. Only a type that embeds a
// [Seal] can implement it.
type Store interface {
	queue() *Queue
}

// Seal gives a store its queue without adding to the store's exported methods.
type Seal struct{ q *Queue }

// Seal returns the value for a store to embed.
func (q *Queue) Seal() Seal { return Seal{q} }

func (s Seal) queue() *Queue { return s.q }

// Of returns a store's queue, or nil if the store is nil or was not made by New.
func Of(store Store) (q *Queue) {
	_ = run.Call(func() error { // a nil pointer inside the interface panics
		q = store.queue()
		return nil
	})
	return q
}
