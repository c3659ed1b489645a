// Package sqlstore keeps an outbox in PostgreSQL 13 or SQLite 3.42, or later,
// through database/sql. It imports no driver, and is tested with pgx's and with
// modernc.org/sqlite. Add takes a *sql.Tx, which sqlx and GORM can also supply.
//
// Open SQLite with a busy timeout, and in WAL mode, since the relay is one more
// writer. The guarantee is stated in package outbox.
package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strings"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/internal/queue"
)

// Dialect is a kind of database.
type Dialect int

// The dialects.
const (
	PostgreSQL Dialect = iota + 1
	SQLite
)

// Config holds a Store's settings. The zero value is ready to use.
type Config struct {
	// Dialect is needed only with a driver that New does not know, such as a wrapper
	// for tracing. Default: that of pgx, lib/pq or any driver named for SQLite.
	Dialect Dialect

	// Table names the table of unsent events, and begins the names of three more.
	// It is taken literally, dots included, up to 48 bytes. Default: "outbox".
	Table string

	// Schema holds the tables on PostgreSQL, and must exist. Default: as the
	// search_path says.
	Schema string

	// Observer is told of the Store's operations, and its Inject puts the caller's
	// trace in the headers of added events. Default: none.
	Observer redrally.Observer
}

// Store is an [outbox.Store]. It is safe for concurrent use.
type Store struct {
	seal
}

type seal = queue.Seal

// New returns a Store that borrows db. It does no I/O.
func New(db *sql.DB, cfg Config) (*Store, error) {
	if db == nil {
		return nil, errs.Invalidf("outbox: the database is nil")
	}
	dialect, err := cfg.Dialect.resolve(db)
	if err != nil {
		return nil, fmt.Errorf("outbox: %w", err)
	}
	q, err := queue.New(newDatabase(db, dialect), queue.Config{
		Dialect:  dialect,
		Schema:   cfg.Schema,
		Table:    cfg.Table,
		Observer: cfg.Observer,
	})
	if err != nil {
		return nil, err
	}
	return &Store{q.Seal()}, nil
}

func (d Dialect) resolve(db *sql.DB) (queue.Dialect, error) {
	switch d {
	case PostgreSQL:
		return queue.PostgreSQL, nil
	case SQLite:
		return queue.SQLite, nil
	case 0:
		return detect(db)
	default:
		return "", errs.Invalidf("Config.Dialect is %d, which is neither PostgreSQL nor SQLite", d)
	}
}

func detect(db *sql.DB) (queue.Dialect, error) {
	var path string
	if driver := reflect.Indirect(reflect.ValueOf(db.Driver())); driver.IsValid() {
		path = driver.Type().PkgPath()
	}
	switch {
	case strings.Contains(path, "sqlite"):
		return queue.SQLite, nil
	case strings.HasPrefix(path, "github.com/jackc/pgx"), path == "github.com/lib/pq":
		return queue.PostgreSQL, nil
	default:
		return "", errs.Invalidf("Config.Dialect must be set for the driver %T", db.Driver())
	}
}

// Migrate creates the tables or brings them up to date. Any number of processes
// may call it, at every start and at the same time.
func (s *Store) Migrate(ctx context.Context) error { return queue.Of(s).Migrate(ctx) }

// Migrations returns the scripts that Migrate runs, oldest first, for use with a
// migration tool. Later releases only append to the list.
func (s *Store) Migrations() []string { return queue.Of(s).Migrations() }

// Add writes events in tx with one statement, so that they are delivered if and
// only if tx commits. On PostgreSQL it waits for no other transaction.
//
// If any event breaks a limit of [outbox.Event], Add writes none and returns
// [redrally.ErrInvalid], and tx remains usable.
func (s *Store) Add(ctx context.Context, tx *sql.Tx, events ...outbox.Event) error {
	var execer queue.Execer
	if tx != nil {
		execer = querier{conn: tx}
	}
	return queue.Add(ctx, queue.Of(s), execer, events)
}

// Notify wakes the relays that listen to this outbox through pgxstore; database/sql
// itself cannot listen. Call it after the commit. On SQLite it returns
// [redrally.ErrInvalid].
func (s *Store) Notify(ctx context.Context) error { return queue.Of(s).Notify(ctx) }
