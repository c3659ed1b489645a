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
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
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
	secrets      secrets
	cleanUps     []func()
	lastProgress time.Time
}

// result is what a command has to show. Its exported fields are its JSON.
type result interface {
	print(p *page)
}

func run(ctx context.Context, h host) int {
	s := &session{host: h, lastProgress: time.Now()}
	s.secrets.learnArguments(h.args)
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
		s.say(err.Error() + hint(err))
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

func hint(err error) string {
	switch code, _ := wire.Reason(err); {
	case errors.Is(err, leaderboard.ErrNoBoard):
		return "; check -prefix, -tenant and -season, or see: redrally board list"
	case errors.Is(err, stream.ErrNoStream):
		return "; check -prefix, -tenant and -stream-key, or see: redrally stream list"
	case noOutbox(err):
		return "; check -schema and -table"
	case code == "NOAUTH" || code == "WRONGPASS":
		return "; check the user and password in the URL"
	case code == "NOPERM":
		return "; for the rights that are needed, see: redrally help acl"
	default:
		return ""
	}
}

// say writes one line to the standard error, which nothing else writes to.
func (s *session) say(message string) {
	fmt.Fprintln(s.stderr, "redrally: "+escape(s.secrets.hide(message)))
}

// progress reports on a scan that has been running for a while.
func (s *session) progress(examined, total int64) {
	if s.quiet || time.Since(s.lastProgress) < s.progressEvery {
		return
	}
	s.lastProgress = time.Now()
	s.say(fmt.Sprintf("examined about %d of %d keys", examined, total))
}
