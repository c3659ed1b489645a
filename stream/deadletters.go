package stream

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

const deadLetterPage = 64

// DeadLetter is a message that a group has given up on.
type DeadLetter struct {
	Message
	Error    string // the last attempt's, up to 8 KiB of it
	Attempts int
	DiedAt   time.Time

	entryID string // among the dead letters
}

// DeadLetters yields a group's dead letters, partition by partition and oldest
// first, reading a page at a time. An error is the last thing it yields. It is
// [ErrNoGroup] for an unknown group, and [redrally.ErrDataLost] if Redis has lost the
// letters and no worker has reported that yet.
func (s *Stream) DeadLetters(ctx context.Context, group string) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		ctx, span := s.h.Begin(ctx, "dead_letters")
		err := s.walkDead(ctx, group, func(_ *partition, page []DeadLetter) bool {
			for _, letter := range page {
				if !yield(letter, nil) {
					return false
				}
			}
			return true
		})
		if span.Finish(&err); err != nil {
			yield(DeadLetter{}, err)
		}
	}
}

// Redrive gives the dead letters that match back to their group, and to no other,
// with the same IDs and no attempts used. A nil match takes all. In an ordered group
// each goes to the end of its key's line.
//
// It returns how many it moved, which a lost reply can make too few. It is safe to
// repeat. An unknown group gives [ErrNoGroup].
func (s *Stream) Redrive(ctx context.Context, group string, match func(DeadLetter) bool) (moved int, err error) {
	ctx, span := s.h.Begin(ctx, "redrive")
	defer span.Finish(&err)
	return s.changeDead(ctx, group, match, redriveScript)
}

// Purge deletes a group's dead letters that match, for good. It is otherwise like
// [Stream.Redrive].
func (s *Stream) Purge(ctx context.Context, group string, match func(DeadLetter) bool) (deleted int, err error) {
	ctx, span := s.h.Begin(ctx, "purge")
	defer span.Finish(&err)
	return s.changeDead(ctx, group, match, purgeScript)
}

// changeDead runs a script on each page's matches, and adds up the replies.
func (s *Stream) changeDead(
	ctx context.Context, group string, match func(DeadLetter) bool, change *lua.Script,
) (count int, err error) {
	walkErr := s.walkDead(ctx, group, func(p *partition, page []DeadLetter) bool {
		var ids []string
		err = run.Call(func() error {
			for _, letter := range page {
				if match == nil || match(letter) {
					ids = append(ids, letter.entryID)
				}
			}
			return nil
		})
		if err == nil && len(ids) > 0 {
			var reply wire.Value
			reply, err = s.h.Do(ctx, s.groupScope(p, group).eval(transport.Repeatable, change, ids...))
			count += int(reply.Int)
		}
		return err == nil
	})
	if walkErr != nil {
		return count, walkErr
	}
	return count, explain(err)
}

// walkDead visits pages until visit returns false. It leaves out letters that die
// after it has begun, or a redrive of messages that fail again might never end.
func (s *Stream) walkDead(ctx context.Context, group string, visit func(*partition, []DeadLetter) bool) error {
	if err := errs.CheckText("the group's name", group, maxName); err != nil {
		return err
	}
	newest, err := s.forEach(ctx, func(p *partition) transport.Request {
		return s.groupScope(p, group).eval(transport.Repeatable, newestDeadScript)
	})
	if err != nil {
		return err
	}
	// A group's first worker reaches the partitions one by one.
	if !slices.ContainsFunc(newest, func(id wire.Value) bool { return !id.IsNil() }) {
		return fmt.Errorf("%w: %q", ErrNoGroup, group)
	}
	for i, p := range s.partitions {
		key, last := s.groupKey(keys.StreamDead, p, group), newest[i].Text
		for from := fromTheStart; last != ""; {
			reply, err := s.h.Do(ctx,
				transport.Command(transport.Repeatable, key, "XRANGE", key, from, last, "COUNT", strconv.Itoa(deadLetterPage)))
			if err != nil {
				return err
			}
			page := make([]DeadLetter, len(reply.Items))
			for j, item := range reply.Items {
				page[j] = p.decodeDead(item)
				from = "(" + page[j].entryID
			}
			if !visit(p, page) {
				return nil
			}
			if len(page) < deadLetterPage {
				break
			}
		}
	}
	return nil
}

// decodeDead reads what dead.lua wrote.
func (p *partition) decodeDead(item wire.Value) DeadLetter {
	const headerValues = 6
	id, values := item.At(0).Text, item.At(1)
	ms, _, _ := strings.Cut(id, "-")
	diedAt, _ := strconv.ParseInt(ms, 10, 64)      // Redis made it
	attempts, _ := strconv.Atoi(values.At(3).Text) // the script did
	return DeadLetter{
		Message:  p.decode(values.At(5).Text, values.Items[min(headerValues, len(values.Items)):]).Message,
		Error:    values.At(1).Text,
		Attempts: attempts,
		DiedAt:   time.UnixMilli(diedAt),
		entryID:  id,
	}
}
