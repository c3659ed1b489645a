package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

type options struct {
	redis, client, postgres string
	serve                   bool
	port                    int
	speed                   speed
}

// parseFlags writes what is wrong to stderr.
func parseFlags(args []string, stderr io.Writer) (options, error) {
	opts := options{port: 8080, speed: 1}
	flags := flag.NewFlagSet("arena", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&opts.redis, "redis", "",
		"`URL` of a Redis server or Cluster node, or of a Sentinel with ?master_name=NAME (default: in memory)")
	flags.StringVar(&opts.client, "client", "goredis", "Redis client for -redis: goredis or rueidis")
	flags.StringVar(&opts.postgres, "postgres", "", "`URL` of a PostgreSQL database (default: a temporary SQLite file)")
	flags.BoolVar(&opts.serve, "serve", false, "keep playing until Ctrl-C, and show the game on a web page")
	flags.Func("port", "port `number` on 127.0.0.1 for -serve; 0 picks a free one (default 8080)",
		wholeNumber(&opts.port, 0, math.MaxUint16))
	flags.Func("speed", "for -serve, how many `times` as fast the game runs (default 1)", wholeNumber(&opts.speed, 1, maxSpeed))
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		err := errors.New("only flags are taken; a URL belongs after -redis or -postgres")
		fmt.Fprintln(stderr, err)
		flags.Usage()
		return opts, err
	}
	flags.Visit(func(f *flag.Flag) {
		switch {
		case f.Name == "client" && opts.redis == "":
			fmt.Fprintln(stderr, "arena: -client does nothing without -redis")
		case (f.Name == "port" || f.Name == "speed") && !opts.serve:
			fmt.Fprintf(stderr, "arena: -%s does nothing without -serve\n", f.Name)
		case (f.Name == "redis" || f.Name == "postgres") && f.Value.String() == "":
			fmt.Fprintf(stderr, "arena: -%s is empty, so no such server is used\n", f.Name)
		}
	})
	return opts, nil
}

func wholeNumber[N ~int](into *N, least, most N) func(string) error {
	return func(text string) error {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || N(n) < least || N(n) > most {
			return fmt.Errorf("write a whole number from %d to %d, in digits alone", least, most)
		}
		*into = N(n)
		return nil
	}
}
