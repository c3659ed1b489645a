package ratelimit

import (
	"context"
	"errors"

	"github.com/redrally/redrally/internal/kit/errs"
)

// degrade applies the outage policy to a demand that failed with err.
func (l *Limiter) degrade(ctx context.Context, key string, d demand, err error) (verdict, error) {
	switch {
	case !errs.IsDown(err), errors.Is(err, errs.ErrClosed): // under overload, a policy would admit the flood
		return verdict{}, err
	case ctx.Err() != nil:
		if !errors.Is(err, errs.ErrOutcomeUnknown) {
			err = ctx.Err()
		}
		return verdict{}, err
	case l.config.OnOutage == FailClosed:
		return verdict{degraded: true}, err
	case l.config.OnOutage == FailOpen:
		return verdict{degraded: true, allowed: true, tightest: l.plan.narrowest, remaining: l.plan.quota()}, nil
	default:
		return l.local.decide(l.plan, key, d), nil
	}
}
