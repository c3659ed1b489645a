package record

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

// maxConflicts is how many races in a row an update may lose.
const maxConflicts = 100

var conflictDelay = run.Backoff{Min: time.Millisecond, Max: 250 * time.Millisecond}

// Update reads a record, lets change modify it, saves it with the next version and returns
// the result. A missing record starts as T's zero value. If another write came in between it
// starts again, so change may run more than once and should have no other effect. An error
// from change, or a panic in it, saves nothing and is returned.
//
// If a reply is lost, Update asks again and the change still applies once. Only if that fails
// too does the error match [redrally.ErrOutcomeUnknown].
func (s *Store[T]) Update(ctx context.Context, id string, change func(*T) error) (_ Record[T], err error) {
	ctx, span := s.handle.Begin(ctx, "update")
	defer finish(&span, &err)
	if change == nil {
		return Record[T]{}, errs.Invalidf("the function given to Update is nil")
	}
	if err := checkID(id); err != nil {
		return Record[T]{}, err
	}
	shard := shardOf(s.shards, id)
	for conflicts := 1; conflicts <= maxConflicts; conflicts++ {
		d, err := s.draft(ctx, id, change)
		if err != nil {
			return Record[T]{}, err
		}
		// Each try has its own receipt, so that a late copy of one that lost the race loses it too.
		written := []string{shard.records.Key(id), shard.receipts.Key(id, "", keys.NewToken())}
		args := append([]string{escape(id), d.basis, lua.Int(len(d.changed))}, d.changed...)
		answer, err := shard.writeOnce(ctx, shard.updates, s.weight(reflect.ValueOf(&d.result.Value).Elem()), written, args...)
		switch {
		case err != nil:
			return Record[T]{}, err
		case answer == statusOK:
			return d.result, nil
		case answer != statusConflict:
			return Record[T]{}, answer.err()
		}
		if err := run.Sleep(ctx, conflictDelay.Delay(conflicts)); err != nil {
			return Record[T]{}, err
		}
	}
	contended := fmt.Errorf("other writes to %q came first %d times in a row", id, maxConflicts)
	return Record[T]{}, errs.Mark(errs.ErrUnavailable, contended)
}

// draft is an update that has yet to be saved.
type draft[T any] struct {
	basis   string    // what scripts/update.lua must still find
	changed []string  // names and values
	result  Record[T] // as Get will read it
}

func (s *Store[T]) draft(ctx context.Context, id string, change func(*T) error) (draft[T], error) {
	stored, err := s.load(ctx, id, s.schema, &s.recordSize, versionField, deletedField, createdField)
	if err != nil {
		return draft[T]{}, err
	}
	record, _, err := decode[T](id, s.schema, stored)
	if err != nil {
		return draft[T]{}, err
	}
	own := stored[len(s.schema):]
	version, deleted, created := own[0].Text, own[1].Text, own[2].Text
	present, err := parseVersion(id, cmp.Or(version, deleted, "0"))
	if err != nil {
		return draft[T]{}, err
	}
	if present == math.MaxInt64 {
		return draft[T]{}, errExhausted
	}

	// Fields are compared as this program encodes them, so that one it leaves alone keeps
	// whatever a newer program has put inside its JSON. If that fails, all are written.
	value := reflect.ValueOf(&record.Value).Elem()
	before, _ := s.schema.appendTexts(nil, value)
	if err := run.Call(func() error { return change(&record.Value) }); err != nil {
		return draft[T]{}, err
	}
	after, err := s.schema.appendTexts(nil, value)
	if err != nil {
		return draft[T]{}, err
	}

	d := draft[T]{
		basis:   strings.Join([]string{version, deleted, created}, " "),
		changed: []string{versionField, lua.Int(present + 1)},
		result:  Record[T]{ID: id, Version: present + 1},
	}
	for i, f := range s.schema {
		if text := after[i]; stored[i].IsNil() || before == nil || before[i] != text {
			d.changed = append(d.changed, f.name, text)
			stored[i] = wire.Value{Type: wire.String, Text: text}
		}
	}
	return d, s.schema.decode(reflect.ValueOf(&d.result.Value).Elem(), id, stored)
}
