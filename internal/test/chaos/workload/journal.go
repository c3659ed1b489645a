package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally"
)

// classes are the errors that keep their identity through a journal.
var classes = []error{
	redrally.ErrInvalid, redrally.ErrUnavailable, redrally.ErrOutcomeUnknown, redrally.ErrClosed, redrally.ErrNotReplicated,
	context.Canceled, context.DeadlineExceeded, redrally.ErrDataLost,
}

// line is the start of a call or, if it has no Op, the end of one.
type line struct {
	Call    int64           `json:"call"`
	At      time.Time       `json:"at"`
	Op      string          `json:"op,omitempty"`
	Value   json.RawMessage `json:"value"`
	Error   string          `json:"error,omitempty"`
	Classes []int           `json:"classes,omitempty"`
}

// Journal is one workload's record in one process. Each line is handed to the kernel
// before the process goes on, so it survives a kill.
type Journal struct {
	file  *os.File
	calls atomic.Int64
}

// CreateJournal starts a journal at path.
func CreateJournal(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	return &Journal{file: file}, err
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// write panics if it cannot, since a run with a gap in its record proves nothing.
func write[T any](j *Journal, l line, value T) {
	var text []byte
	var err error
	if l.Value, err = json.Marshal(value); err == nil {
		text, err = json.Marshal(l)
	}
	if err == nil {
		_, err = j.file.Write(append(text, '\n'))
	}
	if err != nil {
		panic(fmt.Errorf("writing the journal: %w", err))
	}
}

// Op names a kind of call, which is asked In and answers Out. Both are kept as JSON.
type Op[In, Out any] string

// None is the In or Out of an Op that has none.
type None struct{}

// Do journals in, makes the call, and journals what it returned.
func (o Op[In, Out]) Do(env *Env, in In, call func() (Out, error)) (Out, error) {
	number := env.Journal.calls.Add(1)
	write(env.Journal, line{Call: number, At: time.Now(), Op: string(o)}, in)
	out, err := call()
	end := line{Call: number, At: time.Now()}
	if err != nil {
		end.Error = err.Error()
		for i, class := range classes {
			if errors.Is(err, class) {
				end.Classes = append(end.Classes, i)
			}
		}
	}
	write(env.Journal, end, out)
	return out, err
}

// Note journals something that took no time, such as an event that was heard.
func (o Op[In, Out]) Note(env *Env, in In) {
	_, _ = o.Do(env, in, func() (out Out, _ error) { return out, nil }) // it cannot fail
}

// ErrUnfinished is the error of a call whose process was killed during it.
var ErrUnfinished = errors.New("the process was killed during the call")

// Call is one call, as the journal has it.
type Call[In, Out any] struct {
	Process int
	// Span encloses the call. That of an unfinished one ends when its process was gone.
	// A call that failed may still take effect later: see [History.Effect].
	Span
	In  In
	Out Out
	// Err is nil if the call was acknowledged. It has the original's text, and matches the
	// same classes of package redrally and errors of package context, but no others.
	Err error
}

// Calls returns the calls of all processes, in the order of their starts.
func (o Op[In, Out]) Calls(h *History) []Call[In, Out] {
	var calls []Call[In, Out]
	for _, raw := range h.calls[string(o)] {
		call := Call[In, Out]{Process: raw.Process, Span: raw.Span, Err: raw.Err}
		err := json.Unmarshal(raw.In, &call.In)
		if err == nil && raw.Out != nil {
			err = json.Unmarshal(raw.Out, &call.Out)
		}
		if err != nil {
			panic(fmt.Errorf("two Ops of different types are named %q: %w", string(o), err))
		}
		calls = append(calls, call)
	}
	return calls
}

// recordedError is an error read back from a journal.
type recordedError struct{ line }

func (e recordedError) Error() string { return e.line.Error }

func (e recordedError) Unwrap() []error {
	matched := make([]error, len(e.Classes))
	for i, class := range e.Classes {
		matched[i] = classes[class]
	}
	return matched
}
