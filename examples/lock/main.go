// Lock shows a trade between two players under their locks, and a database that refuses
// a holder which stalled past its lease.
//
// It needs nothing installed: Redis is driver/inmemory and the database is SQLite. With
// -postgres the same SQL runs on PostgreSQL, in a temporary table.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/internal/kit/serverurl"
	"github.com/redrally/redrally/internal/kit/serverurl/pgurl"
	"github.com/redrally/redrally/lock"
)

func main() {
	postgres := flag.String("postgres", "", "the URL of a PostgreSQL database to use in place of SQLite")
	flag.CommandLine.SetOutput(serverurl.InArguments(os.Args[1:]).Writer(os.Stderr))
	if flag.Parse(); flag.NArg() > 0 {
		log.Print("arguments are ignored; a URL belongs after -postgres")
	}
	if err := run(context.Background(), os.Stdout, *postgres); err != nil {
		log.Fatal(err)
	}
}

func openDatabase(postgres string) (*sql.DB, error) {
	if postgres == "" {
		return sql.Open("sqlite", ":memory:")
	}
	cfg, err := pgurl.Parse("-postgres", postgres)
	if err != nil {
		return nil, err
	}
	return stdlib.OpenDB(*cfg.ConnConfig), nil
}

func run(ctx context.Context, out io.Writer, postgres string) error {
	db, err := openDatabase(postgres)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // a temporary table belongs to one connection
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}

	server, err := inmemory.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := server.Client(redrally.Config{})
	if err != nil {
		return err
	}
	trades, err := lock.New(client, lock.Config{Name: "trade", TTL: time.Minute})
	if err != nil {
		return err
	}
	return play(ctx, out, server, trades, bank{db})
}

func play(ctx context.Context, out io.Writer, server *inmemory.Server, trades *lock.Locker, bank bank) error {
	// trade calls meanwhile between its check and its write, where a stall does harm.
	trade := func(from, to string, gold int, meanwhile func() error) error {
		return trades.DoAll(ctx, []string{from, to}, func(ctx context.Context, fences map[string]int64) error {
			wallets, err := bank.open(ctx, fences)
			if err != nil {
				return err
			}
			if wallets[from] < gold {
				return fmt.Errorf("%s has only %d gold", from, wallets[from])
			}
			if err := meanwhile(); err != nil {
				return err
			}
			wallets[from] -= gold
			wallets[to] += gold
			if err := bank.save(ctx, fences, wallets); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s pays %s %d and has %d left\n", from, to, gold, wallets[from])
			return nil
		})
	}
	noStall := func() error { return nil }

	if err := trade("amy", "bob", 30, noStall); err != nil {
		return err
	}
	err := trade("amy", "bob", 70, func() error {
		fmt.Fprintln(out, "a server stalls past its lease while amy pays bob 70")
		server.Advance(2 * time.Minute)
		return trade("amy", "zed", 70, noStall)
	})
	if !errors.Is(err, lock.ErrLost) {
		return errors.Join(errors.New("the stalled trade was not stopped"), err)
	}
	fmt.Fprintln(out, "it wakes, and the database refuses its fence:", errors.Is(err, errStaleFence))
	return nil
}
