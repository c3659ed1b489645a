package stream

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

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
			r := lua.Read(s.h.Do(ctx, s.groupScope(p, group).eval(transport.Repeatable, change, ids...)))
			count += int(r.Int())
			err = r.Err()
		}
		return err == nil
	})
	return count, explain(cmp.Or(walkErr, err))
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
	known := false // to any partition: a group's first worker reaches them one by one
	for i, p := range s.partitions {
		if newest[i].Nil() {
			continue
		}
		known = true
		last := newest[i].Text()
		if err := newest[i].Err(); err != nil {
			return err
		}
		for from := fromTheStart; last != "" && from != ""; {
			request := s.groupScope(p, group).eval(transport.Repeatable, deadPageScript, from, last)
			r := lua.Read(s.h.Do(ctx, request.Learn(&s.deadPageSize))).List()
			from = r.Text()
			var page []DeadLetter
			for row := range r.Rows() {
				page = append(page, p.decodeDead(row.Text(), row.List()))
			}
			if r.Err() != nil || !visit(p, page) {
				return explain(r.Err())
			}
		}
	}
	if !known {
		return fmt.Errorf("%w: %q", ErrNoGroup, group)
	}
	return nil
}

// decodeDead reads what dead.lua wrote.
func (p *partition) decodeDead(id string, values *lua.Reply) DeadLetter {
	next := func() string {
		values.Text() // the field's name
		return values.Text()
	}
	reason, attemptsText, original := next(), next(), next()
	ms, _, _ := strings.Cut(id, "-")
	diedAt, _ := strconv.ParseInt(ms, 10, 64) // Redis made it
	attempts, _ := strconv.Atoi(attemptsText) // the script did
	return DeadLetter{
		Message: p.decode(original, values).Message, Error: reason, Attempts: attempts, DiedAt: time.UnixMilli(diedAt), entryID: id,
	}
}
