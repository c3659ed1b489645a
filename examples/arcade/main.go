// Arcade is a leaderboard service that answers the clients of Distributed Arcade.
//
// With no settings it runs on the in-memory driver, listens on loopback, and prints
// the token that creates boards:
//
//	go run ./examples/arcade
//
// Its routes and settings are in docs/arcade.md.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if len(os.Args) > 1 {
		log.Print("arguments are ignored; the settings are environment variables, listed in docs/arcade.md")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := run(ctx, os.Getenv, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends and the requests under way have been answered.
func run(ctx context.Context, getenv func(string) string, out io.Writer) (err error) {
	cfg, err := readSettings(getenv)
	if err != nil {
		return err
	}
	if cfg.createToken == "" {
		cfg.createToken = rand.Text()
		fmt.Fprintln(out, "create token:", cfg.createToken)
	}
	if cfg.redisURL == "" {
		fmt.Fprintln(out, "REDIS_CONN_STRING is not set, so boards last only as long as this process")
	}

	store, err := openStorage(cfg.redisURL)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.close()) }()
	handler, err := newHandler(store, cfg)
	if err != nil {
		return err
	}

	if err := store.ping(ctx); err != nil {
		fmt.Fprintln(out, "REDIS_CONN_STRING leads to no working Redis yet:", err)
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.address)
	if err != nil {
		return fmt.Errorf("AXUM_HOST_STRING: %w", err)
	}
	fmt.Fprintf(out, "listening on http://%s\n", listener.Addr())
	return serve(ctx, listener, handler)
}
