package idgen_test

import (
	"context"
	"database/sql"
	"math"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestIDsInPostgreSQL(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	pool, ctx := pgtest.Pool(t), t.Context()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	_, err := pool.Exec(ctx, `CREATE TABLE matches (id bigint, request uuid)`)
	require.NoError(t, err)

	type query func(text string, id idgen.ID, u idgen.UUID) pgx.Row
	queries := map[string]query{
		"database/sql": func(text string, id idgen.ID, u idgen.UUID) pgx.Row { return db.QueryRowContext(ctx, text, id, u) },
	}
	modes := []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol}
	for _, mode := range modes {
		queries["pgx "+mode.String()] = func(text string, id idgen.ID, u idgen.UUID) pgx.Row {
			return pool.QueryRow(ctx, text, mode, id, u)
		}
	}
	for name, query := range queries {
		t.Run(name, func(t *testing.T) {
			const insert = `INSERT INTO matches VALUES ($1, $2) RETURNING `
			var (
				id           idgen.ID
				u            idgen.UUID
				idText, text string
			)
			require.NoError(t, query(insert+`id, request, id::text, request::text`, math.MaxInt64, rfcUUID).Scan(&id, &u, &idText, &text))
			assert.Equal(t, idgen.ID(math.MaxInt64), id)
			assert.Equal(t, rfcUUID, u)
			assert.Equal(t, []string{"9223372036854775807", rfcText}, []string{idText, text})

			fresh := idgen.NewUUIDv7()
			require.NoError(t, query(insert+`id::text, uuid_send(request)`, 12, fresh).Scan(&id, &u))
			assert.Equal(t, idgen.ID(12), id)
			assert.Equal(t, fresh, u)

			const nulls = insert + `NULL::bigint, NULL::uuid`
			maybeID, maybeUUID := sql.Null[idgen.ID]{Valid: true}, &fresh
			require.NoError(t, query(nulls, 1, u).Scan(&maybeID, &maybeUUID))
			assert.False(t, maybeID.Valid)
			assert.Nil(t, maybeUUID)
			require.ErrorIs(t, query(nulls, 1, u).Scan(&id, &maybeUUID), redrally.ErrInvalid)
			require.ErrorIs(t, query(nulls, 1, u).Scan(&maybeID, &u), redrally.ErrInvalid)
		})
	}
}

func TestPostgreSQLCopiesSortsAndReturnsArrays(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	pool, ctx := pgtest.Pool(t), t.Context()
	_, err := pool.Exec(ctx, `CREATE TABLE matches (id bigint PRIMARY KEY, request uuid UNIQUE)`)
	require.NoError(t, err)
	s, err := idgen.NewSnowflake(1, idgen.Config{})
	require.NoError(t, err)

	ids, uuids := make([]idgen.ID, 500), make([]idgen.UUID, 500)
	_, err = pool.CopyFrom(ctx, pgx.Identifier{"matches"}, []string{"id", "request"},
		pgx.CopyFromSlice(len(ids), func(i int) (_ []any, err error) {
			ids[i], err = s.Next()
			uuids[i] = idgen.NewUUIDv7()
			return []any{ids[i], uuids[i]}, err
		}))
	require.NoError(t, err)

	var gotIDs []idgen.ID
	var gotUUIDs []idgen.UUID
	require.NoError(t, pool.QueryRow(ctx, `SELECT array_agg(id ORDER BY request), array_agg(request ORDER BY id)
		FROM matches WHERE id = ANY($1) AND request = ANY($2)`, ids, uuids).Scan(&gotIDs, &gotUUIDs))
	assert.Equal(t, ids, gotIDs)
	assert.Equal(t, uuids, gotUUIDs)
}

// postgresBlocks is the source that docs/idgen.md shows.
func postgresBlocks(pool *pgxpool.Pool) idgen.BlockSource {
	return func(ctx context.Context, _ int64) (b idgen.Block, err error) {
		err = pool.QueryRow(ctx, `SELECT nextval(seqrelid), seqincrement
			FROM pg_sequence WHERE seqrelid = 'guild_number'::regclass`).Scan(&b.First, &b.Count)
		return b, err
	}
}

func TestBlocksFromAPostgreSQLSequence(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	pool := pgtest.Pool(t)
	_, err := pool.Exec(t.Context(), `CREATE SEQUENCE guild_number INCREMENT 25`)
	require.NoError(t, err)
	var sources []func() (int64, error)
	for range 3 {
		s, err := idgen.NewSequenceFrom(postgresBlocks(pool), idgen.SequenceConfig{})
		require.NoError(t, err)
		defer s.Close()
		sources = append(sources, func() (int64, error) { return s.Next(t.Context()) })
	}
	assertDistinctAndIncreasing(t, 12, 200, sources...)
}
