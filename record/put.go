package record

import (
	"cmp"
	"context"
	"math"
	"reflect"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

// Put stores a version of a record that a database owns. Unless the version is higher than
// any so far, that of a deletion included, it changes nothing and returns nil. So versions
// may come late, twice or out of order. They must not be negative.
//
// With a unique index it can fail with [ErrTaken] while the change that frees the value is
// still on its way, and for good if two rows swap values. So if the database keeps a field
// unique, give it a plain index here.
func (s *Store[T]) Put(ctx context.Context, id string, value T, version int64) (err error) {
	ctx, span := s.handle.Begin(ctx, "put")
	defer finish(&span, &err)
	if err := cmp.Or(checkID(id), checkVersion(version)); err != nil {
		return err
	}
	record := reflect.ValueOf(&value).Elem()
	args := append(make([]string, 0, 2+len(s.schema)), escape(id), lua.Int(version))
	if args, err = s.schema.appendTexts(args, record); err != nil {
		return err
	}
	shard := shardOf(s.shards, id)
	answer, err := shard.write(ctx, shard.puts.Call(s.weight(record), []string{shard.records.Key(id)}, args...))
	if err != nil {
		return err
	}
	return answer.err()
}

// Delete is Put for a deletion, which needs a version of its own: one that is not higher
// than the record's changes nothing. For [Config.KeepDeleted] afterwards, no Put of this
// version or a lower one brings the record back, even if it had not arrived yet.
func (s *Store[T]) Delete(ctx context.Context, id string, version int64) (err error) {
	ctx, span := s.handle.Begin(ctx, "delete")
	defer span.Finish(&err)
	if err := checkVersion(version); err != nil {
		return err
	}
	return s.delete(ctx, transport.Repeatable, id, lua.Int(version))
}

// Remove deletes a record that Redis owns, whatever its version, and does nothing if there
// is none. A later Update or Add makes it anew. After [redrally.ErrOutcomeUnknown], Get shows
// whether it is still there.
func (s *Store[T]) Remove(ctx context.Context, id string) (err error) {
	ctx, span := s.handle.Begin(ctx, "remove")
	defer span.Finish(&err)
	// Once, because a second copy could remove a record that was made after the first.
	return s.delete(ctx, transport.Once, id, "")
}

func (s *Store[T]) delete(ctx context.Context, kind transport.Kind, id, version string) error {
	if err := checkID(id); err != nil {
		return err
	}
	shard := shardOf(s.shards, id)
	request := shard.eval(kind, deleteScript, []string{id}, lua.Millis(s.config.KeepDeleted), escape(id), version)
	answer, err := shard.write(ctx, request)
	if err != nil {
		return err
	}
	return answer.err()
}

func checkVersion(version int64) error {
	return errs.CheckRange("the version", version, 0, math.MaxInt64)
}
