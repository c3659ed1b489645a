package record

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
)

// Increment is a change to one whole number of a record.
type Increment struct {
	// ID makes the increment count once for its record and field, such as a match's or a
	// purchase's. For [Config.DedupWindow] a repeat gets the first answer, even if that was a
	// refusal. Without an ID, each call counts.
	ID string

	// Field is the name in the tag of a signed or unsigned integer.
	Field string

	// By may be negative.
	By int64

	// Min and Max, if set, are the least and the greatest result that is allowed.
	Min, Max *int64
}

// Add adds to a field, raises the record's version and returns the field's new value. A
// missing record starts as T's zero value. Unlike Update it is one round trip, however many
// callers change the record at once.
//
// A result outside the increment's bounds, or the range of the field's type or of an int64,
// is refused with [ErrOutOfRange]. With an ID it is safe to repeat. Without one it treats a
// lost reply as Update does.
func (s *Store[T]) Add(ctx context.Context, id string, inc Increment) (_ int64, err error) {
	ctx, span := s.handle.Begin(ctx, "add")
	defer finish(&span, &err)
	f, err := s.schema.field(inc.Field)
	if err := cmp.Or(checkID(id), errs.CheckSize("Increment.ID", inc.ID, maxID), err); err != nil {
		return 0, err
	}
	least, greatest, err := inc.bounds(f)
	if err != nil {
		return 0, err
	}

	shard, weight := shardOf(s.shards, id), 2+len(s.indexes)
	request := func(receipt, lifetime string) (written, args []string) {
		return []string{shard.records.Key(id), receipt},
			[]string{escape(id), lifetime, f.name, lua.Int(inc.By), lua.Int(least), lua.Int(greatest)}
	}
	var answer status
	if inc.ID == "" {
		written, args := request(shard.receipts.Key(id, "", keys.NewToken()), lua.Millis(shard.retryWindow()))
		answer, err = shard.writeOnce(ctx, shard.adds, weight, written, args...)
	} else {
		written, args := request(shard.receipts.Key(id, f.name, inc.ID), lua.Millis(s.config.DedupWindow))
		answer, err = shard.write(ctx, shard.adds.repeatable.Call(weight, written, args...))
	}
	if err != nil {
		return 0, err
	}
	return sumIn(answer, id, f)
}

func (inc Increment) bounds(f *field) (least, greatest int64, _ error) {
	if !f.kind.isWhole() {
		return 0, 0, errs.Invalidf("Increment.Field is %q, which is a %v and not a whole number", f.name, f.typ)
	}
	least, greatest = f.limits()
	if inc.Min != nil {
		least = max(least, *inc.Min)
	}
	if inc.Max != nil {
		greatest = min(greatest, *inc.Max)
	}
	if least > greatest {
		return 0, 0, errs.Invalidf("no %v lies between Increment.Min and Increment.Max", f.typ)
	}
	return least, greatest, nil
}

// sumIn reads an answer of scripts/add.lua.
func sumIn(answer status, id string, f *field) (int64, error) {
	code, text := answer.cut()
	sum, err := strconv.ParseInt(text, 10, 64)
	least, greatest := f.limits()
	switch {
	case code == "outside" && (err != nil || sum < least || sum > greatest):
		return 0, errs.Invalidf("%w: the field %q of %q would be %s, which overflows its %v", ErrOutOfRange, f.name, id, text, f.typ)
	case code == "outside":
		return 0, fmt.Errorf("%w: the field %q of %q would be %d", ErrOutOfRange, f.name, id, sum)
	case code == "ok" && err != nil:
		return 0, errs.Unreadablef("the stored result of the increment is not a number: %w", err)
	case code == "ok":
		return sum, nil
	default:
		return 0, answer.err()
	}
}
