package run_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

var errBoom = errors.New("boom")

func TestOf(t *testing.T) {
	var (
		retry       = run.Verdict{Kind: run.Retry}
		wait        = run.Verdict{Kind: run.Wait}
		giveUp      = run.Verdict{Kind: run.GiveUp}
		retryMinute = run.Verdict{Kind: run.Retry, Delay: time.Minute, HasDelay: true}
		waitMinute  = run.Verdict{Kind: run.Wait, Delay: time.Minute, HasDelay: true}
	)
	for name, c := range map[string]struct {
		err  error
		want run.Verdict
	}{
		"nil":                    {nil, run.Verdict{Kind: run.Done}},
		"plain":                  {errBoom, retry},
		"unavailable":            {fmt.Errorf("save: %w", errs.ErrUnavailable), wait},
		"outcome unknown":        {errs.ErrOutcomeUnknown, wait},
		"outage":                 {run.Outage(errBoom), wait},
		"wrapped permanent":      {fmt.Errorf("save: %w", run.Permanent(errBoom)), giveUp},
		"permanent over outage":  {run.Permanent(errs.ErrUnavailable), giveUp},
		"outage over permanent":  {run.Outage(run.Permanent(errBoom)), wait},
		"delay":                  {run.RetryAfter(errBoom, time.Minute), retryMinute},
		"negative delay":         {run.RetryAfter(errBoom, -time.Hour), run.Verdict{Kind: run.Retry, HasDelay: true}},
		"delay over permanent":   {run.RetryAfter(run.Permanent(errBoom), time.Minute), retryMinute},
		"delay over delay":       {run.RetryAfter(run.RetryAfter(errBoom, time.Hour), time.Minute), retryMinute},
		"delay over unavailable": {run.RetryAfter(errs.ErrUnavailable, time.Minute), waitMinute},
		"outage over delay":      {run.Outage(run.RetryAfter(errBoom, time.Minute)), waitMinute},
	} {
		assert.Equal(t, c.want, run.Judge(c.err), name)
	}
}

func TestMarksKeepTheErrorAndPassNilThrough(t *testing.T) {
	retryAfter := func(err error) error { return run.RetryAfter(err, time.Second) }
	for _, mark := range []func(error) error{run.Permanent, run.Outage, retryAfter} {
		require.NoError(t, mark(nil))
		require.ErrorIs(t, mark(errBoom), errBoom)
		require.EqualError(t, mark(errBoom), "boom")
	}
}
