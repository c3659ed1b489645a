package outbox_test

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
	"github.com/redrally/redrally/outbox/sqlstore"
)

func TestEventsArriveAsTheyWereAdded(t *testing.T) {
	each(t, everyBackend, func(t *testing.T, f *fixture) {
		const odd = "'\"; -- \\ $1 ?2 {} <é😀>\n\u2028"
		want := []outbox.Event{
			{ID: "bare"},
			{ID: "0012", Topic: "null", Key: "1e3", Payload: []byte{0}},
			{ID: odd, Topic: odd, Key: odd, Payload: []byte("\x00\xff\\x00"), Headers: map[string]string{odd: odd, "empty": ""}},
			{
				ID: strings.Repeat("i", 256), Topic: strings.Repeat("t", 256), Key: strings.Repeat("k", 512),
				Payload: bytes.Repeat([]byte{0xfe}, 1<<20), Headers: map[string]string{"h": strings.Repeat("v", 16<<10-1)},
			},
		}
		f.add(t, want...)
		for _, event := range want { // one event takes a statement of its own
			f.add(t, event)
		}
		var s sink
		start(t, f.relay(t, outbox.Config{}), s.deliver)
		f.await(t, countUnsent, 0)
		assert.ElementsMatch(t, slices.Concat(want, want), s.events())
	})
}

func TestRolledBackEventsAreNeverDelivered(t *testing.T) {
	each(t, everyBackend, func(t *testing.T, f *fixture) {
		var s sink
		start(t, f.relay(t, outbox.Config{}), s.deliver)
		tx := f.begin(t)
		require.NoError(t, tx.add(events("A1", "A2")...))
		require.NoError(t, tx.rollback())
		f.add(t, events("A3")...)
		f.await(t, countUnsent, 0)
		assert.Equal(t, []string{"A3"}, s.ids(""))
	})
}

func TestASlowTransactionNeitherBlocksOthersNorIsSkipped(t *testing.T) {
	each(t, everyPostgres, func(t *testing.T, f *fixture) {
		var s sink
		start(t, f.relay(t, outbox.Config{}), s.deliver)
		slow := f.begin(t)
		require.NoError(t, slow.add(events("A1")...))
		f.add(t, events("A2")...)
		f.await(t, countSent, 1)
		require.NoError(t, slow.commit())
		f.await(t, countSent, 2)
		assert.Equal(t, []string{"A2", "A1"}, s.ids(""))
	})
}

func TestBadEventsAreRefusedAndTheTransactionGoesOn(t *testing.T) {
	each(t, everyBackend, func(t *testing.T, f *fixture) {
		tx := f.begin(t)
		for want, bad := range map[string]outbox.Event{
			"event 1: ID is 257 bytes long; the limit is 256": {ID: strings.Repeat("x", 257)},
			"Topic is 257 bytes long":                         {Topic: strings.Repeat("x", 257)},
			"Key is 513 bytes long":                           {Key: strings.Repeat("x", 513)},
			"Payload is 1048577 bytes long":                   {Payload: make([]byte, 1<<20+1)},
			"Headers exceed 16384 bytes":                      {Headers: map[string]string{"h": strings.Repeat("x", 16<<10)}},
			`ID "a\x00" holds a NUL`:                          {ID: "a\x00"},
			`Topic "\xff" holds`:                              {Topic: "\xff"},
			`Key "\xed\xa0\x80" holds`:                        {Key: "\xed\xa0\x80"},
			`header "h" holds`:                                {Headers: map[string]string{"h": "\xff"}},
			`header "\x00" holds`:                             {Headers: map[string]string{"\x00": ""}},
			"a header's name is empty":                        {Headers: map[string]string{"": "v"}},
		} {
			err := tx.add(outbox.Event{ID: "good"}, bad)
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, want)
		}
		require.ErrorContains(t, tx.add(make([]outbox.Event, 100_001)...), "the limit is 100000")
		require.ErrorContains(t, tx.add(slices.Repeat([]outbox.Event{{Payload: make([]byte, 1<<20)}}, 32)...), "in all")

		require.NoError(t, tx.add())
		require.NoError(t, tx.add(events("A1")...))
		require.NoError(t, tx.commit())
		assert.Equal(t, 1, f.number(t, countUnsent))
	})
}

// statementCounter is a pgx tracer.
type statementCounter struct{ atomic.Int64 }

func (c *statementCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*statementCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func countingPool(t *testing.T, address string) (*pgxpool.Pool, *statementCounter) {
	t.Helper()
	statements := new(statementCounter)
	return newPool(t, address, func(cfg *pgx.ConnConfig) { cfg.Tracer = statements }), statements
}

func TestAddIsOneStatementAndTakesNoSharedLock(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	ctx := t.Context()
	pool, statements := countingPool(t, pgtest.URL(t))
	s, err := pgxstore.New(pool, pgxstore.Config{})
	require.NoError(t, err)
	require.NoError(t, s.Migrate(ctx))

	require.ErrorIs(t, s.Add(ctx, nil, outbox.Event{}), redrally.ErrInvalid)
	require.NoError(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		statements.Store(0)
		require.NoError(t, s.Add(ctx, tx, make([]outbox.Event, 20_000)...)) // more than 65,535 values
		assert.EqualValues(t, 1, statements.Load())
		var ids, locks int
		err := tx.QueryRow(ctx, `SELECT count(DISTINCT id), (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()
			AND locktype NOT IN ('transactionid', 'virtualxid') AND mode NOT IN ('AccessShareLock', 'RowExclusiveLock'))
			FROM outbox`).Scan(&ids, &locks)
		assert.Equal(t, 20_000, ids)
		assert.Zero(t, locks)
		return err
	}))
}

func TestMigrateIsRepeatableAndSafeFromSeveralProcesses(t *testing.T) {
	eachEmpty(t, everyBackend, func(t *testing.T, f *fixture) {
		var processes errgroup.Group
		for range 6 {
			other := f.backend.open(t, f.address, storeConfig{})
			processes.Go(func() error { return other.store.Migrate(t.Context()) })
		}
		require.NoError(t, processes.Wait())
		f.add(t, events("A1")...)
		f.exec(t, "INSERT INTO outbox_versions VALUES (99)") // a later release has been here
		require.NoError(t, f.store.Migrate(t.Context()))
		assert.Equal(t, 1, f.number(t, countUnsent))
	})
}

func TestMigrationsCanBeRunByAnotherTool(t *testing.T) {
	eachEmpty(t, everyBackend, func(t *testing.T, f *fixture) {
		for _, script := range f.store.Migrations() {
			f.exec(t, script)
		}
		f.add(t, events("A1")...)
		require.NoError(t, f.store.Migrate(t.Context()))
		assert.Equal(t, 1, f.number(t, countUnsent))
	})
}

func TestMigrateLeavesAStrangersTableAlone(t *testing.T) {
	eachEmpty(t, everyDialect, func(t *testing.T, f *fixture) {
		f.exec(t, "CREATE TABLE outbox (mine text); INSERT INTO outbox VALUES ('x')")
		require.ErrorContains(t, f.store.Migrate(t.Context()), "already exists")
		assert.Equal(t, 1, f.number(t, "SELECT count(mine) FROM outbox"))
	})
}

func TestMissingTablesAreNamedAsTheCause(t *testing.T) {
	eachEmpty(t, everyBackend, func(t *testing.T, f *fixture) {
		const want = `outbox "outbox": the outbox's tables are missing (call Migrate)`
		require.ErrorContains(t, f.relay(t, outbox.Config{}).Run(t.Context(), new(sink).deliver), want)
		require.ErrorContains(t, f.begin(t).add(events("A1")...), want)
	})
}

func TestAnyTableNameIsOnlyAName(t *testing.T) {
	each(t, everyBackend, func(t *testing.T, plain *fixture) {
		cfg := storeConfig{table: `x"; DROP TABLE outbox; -- '\ $1 ?1 {{.}} é.É`}
		if plain.backend != onSQLite {
			cfg.schema = `a "b".c`
			plain.exec(t, `CREATE SCHEMA "a ""b"".c"`)
		}
		f := plain.backend.open(t, plain.address, cfg)
		require.NoError(t, f.store.Migrate(t.Context()))
		plain.add(t, events("B1")...)
		f.add(t, events("A1", "A2")...)

		var s sink
		relay := f.relay(t, outbox.Config{})
		start(t, relay, s.deliver)
		awaitStats(t, relay, 0, 0)
		assert.Equal(t, []string{"A1", "A2"}, s.ids(""))
		assert.Equal(t, 1, plain.number(t, countUnsent))
		if f.backend == onSQLite {
			require.ErrorIs(t, f.store.Notify(t.Context()), redrally.ErrInvalid)
		} else {
			require.NoError(t, f.store.Notify(t.Context()))
		}
	})
}

// unknownDriver is a connector whose dialect cannot be guessed.
type unknownDriver struct{}

func (unknownDriver) Open(string) (driver.Conn, error)             { return nil, driver.ErrBadConn }
func (unknownDriver) Connect(context.Context) (driver.Conn, error) { return nil, driver.ErrBadConn }
func (d unknownDriver) Driver() driver.Driver                      { return d }

func TestStoresRefuseBadSettings(t *testing.T) {
	t.Parallel()
	db := sql.OpenDB(unknownDriver{})
	defer db.Close()
	for want, cfg := range map[string]sqlstore.Config{
		"Config.Dialect must be set for the driver outbox_test.unknownDriver": {},

		"Config.Dialect is 7":             {Dialect: 7},
		"Config.Table is 49 bytes long":   {Dialect: sqlstore.PostgreSQL, Table: strings.Repeat("x", 49)},
		`Config.Table "a\x00" holds`:      {Dialect: sqlstore.SQLite, Table: "a\x00"},
		"Config.Schema is 64 bytes long":  {Dialect: sqlstore.PostgreSQL, Schema: strings.Repeat("x", 64)},
		"Config.Schema is set, but SQLit": {Dialect: sqlstore.SQLite, Schema: "game"},
	} {
		_, err := sqlstore.New(db, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	s, err := sqlstore.New(db, sqlstore.Config{Dialect: sqlstore.SQLite})
	require.NoError(t, err)
	require.ErrorIs(t, s.Add(t.Context(), nil, outbox.Event{}), redrally.ErrInvalid)

	_, err = sqlstore.New(nil, sqlstore.Config{})
	require.ErrorIs(t, err, redrally.ErrInvalid)
	_, err = pgxstore.New(nil, pgxstore.Config{})
	require.ErrorIs(t, err, redrally.ErrInvalid)
}
