package errs

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a callback that did not return. The root package exports it.
type PanicError struct {
	// Value is what was given to panic, or nil if the callback called runtime.Goexit.
	Value any
	// Stack is the callback's stack at that moment.
	Stack string
}

// Panicked must be called while the callback's stack is still there: in a deferred function.
func Panicked(value any) *PanicError {
	return &PanicError{Value: value, Stack: string(debug.Stack())}
}

func (p *PanicError) Error() string {
	if p.Value == nil {
		return "the callback called runtime.Goexit\n\n" + p.Stack
	}
	return "panic: " + describe(p.Value) + "\n\n" + p.Stack
}

// describe survives a value that fmt does not: one whose method panics with another such.
func describe(value any) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprintf("a %T that cannot be printed", value)
		}
	}()
	return fmt.Sprint(value)
}
