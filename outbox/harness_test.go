package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
	"github.com/redrally/redrally/outbox/sqlstore"
)

func TestMain(m *testing.M) {
	proc.RunChild(proc.Roles{"relay": childRelay})
	redistest.Main(m, pgtest.Stop)
}

// backend is a store on a kind of database.
type backend string

const (
	onPgx      backend = "pgx"
	onPostgres backend = "sql-postgres"
	onSQLite   backend = "sql-sqlite"
)

var (
	everyBackend  = []backend{onPgx, onPostgres, onSQLite}
	everyPostgres = []backend{onPgx, onPostgres}
	everyDialect  = []backend{onPgx, onSQLite}
)

// store is what the two stores have in common.
type store interface {
	outbox.Store
	Migrate(ctx context.Context) error
	Migrations() []string
	Notify(ctx context.Context) error
}

// transaction is a transaction of either driver.
type transaction struct {
	add              func(events ...outbox.Event) error
	commit, rollback func() error
}

type storeConfig struct {
	schema, table string
	observer      redrally.Observer
}

// fixture is one store with connections of its own.
type fixture struct {
	backend backend
	address string
	store   store
	db      *sql.DB // for looking at the tables
	begin   func(tb testing.TB) transaction
}

// each runs a test on a migrated outbox for every backend. It is how both stores
// pass one suite.
func each(t *testing.T, backends []backend, test func(t *testing.T, f *fixture)) {
	t.Helper()
	eachEmpty(t, backends, func(t *testing.T, f *fixture) {
		require.NoError(t, f.store.Migrate(t.Context()))
		test(t, f)
	})
}

func eachEmpty(t *testing.T, backends []backend, test func(t *testing.T, f *fixture)) {
	t.Helper()
	t.Parallel()
	for _, b := range backends {
		t.Run(string(b), func(t *testing.T) {
			t.Parallel()
			test(t, b.open(t, b.create(t), storeConfig{}))
		})
	}
}

// create returns the address of an empty database.
func (b backend) create(tb testing.TB) string {
	tb.Helper()
	if b != onSQLite {
		redistest.Slow(tb) // PostgreSQL takes seconds to start
		return pgtest.URL(tb)
	}
	address := "file:" + filepath.Join(tb.TempDir(), "game.db") + "?_pragma=busy_timeout(60000)&_pragma=synchronous(off)"
	db, err := sql.Open("sqlite", address)
	require.NoError(tb, err)
	defer db.Close()
	_, err = db.ExecContext(tb.Context(), "PRAGMA journal_mode = WAL")
	require.NoError(tb, err)
	return address
}

func (b backend) open(tb testing.TB, address string, cfg storeConfig) *fixture {
	tb.Helper()
	driver := "pgx"
	if b == onSQLite {
		driver = "sqlite"
	}
	db, err := sql.Open(driver, address)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, db.Close()) })
	f := &fixture{backend: b, address: address, db: db}
	if b == onPgx {
		f.usePgx(tb, cfg)
	} else {
		f.useSQL(tb, cfg)
	}
	return f
}

func newPool(tb testing.TB, address string, options ...func(*pgx.ConnConfig)) *pgxpool.Pool {
	tb.Helper()
	cfg, err := pgxpool.ParseConfig(address)
	require.NoError(tb, err)
	cfg.MaxConns = 8
	for _, option := range options {
		option(cfg.ConnConfig)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	require.NoError(tb, err)
	tb.Cleanup(pool.Close)
	return pool
}

func (f *fixture) usePgx(tb testing.TB, cfg storeConfig) {
	tb.Helper()
	pool, ctx := newPool(tb, f.address), context.Background()
	s, err := pgxstore.New(pool, pgxstore.Config{Schema: cfg.schema, Table: cfg.table, Observer: cfg.observer})
	require.NoError(tb, err)
	f.store = s
	f.begin = func(tb testing.TB) transaction {
		tb.Helper()
		tx, err := pool.Begin(ctx)
		require.NoError(tb, err)
		tb.Cleanup(func() { _ = tx.Rollback(ctx) })
		return transaction{
			add:      func(events ...outbox.Event) error { return s.Add(ctx, tx, events...) },
			commit:   func() error { return tx.Commit(ctx) },
			rollback: func() error { return tx.Rollback(ctx) },
		}
	}
}

func (f *fixture) useSQL(tb testing.TB, cfg storeConfig) {
	tb.Helper()
	s, err := sqlstore.New(f.db, sqlstore.Config{Schema: cfg.schema, Table: cfg.table, Observer: cfg.observer})
	require.NoError(tb, err)
	f.store = s
	f.begin = func(tb testing.TB) transaction {
		tb.Helper()
		tx, err := f.db.BeginTx(tb.Context(), nil)
		require.NoError(tb, err)
		return transaction{
			add:      func(events ...outbox.Event) error { return s.Add(context.Background(), tx, events...) },
			commit:   tx.Commit,
			rollback: tx.Rollback,
		}
	}
}

// add commits events in one transaction.
func (f *fixture) add(tb testing.TB, events ...outbox.Event) {
	tb.Helper()
	tx := f.begin(tb)
	require.NoError(tb, tx.add(events...))
	require.NoError(tb, tx.commit())
}

func (f *fixture) exec(tb testing.TB, statement string) {
	tb.Helper()
	_, err := f.db.ExecContext(tb.Context(), statement)
	require.NoError(tb, err)
}

func (f *fixture) number(tb testing.TB, query string) (n int) {
	tb.Helper()
	require.NoError(tb, f.db.QueryRowContext(tb.Context(), query).Scan(&n))
	return n
}

// await waits until a query returns want.
func (f *fixture) await(tb testing.TB, query string, want int) {
	tb.Helper()
	redistest.Eventually(tb, fmt.Sprintf("%s = %d", query, want), func() bool { return f.number(tb, query) == want })
}

const (
	countUnsent  = "SELECT count(*) FROM outbox"
	countReady   = countUnsent + " WHERE state = 0"
	countWaiting = countUnsent + " WHERE state = 2"
	countParked  = countUnsent + " WHERE state = 3"
	countSent    = "SELECT count(*) FROM outbox_sent"
	countLeases  = "SELECT count(*) FROM outbox_leases"
)

// elapse makes d pass for the outbox, by moving every stored time back.
func (f *fixture) elapse(tb testing.TB, d time.Duration) {
	tb.Helper()
	var script string          // PostgreSQL runs it as one transaction
	if f.backend != onSQLite { // without the relays' lock it could deadlock with them
		script = "SELECT pg_advisory_xact_lock(1919184482, 'outbox'::regclass::oid::int);"
	}
	for _, statement := range []string{
		"UPDATE outbox_leases SET expires_at = expires_at - %d",
		"UPDATE outbox_sent SET sent_at = sent_at - %d",
		"UPDATE outbox SET added_at = added_at - %[1]d, due_at = due_at - %[1]d, parked_at = parked_at - %[1]d",
	} {
		script += fmt.Sprintf(statement, d.Microseconds()) + ";"
	}
	f.exec(tb, script)
}

// relay returns a Relay for which, unless cfg says otherwise, no lease, timeout or
// backoff ends before elapse is called.
func (f *fixture) relay(tb testing.TB, cfg outbox.Config) *outbox.Relay {
	tb.Helper()
	for _, d := range []*time.Duration{&cfg.Lease, &cfg.DeliverTimeout, &cfg.MinBackoff} {
		if *d == 0 {
			*d = 10 * time.Minute
		}
	}
	if cfg.PollInterval == 0 {
		cfg.PollInterval = 25 * time.Millisecond
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	relay, err := outbox.NewRelay(f.store, cfg)
	require.NoError(tb, err)
	return relay
}

type deliverFunc = func(context.Context, outbox.Event) error

// start runs a relay until stop is called or the test ends.
func start(tb testing.TB, relay *outbox.Relay, deliver deliverFunc) (stop func()) {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- relay.Run(ctx, deliver) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(tb, redistest.Receive(tb, done))
	})
	tb.Cleanup(stop)
	return stop
}

// events makes an event of each ID, whose key is its first letter.
func events(ids ...string) []outbox.Event {
	made := make([]outbox.Event, len(ids))
	for i, id := range ids {
		made[i] = outbox.Event{ID: id, Key: id[:1]}
	}
	return made
}

// series returns the IDs of one key, numbered from 1.
func series(key string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(key, i+1)
	}
	return ids
}

// sink is a destination that remembers every call, and fails those it is told to.
type sink struct {
	mu       sync.Mutex
	calls    []outbox.Event
	failures map[string]error
}

func (s *sink) deliver(_ context.Context, e outbox.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, e)
	return s.failures[e.ID]
}

// fail makes calls for the ID return err from now on.
func (s *sink) fail(id string, err error) *sink {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures == nil {
		s.failures = map[string]error{}
	}
	s.failures[id] = err
	return s
}

func (s *sink) events() []outbox.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// ids returns the IDs of the calls so far that begin with prefix.
func (s *sink) ids(prefix string) (ids []string) {
	for _, e := range s.events() {
		if strings.HasPrefix(e.ID, prefix) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func parked(tb testing.TB, relay *outbox.Relay) (all []outbox.ParkedEvent) {
	tb.Helper()
	for event, err := range relay.Parked(tb.Context()) {
		require.NoError(tb, err)
		all = append(all, event)
	}
	return all
}

// journal is a log that a test can read.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) await(tb testing.TB, text string) {
	tb.Helper()
	redistest.Eventually(tb, "the log says "+text, func() bool { return strings.Contains(j.String(), text) })
}
