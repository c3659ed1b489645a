package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/serverurl"
	"github.com/redrally/redrally/internal/kit/serverurl/pgurl"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/outbox/pgxstore"
)

// relay returns a Relay that is never run, and makes no tables.
func (s *session) relay(ctx context.Context) (*outbox.Relay, error) {
	source, address := s.address("-postgres", s.postgres, "DATABASE_URL")
	if address == "" {
		return nil, usagef("give -postgres URL or set DATABASE_URL, as in postgres://localhost/game")
	}
	cfg, err := pgurl.Parse(source, address)
	if err != nil {
		return nil, err
	}
	s.secrets.Learn(cfg.ConnConfig.Password)
	if !serverurl.NamesHost(address) {
		return nil, usagef("%s is not a URL with a host; the form is postgres://user:password@host:5432/database", source)
	}
	cfg.MinConns, cfg.MinIdleConns = 0, 0
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s.cleanUps = append(s.cleanUps, pool.Close)
	store, err := pgxstore.New(pool, pgxstore.Config{Schema: s.schema, Table: s.table})
	if err != nil {
		return nil, err
	}
	return outbox.NewRelay(store, outbox.Config{Logger: slog.New(slog.DiscardHandler), Observer: s.limitEachOperation()})
}

// limitEachOperation applies -timeout to each of the Relay's exchanges with the database,
// which includes each page of a listing.
func (s *session) limitEachOperation() redrally.Observer {
	type cancelKey struct{}
	return redrally.Observer{
		Start: func(ctx context.Context, _ redrally.Operation) context.Context {
			ctx, cancel := context.WithTimeout(ctx, s.timeout)
			return context.WithValue(ctx, cancelKey{}, cancel)
		},
		End: func(ctx context.Context, _ redrally.Operation, _ redrally.Outcome) {
			if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
				cancel()
			}
		},
	}
}

// noOutbox reports whether err says that the outbox's tables are not there.
func noOutbox(err error) bool {
	const undefinedTable, undefinedSchema = "42P01", "3F000"
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == undefinedTable || refusal.Code == undefinedSchema)
}
