package outbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	watermillsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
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

// await polls a query until it returns true.
func (db database) await(b *testing.B, query string) {
	b.Helper()
	for done := false; ; time.Sleep(time.Millisecond) {
		require.NoError(b, db.pool.QueryRow(b.Context(), query).Scan(&done))
		if done {
			return
		}
	}
}

// BenchmarkDrain times a backlog from the start of the relay until the database has
// recorded the last delivery to a Redis stream. Both sides use their defaults. Each of
// redrally's events is published with its ID remembered; watermill's take a bare XADD.
func BenchmarkDrain(b *testing.B) {
	db, server := newDatabase(b), compare.NewRedis(b)
	backlog := compare.Size(10_000, 200)
	sides := []compare.Side{
		relaySide(b, db, server, "redrally, 1000 keys", backlog, 1000),
		relaySide(b, db, server, "redrally, one key", backlog/4, 1),
		watermillSide(b, db, server, backlog),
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
				compare.Target{Side: "redrally, one key", Over: "watermill-sql"})
		})
	}
}

func relaySide(b *testing.B, db database, server compare.Redis, name string, backlog, keys int) compare.Side {
	b.Helper()
	client := server.OnGoRedis(b)
	relay, err := outbox.NewRelay(db.store, outbox.Config{})
	require.NoError(b, err)
	events := make([]outbox.Event, backlog)
	for i := range events {
		events[i] = outbox.Event{Key: strconv.Itoa(i % keys), Payload: payload}
	}
	return compare.Side{Name: name, Round: func(b *testing.B) compare.Sample {
		destination, err := stream.New(client, stream.Config{Name: rand.Text()})
		require.NoError(b, err)
		require.NoError(b, db.add(b.Context(), events...))
		var published atomic.Int64
		sample := compare.Time(func() int {
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			require.NoError(b, relay.Run(ctx, func(ctx context.Context, e outbox.Event) error {
				_, err := destination.Publish(ctx, stream.Message{ID: e.ID, Key: e.Key, Payload: e.Payload})
				if err != nil || published.Add(1) == int64(backlog) {
					stop() // Run returns once it has recorded the results
				}
				return err
			}))
			return backlog
		})
		left, err := relay.Stats(b.Context())
		require.NoError(b, err)
		require.Zero(b, left.Unsent)
		arrived, err := destination.Stats(b.Context())
		require.NoError(b, err)
		require.EqualValues(b, backlog, arrived.Length)
		return sample
	}}
}

func watermillSide(b *testing.B, db database, server compare.Redis, backlog int) compare.Side {
	b.Helper()
	rdb := server.GoRedis(b)
	subscriber, err := watermillsql.NewSubscriber(watermillsql.BeginnerFromPgx(db.pool), watermillsql.SubscriberConfig{
		SchemaAdapter:  watermillsql.DefaultPostgreSQLSchema{},
		OffsetsAdapter: watermillsql.DefaultPostgreSQLOffsetsAdapter{},
	}, nil)
	require.NoError(b, err)
	b.Cleanup(func() { _ = subscriber.Close() })
	require.NoError(b, subscriber.SubscribeInitialize("events"))
	// Its position starts after the history, whose transaction is 3.
	db.exec(b, "SELECT setval(pg_get_serial_sequence('watermill_events', 'offset'), 1000000)")
	db.exec(b, `INSERT INTO watermill_offsets_events (consumer_group, offset_acked, last_processed_transaction_id)
		VALUES ('', 1000000, '3')`)

	return compare.Side{Name: "watermill-sql", Round: func(b *testing.B) compare.Sample {
		destination := rand.Text()
		db.exec(b, `INSERT INTO watermill_events (uuid, payload, metadata, transaction_id)
			SELECT gen_random_uuid(), $2, '{}', pg_current_xact_id() FROM generate_series(1, $1::int)`, backlog, string(payload))
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		sample := compare.Time(func() int {
			messages, err := subscriber.Subscribe(ctx, "events")
			require.NoError(b, err)
			for range backlog {
				m := <-messages
				values := []string{"id", m.UUID, "payload", string(m.Payload)}
				require.NoError(b, rdb.XAdd(ctx, &redis.XAddArgs{Stream: destination, Values: values}).Err())
				m.Ack()
			}
			db.await(b, `SELECT offset_acked = (SELECT last_value FROM watermill_events_offset_seq) FROM watermill_offsets_events`)
			return backlog
		})
		require.EqualValues(b, backlog, rdb.XLen(ctx, destination).Val())
		return sample
	}}
}
