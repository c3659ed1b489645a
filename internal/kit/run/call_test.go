package run_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

type selfWrappingError struct{}

func (selfWrappingError) Error() string   { return "again" }
func (e selfWrappingError) Unwrap() error { return e }

type panicsInIsError struct{}

func (panicsInIsError) Error() string { return "harmless so far" }
func (panicsInIsError) Is(error) bool { panic("in Is") }

var panicking = map[string]func() error{
	"panic":                    func() error { panic("oops") },
	"panic with nil":           func() error { panic(nil) },
	"typed nil":                func() error { return (*url.Error)(nil) },
	"wrapped typed nil":        func() error { return fmt.Errorf("fetch: %w", (*url.Error)(nil)) },
	"error that wraps itself":  func() error { return selfWrappingError{} },
	"error whose Is panics":    func() error { return panicsInIsError{} },
	"panic with a typed nil":   func() error { panic((*url.Error)(nil)) },
	"marked error that panics": func() error { return run.Permanent((*url.Error)(nil)) },
}

func goexit() error {
	runtime.Goexit()
	return nil
}

func requirePanicError(t *testing.T, err error, name string) {
	t.Helper()
	require.ErrorAs(t, err, new(*errs.PanicError), name)
	assert.NotEmpty(t, err.Error(), name)
	assert.Equal(t, run.Retry, run.Judge(err).Kind, name)
}

func TestWhatWouldPanicNowOrLaterIsAnError(t *testing.T) {
	for name, fn := range panicking {
		requirePanicError(t, run.Call(fn), name)
		requirePanicError(t, run.Isolate(fn), name)
	}
	requirePanicError(t, run.Isolate(goexit), "Goexit")
	assert.Same(t, errBoom, run.Call(func() error { return errBoom }))
	assert.NoError(t, run.Call(func() error { return nil }))
}

func TestThenTellsWhetherItsGoroutineIsEnding(t *testing.T) {
	for want, fn := range map[bool]func() error{true: goexit, false: panicking["panic"]} {
		told := make(chan bool)
		go run.Then(fn, func(err error, exited bool) {
			assert.True(t, run.IsPanic(err))
			told <- exited
		})
		assert.Equal(t, want, <-told)
	}
}

func TestGuardLetsGoexitEndOnlyTheUsersOwnGoroutine(t *testing.T) {
	survives := func(ctx context.Context) (survived bool) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			survived = run.Guard(ctx, goexit) != nil
		}()
		<-done
		return survived
	}
	assert.True(t, survives(run.Background(t.Context())))
	assert.False(t, survives(t.Context()))
}

func TestWithinReturnsAtItsLimitAndStillHearsOfTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, ended := time.Now(), make(chan error, 1)
		value, err := run.Within(t.Context(), time.Second, func(context.Context) (int, error) {
			time.Sleep(time.Minute)
			return 7, errBoom
		}, func(err error) { ended <- err })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Zero(t, value)
		assert.Equal(t, time.Second, time.Since(start))
		assert.Same(t, errBoom, <-ended)

		value, err = run.Within(t.Context(), time.Second, func(context.Context) (int, error) { return 7, nil }, nil)
		require.NoError(t, err)
		assert.Equal(t, 7, value)
	})
}

func TestBrieflyWaitsForQuickWorkOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := func(refusal error, takes time.Duration) time.Duration {
			start := time.Now()
			run.Briefly(func(work func(context.Context)) error {
				if refusal == nil {
					go work(t.Context())
				}
				return refusal
			}, func(ctx context.Context) { _ = run.Sleep(ctx, takes) })
			return time.Since(start)
		}
		assert.Equal(t, time.Millisecond, waits(nil, time.Millisecond))
		assert.Equal(t, run.Brief, waits(nil, time.Hour))
		assert.Zero(t, waits(errBoom, time.Hour))
	})
}

func TestALoggerSurvivesItsHandler(t *testing.T) {
	var records int
	failing := slog.NewTextHandler(writerFunc(func() {
		records++
		runtime.Goexit()
	}), nil)
	run.Logger(slog.New(failing)).With("name", "a").WithGroup("b").Info("lost")
	assert.Equal(t, 1, records)
}

type writerFunc func()

func (w writerFunc) Write(p []byte) (int, error) {
	w()
	return len(p), nil
}
