package e2e_test

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"regexp"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
)

// callback is one place where the library calls its user's code.
type callback struct {
	name    string // as TestTheTableHasEveryCallback spells it
	report  reportedBy
	noError bool // it cannot return one
	inLoop  bool // the call must go on after runtime.Goexit, as a worker's Run does

	// prepare returns a call that leads to a callback, which must call trial.act.
	prepare func(*trial) func(context.Context) error
}

type reportedBy int

const (
	byError    reportedBy = iota // the call returns a PanicError
	byLog                        // the log or the Observer gets one
	notByError                   // net/http reports it or, if it is the logger that fails, nobody can
)

var callbackFailures = map[string]func() error{
	"panic":     func() error { panic("oops") },
	"Goexit":    func() error { runtime.Goexit(); return nil },
	"typed nil": func() error { return (*url.Error)(nil) },
}

func TestAFailingCallbackIsReportedAndTheNextCallWorks(t *testing.T) {
	for _, c := range callbacks {
		for how, fail := range callbackFailures {
			if c.noError && how == "typed nil" {
				continue
			}
			t.Run(c.name+"/"+how, func(t *testing.T) {
				t.Parallel()
				tr := newTrial(t)
				call := c.prepare(tr)
				tr.failure.Store(&fail)
				exited, err := tr.attempt(call)
				require.Nil(t, tr.failure.Load(), "the callback was not called: %v", err)
				switch {
				case exited:
					require.True(t, how == "Goexit" && !c.inLoop, "the caller's goroutine ended")
				case c.report == byError:
					require.ErrorAs(t, err, new(*redrally.PanicError))
				case c.report == byLog:
					redistest.Eventually(t, "the failure is reported", tr.reported.Load)
				}

				exited, err = tr.attempt(call)
				require.NoError(t, err)
				assert.False(t, exited)
			})
		}
	}
}

// The table's calls between them start nearly every goroutine that the library has.
func TestNoGoroutineOfTheLibraryEndsWithAnObserverOrALogger(t *testing.T) {
	usersFrames := regexp.MustCompile(`\(\*trial\)\.attempt\.func|testing\.tRunner\(|net/http\.|e2e_test\.background\.func`)
	fail := func() {
		if usersFrames.Match(debug.Stack()) {
			panic("oops")
		}
		runtime.Goexit()
	}
	for _, c := range callbacks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t)
			tr.logger = slog.New(funcHandler(func(slog.Record) { fail() }))
			tr.observer = observerOf(func(string) { fail() })
			call := c.prepare(tr)
			for range 2 {
				exited, err := tr.attempt(call)
				require.NoError(t, err)
				require.False(t, exited)
			}
		})
	}
}

// trial is one callback's test.
type trial struct {
	*testing.T
	env      *redistest.Env
	logger   *slog.Logger
	observer redrally.Observer

	failure  atomic.Pointer[func() error] // what the callback does next, once
	reported atomic.Bool
	onReport atomic.Pointer[func()]
}

func newTrial(t *testing.T) *trial {
	tr := &trial{T: t, env: redistest.NewEnv(t, redistest.Real[0])}
	note := func(err error) {
		if _, ok := errors.AsType[*redrally.PanicError](err); !ok {
			return
		}
		tr.reported.Store(true)
		if onReport := tr.onReport.Load(); onReport != nil {
			(*onReport)()
		}
	}
	tr.observer.End = func(_ context.Context, _ redrally.Operation, outcome redrally.Outcome) { note(outcome.Err) }
	tr.logger = slog.New(funcHandler(func(record slog.Record) {
		for attr := range record.Attrs {
			err, _ := attr.Value.Any().(error)
			note(err)
		}
	}))
	return tr
}

func (tr *trial) client() *redrally.Client {
	return tr.env.Client(tr, func(cfg *redrally.Config) { cfg.Logger, cfg.Observer = tr.logger, tr.observer })
}

// act is the body of the callback under test.
func (tr *trial) act() error {
	if fail := tr.failure.Swap(nil); fail != nil {
		return (*fail)()
	}
	return nil
}

// attempt makes a call on a goroutine of its own, and reports whether that ended first.
func (tr *trial) attempt(call func(context.Context) error) (exited bool, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		exited = true
		err = call(tr.Context())
		exited = false
	}()
	redistest.Receive(tr, done)
	return exited, err
}

// funcHandler is a slog.Handler that takes every record.
type funcHandler func(slog.Record)

func (h funcHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h funcHandler) WithAttrs([]slog.Attr) slog.Handler       { return h }
func (h funcHandler) WithGroup(string) slog.Handler            { return h }

func (h funcHandler) Handle(_ context.Context, record slog.Record) error {
	h(record)
	return nil
}

// observerOf returns an Observer whose functions each call one, with their own name.
func observerOf(called func(name string)) redrally.Observer {
	return redrally.Observer{
		Start: func(ctx context.Context, _ redrally.Operation) context.Context {
			called("Start")
			return ctx
		},
		End:    func(context.Context, redrally.Operation, redrally.Outcome) { called("End") },
		Gauge:  func(context.Context, redrally.Gauge) { called("Gauge") },
		Inject: func(context.Context, map[string]string) { called("Inject") },
		Extract: func(ctx context.Context, _ map[string]string) context.Context {
			called("Extract")
			return ctx
		},
	}
}
