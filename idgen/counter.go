package idgen

import (
	"context"
	"fmt"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// counterEnd keeps a Redis sequence's numbers exact in Lua, and so in JavaScript.
const counterEnd int64 = 1 << 53

// CreateSequence makes a sequence in Redis that starts at first, which must be from
// 0 to 2^53-1. If it exists, it is raised to first but never lowered, so the call is
// safe to repeat and also repairs a sequence that a failover has rolled back.
//
// Call it from a migration or by hand. Calling it with a constant at every start of
// the program would turn a lost counter into a silent restart.
func CreateSequence(ctx context.Context, c *redrally.Client, name string, first int64) (err error) {
	counter, err := openCounter(c, name)
	if err != nil {
		return err
	}
	ctx, span := counter.h.Begin(ctx, "create")
	defer span.Finish(&err)
	if err := errs.CheckRange("the first number", first, 0, counterEnd-1); err != nil {
		return err
	}
	_, err = counter.h.Do(ctx, transport.Eval(transport.Repeatable, createScript, counter.keys, lua.Int(first)))
	return err
}

// NewSequence returns a Sequence that takes its blocks from the Redis sequence made
// by [CreateSequence]. It does no I/O, and needs no Close: the Client's ends it.
//
// A failover can roll the counter back, and numbers are then handed out twice. Where
// that must not happen, set [SequenceConfig.WaitReplicas], or use [NewSequenceFrom]
// with a database.
func NewSequence(c *redrally.Client, cfg SequenceConfig) (*Sequence, error) {
	counter, err := openCounter(c, cfg.Name)
	if err != nil {
		return nil, err
	}
	counter.replicas = cfg.WaitReplicas
	return newSequence(counter.take, cfg, counter.h)
}

// counter is a sequence in Redis, as one Sequence sees it.
type counter struct {
	h        *pattern.Handle
	keys     []string
	replicas int   // that must confirm a block
	seen     int64 // where the last block ended; fetches do not overlap
}

func openCounter(c *redrally.Client, name string) (*counter, error) {
	h, err := pattern.Open(c, "idgen", name)
	if err != nil {
		return nil, err
	}
	return &counter{h: h, keys: []string{h.Keys.Key(keys.IDGenSequence, name)}}, nil
}

// take is a [BlockSource].
func (c *counter) take(ctx context.Context, size int64) (_ Block, err error) {
	ctx, span := c.h.Begin(ctx, "fetch")
	defer func() { span.End(err) }()
	take := transport.Eval(transport.Repeatable, takeScript, c.keys, lua.Int(size), lua.Int(c.seen), lua.Int(counterEnd))
	reply := lua.Read(c.h.Do(ctx, take.Replicated(c.replicas, c.keys[0]))).List()
	block, stored := Block{First: reply.Int(), Count: reply.Int()}, reply.Int()
	err = reply.Err()
	switch code, _ := wire.Reason(err); {
	case code == "MISSING":
		err = fmt.Errorf("%w: call CreateSequence, with a number above any that it handed out before", ErrNoSequence)
		if c.seen > 0 {
			err = errs.DataLostf("%w", err)
		}
		return Block{}, err
	case code == "EXHAUSTED":
		return Block{}, fmt.Errorf("%w: the sequence has reached 2^53", ErrExhausted)
	case err != nil:
		return Block{}, err
	}

	if stored < c.seen {
		span.Status = "rolled_back"
		c.h.Logger().Error("redrally: the sequence had gone back and was raised; numbers may have been handed out twice",
			"found", stored, "raised_to", c.seen)
	}
	c.seen = block.end()
	return block, nil
}
