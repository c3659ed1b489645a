package stream

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	housekeepingEvery = 5 * time.Second
	// longestPatience is how long workers leave a new stream untrimmed, so that groups
	// that start together, or return after a loss of data, all get to register.
	longestPatience = 30 * time.Second
)

// keepHouse trims the stream, removes idle consumers and reports gauges, until ctx
// ends.
func (s *session) keepHouse(ctx context.Context) {
	for run.Sleep(ctx, min(housekeepingEvery, s.cfg.ClaimAfter)) == nil {
		_, trimErr := s.stream.trim(ctx, min(s.cfg.ClaimAfter, longestPatience))
		tidyErr := s.stream.forGroup(ctx, s.cfg.Group, transport.Repeatable, tidyScript, lua.Millis(s.cfg.ClaimAfter))
		err := errors.Join(trimErr, tidyErr, s.reportGauges(ctx))
		// The feeds speak for outages.
		if err != nil && ctx.Err() == nil && (!errs.IsOutage(err) || errors.Is(err, errs.ErrDataLost)) {
			s.log.Warn("redrally: the worker's housekeeping failed", "error", err)
		}
	}
}

func (s *session) reportGauges(ctx context.Context) error {
	h := s.stream.h
	if !h.WantsGauges() {
		return nil
	}
	gauge := func(metric string, value float64) { h.Gauge(ctx, s.cfg.Group, metric, value) }
	s.mu.Lock()
	stuck := s.stuck
	s.mu.Unlock()
	gauge("stuck", float64(stuck))

	stats, err := s.stream.stats(ctx)
	if group, ok := stats.Groups[s.cfg.Group]; ok {
		gauge("lag", float64(group.Lag))
		gauge("pending", float64(group.Pending))
		gauge("oldest_age", group.OldestAge.Seconds())
		gauge("dead_letters", float64(group.DeadLetters))
		gauge("consumers", float64(group.Consumers))
	}
	return err
}

// Trim removes the entries that every group has finished and that are older than
// [Config.Retention], and returns how many. Running workers do this every few
// seconds. A stream without groups is left alone.
func (s *Stream) Trim(ctx context.Context) (removed int64, err error) {
	ctx, span := s.h.Begin(ctx, "trim")
	defer span.Finish(&err)
	return s.trim(ctx, 0)
}

func (s *Stream) trim(ctx context.Context, patience time.Duration) (removed int64, err error) {
	if s.cfg.RedisKey != "" && s.cfg.Retention == 0 {
		return 0, nil
	}
	steps := make([]transport.Request, len(s.partitions))
	for i, p := range s.partitions {
		steps[i] = p.eval(transport.Repeatable, trimScript, lua.Millis(s.cfg.Retention), lua.Millis(patience))
	}
	for len(steps) > 0 {
		var again []transport.Request
		for i, result := range s.h.DoAll(ctx, steps) {
			if result.Err != nil {
				err = explain(result.Err) // one node's trouble must not stop the others' trimming
			}
			removed += result.Reply.At(0).Int
			if result.Reply.At(1).Int == 1 {
				again = append(again, steps[i])
			}
		}
		steps = again
	}
	return removed, err
}
