package redrally

import "github.com/redrally/redrally/internal/kit/errs"

// The classes of error that all packages share. Test for them with [errors.Is].
// A call that ends because its context did returns the context's own error.
var (
	// ErrInvalid means that an argument or a setting is wrong. Nothing changed, and
	// repeating the call will not help.
	ErrInvalid = errs.ErrInvalid

	// ErrUnavailable means that Redis is unreachable, too slow or refusing for now.
	// The call may have taken effect, but it is always safe to repeat.
	ErrUnavailable = errs.ErrUnavailable

	// ErrOverloaded means that this process is asking more of Redis than it can answer
	// in time, so the call was refused without being sent. It also matches
	// ErrUnavailable. Shed the work or repeat it later: repeating at once adds to the load.
	ErrOverloaded = errs.ErrOverloaded

	// ErrOutcomeUnknown means that a write may have happened and that a repeat
	// could double it. If the context's end was the cause, the error matches that
	// too.
	ErrOutcomeUnknown = errs.ErrOutcomeUnknown

	// ErrClosed means that the Client was closed before or during the call. The
	// error also matches ErrUnavailable or ErrOutcomeUnknown.
	ErrClosed = errs.ErrClosed

	// ErrNotReplicated means that the primary took a write, but fewer replicas than
	// a Config.WaitReplicas asks for confirmed it in time, so a failover could undo
	// it. The error also matches ErrUnavailable or ErrOutcomeUnknown.
	ErrNotReplicated = errs.ErrNotReplicated

	// ErrDataLost means that Redis has lost some of the keys that belong together, as
	// by eviction, so that an answer would be wrong. The error says how to recover,
	// and also matches ErrUnavailable.
	ErrDataLost = errs.ErrDataLost

	// ErrUnreadable means that a stored value or a reply is not what it should be, as when
	// another program has written to the library's keys. The error also matches ErrInvalid,
	// since repeating the call will not help.
	ErrUnreadable = errs.ErrUnreadable
)

// PanicError reports a callback of yours that panicked or called [runtime.Goexit], or
// that returned an error whose own methods panic. Find it with errors.AsType[*PanicError].
//
// Its field Value, an any, is what was given to panic, or nil after Goexit. Its field
// Stack, a string, is the callback's stack at that moment.
type PanicError = errs.PanicError
