package stream

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

// ErrNoStream means that Redis holds no stream of that name.
var ErrNoStream = errors.New("no such stream")

// Open is [New] for a tool that must not make a stream and need not know its number of
// partitions: unless cfg sets that, the stored number is used. It returns [ErrNoStream]
// if the stream has never been used. Open writes nothing, and neither do [Stream.Stats]
// and [Stream.DeadLetters] on the handle that it returns.
func Open(ctx context.Context, c *redrally.Client, cfg Config) (_ *Stream, err error) {
	s, err := New(c, cfg)
	if err != nil {
		return nil, err
	}
	stored, err := s.storedPartitions(ctx)
	if err != nil {
		return nil, err
	}
	if cfg.Partitions != 0 && cfg.Partitions != stored {
		return nil, s.h.Wrap(errs.Invalidf("Config.Partitions is %d, but the stream has %d", cfg.Partitions, stored))
	}
	cfg.Partitions = stored
	if s, err = New(c, cfg); err != nil {
		return nil, err
	}
	s.checked.Store(true)
	return s, nil
}

func (s *Stream) storedPartitions(ctx context.Context) (count int, err error) {
	ctx, span := s.h.Begin(ctx, "open")
	defer span.Finish(&err)
	first := s.partitions[0]
	if s.cfg.RedisKey == "" {
		r := lua.Read(s.h.Do(ctx, transport.Command(transport.Repeatable, first.meta(), "HGET", first.meta(), "partitions")))
		if !r.Nil() {
			stored := r.Text()
			if count, err = strconv.Atoi(stored); err != nil || count < 1 || count > maxPartitions {
				return 0, cmp.Or(r.Err(), errs.Unreadablef("the stored number of partitions is %.40q", stored))
			}
			return count, nil
		}
	}
	r := lua.Read(s.h.Do(ctx, transport.Command(transport.Repeatable, first.entries(), "EXISTS", first.entries())))
	switch {
	case !r.Flag():
		return 0, cmp.Or(r.Err(), ErrNoStream)
	case s.cfg.RedisKey == "":
		return 0, errs.DataLostf("the number of partitions was lost; it is stored again when the stream is next used")
	default:
		return 1, nil
	}
}
