package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/serverurl"
	"github.com/redrally/redrally/internal/kit/serverurl/redisurl"
	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/stream"
)

// The exit codes, which scripts rely on.
const (
	exitOK          = 0
	exitFindings    = 1
	exitUsage       = 2
	exitFailed      = 3
	exitNotFound    = 4
	exitInterrupted = 130
)

var (
	errUsage    = errors.New("wrong usage")
	errFindings = errors.New("there are findings")
	errNotFound = errors.New("not found")
)

func usagef(format string, args ...any) error {
	return errs.Mark(errUsage, fmt.Errorf(format, args...))
}

// host is what a run has of its process.
type host struct {
	args           []string
	getenv         func(string) string
	stdout, stderr io.Writer
	progressEvery  time.Duration
}

// session is one run.
type session struct {
	host
	options
	secrets      *serverurl.Secrets
	location     *redisurl.Location // once it is known
	answered     bool               // the server at location has answered, so the URL is right
	cleanUps     []func()
	lastProgress time.Time
}

// result is what a command has to show. Its exported fields are its JSON.
type result interface {
	print(p *page)
}

func run(ctx context.Context, h host) int {
	s := &session{host: h, secrets: serverurl.InArguments(h.args), lastProgress: time.Now()}
	out, err := s.execute(ctx)
	if out != nil {
		if failure := s.show(out); failure != nil {
			err = fmt.Errorf("writing the output: %w", failure)
		}
	}
	for _, cleanUp := range slices.Backward(s.cleanUps) {
		cleanUp()
	}
	code := exitCode(ctx, err)
	if code != exitOK && code != exitFindings {
		s.say(s.explain(ctx, err))
	}
	return code
}

// execute can return both a result and an error, as for a redrive that was cut short.
func (s *session) execute(ctx context.Context) (result, error) {
	cmd, operands, err := s.parse(s.args)
	if errors.Is(err, flag.ErrHelp) {
		s.json = false
		return help{operands}, nil
	}
	if err != nil {
		return nil, err
	}
	return cmd.run(s, ctx, operands)
}

func exitCode(ctx context.Context, err error) int {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case err == nil:
		return exitOK
	case is(errFindings):
		return exitFindings
	case ctx.Err() != nil:
		return exitInterrupted
	case is(errNotFound, leaderboard.ErrNoBoard, leaderboard.ErrNotFound, stream.ErrNoStream, stream.ErrNoGroup),
		noOutbox(err):
		return exitNotFound
	case is(errUsage), is(redrally.ErrInvalid) && !is(errs.ErrUnreadable):
		return exitUsage
	default:
		return exitFailed
	}
}
