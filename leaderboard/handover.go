package leaderboard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

var (
	listScript    = script("seasons_list")
	confirmScript = script("season_confirm")
)

const seasonsPerList = 100

// runPause is jittered so that servers that started together seldom take the same season.
var runPause = run.Backoff{Min: 5 * time.Second, Max: 10 * time.Second}

// Run calls [Seasons.HandOver] every 5 to 10 seconds, logging what fails, until ctx
// ends. It returns nil then, and an error only if the Client has been closed or its
// settings differ from the stored ones. Any number of servers may run it.
func (s *Seasons) Run(ctx context.Context, ended func(context.Context, Season) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.h.Life(), stop)()
	for {
		err := s.HandOver(running, ended)
		if _, final := errors.AsType[listError](err); final && errors.Is(err, errs.ErrInvalid) {
			return err
		}
		if err != nil && running.Err() == nil {
			s.h.Logger().Warn("redrally: handing over seasons failed, and will be tried again", "error", err)
		}
		if run.Sleep(running, runPause.Delay(1)) == nil {
			continue
		}
		if ctx.Err() == nil {
			return s.h.Wrap(fmt.Errorf("%w: %w", errs.ErrUnavailable, errs.ErrClosed))
		}
		return nil
	}
}

// HandOver calls ended for each sealed season that has not been confirmed, in the
// order of their sealing, and then removes the confirmed seasons whose retention is
// over. Returning nil confirms a season. With a nil ended, seasons are confirmed unseen.
//
// A season is handed over at least once, however long every server was down, if it
// had any result. It can be handed over twice, even to two servers at a time, so pay
// its rewards under a unique (season, player) constraint. Check [Board.Status] first,
// and rebuild a board that is not complete. A failure holds up no other season.
//
// The list of seasons is in Redis too, twice over. If Redis loses everything, rebuild
// the seasons that have not been paid, which lists them again.
func (s *Seasons) HandOver(ctx context.Context, ended func(context.Context, Season) error) (err error) {
	ctx, span := s.h.Begin(ctx, "hand_over")
	defer span.Finish(&err)

	var failures []error
	for left := 0; ; { // left counts the seasons that stay due
		reply, err := s.h.Do(ctx, transport.Eval(transport.Repeatable, listScript, s.keys, s.schedule.stored(),
			lua.Int((s.cfg.Grace+s.cfg.Retention).Microseconds()), lua.Int(left), lua.Int(seasonsPerList)))
		if err != nil {
			return errors.Join(append(failures, listError{explain(err, s.schedule.stored())})...)
		}
		due, expired := reply.At(0).Items, reply.At(1).Items
		failed := s.forEach(due, func(season Season) error { return s.handOver(ctx, season, ended) })
		notRemoved := s.forEach(expired, func(season Season) error {
			_, err := season.Board.eval(ctx, transport.Once, deleteScript)
			return err
		})
		left += len(failed)
		failures = append(append(failures, failed...), notRemoved...)
		if len(due) < seasonsPerList && (len(expired) < seasonsPerList || len(notRemoved) > 0) {
			return errors.Join(failures...)
		}
	}
}

// listError is a failure to read the series, as opposed to one that a season caused.
type listError struct{ error }

func (e listError) Unwrap() error { return e.error }

func (s *Seasons) forEach(ids []wire.Value, do func(Season) error) (failures []error) {
	for _, id := range ids {
		season, err := s.Named(id.Text)
		if err == nil {
			err = do(season)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("season %q: %w", id.Text, err))
		}
	}
	return failures
}

func (s *Seasons) handOver(ctx context.Context, season Season, ended func(context.Context, Season) error) error {
	board := season.Board
	// Waiting for the seal to be replicated also waits for every result before it.
	if _, err := board.commit(ctx, board.request(transport.Once, sealScript)); err != nil {
		return err
	}
	status, err := board.status(ctx)
	if err != nil {
		return err
	}
	if status.Rebuilding {
		return ErrRebuilding
	}
	if ended != nil {
		if err := run.Call(func() error { return ended(ctx, season) }); err != nil {
			return err
		}
	}
	_, err = board.eval(ctx, transport.Repeatable, confirmScript, lua.Int(season.End.UnixMicro()))
	return err
}
