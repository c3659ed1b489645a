// Command benchmarks runs every comparison, and ends with one table of the targets.
//
//	go -C benchmarks run .                 all of them
//	go -C benchmarks run . ./lock ./idgen  some
//
// The table goes to standard output, and each side's rates, latencies and allocations
// to standard error. It needs redis-server, PostgreSQL and wrk, and an idle machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/redrally/redrally/benchmarks/internal/figures"
)

// withPeers matches the comparisons with another Redis library, which run again over a link.
const withPeers = "^Benchmark(RedisHit|Submit|Uncontended|Drain|ManyKeys|Check|Publish|Consume|Once|Incr|Get|Put)$"

func main() {
	short := flag.Bool("short", false, "make one brief round of each, which shows only that it works")
	flag.Parse()
	if err := run(context.Background(), *short, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, short bool, packages []string) error {
	collected, err := os.CreateTemp("", "redrally-figures-")
	if err != nil {
		return err
	}
	defer os.Remove(collected.Name())
	defer collected.Close()

	bench := func(names, rtt string, otherwise ...string) error {
		args := []string{"test", "-p=1", "-run=^$", "-bench=" + names, "-benchtime=1x", "-timeout=1h", fmt.Sprint("-short=", short)}
		if args = append(args, packages...); len(packages) == 0 {
			args = append(args, otherwise...)
		}
		tests := exec.CommandContext(ctx, "go", args...) //nolint:gosec // the user's own choice of packages
		// A table with rows missing would pass for a whole one, so a missing server is a failure.
		tests.Env = append(os.Environ(), figures.FileVariable+"="+collected.Name(), "REDRALLY_REQUIRE_SERVERS=1", "REDRALLY_RTT="+rtt)
		tests.Stdout, tests.Stderr = os.Stderr, os.Stderr
		return tests.Run()
	}
	return errors.Join(
		bench(".", "0", "./..."),
		bench(withPeers, "1ms",
			"./cacheaside", "./leaderboard", "./lock", "./outbox", "./ratelimit",
			"./record", "./script", "./session", "./stream", "./transport"),
		figures.Print(os.Stdout, collected))
}
