package main

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // registers the "sqlite" driver

	"github.com/redrally/redrally/internal/kit/serverurl/pgurl"
	"github.com/redrally/redrally/outbox/sqlstore"
)

// schema is the source of truth. It and every query suit both SQLite and PostgreSQL.
// Times are in microseconds since 1970.
const schema = `
CREATE TABLE players (
	name  TEXT PRIMARY KEY,
	coins BIGINT NOT NULL,
	fence BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE results (
	match_id  BIGINT NOT NULL,
	player    TEXT NOT NULL REFERENCES players,
	points    BIGINT NOT NULL,
	played_at BIGINT NOT NULL,
	matches   BIGINT NOT NULL DEFAULT 1,
	PRIMARY KEY (player, match_id)
);
CREATE TABLE trades (
	id      TEXT PRIMARY KEY,
	payer   TEXT NOT NULL REFERENCES players,
	payee   TEXT NOT NULL REFERENCES players,
	coins   BIGINT NOT NULL,
	made_at BIGINT NOT NULL
)`

type database struct {
	*sql.DB
	outbox *sqlstore.Store
	close  func() error // also removes the tables
}

func openDatabase(ctx context.Context, postgresURL, namespace string) (db *database, err error) {
	dialect := sqlstore.SQLite
	if postgresURL == "" {
		db, err = openSQLite()
	} else {
		dialect = sqlstore.PostgreSQL
		db, err = openPostgres(ctx, postgresURL, namespace)
	}
	if err != nil {
		return nil, err
	}
	if db.outbox, err = sqlstore.New(db.DB, sqlstore.Config{Dialect: dialect}); err == nil {
		err = db.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func (db *database) migrate(ctx context.Context) error {
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	return db.outbox.Migrate(ctx)
}

func openSQLite() (*database, error) {
	dir, err := os.MkdirTemp("", "arena-")
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "arena.db")+"?_pragma=journal_mode(wal)&_pragma=synchronous(normal)")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and a queue here is fairer than its own retries
	return &database{DB: db, close: func() error { return errors.Join(db.Close(), os.RemoveAll(dir)) }}, nil
}

func openPostgres(ctx context.Context, address, namespace string) (*database, error) {
	pool, err := pgurl.Parse("-postgres", address)
	if err != nil {
		return nil, err
	}
	cfg := pool.ConnConfig
	quoted := pgx.Identifier{namespace}.Sanitize()
	cfg.RuntimeParams["search_path"] = quoted
	db := stdlib.OpenDB(*cfg)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	if _, err := db.ExecContext(ctx, "CREATE SCHEMA "+quoted); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &database{DB: db, close: func() error {
		_, err := db.ExecContext(context.WithoutCancel(ctx), "DROP SCHEMA "+quoted+" CASCADE")
		return errors.Join(err, db.Close())
	}}, nil
}
