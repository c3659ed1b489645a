package idempotency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

// Request names one thing to be done once.
type Request struct {
	// Scope says whose key it is, such as a player's ID, in up to 1,024 bytes. The same Key
	// in another Scope is unrelated. Leave it empty only if every caller may see every answer.
	Scope string

	// Key is what the client sends again with each repeat, in 1 to 255 bytes.
	Key string

	// Fingerprint is what was asked, such as the request's body. Only its SHA-256 is stored.
	// A repeat with another one gets [ErrMismatch].
	Fingerprint []byte
}

func (r Request) validate() error {
	return cmp.Or(errs.CheckText("Request.Key", r.Key, maxKeyLen), errs.CheckSize("Request.Scope", r.Scope, maxScopeLen))
}

// Store keeps answers of type R. It is safe for concurrent use.
type Store[R any] struct {
	cfg    Config
	codec  codec.Codec[R]
	handle *pattern.Handle
	remote *remote
}

// New returns a Store that keeps a string or a []byte as it is, and any other type as
// JSON. It refuses a type that JSON cannot carry. It does no I/O.
func New[R any](c *redrally.Client, cfg Config) (*Store[R], error) {
	handle, err := pattern.Open(c, "idempotency", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cmp.Or(cfg.validate(), codec.Check[R]()); err != nil {
		return nil, handle.Wrap(err)
	}
	return &Store[R]{cfg: cfg, codec: codec.Default[R](), handle: handle, remote: newRemote(handle, cfg)}, nil
}

// Do returns the answer to r, and calls fn for it unless an earlier call has. While
// another call is running fn it returns [ErrInFlight], without waiting. Every caller, the
// first too, gets a copy that was decoded from the stored form.
//
// An error from fn is returned and not stored, and the next call runs fn again. So is a
// panic, as a [*redrally.PanicError]. Put a refusal that repeats should get too, such as
// "sold out", in the answer.
//
// fn runs on another goroutine, so that a caller who leaves does not stop it half way. If
// ctx ends meanwhile, Do returns its error joined with [redrally.ErrOutcomeUnknown], while
// fn goes on and its answer is stored. fn's context has ctx's values. It ends at
// Config.RunTimeout, when the Client is closed, and before the lease can pass to another
// call. If another call has taken over by the time fn returns, fn's answer is dropped, and
// Do returns what a repeat would get.
//
// With [ErrNotStored] and [ErrUnstorable], the call that ran fn also gets its answer.
func (s *Store[R]) Do(ctx context.Context, r Request, fn func(context.Context) (R, error)) (_ R, err error) {
	ctx, span := s.handle.Begin(ctx, "do")
	defer span.Finish(&err)

	out := s.do(ctx, r, fn)
	span.Status = out.status
	return out.value, out.err
}

// outcome is how a call ends.
type outcome[R any] struct {
	value  R
	err    error
	status string // for the Observer, where the error's class does not tell it
}

func (s *Store[R]) do(ctx context.Context, r Request, fn func(context.Context) (R, error)) outcome[R] {
	if fn == nil {
		return outcome[R]{err: errs.Invalidf("the function is nil")}
	}
	if err := cmp.Or(r.validate(), ctx.Err()); err != nil {
		return outcome[R]{err: err}
	}

	held := lease{attempt: s.remote.newAttempt(r), length: s.cfg.Lease, asked: time.Now()}
	found, err := held.claim(ctx)
	switch {
	case errors.Is(err, errs.ErrOverloaded): // it was not sent
		return outcome[R]{err: err}
	case err != nil:
	case found.kind != yours:
		return s.repeat(found)
	case held.left(held.asked) <= 0:
		err = fmt.Errorf("%w: it took all of Config.Lease (%v) to answer", errs.ErrUnavailable, s.cfg.Lease)
	case held.behind(held.asked):
		err = errs.ErrOverloaded
	default:
		e := &execution[R]{Store: s, lease: held, fn: fn, result: make(chan outcome[R]), abandoned: make(chan struct{})}
		if err := s.handle.Go(func(context.Context) { e.run(context.WithoutCancel(ctx)) }); err != nil {
			held.release(ctx) // Close has begun, and may still leave time for this
			return outcome[R]{err: err}
		}
		return e.await(ctx)
	}
	run.Briefly(s.handle.Go, held.release) // Redis has granted the lease, or may yet
	return outcome[R]{err: err}
}

// repeat returns the outcome of a call that found the request in another's hands.
func (s *Store[R]) repeat(found verdict) outcome[R] {
	switch found.kind {
	case inFlight:
		return outcome[R]{err: ErrInFlight, status: "in_flight"}
	case mismatch:
		return outcome[R]{err: ErrMismatch, status: "mismatch"}
	}
	value, err := s.decode(found.answer)
	if err != nil {
		return outcome[R]{err: err}
	}
	return outcome[R]{value: value, status: "replayed"}
}
