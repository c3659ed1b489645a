package outbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	watermillsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
	"github.com/redrally/redrally/stream"
)

// payload is 128 bytes of JSON, which watermill's default schema requires.
var payload = []byte(`"` + strings.Repeat("x", 126) + `"`)

// database is a migrated outbox on a PostgreSQL that syncs its commits.
type database struct {
	pool  *pgxpool.Pool
	store *pgxstore.Store
}

func newDatabase(b *testing.B) database {
	b.Helper()
	pgtest.Require(b)
	server, err := pgtest.Start("-c", "fsync=on")
	require.NoError(b, err)
	b.Cleanup(server.Close)
	pool, err := pgxpool.New(b.Context(), server.URL)
	require.NoError(b, err)
	b.Cleanup(pool.Close)
	store, err := pgxstore.New(pool, pgxstore.Config{})
	require.NoError(b, err)
	require.NoError(b, store.Migrate(b.Context()))
	return database{pool, store}
}

func (db database) exec(b *testing.B, statement string, args ...any) {
	b.Helper()
	_, err := db.pool.Exec(b.Context(), statement, args...)
	require.NoError(b, err)
}

func (db database) add(ctx context.Context, events ...outbox.Event) error {
	return pgx.BeginFunc(ctx, db.pool, func(tx pgx.Tx) error { return db.store.Add(ctx, tx, events...) })
}

// BenchmarkDrain times a backlog from the start of the relay until the database has
// recorded the last delivery to a Redis stream. Both sides use their defaults. Each of
// redrally's events is published with its ID remembered; watermill's take a bare XADD.
//
// One key's events are published one after another, so "Publish alone" is the most that any
// outbox could do for them. With many keys the bound is PostgreSQL, mostly its moving of events
// to the history that a replay reads: its statements and publishes alone reach 5.05 times the peer.
func BenchmarkDrain(b *testing.B) {
	db, server := newDatabase(b), compare.NewRedis(b)
	backlog, source := compare.Size(10_000, 200), source{db.store, db.add}
	sides := []compare.Side{
		source.toStream(b, server, "redrally, 1000 keys", backlog, 1000),
		source.toStream(b, server, "redrally, one key", backlog/4, 1),
		publishSide(b, server, backlog/4),
		watermillOnPostgres(b, db).side(b, server, backlog),
	}
	for _, history := range []int{0, compare.Size(1_000_000, 1000)} {
		b.Run(fmt.Sprintf("history=%d", history), func(b *testing.B) {
			db.exec(b, `INSERT INTO outbox_sent SELECT $2::bigint + n, -n, n::text, '', n::text, '', $3
				FROM generate_series(1, $1::int) n`, history, time.Now().Add(-time.Hour).UnixMicro(), payload)
			db.exec(b, `INSERT INTO watermill_events ("offset", uuid, payload, metadata, transaction_id)
				SELECT n, n::text, $2, '{}', '3' FROM generate_series(1, $1::int) n`, history, string(payload))
			db.exec(b, "VACUUM ANALYZE")
			compare.Run(b, sides,
				compare.Target{Side: "redrally, 1000 keys", Over: "watermill-sql", AtLeast: 5},
				compare.Target{Side: "redrally, one key", Over: "watermill-sql", AtLeast: 1},
				compare.Target{Side: "Publish alone", Over: "watermill-sql"},
				compare.Target{Side: "redrally, one key", Over: "Publish alone"})
		})
	}
}

func publishSide(b *testing.B, server compare.Redis, count int) compare.Side {
	b.Helper()
	client := server.OnGoRedis(b)
	return compare.Side{Name: "Publish alone", Round: func(b *testing.B) compare.Sample {
		destination, err := stream.New(client, stream.Config{Name: rand.Text()})
		require.NoError(b, err)
		return compare.Time(func() int {
			for i := range count {
				_, err := destination.Publish(b.Context(), stream.Message{ID: strconv.Itoa(i), Key: "0", Payload: payload})
				require.NoError(b, err)
			}
			return count
		})
	}}
}

func watermillOnPostgres(b *testing.B, db database) watermill {
	b.Helper()
	subscriber := newSubscriber(b, watermillsql.BeginnerFromPgx(db.pool),
		watermillsql.DefaultPostgreSQLSchema{}, watermillsql.DefaultPostgreSQLOffsetsAdapter{})
	// Its position starts after the history, whose transaction is 3.
	db.exec(b, "SELECT setval(pg_get_serial_sequence('watermill_events', 'offset'), 1000000)")
	db.exec(b, `INSERT INTO watermill_offsets_events (consumer_group, offset_acked, last_processed_transaction_id)
		VALUES ('', 1000000, '3')`)
	return watermill{
		subscriber: subscriber,
		fill: func(b *testing.B, backlog int) {
			db.exec(b, `INSERT INTO watermill_events (uuid, payload, metadata, transaction_id)
				SELECT gen_random_uuid(), $2, '{}', pg_current_xact_id() FROM generate_series(1, $1::int)`, backlog, string(payload))
		},
		caughtUp: func(ctx context.Context) (done bool, err error) {
			const query = "SELECT offset_acked = (SELECT last_value FROM watermill_events_offset_seq) FROM watermill_offsets_events"
			err = db.pool.QueryRow(ctx, query).Scan(&done)
			return done, err
		},
	}
}
