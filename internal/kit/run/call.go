// Package run is how patterns run things: users' callbacks, background loops and the
// renewal of leases.
//
// No callback may end the process or leak what was taken for it. So every one goes
// through one of these, which turn a panic into a [*errs.PanicError]:
//
//	Call      on the goroutine of the user's own call
//	Isolate   on a goroutine of the library, which must survive runtime.Goexit
//	Within    the same, with a time limit that holds even if the callback ignores it
//	Then      on a goroutine of the library that is cheap to replace, for hot paths
package run

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// maxWrapping is how deep an error may be wrapped before it counts as wrapping itself.
const maxWrapping = 10_000

// Call runs fn on this goroutine. The error that it returns is safe to print and to
// match: one whose methods panic, such as a nil *url.Error, becomes a PanicError too.
//
// runtime.Goexit ends the goroutine, as t.FailNow needs it to. Release what was taken
// for fn in a deferred call.
func Call(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errs.Panicked(value)
		}
	}()
	if err = fn(); err != nil {
		exercise(err)
	}
	return err
}

// exercise calls the methods that the library and its users will call on err.
func exercise(err error) {
	checkWrapping(err, maxWrapping)
	_ = err.Error()
	_ = errors.Is(err, errNever)
	_, _ = errors.AsType[*markedError](err)
}

var errNever = errors.New("no error matches this one")

// checkWrapping panics where errors.Is would never return, or overflow the stack.
func checkWrapping(err error, depth int) {
	if depth == 0 {
		panic("the callback returned an error that wraps itself")
	}
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As makes
	case interface{ Unwrap() error }:
		checkWrapping(err.Unwrap(), depth-1)
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			checkWrapping(inner, depth-1)
		}
	}
}

// Then is [Call] that passes the result to done, even if fn calls runtime.Goexit. In that
// case exited is true, and the goroutine ends when done returns.
func Then(fn func() error, done func(err error, exited bool)) {
	var err error
	exited := true
	defer func() {
		if exited {
			err = errs.Panicked(nil)
		}
		done(err, exited)
	}()
	err = Call(fn)
	exited = false
}

// Isolate is [Call] on a goroutine of its own, so that runtime.Goexit is an error too.
func Isolate(fn func() error) error {
	result := make(chan error, 1)
	go Then(fn, func(err error, _ bool) { result <- err })
	return <-result
}

// Within is [Isolate] that waits no longer than limit, or than ctx lasts, and then returns
// the error of the context that it gave to fn. A result that comes later is dropped.
//
// ended, which may be nil, is called with fn's error whenever fn does end. It is the place
// to release what was taken for fn, and to log a panic that no caller may hear of.
func Within[T any](
	ctx context.Context, limit time.Duration, fn func(context.Context) (T, error), ended func(error),
) (T, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var value T
	result := make(chan error, 1)
	go Then(func() (err error) {
		value, err = fn(limited)
		return err
	}, func(err error, _ bool) {
		if ended != nil {
			ended(err)
		}
		result <- err
	})
	select {
	case err := <-result:
		return value, err
	case <-limited.Done():
		var zero T
		return zero, limited.Err()
	}
}

// IsPanic reports whether err holds a [*errs.PanicError].
func IsPanic(err error) bool {
	_, panicked := errors.AsType[*errs.PanicError](err)
	return panicked
}

type backgroundKey struct{}

// Background marks the context of work that runs on a goroutine of the library. [Loop]
// and [Lease] mark theirs, and so does a Client for its background work.
func Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// Guard is for callbacks that run on both kinds of goroutine, such as an Observer's. It
// is [Isolate] under a [Background] context, and otherwise [Call].
func Guard(ctx context.Context, fn func() error) error {
	if ctx.Value(backgroundKey{}) != nil {
		return Isolate(fn)
	}
	return Call(fn)
}
