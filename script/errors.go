package script

import (
	"errors"
	"fmt"
)

// ErrIDReused means that a call has the ID of an earlier one, and other Args. The script was
// not run. The error also matches [redrally.ErrInvalid].
var ErrIDReused = errors.New("the ID was used before with other Args")

// Refusal is the error of a call whose script called refuse(code). Find it with
// errors.AsType[*Refusal].
type Refusal struct { //nolint:errname // a refusal is an ordinary answer
	Code string
}

func (r *Refusal) Error() string { return fmt.Sprintf("refused with %q", r.Code) }

// Error is a failure of the script itself: it raised an error, returned one, or gave Redis a
// command that failed. What it had written until then stays. Find it with errors.AsType[*Error].
//
// If the source does not compile, nothing has run, and the error also matches
// [redrally.ErrInvalid].
type Error struct {
	// Line counts from 1 in [Config.Source]. It is 0 if the fault lies in what the script returned,
	// which includes a bad argument in "return int(x)" or "return refuse(x)".
	Line int
	// Message is Lua's, Redis's or the script's own, cut to 1 KiB.
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("failed with %q", e.Message)
	}
	return fmt.Sprintf("failed at line %d with %q", e.Line, e.Message)
}
