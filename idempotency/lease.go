package idempotency

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
)

// lease is an attempt's right to run the function.
type lease struct {
	attempt
	length time.Duration
	asked  time.Time // before the claim was sent
}

// left returns how long a grant that was asked for at the given time is sure to last. It
// gives up a twentieth, for the drift of clocks and a timer that fires late.
func (l lease) left(asked time.Time) time.Duration {
	return l.length - l.length/20 - time.Since(asked)
}

// keep renews the lease until stop is called. held ends when another call may have the
// lease. Unless one is known to, the renewals go on, and keep repeats out once Redis is back.
func (l lease) keep(ctx context.Context) (held context.Context, stop func()) {
	held, lose := context.WithCancelCause(ctx)
	expiry := time.AfterFunc(l.left(l.asked), func() { lose(errLeaseLost) })

	every, overdue := l.length/3, run.NewSignal()
	if time.Since(l.asked) > every/2 {
		overdue.Raise()
	}
	renewals := run.Lease{Every: every, Wake: overdue, Renew: func(ctx context.Context) error {
		asked := time.Now()
		found, err := l.renew(ctx)
		switch {
		case err != nil:
			return err
		case found.kind != yours:
			return errLeaseLost
		}
		expiry.Reset(l.left(asked))
		return nil
	}}
	keeping, stop := context.WithCancel(ctx)
	go func() {
		defer expiry.Stop()
		lose(renewals.Keep(keeping))
	}()
	return held, stop
}
